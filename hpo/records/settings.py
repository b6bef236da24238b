"""What a study is a function of, and what is noted of each run, as JSON values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hpo.contracts import Budget
from searchspaces.goals import SIGNS
from searchspaces.space import Key

OUT_OF_TIME = "out of time"
BROKE = "the strategy broke: "


def as_key(stored: Iterable[Any]) -> Key:
    """A configuration's key as it was before JSON turned its tuples into lists."""
    return tuple([tuple(part) if type(part) is list else part for part in stored])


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
    other_goals: dict[str, str]
    limits: list[str]
    code: str
    fingerprint: str
    notes: list[str]
    test_note: str
    budgets: list[Budget]
    """The first budget, then each that it was raised to."""
    starts: list[Key]
    stream: str = ""
    """Mixed into each strategy's seed. Objectives with different streams draw independently."""
    score_range: Sequence[float | None] = (None, None)
    """The lowest and the highest possible score, where the objective knows them."""
    data_id: str = ""
    """Objectives with the same id score the same rows by the same metric, so their scores can be compared."""

    @property
    def sign(self) -> int:
        return SIGNS[self.direction]

    @property
    def aim(self) -> str:
        """Such as `maximize accuracy and minimize cost, with recall > 0.9`."""
        goals = {self.metric or "its value": self.direction} | self.other_goals
        aim = " and ".join(f"{direction} {name}" for name, direction in goals.items())
        return aim + (f", with {' and '.join(self.limits)}" if self.limits else "")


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
    target: float | None
    plateau: int | None
    manual: bool
    """Whether its trials are run by the user, through `Search`."""
    directory: str
    """Where the study was started, which is what relative paths are relative to."""
    versions: list[dict[str, str]]
    """The versions that the study began under, then any others that it was resumed under."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        objectives = [
            replace(
                ObjectiveSettings(**entry),
                budgets=[Budget(**budget) for budget in entry["budgets"]],
                starts=list(map(as_key, entry["starts"])),
            )
            for entry in stored["objectives"]
        ]
        strategies = [StrategySettings(**entry) for entry in stored["strategies"]]
        return replace(cls(**stored), objectives=objectives, strategies=strategies)

    def objective(self, name: str) -> ObjectiveSettings:
        return next(objective for objective in self.objectives if objective.name == name)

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
