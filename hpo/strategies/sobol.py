"""Quasi-random search."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.novelty import Novelty


class Sobol:
    """A scrambled Sobol sequence (SciPy): random search that covers the space evenly."""

    several_goals = True

    def __init__(self, problem: Problem) -> None:
        self._dimensions = problem.space.dimensions
        self._novelty = Novelty(problem)
        self._points = self._sequence(qmc.Sobol(max(self._dimensions, 1), rng=problem.rng))

    def _sequence(self, engine: qmc.Sobol) -> Iterator[np.ndarray]:
        while True:
            yield from engine.random(64)[:, : self._dimensions]

    def ask(self) -> Proposal:
        _, config = self._novelty.first(self._points)
        return Proposal(config)

    def tell(self, result: Result) -> None:
        pass

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
