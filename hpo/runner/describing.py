"""The description of objectives, strategies and library versions that a study stores, without their secrets."""

import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import pairwise
from pathlib import Path
from typing import Any

from hpo.integrations.command import Command
from hpo.loading.fingerprint import NOTEBOOK, fingerprint
from hpo.loading.registry import StrategySpec
from hpo.records.secrets import hide, secrets_in
from hpo.records.settings import ObjectiveSettings, StrategySettings
from searchspaces.objective import Objective
from searchspaces.space import Space

_LIBRARIES = "hpo-arena numpy scipy numba scikit-learn torch optuna deap pyswarms stable-baselines3".split()  # noqa: SIM905


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def command_arguments(objective: Objective) -> list[str]:
    """The arguments, if the objective is a program."""
    return objective.source.arguments if isinstance(objective.source, Command) else []


def script_name() -> str:
    return Path(getattr(sys.modules["__main__"], "__file__", NOTEBOOK)).name


def secrets_of(part: Objective | StrategySpec) -> set[str]:
    found = secrets_in({"": part.spec})
    if isinstance(part, Objective):
        arguments = command_arguments(part)
        flags = {flag: value for flag, value in pairwise(arguments) if flag.startswith("-")}
        found |= secrets_in(part.options) | secrets_in(flags) | secrets_in({"": " ".join(arguments)})
    return found


def describe_objective(objective: Objective, stored: bool, **of_study: Any) -> ObjectiveSettings:
    """Only a study that is `stored` needs the hashes of its code."""
    notes = getattr(objective, "notes", [])
    source = objective.source
    secrets = secrets_of(objective)
    in_script = getattr(source, "__module__", None) == "__main__" and hasattr(source, "__qualname__")
    command = tuple(hide(command_arguments(objective), secrets))
    return ObjectiveSettings(
        name=objective.name,
        spec=hide(objective.spec, secrets),
        options=hide(dict(objective.options), secrets),
        space=objective.space.describe(),
        direction=objective.direction,
        max_steps=objective.max_steps,
        metric=objective.metric,
        other_goals=dict(objective.other_goals),
        limits=list(objective.limits),
        code=fingerprint(source) if stored else {},
        fingerprint=str(getattr(objective, "fingerprint", "")),
        notes=hide([notes] if isinstance(notes, str) else list(map(str, notes)), secrets),
        test_note=str(getattr(objective, "test_note", "")),
        score_range=tuple(getattr(objective, "score_range", (None, None))),
        data_id=str(getattr(objective, "data_id", "")),
        overrides=("direction", "max_steps", "metric") if command else tuple(objective.overrides),
        command=command,
        plain_space=_is_plain(objective.space),
        script=f"{script_name()}:{source.__qualname__}" if in_script else "",
        **of_study,
    )


def _is_plain(space: Space) -> bool:
    rebuilt = Space.from_description(space.describe()) if space else space
    return all(repr(parameter) == repr(rebuilt[name]) for name, parameter in space.items())


def describe_strategy(strategy: StrategySpec, stored: bool = True) -> StrategySettings:
    code = fingerprint(strategy.build) if stored else {}
    return StrategySettings(strategy.name, hide(strategy.spec, secrets_of(strategy)), code)
