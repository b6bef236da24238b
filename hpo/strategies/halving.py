"""Asynchronous successive halving (Li and others, MLSys 2020) over any other strategy."""

from bisect import insort
from dataclasses import replace
from typing import Any

import moocore
import numpy as np

from hpo.contracts import Budget, Problem, Proposal, Result
from hpo.loading.registry import load_strategy
from hpo.strategies.options import count
from hpo.strategies.rungs import most_steps, rungs
from searchspaces.checks import number

Entry = tuple[tuple[float, ...], int]
"""A trial's losses at a rung, and its number."""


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
        self._reached: list[list[Entry]] = [[] for _ in self._rungs]  # sorted
        self._waiting: list[set[int]] = [set() for _ in self._rungs]
        # Each rung takes about the same share of the budget, which tells `base` how many trials to plan for.
        budget, trials = problem.budget, problem.expected_trials()
        if budget and not budget.trials:
            budget = Budget(trials=max(trials, round(trials * last / self._rungs[0] / len(self._rungs))))
        self._base = load_strategy(base, options=options).build(replace(problem, budget=budget))
        self.several_goals = getattr(self._base, "several_goals", False)

    def ask(self) -> Proposal | None:
        for rung in reversed(range(len(self._rungs) - 1)):
            for _, trial in self._top(self._reached[rung]) if self._waiting[rung] else ():
                if trial in self._waiting[rung]:
                    self._waiting[rung].remove(trial)
                    return Proposal(trial=trial, steps=self._rungs[rung + 1], tag=(rung + 1, None))
        if proposal := self._base.ask():
            return replace(proposal, steps=self._rungs[0], tag=(0, proposal.tag))
        return None

    def _top(self, reached: list[Entry]) -> list[Entry]:
        """With several goals, trials rank by how many fronts dominate them, and then by the first goal."""
        places = int(len(reached) / self._factor)
        if len(reached[0][0]) == 1:
            return reached[:places]
        fronts = moocore.pareto_rank(np.nan_to_num([losses for losses, _ in reached]))
        return [reached[index] for index in np.argsort(fronts, kind="stable")[:places]]

    def tell(self, result: Result) -> None:
        rung, tag = result.tag
        if rung == 0:
            self._base.tell(replace(result, tag=tag, finished=True))
        if not result.repeat:
            insort(self._reached[rung], (tuple(result.goal_losses), result.trial))
            if not result.finished:
                self._waiting[rung].add(result.trial)

    def adopt(self, result: Result) -> None:
        if adopt := getattr(self._base, "adopt", None):
            loss = min(result.losses[: self._rungs[0]]) if result.status == "ok" else result.loss
            adopt(replace(result, loss=loss, goal_losses=(loss, *result.goal_losses[1:])))
