"""One run's results: an objective, a strategy and a seed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hpo.results.ledger import Ledger, Segment, Trial
from hpo.store.settings import ObjectiveSettings, RunId, Summary
from searchspaces.space import Space


@dataclass(eq=False)
class Run:
    """`trials` in the order of their numbers, and the `best` of them (None if all failed)."""

    id: RunId
    settings: ObjectiveSettings = field(repr=False)
    space: Space = field(repr=False)
    segments: list[Segment] = field(repr=False)
    summary: Summary = field(repr=False)
    best: Trial | None = field(init=False)

    def __post_init__(self) -> None:
        self.objective, self.strategy, self.seed = self.id
        self.direction, self.sign = self.settings.direction, self.settings.sign
        self.segments = sorted(self.segments, key=lambda segment: (segment.due, segment.trial, segment.number))
        ledger = Ledger(self.space, self.sign)
        for segment in self.segments:
            ledger.add(segment)
        self.trials = [ledger.trials[number] for number in sorted(ledger.trials)]
        self.best = ledger.best
        self.steps = sum(trial.steps for trial in self.trials)
        self.cost = sum(trial.cost for trial in self.trials)
        self.failed = sum(trial.status != "ok" for trial in self.trials)
        self.training_seconds = sum(trial.seconds for trial in self.trials)
        self.optimizer_seconds = self.summary.optimizer_seconds
        self.seconds = max([self.summary.seconds, *(segment.clock for segment in self.segments)])
        self.repeats, self.reason = self.summary.repeats, self.summary.reason

    @property
    def test(self) -> dict[str, Any]:
        """What the objective's `test` said of the winner. Empty until the run is over."""
        tested = self.best and self.summary.tested == [self.best.number, self.best.best_step]
        return self.summary.test if tested else {}

    @property
    def test_value(self) -> float | None:
        """The test metric that matches the score: the one named `metric`, or else the first number."""
        numbers = {name: value for name, value in self.test.items() if isinstance(value, int | float)}
        return numbers.get(self.settings.metric or "value", next(iter(numbers.values()), None))

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The cost spent at each improvement, and the best value from then on."""
        failed = {trial.number for trial in self.trials if trial.status != "ok"}
        costs, values, spent, least = [], [], 0.0, math.inf
        for segment in self.segments:
            for step, score in enumerate(segment.scores, 1):
                if self.sign * score < least and segment.trial not in failed:
                    least = self.sign * score
                    costs.append(spent + step * segment.step_cost)
                    values.append(score)
            spent += segment.charged * segment.step_cost
        return np.array(costs), np.array(values)


def winner(runs: Iterable[Run]) -> Run | None:
    """The run with the best validation result."""
    scored = [run for run in runs if len(run.curve[1])]
    return min(scored, key=lambda run: run.sign * run.curve[1][-1], default=None)
