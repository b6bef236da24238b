"""What the runner and an executor say to each other."""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

from hpo.records.ledger import End
from searchspaces.space import Key


@dataclass(slots=True)
class Job:
    """Take a trial from step `first` to step `last`."""

    objective: str
    run_seed: int
    key: Key
    first: int
    last: int
    checkpoint: bytes | None = None
    """The trainer at step `first`. Without it, those steps are trained again."""
    to_beat: float = -math.inf
    """Send back the trainer of the best step whose loss is below this."""
    report_after: float = math.inf
    """Seconds after which to come back with a checkpoint, at the end of a step."""
    timeout: float | None = None
    test: bool = False
    """Then test the trainer."""
    baselines: bool = False
    save: bool = False
    """Then save the trainer, and send back its files."""


@dataclass(slots=True)
class Outcome:
    scores: list[float] = field(default_factory=list)
    metrics: list[dict[str, float]] = field(default_factory=list)
    observation: list[float] | None = None
    seconds: float = 0.0
    end: End | None = None
    """None if the job came back early, to be continued."""
    reason: str = ""
    mistake: bool = False
    """True if the objective broke its contract, as by returning text."""
    checkpoints: dict[int, bytes] = field(default_factory=dict)
    test: dict[str, Any] = field(default_factory=dict)
    baselines: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many jobs it takes at once."""

    def submit(self, ticket: Any, job: Job) -> None: ...

    def collect(self) -> list[tuple[Any, Outcome]]:
        """The finished jobs' tickets and outcomes. It may come back empty after a short wait."""

    def close(self) -> None:
        """Stop at once, abandoning any job under way."""
