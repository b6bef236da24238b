"""The space of a define-by-run objective, which is discovered as its trials run.

A strategy proposes a position from 0 to 1 for each parameter seen so far. The trial reads that position in whatever
range it asks for, so bounds may depend on earlier values. A parameter with no position is drawn at random.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from searchspaces.parameters import Categorical, Choice, Float, Int, Parameter
from searchspaces.randomness import derive_seed
from searchspaces.space import Config, Key, Space, describe_parameter, rebuild_parameter, to_json_values

Suggested = Mapping[str, Mapping[str, Any]]
"""By name, in the order asked for: the parameter's description, the `value` given and its `position`."""


class OpenSpace(Space):
    """Holds no parameters. A configuration maps a name to a position, or to a list of one exact value."""

    def __init__(self) -> None:
        self._parameters = {}
        self._conditions = {}
        self._bans = []
        self.slices = {}
        self.dimensions = 0

    def key(self, config: Mapping[str, Any]) -> Key:
        return (json.dumps(to_json_values(config)),)

    def config(self, key: Sequence[Any]) -> Config:
        return json.loads(key[0])


def suggest(config: Config, name: str, parameter: Float | Int | Choice, seed: int) -> tuple[Any, dict[str, Any]]:
    """Return the value of `parameter` for a trial with this configuration, and its entry in `Suggested`."""
    given = config.get(name)
    if isinstance(given, list):
        value = _exact_value(name, parameter, given[0])
    else:
        position = np.random.default_rng(derive_seed(seed, name)).random() if given is None else given
        value = parameter.decode([position])
    position = given if isinstance(given, float) else next(iter(parameter.encode(value)), 0.5)
    return value, {"parameter": describe_parameter(parameter), "value": to_json_values(value), "position": position}


def _exact_value(name: str, parameter: Float | Int | Choice, given: Any) -> Any:
    """Return the parameter's value that a starting point gives in its JSON form."""
    try:
        if isinstance(parameter, Choice):
            return parameter.unpack([to_json_values(choice) for choice in parameter.choices].index(given))
        return parameter.pack(given)
    except (TypeError, ValueError):
        raise ValueError(f"The starting point's {name}={given!r} is not in {parameter}.") from None


def values_in(suggested: Suggested) -> Config:
    return {name: _as_choice(entry["value"]) for name, entry in suggested.items()}


def _as_choice(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value  # as in a rebuilt parameter


class DiscoveredSpace:
    """Each parameter that trials have asked for, over all the ranges that they asked for it in."""

    def __init__(self) -> None:
        self.parameters: dict[str, Parameter] = {}
        self._paths: dict[tuple[Any, ...], tuple[str, Parameter] | int] = {}
        """What follows each sequence of values: the next parameter, or the trial that ended there."""

    def learn(self, suggested: Suggested, trial: int) -> bool:
        """Record a trial. Return whether the space has a new parameter, or more values of a discrete one."""
        grown = False
        path: tuple[str, ...] = ()
        for name, entry in suggested.items():
            parameter = rebuild_parameter(**entry["parameter"])
            known = self.parameters.get(name)
            self.parameters[name] = parameter if known in (None, parameter) else _union(known, parameter)
            grown |= known is None or self.parameters[name].size > known.size
            self._paths[path] = name, parameter
            path += (repr(entry["value"]),)
        self._paths.setdefault(path, trial)
        return grown

    def trial_with(self, config: Config) -> int | None:
        """Return the number of an earlier trial that had the values which these positions give, if there is one."""
        path: tuple[str, ...] = ()
        while isinstance(node := self._paths.get(path), tuple):
            name, parameter = node
            if not isinstance(config.get(name), float):
                return None
            path += (repr(to_json_values(parameter.decode([config[name]]))),)
        return node

    @property
    def space(self) -> Space:
        if not self.parameters:
            return OpenSpace()
        return Space(self.parameters)


def _union(a: Any, b: Any) -> Parameter:
    if isinstance(a, Choice) and isinstance(b, Choice):
        return Categorical(list({repr(choice): choice for choice in (*a.choices, *b.choices)}.values()))
    if isinstance(a, Choice) or isinstance(b, Choice):
        return a
    kind = Int if isinstance(a, Int) and isinstance(b, Int) else Float
    both = kind(min(a.low, b.low), max(a.high, b.high), log=a.log and b.log)
    on_one_grid = type(a) is type(b) and a.step == b.step and a.step and (a.low - b.low) % a.step == 0
    return replace(both, step=a.step) if on_one_grid else both
