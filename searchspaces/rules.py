"""Conditions on parameters, and forbidden combinations."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from searchspaces.errors import UsageError, unknown
from searchspaces.parameters import Parameter


@dataclass(frozen=True)
class Match:
    """A condition: each named parameter is active and has one of the listed values, which are in packed form."""

    values: Mapping[str, list[Any]]

    @classmethod
    def from_values(cls, wanted: Mapping[str, Any], parameters: Mapping[str, Parameter], kind: str) -> "Match":
        """`wanted` has a value, or a list or range of values, for each name. An error calls a name a `kind`."""
        values = {}
        for name, given in wanted.items():
            if name not in parameters:
                raise unknown(kind, name, parameters)
            if not (parameter := parameters[name]).size < math.inf:
                raise UsageError(f"{name} is continuous, so it cannot be matched by value. Use forbid(function).")
            try:
                values[name] = [parameter.pack(v) for v in (given if isinstance(given, list | range) else [given])]
            except (TypeError, ValueError):
                raise UsageError(f"{name}={given!r} is not in {parameter}.") from None
        if not values:
            raise UsageError("Name at least one parameter and its value, such as optimizer='sgd'.")
        return cls(values)

    def holds(self, config: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> bool:
        return all(name in config and parameters[name].pack(config[name]) in self.values[name] for name in self.values)


Exclusion = Match | Callable[[dict[str, Any]], bool]
