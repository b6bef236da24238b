"""The command line that repeats a study."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from hpo.contracts import Budget
from hpo.records.keywords import BudgetKeywords, Rules, StudyKeywords, settings_in
from hpo.records.settings import ObjectiveSettings, Settings
from searchspaces.space import Space


def command_of(settings: Settings) -> str | None:
    """None for a study that only Python can state, such as one of a lambda."""
    objectives = settings.objectives
    strategies = settings.strategies
    seeds = settings.seeds
    first = objectives[0]
    single = len(objectives) == len(strategies) == len(seeds) == 1 and not first.budgets[0].whole
    shared = {name: value for objective in objectives for name, value in objective.options.items()}
    if (
        not all(strategy.spec for strategy in strategies)
        or not all(objective.spec or objective.command for objective in objectives)
        or any(shared[name] != value for objective in objectives for name, value in objective.options.items())
        or any(_objective_settings(objective) != _objective_settings(first) for objective in objectives)
        or (("space" in first.overrides or first.command) and not first.space_file)
        or (first.starts and not first.space)
        or not all(study.folder for study in settings.earlier)
    ):
        return None
    words = ["hpo", "run" if single else "compare", *(objective.spec for objective in objectives if objective.spec)]
    for name, value in shared.items():
        words += ["--data", str(value)] if name == "data" else ["--set", f"{name}={value}"]
    for strategy in strategies:
        words += ["-s", str(strategy.spec)]
    words += ["--seed", str(seeds[0])] if single else ["--seeds", _seeds_text(seeds)]
    if first.space_file:
        words += ["--space", first.space_file]
    # Budgets differ between objectives only where each took its default.
    budgets = [_amounts(budget) for budget in first.budgets]
    if any([_amounts(budget) for budget in objective.budgets] != budgets for objective in objectives):
        budgets = [{}]
    rules = {name: value for name, value in settings.rules.items() if value != settings_in(Rules)[name].default}
    earlier = list(dict.fromkeys(study.folder for study in settings.earlier))
    words += _flags(budgets[0] | rules | _objective_settings(first) | {"earlier": earlier})
    program = ["--", *first.command] if first.command else []
    if len(budgets) == 1:
        return shlex.join(words + program)
    raises = [["hpo", "resume", "again", *_flags(budget)] for budget in budgets[1:]]
    return " && ".join(map(shlex.join, [[*words, "--out", "again", *program], *raises]))


def _objective_settings(objective: ObjectiveSettings) -> dict[str, Any]:
    values = {name: getattr(objective, name) for name in objective.overrides if name != "space"}
    score = {objective.metric: objective.direction} if objective.other_goals and objective.metric else {}
    values["goals"] = [f"{name}={direction}" for name, direction in (score | objective.other_goals).items()]
    values["limits"] = objective.limits
    if objective.starts and objective.space and not objective.starts_are_defaults:
        space = Space.from_description(objective.space)
        values["start"] = [json.dumps(space.config(key)) for key in objective.starts]
    return values


def _amounts(budget: Budget) -> dict[str, Any]:
    return {unit: getattr(budget, unit) for unit in settings_in(BudgetKeywords)}


def _seeds_text(seeds: list[int]) -> str:
    if seeds == list(range(len(seeds))):
        return str(len(seeds))
    if seeds == list(range(seeds[0], seeds[-1] + 1)):
        return f"{seeds[0]}-{seeds[-1]}"
    return ",".join(map(str, seeds))


def _flags(values: Mapping[str, Any]) -> list[str]:
    words = []
    for name, given in values.items():
        flag = "--" + (settings_in(StudyKeywords)[name].flag or name).replace("_", "-")
        if given is True:
            words.append(flag)
        if given is None or isinstance(given, bool):
            continue
        for value in given if isinstance(given, list) else [given]:
            text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words
