"""Covariance matrix adaptation on the `cmaes` package."""

import math

import numpy as np
from cmaes import CMA

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.elite import Elite
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.checks import number


class CMAES:
    """CMA-ES (the cmaes package) in the unit cube, restarted with twice the population when it converges.

    It starts at the centre with step size `sigma`. A generation is the first `population` results of its
    proposals, so it never waits for a slow trial.
    """

    def __init__(self, problem: Problem, population: int | None = None, sigma: float = 0.25) -> None:
        self._rng = problem.rng
        self._dimensions = problem.space.dimensions
        self._novelty = Novelty(problem)
        self._sigma = number("sigma", sigma, 1e-6, 1)
        # The package needs two axes; a spare one does no harm.
        centre = np.full(max(self._dimensions, 2), 0.5)
        self._restart(centre, population and count("population", population, 4))
        self._elite = Elite(problem.space, self._cma.population_size)

    def _restart(self, mean: np.ndarray, population: int | None, sigma: float | None = None) -> None:
        bounds = np.tile([0.0, 1.0], (len(mean), 1))
        seed = int(self._rng.integers(2**31))
        sigma = sigma or self._sigma
        self._cma = CMA(mean, sigma, bounds, n_max_resampling=10, seed=seed, population_size=population)
        self._generation: list[tuple[np.ndarray, float]] = []

    def adopt(self, result: Result) -> None:
        """It starts at the best adopted point instead, with steps that reach the next best."""
        self._novelty.claim(result.config)
        if self._elite.add(result):
            mean = self._cma.mean.copy()
            mean[: self._dimensions] = self._elite.points[0]
            self._restart(mean, self._cma.population_size, self._elite.spread(self._sigma))

    def ask(self) -> Proposal:
        drawn = self._cma.ask()
        drawn[: self._dimensions], config = self._novelty.near(drawn[: self._dimensions].copy())
        return Proposal(config, tag=(self._generation, drawn))

    def tell(self, result: Result) -> None:
        generation, point = result.tag
        if generation is not self._generation:
            return
        generation.append((point, result.loss))
        if len(generation) < self._cma.population_size:
            return
        self._generation = []
        worst = max((loss for _, loss in generation if loss < math.inf), default=None)
        if worst is None:
            self._restart(self._rng.random(len(point)), len(generation))
            return
        self._cma.tell([(point, min(loss, worst + 1 + abs(worst))) for point, loss in generation])
        if self._cma.should_stop():
            self._restart(self._rng.random(len(point)), 2 * len(generation))
