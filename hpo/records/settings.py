"""What a study is a function of, and what is noted of each run, as JSON values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hpo.contracts import Budget, EarlierStudy
from hpo.records.keywords import Rules, settings_in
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
    code: dict[str, str]
    """A hash of each part of the user's own code that it reaches."""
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
    starts_are_defaults: bool = False
    """Whether `starts` are the objective's own `defaults`, rather than the user's."""
    overrides: Sequence[str] = ()
    """Which of `space`, `direction`, `max_steps` and `metric` were given apart from `spec`."""
    command: Sequence[str] = ()
    """The arguments, if the objective is a program."""
    space_file: str = ""
    plain_space: bool = True
    """Whether `space` describes every choice whole, rather than by a name."""
    script: str = ""
    """The name of the script that defines the objective, and the function's name in it, such as `tune.py:loss`."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """The known-good values that the study began with."""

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
    code: dict[str, str]


@dataclass(frozen=True)
class Settings:
    objectives: list[ObjectiveSettings]
    strategies: list[StrategySettings]
    seeds: list[int]
    rules: dict[str, Any]
    """The values of `keywords.Rules` that were set. Each is also an attribute."""
    manual: bool
    """Whether its trials are run by the user, through `Search`."""
    directory: str
    """Where the study was started, which is what relative paths are relative to."""
    versions: list[dict[str, str]]
    """The versions that the study began under, then any others that it was resumed under."""
    parallel_follows_workers: bool = False
    """Whether `parallel` was a default, which more workers may raise together with the budget."""
    earlier: list[EarlierStudy] = field(default_factory=list)
    """A copy of what is learnt from related studies, so that this one can go on without them."""
    first_time: float | None = None
    """The time limit that the study began with, if it has been raised since. Strategies plan for the first."""

    def __getattr__(self, name: str) -> Any:
        if name not in settings_in(Rules):
            raise AttributeError(name)
        return self.rules.get(name, settings_in(Rules)[name].default)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        objectives = [
            replace(
                ObjectiveSettings(**entry),
                budgets=[Budget(**budget) for budget in entry["budgets"]],
                starts=list(map(as_key, entry["starts"])),
                score_range=tuple(entry.get("score_range", (None, None))),
                overrides=tuple(entry.get("overrides", ())),
                command=tuple(entry.get("command", ())),
            )
            for entry in stored["objectives"]
        ]
        strategies = [StrategySettings(**entry) for entry in stored["strategies"]]
        earlier = [EarlierStudy(**entry) for entry in stored.get("earlier", [])]
        return replace(cls(**stored), objectives=objectives, strategies=strategies, earlier=earlier)

    def objective(self, name: str) -> ObjectiveSettings:
        return next(objective for objective in self.objectives if objective.name == name)

    def run_ids(self, objective: ObjectiveSettings) -> list[RunId]:
        return [RunId(objective.name, strategy.name, seed) for strategy in self.strategies for seed in self.seeds]


@dataclass
class Adoption:
    """The point from which a fresh strategy took a run over, with the record as it was then."""

    why: str
    """Empty if the run had yet to begin."""
    trials: int
    segments: int
    """It adopted the segments numbered below this."""
    unfinished: list[int]
    """Those of them that had yet to end."""
    budget: int
    """The place, among the objective's budgets, of the one that it began with."""
    retries: list[tuple[int, Key, int]] = field(default_factory=list)
    """The failed trials to run again first: number, key and last step."""


@dataclass
class Summary:
    """What is noted of a run, apart from its trials."""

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
    retrained_steps: int = 0
    """Steps that were trained again, uncharged, because their trial was no longer in memory."""
    retrained_value: float | None = None
    """What the winner scored when it was trained again to be tested or saved, if that differed."""
    adoptions: list[Adoption] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Summary":
        adoptions = [Adoption(**entry) for entry in stored.get("adoptions", [])]
        for adoption in adoptions:
            adoption.retries = [(number, as_key(key), last) for number, key, last in adoption.retries]
        return replace(cls(**stored), adoptions=adoptions)

    @property
    def complete(self) -> bool:
        """Whether it ran its course, rather than being cut short."""
        return self.reason not in ("", OUT_OF_TIME)
