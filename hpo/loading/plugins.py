"""Entry points: how built-in and installed strategies, objectives and commands are found."""

import inspect
from collections import defaultdict
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any, Literal

from hpo.loading.options import parameters_of
from searchspaces.errors import UsageError, unknown

Kind = Literal["strategies", "objectives", "suites", "datasets", "models", "commands"]

_SINGULAR = {
    "strategies": "strategy",
    "objectives": "objective",
    "suites": "suite",
    "datasets": "data set",
    "models": "model reader",
    "commands": "command",
}


@cache
def _installed() -> Any:
    return entry_points()


def registered(kind: Kind) -> dict[str, list[EntryPoint]]:
    """Each registered name, with every entry point that claims it. Nothing is imported."""
    claims = defaultdict(list)
    for entry in _installed().select(group=f"hpo.{kind}"):
        claims[entry.name].append(entry)
    return dict(sorted(claims.items()))


def find(kind: Kind, name: str) -> EntryPoint:
    names = registered(kind)
    if name not in names:
        raise unknown(_SINGULAR[kind], name, names)
    if len(names[name]) > 1:
        owners = " and ".join(sorted(entry.dist.name for entry in names[name] if entry.dist))
        raise UsageError(
            f"The {_SINGULAR[kind]} {name!r} is registered twice, by {owners}. "
            f"Uninstall one, or name the one you want as module:Class, such as {names[name][0].value}."
        )
    return names[name][0]


def load(entry: EntryPoint) -> Any:
    try:
        return entry.load()
    except (Exception, SystemExit) as error:
        package = entry.module.partition(".")[0]
        found = find_spec(package) if entry.dist and package != entry.module else None
        if found and found.submodule_search_locations is None:
            raise UsageError(
                f"{found.origin} shadows the package {package!r}, which holds {entry.name!r}. "
                "Rename that file, or start Python in another folder."
            ) from None
        raise UsageError(f"{entry.name} cannot be loaded: {type(error).__name__}: {error}") from error


def is_factory(found: Any) -> bool:
    """Whether `found` is a class of objective objects, rather than a trainer class."""
    return inspect.isclass(found) and not hasattr(found, "step")


def options_of(kind: Kind, found: Any) -> dict[str, inspect.Parameter]:
    """The options of a strategy (after `problem`), of an objective class, or of a function (after `config`)."""
    if kind == "strategies" or inspect.isfunction(found):
        options = parameters_of(found, skip=1)
        return {
            name: option
            for name, option in options.items()
            if name != "trial" or option.default not in (option.empty, None)
        }
    return parameters_of(found) if is_factory(found) else {}
