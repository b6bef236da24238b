"""What a study is a function of, and what is noted of each run, as JSON values."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hpo.contracts import Budget

OUT_OF_TIME = "out of time"


class RunId(NamedTuple):
    objective: str
    strategy: str
    seed: int


@dataclass(frozen=True)
class ObjectiveSettings:
    name: str
    spec: str | None
    options: dict[str, Any]
    space: dict[str, Any]
    direction: str
    max_steps: int | str
    metric: str | None
    code: str
    fingerprint: str
    notes: list[str]
    test_note: str
    budgets: list[Budget]
    """The first budget, then each that it was raised to."""

    @property
    def sign(self) -> int:
        return 1 if self.direction == "minimize" else -1


@dataclass(frozen=True)
class StrategySettings:
    name: str
    spec: str | None
    code: str


@dataclass(frozen=True)
class Settings:
    objectives: list[ObjectiveSettings]
    strategies: list[StrategySettings]
    seeds: list[int]
    time: float | None
    parallel: int
    threads: int
    trial_timeout: float | None
    directory: str
    """Where the study was started, which is what relative paths are relative to."""
    versions: list[dict[str, str]]
    """The versions that the study began under, then any others that it was resumed under."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        objectives = [
            ObjectiveSettings(**entry | {"budgets": [Budget(**budget) for budget in entry["budgets"]]})
            for entry in stored["objectives"]
        ]
        strategies = [StrategySettings(**entry) for entry in stored["strategies"]]
        return replace(cls(**stored), objectives=objectives, strategies=strategies)

    def run_ids(self, objective: ObjectiveSettings) -> list[RunId]:
        return [RunId(objective.name, strategy.name, seed) for strategy in self.strategies for seed in self.seeds]


@dataclass
class Summary:
    """What is noted when a run ends."""

    reason: str = ""
    """Why it ended. Empty while it is under way."""
    repeats: int = 0
    seconds: float = 0.0
    optimizer_seconds: float = 0.0
    tested: list[int] | None = None
    """The trial and step that `test` describes."""
    test: dict[str, Any] = field(default_factory=dict)
    test_error: str = ""
    baselines: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Test metrics of simple models. One run of each objective carries them."""

    @property
    def complete(self) -> bool:
        """Whether it ran its course, rather than being cut short."""
        return self.reason not in ("", OUT_OF_TIME)
