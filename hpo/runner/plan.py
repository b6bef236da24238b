"""The door: checks a study's arguments and turns them into its settings."""

import math
import platform
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from hpo.contracts import Budget
from hpo.loading.code import code_hash
from hpo.loading.registry import Contender
from hpo.records.settings import ObjectiveSettings, Settings, StrategySettings
from hpo.runner.starts import start_keys
from searchspaces.checks import positive, whole_number
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.space import Key

DEFAULT_TRIALS = 100
DEFAULT_TRAININGS = 20
"""A stepwise objective's default budget is the cost of this many average trainings."""
LIMITS = {"workers": 1024, "parallel": 10_000, "threads": 1024, "seeds": 10_000}

_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LIBRARIES = "hpo-arena numpy scipy numba scikit-learn torch optuna deap pyswarms stable-baselines3".split()  # noqa: SIM905


@dataclass(frozen=True)
class Plan:
    """A study's settings, and the live code that they describe."""

    settings: Settings
    objectives: Sequence[Objective]
    contenders: Sequence[Contender]

    def __post_init__(self) -> None:
        names: dict[str, Sequence[object]] = {
            "objective": [objective.name for objective in self.objectives],
            "strategy": [contender.name for contender in self.contenders],
            "seed": self.settings.seeds,
        }
        for kind, listed in names.items():
            if not listed:
                raise UsageError(f"A study needs at least one {kind}.")
            name, times = Counter(listed).most_common(1)[0]
            if times > 1:
                raise UsageError(f"The {kind} {name!r} is in the study twice. Drop one, or give them different names.")


def counted(name: str, value: Any) -> int:
    """One of the settings that have `LIMITS`."""
    return whole_number(name, value, 1, LIMITS[name])


def seconds(name: str, value: float | str | None) -> float | None:
    """A duration given in seconds, or as text such as `90s`, `30m` or `1h30m`."""
    if isinstance(value, str):
        part = r"(\d+\.?\d*|\.\d+) ?(min|[smhd]|$) ?"
        if not re.fullmatch(f"(?:{part})+", text := value.strip().lower()):
            raise UsageError(f"{name} must be a duration such as 90s, 30m or 2h, not {value!r}.")
        value = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    return None if value is None else positive(name, value)


@dataclass(frozen=True)
class Rules:
    """The settings that every run of a study shares, as the user gave them. `compare` explains each."""

    trials: int | None = None
    steps: int | None = None
    cost: float | None = None
    time: float | str | None = None
    parallel: int = 1
    threads: int = 1
    trial_timeout: float | str | None = None
    start: Any = None
    target: float | None = None
    plateau: int | None = None

    @property
    def budget(self) -> Budget:
        return Budget(
            None if self.trials is None else whole_number("trials", self.trials),
            None if self.steps is None else whole_number("steps", self.steps),
            None if self.cost is None else positive("cost", self.cost),
        )


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """A count stands for the seeds from 0 up."""
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        return list(range(counted("seeds", seeds)))
    return [whole_number("seed", seed, least=0) for seed in seeds]


def _default_budget(objective: Objective) -> Budget:
    if objective.max_steps == 1:
        return Budget(trials=DEFAULT_TRIALS)
    rng = np.random.default_rng(0)
    configs = [objective.space.sample(rng) for _ in range(256)]
    mean = sum(objective.steps(config) * objective.cost(config) for config in configs) / len(configs)
    return Budget(cost=float(f"{DEFAULT_TRAININGS * mean:.4g}"))


@cache
def versions() -> dict[str, str]:
    found = {name: version(name) for name in _LIBRARIES}
    return {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    } | found


def describe_objective(objective: Objective, budgets: list[Budget], starts: list[Key]) -> ObjectiveSettings:
    notes = getattr(objective, "notes", [])
    return ObjectiveSettings(
        objective.name,
        objective.spec,
        dict(objective.options),
        objective.space.describe(),
        objective.direction,
        objective.max_steps,
        objective.metric,
        dict(objective.other_goals),
        list(objective.limits),
        code_hash(objective.source),
        str(getattr(objective, "fingerprint", "")),
        [notes] if isinstance(notes, str) else list(map(str, notes)),
        str(getattr(objective, "test_note", "")),
        budgets,
        starts,
        score_range=tuple(getattr(objective, "score_range", (None, None))),
        data_id=str(getattr(objective, "data_id", "")),
    )


def describe_strategy(contender: Contender) -> StrategySettings:
    return StrategySettings(contender.name, contender.spec, code_hash(contender.build))


def make_plan(
    objectives: Sequence[Objective],
    contenders: Sequence[Contender],
    seeds: list[int],
    rules: Rules,
    manual: bool = False,
) -> Plan:
    unlimited = rules.budget == Budget() and rules.time is None and not manual
    if rules.target is not None and not (isinstance(rules.target, Real) and math.isfinite(rules.target)):
        raise UsageError(f"target must be a number, not {rules.target!r}.")
    if max((o.judge.count for o in objectives), default=1) > 1 and (rules.target is not None or rules.plateau):
        raise UsageError("target and plateau watch one score, and this study has several goals. Give a budget instead.")
    settings = Settings(
        [
            describe_objective(o, [_default_budget(o) if unlimited else rules.budget], start_keys(rules.start, o))
            for o in objectives
        ],
        [describe_strategy(contender) for contender in contenders],
        seeds,
        seconds("time", rules.time),
        counted("parallel", rules.parallel),
        counted("threads", rules.threads),
        seconds("trial_timeout", rules.trial_timeout),
        None if rules.target is None else float(rules.target),
        None if rules.plateau is None else whole_number("plateau", rules.plateau),
        manual,
        str(Path.cwd()),
        [versions()],
    )
    return Plan(settings, objectives, contenders)


def raise_budget(objective: ObjectiveSettings, wanted: Budget) -> ObjectiveSettings:
    """`objective` with the limits of `wanted` in place of its present ones."""
    present = objective.budgets[-1]
    changes = {unit: amount for unit, amount in asdict(wanted).items() if amount is not None}
    for unit, amount in changes.items():
        if getattr(present, unit) is None:
            raise UsageError(f"This study has no limit on {unit} to raise. Its budget is {present}.")
        if amount < getattr(present, unit):
            raise UsageError(f"The budget is already {present}. Give the new total, which cannot be lower.")
    raised = replace(present, **changes)
    return objective if raised == present else replace(objective, budgets=[*objective.budgets, raised])


def extend(plan: Plan, contenders: Sequence[Contender], seeds: int | Iterable[int] | None) -> Plan:
    """`plan` with more strategies, and with more seeds: these ones, or enough to make this many."""
    listed = plan.settings.seeds
    if isinstance(seeds, Iterable):
        listed = list(dict.fromkeys(listed + seed_list(seeds)))
    elif seeds is not None:
        if counted("seeds", seeds) < len(listed):
            raise UsageError(f"The study already has {len(listed)} seeds. Give the new total, which cannot be lower.")
        listed = list(dict.fromkeys(listed + seed_list(seeds)))[:seeds]
    strategies = plan.settings.strategies + [describe_strategy(contender) for contender in contenders]
    return Plan(
        replace(plan.settings, strategies=strategies, seeds=listed), plan.objectives, [*plan.contenders, *contenders]
    )
