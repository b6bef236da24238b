"""A search space: named parameters with one encoding in the unit cube."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from searchspaces.errors import UsageError
from searchspaces.parameters import Categorical, Choice, Conditional, Float, Int, Ordinal, Parameter, Simplex, values_of
from searchspaces.randomness import derive_seed
from searchspaces.rules import Ban, Match

Config = dict[str, Any]
Key = tuple[Any, ...]

MAX_COUNTED, MAX_REDRAWS = 50_000, 20_000

_FORBIDDEN = "<forbidden>"
_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical, Simplex)}


class Space(Mapping[str, Parameter]):
    """A mapping of names to parameters.

    `dimensions` is the length of a point, and `slices` says which coordinates belong to which parameter.
    A parameter that is inactive (see `Float.when`) is absent from a configuration.

    >>> Space(layers=Int(1, 4), act=Categorical(["relu", "tanh"])).decode([0.3, 1.0])
    {'layers': 2, 'act': 'tanh'}
    """

    def __init__(self, parameters: Mapping[str, Any] | None = None, /, **named: Parameter | Conditional) -> None:
        inherited = parameters if isinstance(parameters, Space) else None
        self._parameters: dict[str, Parameter] = {}
        self._conditions: dict[str, Match] = (
            {n: c for n, c in inherited._conditions.items() if n not in named} if inherited else {}
        )
        self._bans: list[Ban] = list(inherited._bans) if inherited else []
        for name, given in {**(parameters or {}), **named}.items():
            if isinstance(given, Conditional):
                self._conditions[name] = Match.of(
                    given.values, self._parameters, f"earlier parameter in {name}'s condition:"
                )
            self._parameters[name] = given.parameter if isinstance(given, Conditional) else given
        if not self._parameters:
            raise UsageError("A space needs at least one parameter, such as Space(x=Float(0, 1)).")
        self.slices: dict[str, slice] = {}
        self.dimensions = 0
        for name, parameter in self._parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter):
                raise UsageError(f"Parameter {name!r} is {parameter!r}. Use one of: {', '.join(_KINDS)}.")
            _check_default(name, parameter)
            self.slices[name] = slice(self.dimensions, self.dimensions + parameter.dimensions)
            self.dimensions += parameter.dimensions

    def forbid(self, test: Callable[[Config], bool] | None = None, /, **values: Any) -> "Space":
        """This space without a combination of values (each one value or a list), or wherever `test(config)` holds."""
        narrowed = Space(self)
        narrowed._bans.append(test or Match.of(values, self._parameters, "parameter"))
        narrowed.sample(np.random.default_rng(0))  # raises if nothing is left
        return narrowed

    @property
    def constrained(self) -> bool:
        """Whether it has conditional parameters or forbidden combinations."""
        return bool(self._conditions or self._bans)

    @property
    def conditions(self) -> Mapping[str, Match]:
        """For each conditional parameter, what makes it active."""
        return self._conditions

    @property
    def has_forbidden(self) -> bool:
        """Whether it has forbidden combinations."""
        return bool(self._bans)

    @cached_property
    def size(self) -> float:
        """The number of configurations: infinite with a continuous parameter, and an upper bound if very large."""
        bound = math.prod(float(parameter.size) for parameter in self._parameters.values())
        if not self.constrained or bound > MAX_COUNTED:
            return bound
        configs = (self.active(dict(zip(self, row, strict=True))) for row in product(*map(values_of, self.values())))
        return len({self.key(config) for config in configs if not self._broken(config)})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._definition() == other._definition()

    def _definition(self) -> tuple[object, ...]:
        return list(self.items()), self._conditions, self._bans

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return f"Space({', '.join(f'{name}={parameter}' for name, parameter in self.items())})"

    def decode(self, point: ArrayLike) -> Config:
        """The configuration at a point of the unit cube. Coordinates outside it are clipped."""
        array = np.asarray(point, dtype=float)
        if array.shape != (self.dimensions,) or any(map(math.isnan, values := array.tolist())):
            raise UsageError(f"A point of this space is {self.dimensions} numbers from 0 to 1, not {point!r}.")
        u = [0.0 if x < 0 else 1.0 if x > 1 else x for x in values]
        return self.settle({name: p.decode(u[self.slices[name]]) for name, p in self._parameters.items()}, u)

    def active(self, values: Mapping[str, Any]) -> Config:
        """`values` without the parameters whose conditions do not hold."""
        config = dict(values)
        for name, condition in self._conditions.items():
            if not condition.holds(config, self._parameters):
                config.pop(name, None)
        return config

    def settle(self, values: Config, point: Sequence[float] = ()) -> Config:
        """The configuration that a value for every parameter stands for.

        Inactive parameters go. If what is left is forbidden, the parameters at fault are drawn again, as a function
        of `values` and their `point`. So every point is usable, and a strategy need not know the rules.
        """
        if not self.constrained:
            return values
        config, rng, at_fault = self.active(values), None, set[str]()
        for attempt in range(MAX_REDRAWS):
            if not (ban := self._broken(config)):
                return config
            rng = rng or np.random.default_rng(derive_seed(plain(values), point))
            at_fault.update(ban.values if isinstance(ban, Match) and attempt < 50 else self)
            redrawn = [(n, p) for n, p in self.items() if n in at_fault or n not in values]
            config = self.active(values | {name: p.decode(rng.random(p.dimensions).tolist()) for name, p in redrawn})
        raise UsageError(f"All of {MAX_REDRAWS:,} random configurations were forbidden. Narrow the ranges instead.")

    def _broken(self, config: Config) -> Ban | None:
        return next(
            (b for b in self._bans if (b.holds(config, self._parameters) if isinstance(b, Match) else b(config))), None
        )

    def encode(self, config: Mapping[str, Any]) -> np.ndarray:
        """The point that decodes to `config`: the middle of a discrete value's interval, and 0.5 if inactive."""
        point = []
        for name, p in self._parameters.items():
            point += [0.5] * p.dimensions if name in self._conditions and name not in config else p.encode(config[name])
        return np.array(point, dtype=float)

    def sample(self, rng: np.random.Generator) -> Config:
        """A uniformly drawn configuration."""
        return self.decode(rng.random(self.dimensions))

    def key(self, config: Mapping[str, Any]) -> Key:
        """A configuration's identity, as plain numbers. Raises if it is not in this space."""
        if type(config) is not dict and not isinstance(config, Mapping):  # the second test is slow
            raise UsageError(f"A configuration is a dict with the keys {list(self)}, not {config!r}.")
        key: list[Any] = []
        for name, parameter in self._parameters.items():
            try:
                key.append(parameter.pack(config[name]) if name in config else None)
            except (TypeError, ValueError):
                raise UsageError(f"{name}={config[name]!r} is not in {parameter}.") from None
        wanted = self._parameters.keys()
        if self._conditions:
            wanted = wanted - {n for n, c in self._conditions.items() if not c.holds(config, self._parameters)}  # type: ignore[assignment]
        if config.keys() != wanted:
            raise UsageError(
                f"A configuration is a dict with the keys {[n for n in self if n in wanted]}, not {config!r}."
            )
        if self._bans and self._broken(dict(config)):
            raise UsageError(f"{config} is forbidden.")
        return tuple(key)

    def config(self, key: Sequence[Any]) -> Config:
        """The configuration with this key, as plain Python values."""
        config = dict(zip(self._parameters, key, strict=True))
        if None in key:
            config = {name: packed for name, packed in config.items() if packed is not None}
        for name, parameter in self._packed:
            if name in config:
                config[name] = parameter.unpack(config[name])
        return config

    @cached_property
    def _packed(self) -> list[tuple[str, Choice | Simplex]]:
        """The parameters whose values differ from their parts of a key."""
        return [(name, p) for name, p in self._parameters.items() if isinstance(p, Choice | Simplex)]

    def describe(self) -> dict[str, Any]:
        """This space as JSON values. A choice that is not a plain value, or a function, is given by its name."""
        description: dict[str, Any] = {name: describe_parameter(parameter) for name, parameter in self.items()}
        for name, condition in self._conditions.items():
            description[name]["when"] = condition.values
        if self._bans:
            description[_FORBIDDEN] = [ban.values if isinstance(ban, Match) else plain(ban) for ban in self._bans]
        return description

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Space":
        """The space that `describe` gave, with names in place of objects, and without its functions."""
        entries = {name: entry for name, entry in description.items() if name != _FORBIDDEN}
        space = cls({name: rebuild_parameter(**entry) for name, entry in entries.items()})
        space._conditions = {name: Match(entry["when"]) for name, entry in entries.items() if "when" in entry}
        space._bans = [Match(ban) for ban in description.get(_FORBIDDEN, ()) if isinstance(ban, dict)]
        return space


def _check_default(name: str, parameter: Parameter) -> None:
    try:
        if parameter.has_default:
            parameter.pack(parameter.default)
    except (TypeError, ValueError):
        raise UsageError(f"The default of {name}, {parameter.default!r}, is not in {parameter}.") from None


def describe_parameter(parameter: Parameter) -> dict[str, Any]:
    """A parameter as JSON values. A step is given only where one was set. A default is no part of the range."""
    described = {"kind": type(parameter).__name__}
    for field in fields(parameter):
        value = getattr(parameter, field.name)
        if field.name != "default" and (field.name != "step" or value != field.default):
            described[field.name] = plain(value)
    return described


def plain(value: Any) -> Any:
    """`value` as JSON values, with a name standing in for any other object."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    text = getattr(value, "__name__", None) or repr(value)
    return type(value).__name__ if " at 0x" in text else text


def rebuild_parameter(kind: str, when: object = None, **arguments: Any) -> Parameter:
    """The parameter that `describe_parameter` gave, with names in place of objects."""
    if issubclass(_KINDS[kind], Choice):
        choices = [tuple(choice) if isinstance(choice, list) else choice for choice in arguments["choices"]]
        if len(set(map(repr, choices))) < len(choices):  # two lambdas, say
            choices = [f"{choice} #{number}" for number, choice in enumerate(choices, 1)]
        arguments = {"choices": choices}
    return _KINDS[kind](**arguments)
