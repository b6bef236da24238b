"""A strategy's own account of its budget, and what it expects steps to cost."""

import math

import numpy as np

from hpo.contracts import Budget, Problem
from hpo.strategies.auto.geometry import Geometry

SAMPLES = 200


def _mean_steps(problem: Problem) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([problem.steps(problem.space.sample(rng)) for _ in range(SAMPLES)]))


class Spending:
    """Once the first budget is spent, being asked again means that it was raised: no end is then in sight."""

    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        self._budget = problem.budget or Budget()
        self._geometry = geometry
        self.trials = 0
        self.steps = 0
        self.cost = 0.0
        self.timed = problem.budget is None or problem.budget.cost is not None
        """Whether what is scarce is cost, so that cheap configurations are worth preferring."""
        # Calling `cost` on every candidate would be slow, so its logarithm is fitted once, axis by axis.
        points = geometry.uniform(SAMPLES if self.timed else 1)
        configs = [problem.space.decode(point) for point in points]
        costs = np.array([problem.cost(config) for config in configs])
        self.training_cost = float(np.mean(costs * [problem.steps(config) for config in configs]))
        if self._budget.whole and self._budget.trials:
            steps = round(self._budget.trials * _mean_steps(problem))
            self._budget = Budget(steps=min(steps, self._budget.steps or steps), cost=self._budget.cost)
        self.uneven = bool(costs.min() < costs.max())
        self._mean = np.log(costs).mean()
        self._fit = np.linalg.lstsq(self._basis(points), np.log(costs) - self._mean, rcond=1e-8)[0]

    def _basis(self, points: np.ndarray) -> np.ndarray:
        features = self._geometry.features(points)
        return np.hstack([np.ones((len(points), 1)), features, features**2])

    def prices(self, points: np.ndarray) -> np.ndarray:
        """The expected cost of a step at each point."""
        return np.exp(self._mean + (self._basis(points) @ self._fit if self.uneven else np.zeros(len(points))))

    @property
    def spent(self) -> float:
        """The share of the budget that is gone. With time alone, it creeps towards 1."""
        limits = [(self.trials, self._budget.trials), (self.steps, self._budget.steps), (self.cost, self._budget.cost)]
        shares = [used / limit for used, limit in limits if limit]
        return min(1, max(shares, default=self.cost / (self.cost + 3 * self.training_cost)))

    @property
    def last_start_made(self) -> bool:
        return self.trials == self._budget.trials

    def affordable(self, prices: np.ndarray) -> np.ndarray:
        """How many more steps can be bought at each price."""
        steps, cost = (self._budget.steps or 0) - self.steps, (self._budget.cost or 0) - self.cost
        return np.minimum(steps if steps > 0 else math.inf, (cost if cost > 0 else math.inf) / prices).clip(min=1)
