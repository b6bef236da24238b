"""Random search."""

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.novelty import Novelty


class Random:
    """Uniform random search, without replacement: the baseline."""

    several_goals = True
    uses_global_generators = False

    def __init__(self, problem: Problem) -> None:
        self._novelty = Novelty(problem)

    def ask(self) -> Proposal:
        _, config = self._novelty.anywhere()
        return Proposal(config)

    def tell(self, result: Result) -> None:
        pass

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
