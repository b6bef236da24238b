"""Validating a study's arguments, and turning them into its settings."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hpo.contracts import Budget, mean_training
from hpo.executors.threads import ThreadLimit
from hpo.loading.registry import StrategySpec
from hpo.records.keywords import LIMITS, BudgetKeywords, Rules, limited_count, select_settings
from hpo.records.ledger import Segment
from hpo.records.secrets import secrets_in
from hpo.records.settings import Adoption, RunId, Settings
from hpo.runner.describing import (
    describe_objective,
    describe_strategy,
    secrets_of,
    versions,
)
from hpo.runner.earlier import load_earlier
from hpo.runner.proposer import Proposer
from hpo.runner.referee import Referee
from hpo.runner.starts import default_keys, defaults_of, start_keys
from hpo.store.database import NAME
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.randomness import derive_seed
from searchspaces.space import to_json_values

DEFAULT_STRATEGY = "auto"
DEFAULT_SEEDS = 10
DEFAULT_TRIALS = 100
DEFAULT_TRAININGS = 20
"""A stepwise objective's default budget is the cost of this many average trainings."""
PENDING_PER_WORKER = 3
"""Results are told in a fixed order, so one slow trial holds the next proposals back. With this many pending, the
other workers still have something to do."""
MAX_GOALS = 30


@dataclass(frozen=True)
class Plan:
    """A study's settings, and the live code that they describe."""

    settings: Settings
    objectives: Sequence[Objective]
    strategies: Sequence[StrategySpec]
    known: Sequence[Any] = field(default=())

    def __post_init__(self) -> None:
        names: dict[str, Sequence[object]] = {
            "objective": [objective.name for objective in self.objectives],
            "strategy": [strategy.name for strategy in self.strategies],
            "seed": self.settings.seeds,
        }
        for kind, listed in names.items():
            if not listed:
                raise UsageError(f"A study needs at least one {kind}.")
            name, times = Counter(listed).most_common(1)[0]
            if times > 1:
                raise UsageError(f"The {kind} {name!r} is in the study twice. Drop one, or give them different names.")
        goals = max(objective.goals.count for objective in self.objectives)
        if goals > 1 and (self.settings.target is not None or self.settings.plateau):
            raise UsageError(
                "target and plateau watch one score, and this study has several goals. Give a budget instead."
            )
        if goals > MAX_GOALS:
            raise UsageError(f"This study has {goals} goals, and the limit is {MAX_GOALS}.")
        if self.settings.noisy:
            _check_noisy(self.settings, goals)
        if self.known and len(self.objectives) > 1:
            raise UsageError("known holds the results of one objective, and this study has several.")

    @property
    def runs(self) -> list[RunId]:
        """Seed by seed, so that an unfinished study is balanced across strategies."""
        return [
            RunId(objective.name, strategy.name, seed)
            for seed in self.settings.seeds
            for objective in self.objectives
            for strategy in self.strategies
        ]

    @cached_property
    def secrets(self) -> set[str]:
        """The text that must not be stored, which includes what a traceback might quote from the environment."""
        from_environment = {secret for secret in secrets_in(os.environ) if len(secret) >= 8}
        return from_environment.union(*map(secrets_of, self.objectives), *map(secrets_of, self.strategies))

    def objective(self, name: str) -> Objective:
        return next(objective for objective in self.objectives if objective.name == name)

    def referee(
        self, run: RunId, limit: ThreadLimit, adoption: Adoption | None = None, record: Iterable[Segment] = ()
    ) -> Referee:
        objective = self.objective(run.objective)
        spec = next(strategy for strategy in self.strategies if strategy.name == run.strategy)
        return Referee(objective, Proposer(spec, objective, self.settings, run, limit), self.settings, adoption, record)


def _check_noisy(settings: Settings, goals: int) -> None:
    if goals > 1:
        raise UsageError("noisy estimates one score, and this study has several goals. Give the others as limits.")
    if settings.target is not None or settings.plateau:
        raise UsageError("With noisy, a single score may meet a target or a plateau by luck. Give a budget instead.")
    if not settings.time and any(objective.budgets[-1] == Budget() for objective in settings.objectives):
        raise UsageError("noisy keeps the last part of the budget for repeats. Give trials, steps, cost or time.")


def make_plan(
    objectives: Sequence[Objective],
    strategies: Sequence[StrategySpec],
    seeds: list[int],
    given: Mapping[str, Any],
    *,
    comparison: bool,
    named: bool = False,
    manual: bool = False,
) -> Plan:
    """`given` holds validated settings. `named` says whether the user chose the objectives' names."""
    budget = Budget(**select_settings(given, BudgetKeywords))
    rules = select_settings(given, Rules)
    described = []
    for objective in objectives:
        own = budget if budget != Budget() or manual or "time" in rules else _default_budget(objective)
        starts = start_keys(given.get("start"), objective)
        described.append(
            describe_objective(
                objective,
                stored="out" in given,
                budgets=[for_comparison(own, objective) if comparison else own],
                starts=starts or default_keys(objective),
                starts_are_defaults=not starts,
                defaults=to_json_values(next(iter(defaults_of(objective)), {})),
                stream=_stream(objective, named, alone=len(objectives) == 1),
                space_file=given.get("space_file", ""),
            )
        )
    follows_workers = not comparison and "parallel" not in rules
    rules.setdefault("parallel", 1 if comparison else default_parallel(given, objectives))
    settings = Settings(
        objectives=described,
        strategies=[describe_strategy(strategy, stored="out" in given) for strategy in strategies],
        seeds=seeds,
        rules=rules,
        manual=manual,
        directory=str(Path.cwd()),
        versions=[versions()],
        parallel_follows_workers=follows_workers,
        earlier=[] if goes_on(given) else load_earlier(given.get("earlier", ()), objectives),
    )
    return Plan(settings, objectives, strategies, given.get("known", ()))


def study_folder(given: Mapping[str, Any]) -> Path | None:
    return Path(given["out"]).expanduser().absolute() if "out" in given else None


def goes_on(given: Mapping[str, Any]) -> bool:
    """Whether the settings ask to resume a study that exists."""
    folder = study_folder(given)
    return bool(given.get("resume") and folder and (folder / NAME).exists())


def default_parallel(given: Mapping[str, Any], objectives: Sequence[Objective]) -> int:
    if "workers" not in given:
        return given.get("default_parallel", 1)
    if "gpus" in given and any(objective.max_steps != 1 for objective in objectives):
        from hpo.executors.gpus import gpu_slots

        # A trial that waits for its turn keeps its GPUs.
        return given["workers"] if "cluster" in given else min(given["workers"], len(gpu_slots(given["gpus"])))
    if given["workers"] == 1 or given.get("order") == "arrival":
        return given["workers"]
    return min(PENDING_PER_WORKER * given["workers"], LIMITS["parallel"])


def for_comparison(budget: Budget, objective: Objective) -> Budget:
    """Counting trials started would give a strategy that stops trials early less training than its rivals."""
    return replace(budget, whole=True) if budget.trials and objective.max_steps != 1 else budget


def _stream(objective: Objective, named: bool, alone: bool) -> str:
    """What sets this objective's draws apart from those of others. A lone function's name is no part of its study."""
    label = objective.name if named else objective.identity or ("" if alone else objective.name)
    return label and f"{derive_seed(label):08x}"


def seed_list(seeds: int | str | Iterable[int]) -> list[int]:
    """A count stands for the seeds from 0 up. Text may hold seeds and ranges, such as `10-19,25`."""
    if isinstance(seeds, str):
        parts = [re.fullmatch(r"(\d+)(?:(?:-|\.\.)(\d+))?", part.strip()) for part in seeds.split(",")]
        ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part]
        if len(ranges) < len(parts) or not all(ranges):
            raise UsageError(f"Give seeds as a count, or as a range such as 10-19, not {seeds!r}.")
        if seeds.strip().isdecimal():
            return seed_list(int(seeds))
        limited_count("seeds", sum(map(len, ranges)))
        return [seed for listed in ranges for seed in listed]
    if not isinstance(seeds, Iterable):
        return list(range(limited_count("seeds", seeds)))
    return [whole_number("seed", seed, least=0) for seed in seeds]


def _default_budget(objective: Objective) -> Budget:
    if objective.max_steps == 1:
        return Budget(trials=DEFAULT_TRIALS)
    return Budget(cost=float(f"{DEFAULT_TRAININGS * mean_training(objective)[1]:.4g}"))
