"""A run's record: the segments that were trained, and the trials that they add up to."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from hpo.contracts import Status
from searchspaces.goals import Goals
from searchspaces.objective import whole_steps
from searchspaces.open_space import values_in
from searchspaces.randomness import derive_seed
from searchspaces.space import Config, Key, Space
from searchspaces.training import trial_seed

End = Literal[
    "reached",  # at its last step
    "done",  # early, because training was complete
    "gave_up",  # early, by the trial's own decision
    "given",  # it is a result that the user already knew
    "undivided",  # it was a whole training, from before the objective had steps
    "diverged",  # at a score that is not finite
    "failed",  # in an exception
    "crashed",  # with the death of its worker
    "timed_out",  # at the trial's time limit
]
"""How a segment ended."""
FAILURES = ("failed", "crashed", "timed_out")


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
    """Results are told in this order: when it would finish if time were declared cost, or its place in arrival."""
    scores: list[float] = field(default_factory=list)
    metrics: list[dict[str, float]] = field(default_factory=list)
    observation: list[float] | None = None
    seconds: float = 0.0
    clock: float = 0.0
    """The run's wall time when the latest steps were received."""
    end: End | None = None
    reason: str = ""
    checkpointed: bool = True
    """False if the trial has no checkpoint at the last step, so that it must go on at once or stop."""
    returned: float | None = None
    """The score that a loop returned after its last step."""
    notes: dict[str, Any] | None = None
    suggested: dict[str, dict[str, Any]] | None = None
    """The parameters that a define-by-run objective has asked for."""
    seed: int | None = None
    """The trial's seed, if the space has changed since, so that it no longer follows from the key."""
    repeat_of: int | None = None
    """In a noisy run, the earlier trial whose configuration this one runs again with another seed."""
    confirms: bool = False
    """Whether this repeat measures a winner that is already chosen."""

    @property
    def reached(self) -> int:
        return self.first + len(self.scores)

    def feasible_losses(self, goals: Goals) -> list[float]:
        return list(map(goals.feasible_loss, self.scores, self.metrics))

    @property
    def charged(self) -> int:
        # How far a killed worker had come is a matter of timing, so it pays for all that it was granted.
        if self.end in ("crashed", "timed_out"):
            return self.last - self.first
        if self.end == "given":
            return 0
        if self.end in ("diverged", "failed"):  # the step that went wrong has no score, but is paid for
            return min(len(self.scores) + 1, self.last - self.first)
        return len(self.scores)

    def trial_seed(self, run_seed: int) -> int:
        if self.seed is not None:
            return self.seed
        seed = trial_seed(run_seed, self.key)
        return seed if self.repeat_of is None else derive_seed("repeat", seed, self.trial)

    @property
    def order(self) -> tuple[float, int, int]:
        return self.due, self.trial, self.number


def begun_in_order(segments: Iterable[Segment]) -> list[Segment]:
    """Return the segments that have a score or have ended, in the order in which their results are told."""
    return sorted((segment for segment in segments if segment.scores or segment.end), key=attrgetter("order"))


@dataclass(slots=True)
class Trial:
    """One configuration and its results.

    Attributes:
        number: Its number in the run, counted from 0.
        config: The configuration.
        value: Its best score so far. A failed trial has None.
        status: "ok", "failed" or "timed_out".
        steps: How many steps it has trained.
        cost: The declared cost of those steps.
        seconds: How long they took.
        best_step: The step that has the `value`, counted from 1.
        scores: The score of each step.
        step_metrics: The metrics of each step.
        notes: What the objective gave to `trial.note`.

    Example:
        >>> import hpo
        >>> def train(config):
        ...     yield from [0.9, 0.4, 0.5]
        >>> trial = hpo.optimize(train, hpo.Space(n=hpo.Int(1, 1)), max_steps=3, strategy="grid").best
        >>> trial.value, trial.best_step, trial.scores
        (0.4, 2, [0.9, 0.4, 0.5])
    """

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
    """True if it failed, diverged, gave up or said that it was done."""
    finished: bool = field(default=True, repr=False)
    """False if it was stopped or paused before its last step."""
    notes: dict[str, Any] = field(default_factory=dict, repr=False)
    folder: Path | None = field(default=None, repr=False, compare=False)
    """Its files and its log, if it has any."""
    feasible_loss: float = field(default=math.inf, repr=False)
    """The loss at its best step within the study's limits; inf if it has none."""
    repeat_of: int | None = field(default=None, repr=False)
    """In a noisy run, the number of the first trial of this configuration, unless this is that trial."""
    interval: tuple[float, float] | None = field(default=None, repr=False)
    """For the `best` of a noisy run, whose `value` is an estimate: the 95% interval of its true score."""

    @property
    def original(self) -> int:
        """The number of the first trial of this configuration."""
        return self.number if self.repeat_of is None else self.repeat_of

    @property
    def eligible(self) -> bool:
        """Whether it may win: it did not fail or give up, and it has a step within the limits."""
        return self.feasible_loss < math.inf

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics of the best step."""
        return self.step_metrics[self.best_step - 1] if self.value is not None else {}


class Ledger:
    """Adds segments up, in the order in which they are told.

    A loop may return a score that is neither its last nor its best, such as the mean of the folds that it reported.
    Then its reports are not final scores: the value of such a trial is what it returned, and it beats any trial that
    was stopped.
    """

    def __init__(self, space: Space, goals: Goals, max_steps: int | str, segments: Iterable[Segment] = ()) -> None:
        self.space = space
        self.goals = goals
        self.max_steps = max_steps
        self.trials: dict[int, Trial] = {}
        self.best: Trial | None = None
        self.returned: dict[int, float] = {}
        self.scored_by_return = False
        self.repeats: list[Segment] = []
        """Those of a noisy run's repeats that have ended. Each is one segment."""
        self._due: dict[int, float] = {}  # of two equal scores, the one told first wins
        for segment in segments:
            self.add(segment)

    @property
    def to_beat(self) -> float:
        return self.best.feasible_loss if self.best else math.inf

    def config_of(self, segment: Segment) -> Config:
        """A define-by-run trial's key is text, and its configuration is only known once it has run."""
        return {} if isinstance(segment.key[0], str) else self.space.config(segment.key)

    def add(self, segment: Segment) -> Trial:
        if (trial := self.trials.get(segment.trial)) is None:
            trial = self.trials[segment.trial] = Trial(segment.trial, self.config_of(segment))
        if segment.repeat_of is not None:
            trial.repeat_of = segment.repeat_of
            if segment.end:
                self.repeats.append(segment)
        if segment.suggested:
            trial.config = values_in(segment.suggested)
        if segment.notes:
            trial.notes = trial.notes | segment.notes
        trial.steps += (charged := segment.charged)
        trial.cost += charged * segment.step_cost
        trial.seconds += segment.seconds
        trial.step_metrics += segment.metrics
        trial.observation = segment.observation or trial.observation
        trial.reason = segment.reason
        trial.ended = segment.end not in (None, "reached")
        if trial.ended:
            trial.finished = segment.end != "gave_up"
        else:
            trial.finished = trial.steps >= whole_steps(self.max_steps, trial.config)
        sign = self.goals.sign
        for score, metrics in zip(segment.scores, segment.metrics, strict=True):
            trial.scores.append(score)
            feasible_loss = self.goals.feasible_loss(score, metrics)
            if trial.value is None or (feasible_loss, sign * score) < (trial.feasible_loss, sign * trial.value):
                trial.value = score
                trial.best_step = len(trial.scores)
                trial.feasible_loss = feasible_loss
                self._due[trial.number] = segment.due
        if segment.end in FAILURES or not trial.scores:
            trial.status = "timed_out" if segment.end == "timed_out" else "failed"
            trial.value = None
            trial.finished = True
        if trial.value is None or segment.end == "gave_up":
            trial.feasible_loss = math.inf
            if trial is self.best:
                self._choose_best()
        elif segment.returned is not None:
            self._take_returned(trial, segment.returned)
        if trial.feasible_loss < self.to_beat and (not self.scored_by_return or trial.number in self.returned):
            self.best = trial
        return trial

    def _take_returned(self, trial: Trial, score: float) -> None:
        self.returned[trial.number] = score
        reported = (trial.scores[-1], trial.scores[trial.best_step - 1])
        if self.scored_by_return:
            self._score_by_return(trial)
        elif not any(math.isclose(score, other, rel_tol=1e-6) for other in reported):
            self.scored_by_return = True
            for number in self.returned:
                self._score_by_return(self.trials[number])
            self._choose_best()

    def _score_by_return(self, trial: Trial) -> None:
        trial.value = self.returned[trial.number]
        trial.best_step = len(trial.scores)
        trial.feasible_loss = self.goals.feasible_loss(trial.value, trial.step_metrics[-1])

    def _choose_best(self) -> None:
        numbers = self.returned if self.scored_by_return else self.trials
        eligible = (self.trials[number] for number in numbers if self.trials[number].eligible)
        self.best = min(eligible, key=lambda trial: (trial.feasible_loss, self._due[trial.number]), default=None)
