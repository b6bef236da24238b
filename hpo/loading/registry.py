"""From a name, `module:name` or `file.py:name`, with options after commas, to an objective or a strategy."""

import inspect
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import Any

from hpo.contracts import StrategyFactory
from hpo.loading import plugins
from hpo.loading.code import SourceFile, extend_path
from hpo.loading.options import bind_options, parameters_of, parse_assignments
from hpo.records.secrets import hide, secrets_in
from searchspaces.errors import UsageError, unknown
from searchspaces.loops import takes_trial
from searchspaces.objective import Objective, as_objective, has_trainer, is_loop
from searchspaces.randomness import preserved_globals


@dataclass(frozen=True)
class StrategySpec:
    """A strategy with its options, under the name that the leaderboard shows."""

    name: str
    build: StrategyFactory
    spec: str | None = None


@preserved_globals()  # some libraries draw random numbers when they are imported
def resolve(kind: plugins.Kind, spec: str) -> tuple[Any, ModuleType, str, dict[str, str]]:
    """Return the object that `spec` names, its module, its short name and its options."""
    target, *assignments = re.split(r",(?=\s*[\w-]+\s*=)", spec)
    place, colon, name = target.strip().rpartition(":")
    options = parse_assignments(assignments)
    if name.endswith(".py"):
        raise UsageError(f"Say which name in the file to use, as {target}:NAME.")
    if place.endswith(".py"):
        module = SourceFile.read(Path(place).expanduser()).load()
        if not hasattr(module, name):
            defined = [n for n, v in vars(module).items() if not n.startswith("_") and not inspect.ismodule(v)]
            raise unknown(f"name in {place}:", name, defined)
        return getattr(module, name), module, name, options
    if colon and not re.fullmatch(r"[\w.]+:[\w.]+", target):
        raise UsageError(f"{target!r} is neither file.py:name nor module:name.")
    if colon:
        extend_path([str(Path.cwd())])
    entry = EntryPoint(target, target, f"hpo.{kind}") if colon else plugins.find(kind, name)
    return plugins.load(entry), sys.modules[entry.module], name, options


def load_strategy(strategy: Any, name: str | None = None, options: Mapping[str, Any] | None = None) -> StrategySpec:
    """Load a strategy from its name, its class or an Optuna sampler's class. A `partial` sets options."""
    if isinstance(strategy, StrategySpec):
        return strategy
    own: Mapping[str, Any]
    if isinstance(strategy, str):
        build, _, title, own = resolve("strategies", strategy)
    elif isinstance(strategy, partial):
        build = strategy.func
        title = strategy.func.__name__
        own = strategy.keywords
    else:
        build = strategy
        title = getattr(strategy, "__name__", repr(strategy))
        own = {}
    if (optuna := sys.modules.get("optuna")) and isinstance(build, optuna.samplers.BaseSampler):
        raise UsageError(f"Give the sampler's class, {type(build).__name__}, so that each run can seed its own.")
    options = {**own, **(options or {})}
    spec = strategy if isinstance(strategy, str) else None
    if optuna and optuna.samplers.BaseSampler in getattr(build, "__mro__", ()):
        from hpo.strategies.adapters.optuna import from_sampler

        return StrategySpec(
            name or _label(title, options), partial(from_sampler, build, bind_options(build, options, title)), spec
        )
    if not callable(build) or (inspect.isclass(build) and not (hasattr(build, "ask") and hasattr(build, "tell"))):
        raise UsageError(f"{title} is not a strategy. Give a name, or a class with ask() and tell(result).")
    if inspect.isfunction(build) and next(iter(parameters_of(build)), "") == "evaluate":
        from hpo.strategies.adapters.loop import loop_strategy

        build = loop_strategy(build)
    bound = bind_options(build, _with_base_loaded(build, options), title, skip=1)
    return StrategySpec(name or _label(title, options), partial(build, **bound), spec)


def _with_base_loaded(build: Any, options: dict[str, Any]) -> dict[str, Any]:
    """A strategy may run another, its option `base`. That one gets the options that the first does not take."""
    parameters = parameters_of(build, skip=1)
    if "base" not in parameters or parameters["base"].annotation != StrategyFactory:
        return options
    others = {name: value for name, value in options.items() if name not in parameters}
    base = load_strategy(options.get("base", parameters["base"].default), options=others)
    return {name: value for name, value in options.items() if name in parameters} | {"base": base.build}


def _label(name: str, options: Mapping[str, Any]) -> str:
    label = ",".join([name, *(f"{key}={getattr(value, '__name__', value)}" for key, value in options.items())])
    return hide(label, secrets_in(options))


def option_names(name: str) -> set[str]:
    """The options that an objective takes."""
    found = resolve("objectives", name)[0]
    return set(plugins.options_of("objectives", found)) | (set() if plugins.is_factory(found) else {"metric"})


def load_objective(name: str, /, **options: Any) -> Objective:
    """Load an objective by its name.

    Args:
        name: A name from `hpo list`, or `file.py:name` or `module:name`. Options may follow after commas. In a file,
            it names an objective object or its class. It may also name a function or a trainer class, if the file
            defines `space` and, where needed, `direction`, `max_steps` and `metric`.
        **options: The objective's own options, such as `data`. `hpo list` shows those of each objective.

    Returns:
        The objective, for `optimize` or `compare`. It has `space`, `direction`, `max_steps` and `start`.

    Raises:
        UsageError: If the name or an option is unknown, or the objective's data cannot be read.

    Example:
        >>> import hpo
        >>> hpo.load_objective("rosenbrock", dimensions=3).space.dimensions
        3
    """
    return load_with_overrides(name, options, {})


def load_with_overrides(name: str, options: Mapping[str, Any], overrides: Mapping[str, Any]) -> Objective:
    """`overrides` may give a `space`, `direction`, `max_steps` or `metric` in place of the objective's own."""
    found, module, title, inline = resolve("objectives", name)
    given = {**options, **inline}
    attributes = dict(overrides)
    identity = "" if ":" in name.partition(",")[0] else f"{title} {sorted((k, str(v)) for k, v in given.items())}"
    if plugins.is_factory(found):
        if "metric" in attributes and "metric" in plugins.options_of("objectives", found):
            given["metric"] = attributes.pop("metric")
        found = found(**bind_options(found, given, title))
    else:
        attributes["metric"] = given.pop("metric", attributes.get("metric"))
        if inspect.isfunction(found):
            bound = bind_options(found, given, title, skip=2 if takes_trial(found) else 1)
            found = partial(found, **bound) if bound else found
        elif given:
            raise unknown(f"{title} option", next(iter(given)), ["metric"])
    for attribute in _module_attributes(found):
        if not attributes.get(attribute) and not hasattr(found, attribute):
            attributes[attribute] = getattr(module, attribute, None)
    objective = as_objective(found, **attributes)
    options = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
    nameable = all(value is None or isinstance(value, str | int | float) for value in options.values())
    if identity and hasattr(objective, "fingerprint"):  # not the options, which hold the path of the data
        identity = f"{title} {objective.fingerprint}"
    return replace(
        objective,
        name=_label(title, inline),
        spec=name if nameable else None,
        options=options if nameable else {},
        overrides=list(overrides),
        identity=identity,
    )


def _module_attributes(found: Any) -> list[str]:
    """The attributes that the module may supply. An object or class that has its own space takes none."""
    if has_trainer(found) and hasattr(found, "space"):
        return []
    names = ["direction", "metric", "space"]
    if has_trainer(found) or is_loop(found):
        names.append("max_steps")
    return names
