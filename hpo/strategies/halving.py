"""Asynchronous successive halving (Li and others, MLSys 2020) over any other strategy."""

import math
from bisect import bisect_left, insort
from dataclasses import replace
from typing import Any

from hpo.contracts import Budget, Problem, Proposal, Result
from hpo.loading.registry import load_strategy
from hpo.strategies.options import count, number
from hpo.strategies.rungs import most_steps, rungs


class Halving:
    """Successive halving: pauses the trials of `base` at rungs, and continues the best of each rung.

    A trial goes on when it is in the top 1/`factor` of those that reached its rung. The rungs rise by `factor`
    from about `first` steps. `base` is told each trial's loss at the first rung, which all of them reach.
    Other options go to `base`: `halving,base=ga,population=30`.
    """

    def __init__(
        self, problem: Problem, base: Any = "random", factor: float = 3, first: int | None = None, **options: Any
    ) -> None:
        last, self._factor = most_steps(problem), number("factor", factor, 1.5, 100)
        self._rungs = rungs(last, factor, None if first is None else count("first", first))
        self._reached: list[list[tuple[float, int]]] = [[] for _ in self._rungs]  # sorted (loss, trial)
        self._waiting: list[list[tuple[float, int]]] = [[] for _ in self._rungs]
        # Each rung takes about the same share of the budget, which tells `base` how many trials to plan for.
        budget, trials = problem.budget, problem.expected_trials()
        if budget and not budget.trials:
            budget = Budget(trials=max(trials, round(trials * last / self._rungs[0] / len(self._rungs))))
        self._base = load_strategy(base, options=options).build(replace(problem, budget=budget))

    def ask(self) -> Proposal | None:
        for rung in reversed(range(len(self._rungs) - 1)):
            waiting, reached = self._waiting[rung], self._reached[rung]
            if waiting and bisect_left(reached, waiting[0]) + 1 <= len(reached) / self._factor:
                return self._promote(rung)
        if proposal := self._base.ask():
            return replace(proposal, steps=self._rungs[0], tag=(0, proposal.tag))
        return None

    def _promote(self, rung: int) -> Proposal:
        return Proposal(trial=self._waiting[rung].pop(0)[1], steps=self._rungs[rung + 1], tag=(rung + 1, None))

    def tell(self, result: Result) -> None:
        rung, tag = result.tag
        if rung == 0:
            self._base.tell(replace(result, tag=tag, finished=True))
        if not result.repeat:
            insort(self._reached[rung], (result.loss, result.trial))
            if not result.finished and result.loss < math.inf:
                insort(self._waiting[rung], (result.loss, result.trial))
