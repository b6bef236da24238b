"""A search space: named parameters with one encoding in the unit cube."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from searchspaces.errors import UsageError
from searchspaces.parameters import Categorical, Choice, Float, Int, Ordinal, Parameter, Simplex

Config = dict[str, Any]
Key = tuple[Any, ...]

_KINDS = {kind.__name__: kind for kind in (Float, Int, Ordinal, Categorical, Simplex)}


class Space(Mapping[str, Parameter]):
    """A mapping of names to parameters.

    `dimensions` is the length of a point, `slices` says which coordinates belong to which parameter,
    and `size` counts the configurations (infinite with a `Float` or a `Simplex`).

    >>> Space(layers=Int(1, 4), act=Categorical(["relu", "tanh"])).decode([0.3, 1.0])
    {'layers': 2, 'act': 'tanh'}
    """

    def __init__(self, parameters: Mapping[str, Parameter] | None = None, /, **named: Parameter) -> None:
        self._parameters = {**(parameters or {}), **named}
        if not self._parameters:
            raise UsageError("A space needs at least one parameter, such as Space(x=Float(0, 1)).")
        self.slices: dict[str, slice] = {}
        self.dimensions = 0
        for name, parameter in self._parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter):
                raise UsageError(f"Parameter {name!r} is {parameter!r}. Use one of: {', '.join(_KINDS)}.")
            self.slices[name] = slice(self.dimensions, self.dimensions + parameter.dimensions)
            self.dimensions += parameter.dimensions
        self.size = math.prod(float(parameter.size) for parameter in self._parameters.values())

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
        return {name: parameter.decode(u[self.slices[name]]) for name, parameter in self._parameters.items()}

    def encode(self, config: Mapping[str, Any]) -> np.ndarray:
        """The point that decodes to `config`: for a discrete value, the middle of its interval."""
        return np.array([u for name, p in self._parameters.items() for u in p.encode(config[name])], dtype=float)

    def sample(self, rng: np.random.Generator) -> Config:
        """A uniformly drawn configuration."""
        return self.decode(rng.random(self.dimensions))

    def key(self, config: Mapping[str, Any]) -> Key:
        """A configuration's identity, as plain numbers. Raises if it is not in this space."""
        if not isinstance(config, Mapping) or config.keys() != self._parameters.keys():
            raise UsageError(f"A configuration is a dict with the keys {list(self)}, not {config!r}.")
        key = []
        for name, parameter in self._parameters.items():
            try:
                key.append(parameter.pack(config[name]))
            except (TypeError, ValueError):
                raise UsageError(f"{name}={config[name]!r} is not in {parameter}.") from None
        return tuple(key)

    def config(self, key: Sequence[Any]) -> Config:
        """The configuration with this key, as plain Python values."""
        return {name: p.unpack(packed) for (name, p), packed in zip(self._parameters.items(), key, strict=True)}

    def describe(self) -> dict[str, Any]:
        """This space as JSON values. A choice that is not a plain value is given by its name."""
        return {
            name: {"kind": type(p).__name__} | {f.name: plain(getattr(p, f.name)) for f in fields(p)}
            for name, p in self.items()
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Space":
        """The space that `describe` gave, with names standing in for choices that were objects."""
        return cls({name: _rebuild(**entry) for name, entry in description.items()})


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


def _rebuild(kind: str, **arguments: Any) -> Parameter:
    if issubclass(_KINDS[kind], Choice):
        choices = [tuple(choice) if isinstance(choice, list) else choice for choice in arguments["choices"]]
        if len(set(map(repr, choices))) < len(choices):  # two lambdas, say
            choices = [f"{choice} #{number}" for number, choice in enumerate(choices, 1)]
        arguments = {"choices": choices}
    return _KINDS[kind](**arguments)
