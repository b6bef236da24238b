"""A search space: named parameters with one encoding in the unit cube."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import fields
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from searchspaces.errors import UsageError
from searchspaces.parameters import Categorical, Choice, Conditional, Float, Int, Ordinal, Parameter, Simplex, values_of
from searchspaces.randomness import derive_seed
from searchspaces.rules import Exclusion, Match

Config = dict[str, Any]
Key = tuple[Any, ...]

MAX_COUNTED = 50_000
"""The most combinations that are listed to find the exact size of a constrained space."""
MAX_REDRAWS = 20_000
_NARROW_REDRAWS = 50
"""A forbidden configuration has only the parameters at fault drawn again this many times, and then all of them."""

_FORBIDDEN = "<forbidden>"
_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical, Simplex)}


class Space(Mapping[str, Parameter]):
    """A search space: a mapping of names to parameters.

    Args:
        parameters: A mapping of names to parameters, or another space to extend.
        **named: Further parameters. They replace any of the same name in `parameters`.

    Attributes:
        dimensions: The length of a point of the unit cube that stands for a configuration.
        slices: The coordinates of each parameter in such a point.

    Raises:
        UsageError: If there is no parameter, or a value is not a parameter.

    Example:
        >>> import hpo
        >>> space = hpo.Space(layers=hpo.Int(1, 4), act=hpo.Categorical(["relu", "tanh"]))
        >>> space.decode([0.3, 1.0])
        {'layers': 2, 'act': 'tanh'}
    """

    def __init__(self, parameters: Mapping[str, Any] | None = None, /, **named: Parameter | Conditional) -> None:
        self._parameters: dict[str, Parameter] = {}
        self._conditions: dict[str, Match] = {}
        self._bans: list[Exclusion] = []
        if isinstance(parameters, Space):
            self._conditions = {name: match for name, match in parameters._conditions.items() if name not in named}
            self._bans = list(parameters._bans)
        for name, given in {**(parameters or {}), **named}.items():
            if isinstance(given, Conditional):
                kind = f"earlier parameter in {name}'s condition:"
                self._conditions[name] = Match.from_values(given.values, self._parameters, kind)
                given = given.parameter
            self._parameters[name] = given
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
        """Exclude some configurations. No strategy will propose them.

        Args:
            test: A function of a configuration that returns True if it is forbidden.
            **values: In place of `test`, a combination to forbid: a value or a list of values for each name.

        Returns:
            A new space. This one is unchanged.

        Raises:
            UsageError: If no configuration is left.

        Example:
            >>> import hpo
            >>> space = hpo.Space(low=hpo.Int(1, 3), high=hpo.Int(1, 3))
            >>> space.forbid(low=1, high=[2, 3]).size, space.forbid(lambda config: config["low"] > config["high"]).size
            (7, 6)
        """
        narrowed = Space(self)
        narrowed._bans.append(test or Match.from_values(values, self._parameters, "parameter"))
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
        return len({self.key(config) for config in configs if not self._excluded_by(config)})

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
        """Convert a point of the unit cube to a configuration.

        Args:
            point: `dimensions` numbers. Those outside 0 to 1 are clipped.

        Returns:
            The configuration. A point in a forbidden region gives an allowed configuration, always the same one.

        Example:
            >>> import hpo
            >>> hpo.Space(x=hpo.Float(0, 10)).decode([0.25])
            {'x': 2.5}
        """
        array = np.asarray(point, dtype=float)
        if array.shape != (self.dimensions,) or any(map(math.isnan, values := array.tolist())):
            raise UsageError(f"A point of this space is {self.dimensions} numbers from 0 to 1, not {point!r}.")
        u = [0.0 if x < 0.0 else 1.0 if x > 1.0 else x for x in values]
        return self.repair({name: parameter.decode(u[place]) for name, parameter, place in self._layout}, u)

    @cached_property
    def _layout(self) -> list[tuple[str, Parameter, slice]]:
        return [(name, parameter, self.slices[name]) for name, parameter in self._parameters.items()]

    def active(self, values: Mapping[str, Any]) -> Config:
        """Return `values` without the parameters whose conditions do not hold."""
        config = dict(values)
        for name, condition in self._conditions.items():
            if not condition.holds(config, self._parameters):
                config.pop(name, None)
        return config

    def repair(self, values: Config, point: Sequence[float] = ()) -> Config:
        """Turn a value for every parameter into a valid configuration.

        Inactive parameters are removed. If the rest is forbidden, the parameters at fault are drawn again, with a seed
        made from `values` and their `point`. So every point is usable, and a strategy need not know the rules.
        """
        if not self.constrained:
            return values
        config = self.active(values)
        rng = None
        at_fault: set[str] = set()
        for attempt in range(MAX_REDRAWS):
            if not (ban := self._excluded_by(config)):
                return config
            rng = rng or np.random.default_rng(derive_seed(to_json_values(values), point))
            at_fault.update(ban.values if isinstance(ban, Match) and attempt < _NARROW_REDRAWS else self)
            redrawn = {
                name: parameter.decode(rng.random(parameter.dimensions).tolist())
                for name, parameter in self.items()
                if name in at_fault or name not in values
            }
            config = self.active(values | redrawn)
        raise UsageError(f"All of {MAX_REDRAWS:,} random configurations were forbidden. Narrow the ranges instead.")

    def _excluded_by(self, config: Config) -> Exclusion | None:
        for ban in self._bans:
            if ban.holds(config, self._parameters) if isinstance(ban, Match) else ban(config):
                return ban
        return None

    def encode(self, config: Mapping[str, Any]) -> np.ndarray:
        """Convert a configuration to a point of the unit cube.

        Args:
            config: A configuration of this space.

        Returns:
            A point that decodes to `config`. A discrete value is at the middle of its interval, and an inactive
            parameter is at 0.5.

        Example:
            >>> import hpo
            >>> hpo.Space(x=hpo.Float(0, 10), n=hpo.Int(1, 2)).encode({"x": 2.5, "n": 2}).tolist()
            [0.25, 0.75]
        """
        point = []
        for name, parameter in self._parameters.items():
            if name in self._conditions and name not in config:
                point += [0.5] * parameter.dimensions
            else:
                point += parameter.encode(config[name])
        return np.array(point, dtype=float)

    def sample(self, rng: np.random.Generator) -> Config:
        """Draw a configuration at random.

        Args:
            rng: The generator to draw from.

        Returns:
            The configuration at a uniformly drawn point of the unit cube.

        Example:
            >>> import hpo, numpy
            >>> hpo.Space(n=hpo.Int(1, 6)).sample(numpy.random.default_rng(0))
            {'n': 4}
        """
        return self.decode(rng.random(self.dimensions))

    def key(self, config: Mapping[str, Any]) -> Key:
        """Return a tuple of numbers that identifies `config`. Raise `UsageError` if it is not in this space."""
        if type(config) is not dict and not isinstance(config, Mapping):  # the second test is slow
            raise UsageError(f"A configuration is a dict with the keys {list(self)}, not {config!r}.")
        key: list[Any] = []
        for name, parameter in self._parameters.items():
            try:
                key.append(parameter.pack(config[name]) if name in config else None)
            except (TypeError, ValueError):
                raise UsageError(f"{name}={config[name]!r} is not in {parameter}.") from None
        wanted: Set[str] = self._parameters.keys()
        if self._conditions:
            wanted -= {name for name, match in self._conditions.items() if not match.holds(config, self._parameters)}
        if config.keys() != wanted:
            names = [name for name in self if name in wanted]
            raise UsageError(f"A configuration is a dict with the keys {names}, not {config!r}.")
        if self._bans and self._excluded_by(dict(config)):
            raise UsageError(f"{config} is forbidden.")
        return tuple(key)

    def config(self, key: Sequence[Any]) -> Config:
        """Return the configuration that has this key."""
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
        """Return this space as JSON values. A function, or a choice that is an object, is given by its name."""
        description: dict[str, Any] = {name: describe_parameter(parameter) for name, parameter in self.items()}
        for name, condition in self._conditions.items():
            description[name]["when"] = condition.values
        if self._bans:
            description[_FORBIDDEN] = [
                ban.values if isinstance(ban, Match) else to_json_values(ban) for ban in self._bans
            ]
        return description

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Space":
        """Rebuild a space from `describe`. Objects are replaced by names, and functions are left out."""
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
    """Return a parameter as JSON values. A step is included only if one was set, and a default never."""
    described = {"kind": type(parameter).__name__}
    for field in fields(parameter):
        value = getattr(parameter, field.name)
        if field.name != "default" and (field.name != "step" or value != field.default):
            described[field.name] = to_json_values(value)
    return described


def to_json_values(value: Any) -> Any:
    """Convert `value` to JSON values. Any other object is replaced by its name."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [to_json_values(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): to_json_values(item) for name, item in value.items()}
    text = getattr(value, "__name__", None) or repr(value)
    return type(value).__name__ if " at 0x" in text else text


def rebuild_parameter(kind: str, when: object = None, **arguments: Any) -> Parameter:
    """Rebuild a parameter from `describe_parameter`. Objects are replaced by names."""
    if issubclass(_KINDS[kind], Choice):
        choices = [tuple(choice) if isinstance(choice, list) else choice for choice in arguments["choices"]]
        if len(set(map(repr, choices))) < len(choices):  # two lambdas, say
            choices = [f"{choice} #{number}" for number, choice in enumerate(choices, 1)]
        arguments = {"choices": choices}
    return _KINDS[kind](**arguments)
