"""Random search."""

import math

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.novelty import Novelty


class Random:
    """Uniform random search, without replacement: the baseline."""

    several_goals = True
    uses_global_generators = False

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._novelty = Novelty(problem)
        self._may_repeat = problem.space.constrained or problem.space.size < math.inf
        """Draws of a continuous parameter never repeat each other, so they need not be remembered."""

    def ask(self) -> Proposal:
        if not self._may_repeat:
            return Proposal(self._problem.space.sample(self._problem.rng))
        _, config = self._novelty.anywhere()
        return Proposal(config)

    def tell(self, result: Result) -> None:
        pass

    def adopt(self, result: Result) -> None:
        self._may_repeat = True  # the result may come from a run with the same seed
        self._novelty.claim(result.config)
