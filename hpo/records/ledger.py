"""A run's record: the segments that were trained, and the trials that they add up to."""

import math
from dataclasses import dataclass, field
from typing import Literal

from hpo.contracts import Status
from searchspaces.goals import Goals
from searchspaces.space import Config, Key, Space

End = Literal["reached", "done", "diverged", "failed", "crashed", "timed_out"]
"""How a segment ended: at its last step; early, by the trainer's word; at a score that is not finite;
in an exception; with its worker's death; or at the trial's time limit."""


@dataclass(slots=True)
class Segment:
    """The steps that one proposal was granted, `first` + 1 to `last`, and what has come of them."""

    number: int
    trial: int
    key: Key
    first: int
    last: int
    step_cost: float
    due: float
    """When it would finish if time were declared cost. Results are told in this order."""
    scores: list[float] = field(default_factory=list)
    metrics: list[dict[str, float]] = field(default_factory=list)
    observation: list[float] | None = None
    seconds: float = 0.0
    clock: float = 0.0
    """The run's wall time at the latest news."""
    end: End | None = None
    reason: str = ""

    @property
    def reached(self) -> int:
        return self.first + len(self.scores)

    def merits(self, goals: Goals) -> list[float]:
        return list(map(goals.merit, self.scores, self.metrics))

    @property
    def charged(self) -> int:
        # How far a killed worker had come is a matter of timing, so it pays for all that it was granted.
        if self.end in ("crashed", "timed_out"):
            return self.last - self.first
        return len(self.scores) + (self.end in ("diverged", "failed"))


@dataclass(slots=True)
class Trial:
    """One configuration. `value` is its best score so far, at `best_step`; a failed trial has none."""

    number: int
    config: Config
    value: float | None = None
    status: Status = "ok"
    steps: int = 0
    cost: float = field(default=0.0, repr=False)
    seconds: float = field(default=0.0, repr=False)
    best_step: int = field(default=0, repr=False)
    scores: list[float] = field(default_factory=list, repr=False)
    step_metrics: list[dict[str, float]] = field(default_factory=list, repr=False)
    observation: list[float] | None = field(default=None, repr=False)
    reason: str = field(default="", repr=False)
    """Why it failed, with the traceback, or why it ended early."""
    ended: bool = field(default=False, repr=False)
    """True if it failed, diverged or said that it was done."""

    merit: float = field(default=math.inf, repr=False)
    """The loss at its best step within the study's limits; inf if it has none."""

    @property
    def eligible(self) -> bool:
        """Whether it may win: it did not fail, and it has a step within the limits."""
        return self.merit < math.inf

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics of the best step."""
        return self.step_metrics[self.best_step - 1] if self.value is not None else {}


class Ledger:
    """Adds segments up, in the order in which they are told."""

    def __init__(self, space: Space, goals: Goals) -> None:
        self.space, self.goals = space, goals
        self.trials: dict[int, Trial] = {}
        self.best: Trial | None = None
        self._standing: dict[int, tuple[float, float]] = {}  # of two equal scores, the one told first wins

    @property
    def to_beat(self) -> float:
        return self.best.merit if self.best else math.inf

    def add(self, segment: Segment) -> Trial:
        if segment.trial not in self.trials:
            self.trials[segment.trial] = Trial(segment.trial, self.space.config(segment.key))
        trial = self.trials[segment.trial]
        trial.steps += segment.charged
        trial.cost += segment.charged * segment.step_cost
        trial.seconds += segment.seconds
        trial.step_metrics += segment.metrics
        trial.observation = segment.observation or trial.observation
        trial.reason, trial.ended = segment.reason, segment.end not in (None, "reached")
        leading, sign = self.to_beat, self.goals.sign
        for score, metrics in zip(segment.scores, segment.metrics, strict=True):
            trial.scores.append(score)
            merit = self.goals.merit(score, metrics)
            if trial.value is None or (merit, sign * score) < (trial.merit, sign * trial.value):
                trial.value, trial.best_step, trial.merit = score, len(trial.scores), merit
                if trial.eligible:
                    self._standing[trial.number] = merit, segment.due
        if segment.end in ("failed", "crashed", "timed_out") or not trial.scores:
            trial.value, trial.status = None, "timed_out" if segment.end == "timed_out" else "failed"
            trial.merit = math.inf
            self._standing.pop(trial.number, None)
            if trial is self.best:
                self.best = self.trials.get(min(self._standing, key=self._standing.__getitem__, default=-1))
        elif trial.merit < leading:
            self.best = trial
        return trial
