"""Earlier studies as points of the present space, whose parameters and ranges may differ from theirs."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hpo.contracts import EarlierStudy
from searchspaces.parameters import Choice, Ordinal, Parameter, Simplex
from searchspaces.space import Config, Space, to_json_values

MAX_WINNERS = 3


class Placed(NamedTuple):
    """Configurations of another space in the coordinates of this one."""

    rows: list[int]
    """Which of the configurations have a place."""
    points: np.ndarray
    """(rows, dimensions). A value beyond its present range lies outside the unit cube, and a missing one at 0.5."""
    shared: np.ndarray
    """(dimensions,). Whether the other space has this axis too."""


def place(configs: Sequence[Mapping[str, Any]], space: Space) -> Placed:
    """Match parameters by name. A configuration has no place if one of its values has none, such as a lost choice."""
    points = np.full((len(configs), space.dimensions), 0.5)
    shared = np.zeros(space.dimensions, bool)
    has_place = np.ones(len(configs), bool)
    for name, parameter in space.items():
        found = {row: _coordinates(parameter, config[name]) for row, config in enumerate(configs) if name in config}
        if not any(found.values()):
            continue
        shared[space.slices[name]] = True
        for row, coordinates in found.items():
            if coordinates:
                points[row, space.slices[name]] = coordinates
            else:
                has_place[row] = False
    rows = np.flatnonzero(has_place & shared.any())
    return Placed(rows.tolist(), points[rows], shared)


def _coordinates(parameter: Parameter, value: Any) -> list[float]:
    """Where a JSON value lies on the parameter's axes. Empty if it has no place there."""
    if isinstance(parameter, Simplex):
        fits = isinstance(value, list) and len(value) == parameter.weights and all(map(_is_number, value))
        return parameter.encode(value) if fits else []
    if not isinstance(parameter, Choice):
        return parameter.encode(value) if _is_number(value) and (value > 0 or not parameter.log) else []
    choices = to_json_values(parameter.choices)
    centres = (np.arange(len(choices)) + 0.5) / len(choices)
    if value in choices:
        return parameter.encode(parameter.choices[choices.index(value)])
    if isinstance(parameter, Ordinal) and parameter.dimensions and all(map(_is_number, [value, *choices])):
        order = np.argsort(choices)
        return [float(np.interp(value, np.array(choices)[order], centres[order]))]
    return []


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def winners(earlier: Sequence[EarlierStudy], space: Space) -> list[Config]:
    """The best configuration of each of the last few studies, moved into `space`."""
    configs = []
    for study in reversed(earlier):
        placed = place(study.configs, space)
        if placed.rows:
            best = np.argmin([study.curves[row][-1][1] for row in placed.rows])
            configs.append(space.decode(placed.points[best]))
    return configs[:MAX_WINNERS]
