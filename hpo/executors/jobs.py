"""The messages between the runner and an executor."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from hpo.records.ledger import End
from hpo.records.settings import RunId
from hpo.store.files import trial_folder_name
from searchspaces.journal import Step
from searchspaces.space import Key

TrialId = tuple[RunId, int]


@dataclass(slots=True)
class Job:
    """Train a trial from step `first` to step `last`, stop it, or conclude its run by saving and testing it."""

    action: Literal["train", "stop", "conclude"]
    run: RunId
    trial: int
    key: Key
    seed: int
    first: int
    last: int
    run_folder: Path
    """The folder that holds the folders of this run's trials."""
    checkpoint: bytes | None = None
    """The trainer at step `first`. If there is none and the trial is not alive, those steps are trained again."""
    to_beat: float = -math.inf
    """Send back the checkpoint of the best step whose loss is below this."""
    keeps_last: bool = False
    """Send back the checkpoint of step `last`, whatever its loss."""
    report_after: float = math.inf
    """Seconds after which to come back with the steps so far, at the end of a step."""
    timeout: float | None = None
    """Seconds for the new steps."""
    retraining_timeout: float | None = None
    hook_timeout: float | None = None
    """Seconds for each of `prepare`, `save`, `test` and `baselines`."""
    hooks: tuple[str, ...] = ()
    """Those of `save`, `test` and `baselines` that conclude the run."""
    logs: bool = False
    """Whether a worker process writes what the trial prints to the trial's folder."""

    @property
    def trial_id(self) -> TrialId:
        return self.run, self.trial

    def folder(self) -> Path:
        return self.run_folder / trial_folder_name(self.trial, self.seed)


@dataclass(slots=True)
class Outcome:
    scores: list[float] = field(default_factory=list)
    metrics: list[dict[str, float]] = field(default_factory=list)
    observation: list[float] | None = None
    seconds: float = 0.0
    end: End | None = None
    """None if the job came back early, to be continued."""
    reason: str = ""
    usage_error: bool = False
    """True if the objective was used wrongly, for example if it returned text."""
    alive: bool = False
    """True if the trial stays in memory until a job continues or stops it."""
    returned: float | None = None
    notes: dict[str, Any] | None = None
    suggested: dict[str, dict[str, Any]] | None = None
    retrained_steps: int = 0
    retrained_score: float | None = None
    """The score of the last step that had to be trained again."""
    checkpoints: dict[int, bytes] = field(default_factory=dict)
    trial_files: dict[str, bytes] | None = None
    """The trial's folder, from a machine that does not share the study's disk."""
    test: dict[str, Any] | None = None
    baselines: dict[str, Any] | None = None
    model_files: dict[str, bytes] | None = None

    def add(self, step: Step, number: int) -> bool:
        """Take the result of the step with this number. Returns False if the trial has diverged."""
        if not math.isfinite(step.score):
            self.end = "diverged"
            self.reason = f"The score was {step.score} at step {number}."
            return False
        self.scores.append(step.score)
        self.metrics.append(step.metrics)
        self.observation = step.observation
        return True


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many jobs it runs at once."""

    @property
    def capacity(self) -> int:
        """How many jobs it takes at once, those that wait included."""

    def submit(self, ticket: Any, job: Job) -> None:
        """A job for a trial that is alive goes to where that trial is."""

    def collect(self) -> list[tuple[Any, Outcome]]:
        """The finished jobs' tickets and outcomes. It may come back empty after a short wait."""

    def close(self) -> None:
        """Stop at once, abandoning any job under way."""
