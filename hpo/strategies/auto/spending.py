"""A strategy's own account of its budget, and what it expects steps to cost."""

import math

import numpy as np

from hpo.contracts import Budget, Problem, Result
from hpo.strategies.auto.cost_model import CostModel
from hpo.strategies.auto.geometry import Geometry

SAMPLES = 200
OVERHEAD_SECONDS = 0.02
"""About what it takes to propose and start a trial. Trials that are much quicker than this all cost the same."""
OVERRUN_STEEPNESS = 4


class Spending:
    """If the strategy is asked again after its budget is spent, the budget was raised by an unknown amount.

    `cost` is always in the objective's declared units. Prices are too, unless time is the only limit and the objective
    declares no cost: then they are seconds, learnt from the trials.
    """

    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        self.trials = 0
        self.steps = 0
        self.cost = 0.0
        self._elapsed = 0.0
        self._budget = problem.budget or Budget()
        points = geometry.uniform(SAMPLES)
        configs = [problem.space.decode(point) for point in points]
        costs = np.array([problem.cost(config) for config in configs])
        steps = np.array([problem.steps(config) for config in configs])
        self.training_cost = float(np.mean(costs * steps))
        if self._budget.whole and self._budget.trials:
            total = round(self._budget.trials * steps.mean())
            self._budget = Budget(steps=min(total, self._budget.steps or total), cost=self._budget.cost)

        declared = costs.min() < costs.max()
        self._time = None if declared else problem.time
        self._flat_price = costs[0]
        self._model = None
        # Under a budget of trials or steps, a cheap configuration saves nothing that is scarce.
        if self._time or (declared and (problem.budget is None or problem.budget.cost)):
            self._model = CostModel(problem.space, geometry)
            if declared:  # calling `cost` on every candidate would be slow
                self._model.learn(points, costs)

    @property
    def prefers_cheap(self) -> bool:
        return self._model is not None

    def charge(self, steps: int, step_cost: float) -> None:
        self.steps += steps
        self.cost += steps * step_cost

    def measure(self, point: np.ndarray, result: Result) -> None:
        """Learn from the time that a result took, if time is what prices are in."""
        if self._time and self._model and result.cost:
            self._elapsed = max(self._elapsed, result.elapsed)
            if result.steps or result.status == "timed_out":  # a quick failure says nothing about a whole step
                self._model.learn(point[None], np.array([(result.seconds + OVERHEAD_SECONDS) / max(result.steps, 1)]))

    def prices(self, points: np.ndarray) -> np.ndarray:
        """The expected price of a step at each point."""
        return self._model(points) if self._model else np.full(len(points), self._flat_price)

    def penalties(self, prices: np.ndarray) -> np.ndarray:
        """What is taken off the log acquisition for each price. The weight of price fades as the budget is spent.

        A step that would not end within the budget is worth nearly nothing.
        """
        if not self._model:
            return np.zeros(len(prices))
        overrun = np.logaddexp(0, OVERRUN_STEEPNESS * (np.log(prices) - math.log(self._remaining)))
        return (1 - self.spent) * np.log(prices) + overrun

    @property
    def spent(self) -> float:
        """The share of the budget that is gone. Without a known limit, it slowly approaches 1."""
        budget = self._budget
        limits = [(self.trials, budget.trials), (self.steps, budget.steps), (self.cost, budget.cost)]
        shares = [used / limit for used, limit in [*limits, (self._elapsed, self._time)] if limit]
        return min(1, max(shares, default=self.cost / (self.cost + 3 * self.training_cost)))

    @property
    def last_start_made(self) -> bool:
        return self.trials == self._budget.trials

    @property
    def _remaining(self) -> float:
        """The time or the cost that is left."""
        left = self._time - self._elapsed if self._time else (self._budget.cost or 0) - self.cost
        return left if left > 0 else math.inf

    def affordable(self, prices: np.ndarray) -> np.ndarray:
        """How many more steps can be bought at each price."""
        steps = (self._budget.steps or 0) - self.steps
        return np.minimum(steps if steps > 0 else math.inf, self._remaining / prices).clip(min=1)
