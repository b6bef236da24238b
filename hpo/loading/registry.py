"""From a name, `module:name` or `file.py:name`, with options after commas, to an objective or a strategy."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hpo.contracts import Problem, Strategy
from hpo.loading import plugins
from hpo.loading.code import SourceFile, extend_path
from searchspaces.errors import UsageError, unknown
from searchspaces.objective import Objective, as_objective, is_stepwise
from searchspaces.options import bind_options, parse_assignments
from searchspaces.randomness import preserved_globals

if TYPE_CHECKING:
    from searchspaces.environment import SearchEnv


@dataclass(frozen=True)
class Contender:
    """A strategy with its options, under the name that the leaderboard shows."""

    name: str
    build: Callable[[Problem], Strategy]
    spec: str | None = None


@preserved_globals()  # some libraries draw random numbers when they are imported
def _resolve(kind: plugins.Kind, spec: str) -> tuple[Any, ModuleType, str, dict[str, str]]:
    """The object that `spec` names, its module, its short name and its options."""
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


def load_strategy(strategy: Any, name: str | None = None, options: Mapping[str, Any] | None = None) -> Contender:
    """A strategy from its name, its class or an Optuna sampler's class. A `functools.partial` sets options."""
    if isinstance(strategy, Contender):
        return strategy
    own: Mapping[str, Any]
    if isinstance(strategy, str):
        build, _, title, own = _resolve("strategies", strategy)
    elif isinstance(strategy, partial):
        build, title, own = strategy.func, strategy.func.__name__, strategy.keywords
    else:
        build, title, own = strategy, getattr(strategy, "__name__", repr(strategy)), {}
    if (optuna := sys.modules.get("optuna")) and isinstance(build, optuna.samplers.BaseSampler):
        raise UsageError(f"Give the sampler's class, {type(build).__name__}, so that each run can seed its own.")
    options = {**own, **(options or {})}
    spec = strategy if isinstance(strategy, str) else None
    if optuna and optuna.samplers.BaseSampler in getattr(build, "__mro__", ()):
        from hpo.strategies.adapters.optuna import from_sampler

        return Contender(
            name or _label(title, options), partial(from_sampler, build, bind_options(build, options, title)), spec
        )
    if not callable(build) or (inspect.isclass(build) and not (hasattr(build, "ask") and hasattr(build, "tell"))):
        raise UsageError(f"{title} is not a strategy. Give a name, or a class with ask() and tell(result).")
    return Contender(
        name or _label(title, options), partial(build, **bind_options(build, options, title, skip=1)), spec
    )


def _label(name: str, options: Mapping[str, Any]) -> str:
    return ",".join([name, *(f"{key}={getattr(value, '__name__', value)}" for key, value in options.items())])


def option_names(name: str) -> set[str]:
    """The options that an objective takes."""
    found = _resolve("objectives", name)[0]
    return set(plugins.options_of("objectives", found)) | (set() if plugins.is_factory(found) else {"metric"})


def load_objective(name: str, /, **options: Any) -> Objective:
    """The objective registered as `name`, or at `file.py:name` or `module:name`.

    The name may be an objective object or its class, or a function or trainer class whose file also
    defines `space` and, where needed, `direction`, `max_steps` and `metric`.
    """
    found, module, title, inline = _resolve("objectives", name)
    given, form = options | inline, dict[str, Any]()
    if plugins.is_factory(found):
        found = found(**bind_options(found, given, title))
    else:
        form["metric"] = given.pop("metric", None)
        if inspect.isfunction(found):
            bound = bind_options(found, given, title, skip=1)
            found = partial(found, **bound) if bound else found
        elif given:
            raise unknown(f"{title} option", next(iter(given)), ["metric"])
    if not hasattr(found, "space"):
        for attribute in ("space", "direction", "metric", *["max_steps"] * is_stepwise(found)):
            form[attribute] = form.get(attribute) or getattr(module, attribute, None)
    objective = as_objective(found, **form)
    options = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
    nameable = all(value is None or isinstance(value, str | int | float) for value in options.values())
    return replace(
        objective,
        name=_label(title, inline),
        spec=name if nameable else None,
        options=options if nameable else {},
    )


def load_env(name: str, **options: Any) -> "SearchEnv":
    """What `gymnasium.make("hpo/NAME-v0", **options)` builds."""
    from searchspaces.environment import SearchEnv

    return SearchEnv(load_objective(name, **options))
