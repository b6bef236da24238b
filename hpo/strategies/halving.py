"""Asynchronous successive halving (Li and others, MLSys 2020) over any other strategy."""

from bisect import insort
from dataclasses import replace

import moocore
import numpy as np

from hpo.contracts import Budget, Problem, Proposal, Result, StrategyFactory
from hpo.strategies.options import count
from hpo.strategies.random import Random
from hpo.strategies.rungs import can_train_all, most_steps, rungs
from searchspaces.checks import number

Entry = tuple[tuple[float, ...], int]
"""A trial's losses at a rung, and its number."""


class Halving:
    """Successive halving: checks the trials of `base` at rungs, and continues the best of each rung.

    A trial goes on when it is in the top 1/`factor` of those that reached its rung. A trial that cannot be paused
    goes on only if it is in that top share, or the best, when it arrives.

    The rungs rise by `factor` from about `first` steps. `base` is told each trial's loss at the first rung, which all
    of them reach. Other options go to `base`: `halving,base=ga,population=30`.
    """

    stops_early = True

    def __init__(
        self, problem: Problem, base: StrategyFactory = Random, factor: float = 3, first: int | None = None
    ) -> None:
        last = most_steps(problem)
        self._problem = problem
        self._factor = number("factor", factor, 1.5, 100)
        self._rungs = rungs(last, factor, None if first is None else count("first", first))
        self._trains_all = can_train_all(problem)
        self._reached: list[list[Entry]] = [[] for _ in self._rungs]  # sorted
        self._paused: list[set[int]] = [set() for _ in self._rungs]
        self._stopped: list[set[int]] = [set() for _ in self._rungs]
        self._waiting: list[tuple[int, int]] = []
        self._started = 0
        self._pending = 0
        self._has_finished = False
        # Each rung takes about the same share of the budget, which tells `base` how many trials to plan for.
        budget = problem.budget
        trials = problem.expected_trials()
        if budget and not budget.starts:
            budget = Budget(trials=max(trials, round(trials * last / self._rungs[0] / len(self._rungs))))
        self._base = base(replace(problem, budget=budget))
        self.several_goals = getattr(self._base, "several_goals", False)

    def ask(self) -> Proposal | None:
        while self._waiting:
            rung, trial = self._waiting.pop()
            if self._trains_all or trial in self._top(rung, at_least=1):
                return self._promote(rung, trial)
        for rung in reversed(range(len(self._rungs) - 1)):
            if not self._paused[rung]:
                continue
            for trial in self._top(rung):
                if trial in self._paused[rung]:
                    return self._promote(rung, trial)
        # When no trial can start, the rest of the budget goes to the best of those that were left behind.
        exhausted = self._started >= self._problem.space.size
        last_start_made = self._problem.budget and self._started == self._problem.budget.starts
        if exhausted or (last_start_made and not self._has_finished):
            if self._pending and not exhausted:
                return None
            if proposal := self._promote_best():
                return proposal
        if not exhausted and (proposal := self._base.ask()):
            self._started += 1
            self._pending += 1
            return replace(proposal, steps=self._rungs[0], tag=(0, proposal.tag))
        return self._promote_best()

    def _top(self, rung: int, at_least: int = 0) -> list[int]:
        """With several goals, trials rank by how many fronts dominate them, and then by the first goal."""
        reached = self._reached[rung]
        places = max(int(len(reached) / self._factor), at_least)
        if len(reached[0][0]) == 1:
            return [trial for _, trial in reached[:places]]
        fronts = moocore.pareto_rank(np.nan_to_num([losses for losses, _ in reached]))
        return [reached[index][1] for index in np.argsort(fronts, kind="stable")[:places]]

    def _promote(self, rung: int, trial: int) -> Proposal:
        self._paused[rung].discard(trial)
        self._stopped[rung].discard(trial)
        self._pending += 1
        return Proposal(trial=trial, steps=self._rungs[rung + 1], tag=(rung + 1, None))

    def _promote_best(self) -> Proposal | None:
        for rung in reversed(range(len(self._rungs) - 1)):
            for _, trial in self._reached[rung]:
                if trial in self._paused[rung] or trial in self._stopped[rung]:
                    return self._promote(rung, trial)
        return None

    def tell(self, result: Result) -> None:
        rung, tag = result.tag
        self._pending -= 1
        if rung == 0:
            if result.repeat:
                self._started -= 1
            self._base.tell(replace(result, tag=tag, finished=True, waiting=False, stopped=False))
        if not result.repeat:
            insort(self._reached[rung], (tuple(result.goal_losses), result.trial))
            self._note_unfinished(rung, result)

    def _note_unfinished(self, rung: int, result: Result) -> None:
        if result.finished:
            self._has_finished |= result.status == "ok"
        elif rung < len(self._rungs) - 1:
            if result.waiting or result.stopped:
                self._stopped[rung].add(result.trial)
            else:
                self._paused[rung].add(result.trial)
            if result.waiting:
                self._waiting.append((rung, result.trial))

    def adopt(self, result: Result) -> None:
        self._started += 1
        losses = [min(result.losses[:steps]) if result.status == "ok" else result.loss for steps in self._rungs]
        last = max(sum(steps <= result.steps for steps in self._rungs) - 1, 0)
        for rung in range(last + 1):
            insort(self._reached[rung], ((losses[rung], *result.goal_losses[1:]), result.trial))
        self._note_unfinished(last, result)
        if adopt := getattr(self._base, "adopt", None):
            goal_losses = (losses[0], *result.goal_losses[1:])
            adopt(replace(result, loss=losses[0], goal_losses=goal_losses, finished=True, waiting=False, stopped=False))

    def close(self) -> None:
        if close := getattr(self._base, "close", None):
            close()
