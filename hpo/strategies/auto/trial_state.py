"""What `auto` keeps of each trial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hpo.contracts import Result
from hpo.strategies.thinning import observed_steps

PLATEAU_STEPS = 5
"""A trial that cannot be paused is stopped if it gained nothing since its last rung, at least this many steps ago."""


@dataclass(eq=False)
class TrialState:
    label: int
    point: np.ndarray
    max_steps: int
    """The steps of its whole training."""
    step_cost: float
    steps: int = 0
    target: int = 0
    """The step that a pending proposal will take it to, or 0."""
    number: int = -1
    paused: bool = False
    """Whether it has steps left."""
    checkpointed: bool = True
    """Whether it can go on at any time. If not, it can while it is waiting, and after that only from its start."""
    waiting: bool = False
    least_steps: float = 0
    """While it is waiting and still improving, it goes on to here without competing."""
    rungs: list[int] = field(default_factory=list)
    """The last few steps at which it was observed."""
    outcomes: list[Sequence[float]] = field(default_factory=list)
    """The outcome of its best step up to each of those: a loss for each goal, then an excess for each limit."""

    @property
    def has_levelled_off(self) -> bool:
        if len(self.rungs) < 2:
            return False
        return self.rungs[-1] - self.rungs[-2] >= PLATEAU_STEPS and self.outcomes[-1] == self.outcomes[-2]

    def update(self, result: Result, all_rungs: Sequence[int], goals: int, limits: int) -> None:
        self.number = result.trial
        self.steps = result.steps
        self.target = 0
        self.paused = not result.finished and not result.repeat
        self.checkpointed = not (result.waiting or result.stopped)
        self.waiting = result.waiting
        if result.loss == math.inf:
            self.rungs = [self.max_steps]
            self.outcomes = [(math.inf,) * (goals + limits)]
            return
        self.rungs = observed_steps(all_rungs, result.steps)
        self.outcomes = [_best_outcome(result, steps, goals) for steps in self.rungs[:-1]]
        last = _best_outcome(result, result.steps, goals) if result.outcomes else result.goal_losses or [result.loss]
        self.outcomes.append(tuple(last) if _exceeds(last, goals) else (result.loss, *last[1:]))
        if result.finished:
            self.rungs[-1] = self.max_steps


def _best_outcome(result: Result, steps: int, goals: int) -> tuple[float, ...]:
    if not result.outcomes:
        return (min(result.losses[:steps]),)
    step = min(range(steps), key=lambda step: (_exceeds(result.outcomes[step], goals), result.losses[step]))
    return tuple(result.outcomes[step])


def _exceeds(outcome: Sequence[float], goals: int) -> bool:
    return any(excess > 0 for excess in outcome[goals:])
