"""The particle swarm of Kilichev and Kim (2023), doi:10.3390/math11173724, on pyswarms' backend."""

import math

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.pyswarms import Particles
from hpo.strategies.novelty import PAPER_PATIENCE, Novelty
from hpo.strategies.options import limit


class PaperPSO:
    """Particle swarm (pyswarms) with the settings of Kilichev and Kim (2023).

    An iteration scores every particle, then moves them all. It stops after `iterations`: by default
    never, or after the paper's 10 if the run has no budget.
    """

    def __init__(
        self,
        problem: Problem,
        particles: int = 20,
        inertia: float = 0.5,
        cognitive: float = 2.0,
        social: float = 2.0,
        iterations: int | None = None,
    ) -> None:
        novelty = Novelty(problem, PAPER_PATIENCE)
        self._particles = Particles(problem, novelty, particles, inertia, cognitive, social)
        self._size = particles
        self._iterations_left = limit("iterations", iterations, math.inf if problem.budget else 10)
        self._asked = self._told = 0

    def ask(self) -> Proposal | None:
        if self._asked == self._size or not self._iterations_left:
            return None
        self._asked += 1
        return self._particles.propose(self._asked - 1)

    def tell(self, result: Result) -> None:
        self._particles.record(result)
        self._told += 1
        if self._told == self._size:
            self._particles.move(slice(None))
            self._iterations_left -= 1
            self._asked = self._told = 0

    def adopt(self, result: Result) -> None:
        self._particles.adopt(result)
