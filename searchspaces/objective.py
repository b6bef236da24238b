"""`Objective`, the one type that a function, a trainer class or an objective object is converted to."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from numbers import Integral
from typing import Any, Literal, Protocol

from searchspaces.errors import UsageError, unknown
from searchspaces.goals import SIGNS, STEP_COST, Goals
from searchspaces.loops import is_generator, takes_trial
from searchspaces.parameters import Choice, Int
from searchspaces.space import Config, Key, Space

Direction = Literal["minimize", "maximize"]

DEFAULT_STEP_COST = 1.0


def whole_steps(max_steps: int | str, config: Config) -> int:
    """Return `max_steps` itself, or the value of the parameter that it names."""
    return config[max_steps] if isinstance(max_steps, str) else max_steps


class Trainer(Protocol):
    """One trial in progress. It may also have `metrics`, `observation`, `done` and `picklable`."""

    def step(self) -> float | Mapping[str, float]:
        """Train one more step and return its validation score."""


@dataclass(frozen=True)
class _Call:
    """A plain function as a trainer of one step."""

    function: Callable[[Config], Any]
    config: Config

    def step(self) -> Any:
        return self.function(self.config)


@dataclass(frozen=True, eq=False)
class Objective:
    """The code that is scored, with its space and goals. Other attributes, such as `test`, come from `source`."""

    source: Any
    """The user's function, trainer class or objective object."""
    name: str
    space: Space
    direction: Direction = "minimize"
    max_steps: int | str = 1
    metric: str | None = None
    """The name of the score among the metrics."""
    other_goals: Mapping[str, str] = field(default_factory=dict)
    """Further metrics to optimise, with their directions."""
    limits: Sequence[str] = ()
    spec: str | None = None
    """The registered name or `file.py:name` that loads it again, with `options`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    overrides: Sequence[str] = ()
    """Which of `space`, `direction`, `max_steps` and `metric` are not those that `spec` gives."""
    identity: str = ""
    """Text that identifies a registered objective and its options or data, whatever name the study gives it."""

    def __post_init__(self) -> None:
        # An objective may keep a limit by its own means, as a classifier does with a decision threshold.
        if self.limits and (adapt := self.hook("under_limits")):
            object.__setattr__(self, "source", adapt(self.goals.limits))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "source":
            raise AttributeError(name)
        return getattr(self.source, name)

    @property
    def sign(self) -> int:
        """What a score is multiplied by to give a loss."""
        return SIGNS[self.direction]

    @cached_property
    def goals(self) -> Goals:
        return Goals(self.direction, self.other_goals, self.limits)

    @cached_property
    def is_loop(self) -> bool:
        return is_loop(self.source)

    def start(self, config: Config, seed: int = 0) -> Trainer:
        if isinstance(self.source, type):
            return self.source(config, seed)
        if has_trainer(self.source):
            return self.source.start(config, seed)
        return _Call(self.source, config)

    def steps(self, config: Config) -> int:
        """The steps in a whole training of `config`."""
        return whole_steps(self.max_steps, config)

    def steps_for_key(self, key: Key) -> int:
        """The same as `steps`, but it builds the configuration only if the number of steps depends on it."""
        return self.max_steps if isinstance(self.max_steps, int) else self.steps(self.space.config(key))

    @cached_property
    def declares_cost(self) -> bool:
        return self.hook("cost") is not None

    def cost_for_key(self, key: Key) -> float:
        """The same as `cost`, but it builds the configuration only if the cost depends on it."""
        return self.cost(self.space.config(key)) if self.declares_cost else DEFAULT_STEP_COST

    def cost(self, config: Config) -> float:
        """The declared cost of one step."""
        cost = float(self.source.cost(config)) if self.declares_cost else DEFAULT_STEP_COST
        if not 0 < cost < math.inf:
            raise UsageError(f"The cost of {self.name} must be a positive number, not {cost} as for {config}.")
        return cost

    def load_slow_imports(self) -> None:
        """Import the modules that the source names in `slow_imports`, so that no time limit has to cover them."""
        for module in getattr(self.source, "slow_imports", ()):
            import_module(module)

    def hook(self, name: str) -> Callable[..., Any] | None:
        """The source's optional method `name`. Of a trainer class's ordinary methods, only `test` and `save` count."""
        method = getattr(self.source, name, None)
        if inspect.isclass(self.source) and name not in ("test", "save"):
            needs_instance = inspect.isfunction(inspect.getattr_static(self.source, name, None))
            if needs_instance:
                return None
        return method if callable(method) else None


def has_trainer(source: Any) -> bool:
    """Whether `source` is a trainer class or an objective object, rather than a function."""
    return callable(getattr(source, "step" if inspect.isclass(source) else "start", None))


def is_loop(source: Any) -> bool:
    """Whether `source` is a function that reports or yields its steps."""
    return callable(source) and not has_trainer(source) and (takes_trial(source) or is_generator(source))


def as_objective(
    source: Any,
    space: Space | None = None,
    *,
    direction: str | None = None,
    max_steps: int | str | None = None,
    metric: str | None = None,
    goals: Mapping[str, str] | None = None,
    limits: Sequence[str] | None = None,
) -> Objective:
    """Wrap a function, a trainer class or an objective object. Arguments override its own attributes.

    `goals` maps metrics to directions. If the score has no name, the first of two or more goals names it.
    """
    code = source.source if isinstance(source, Objective) else source
    name = str(getattr(source, "name", None) or getattr(source, "__name__", type(source).__name__)).strip("<>")
    if not has_trainer(code) and (inspect.isclass(source) or not callable(code)):
        raise UsageError(
            f"{repr(source)[:80]} is not an objective. Give a function of a configuration, a class with step(), "
            "or an object with start(config, seed)."
        )
    if isinstance(source, Objective) and metric not in (None, source.metric) and source.spec:
        raise UsageError(f"Choose the metric of {name} when loading it: load_objective(..., metric={metric!r}).")

    space = _checked_space(name, code, getattr(source, "space", None) if space is None else space)
    metric, direction, other_goals = _checked_goals(source, metric, direction, goals)
    if limits is None and isinstance(source, Objective):
        limits = source.limits
    limits = [limits] if isinstance(limits, str) and limits else list(limits or ())

    if max_steps is None:
        max_steps = getattr(source, "max_steps", None if inspect.isclass(code) or is_generator(code) else 1)
    if max_steps != 1 and not has_trainer(code) and not is_loop(code):
        raise UsageError(
            f"{name} is a plain function, so it has one step. Drop max_steps, or give the function a second "
            "parameter called trial and call trial.report(score) after each step. To pass arguments to a generator, "
            "use functools.partial rather than a lambda."
        )

    attributes: dict[str, Any] = {
        "space": space,
        "direction": direction,
        "max_steps": _checked_steps(name, max_steps, space),
        "metric": metric,
    }
    if isinstance(source, Objective):
        unchanged = all(getattr(source, attribute) == value for attribute, value in attributes.items())
        spec = source.spec if unchanged else None
        objective = replace(source, **attributes, other_goals=other_goals, limits=limits, spec=spec)
    else:
        objective = Objective(source, name, **attributes, other_goals=other_goals, limits=limits)
    if check := objective.hook("check_objective"):
        check(objective)
    return objective


def _checked_space(name: str, code: Any, space: Any) -> Space:
    if space is None and inspect.isfunction(code) and list(inspect.signature(code).parameters)[:1] == ["trial"]:
        raise UsageError(f"{name} looks like an Optuna objective. Give hpo.from_optuna({name}).")
    if not isinstance(space, Mapping):
        raise UsageError(f"{name} needs a space, such as hpo.Space(x=hpo.Float(0, 1)); it has {type(space).__name__}.")
    return space if isinstance(space, Space) else Space(space)


def _checked_goals(
    source: Any, metric: str | None, direction: str | None, goals: Mapping[str, str] | None
) -> tuple[str | None, str, Mapping[str, str]]:
    """Return the score's name, its direction, and the other goals."""
    metric = metric or getattr(source, "metric", None)
    others = getattr(source, "other_goals", {})
    if goals is not None:
        if not isinstance(goals, Mapping) or not goals:
            raise UsageError(
                f"Give goals as metrics and their directions, such as {{'size': 'minimize'}}, not {goals!r}."
            )
        others = dict(goals)
        if not metric and len(others) > 1:
            metric = next(name for name in others if name != STEP_COST)
        if metric:
            direction = others.pop(metric, direction)
    direction = direction or getattr(source, "direction", None) or "minimize"
    for given in (direction, *others.values()):
        if given not in SIGNS:
            raise unknown("direction", given, SIGNS)
    return metric, direction, others


def single_goal(objective: Objective) -> Objective:
    """Return `objective`. Raise `UsageError` if it has goals or limits, which one number cannot express."""
    if objective.goals.required_metrics:
        raise UsageError("An environment or Optuna objective has one score. Goals and limits need hpo.optimize.")
    return objective


def _checked_steps(name: str, max_steps: Any, space: Space) -> int | str:
    if isinstance(max_steps, str):
        if max_steps not in space:
            raise unknown("max_steps parameter", max_steps, space)
        parameter = space[max_steps]
        if isinstance(parameter, Int):
            counts: Sequence[Any] = [parameter.low]
        elif isinstance(parameter, Choice):
            counts = parameter.choices
        else:
            counts = [None]
    else:
        counts = [max_steps]
    if not all(isinstance(count, Integral) and int(count) >= 1 for count in counts):
        raise UsageError(
            f"{name} needs max_steps: the steps in a whole training (1 or more), or the name of the "
            f"whole-number parameter that holds them. It has {max_steps!r}."
        )
    return max_steps if isinstance(max_steps, str) else int(max_steps)
