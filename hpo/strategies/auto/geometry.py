"""A space as a model sees it: batches of points, their features and their neighbours."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from searchspaces.parameters import Categorical, Choice, Parameter, values_of
from searchspaces.space import Space

FINE = 1000
"""A range of at least this many values is treated as continuous."""
CATEGORY_GAP = 0.5


def training_length(steps: np.ndarray, most_steps: int) -> np.ndarray:
    """The model's coordinate for a number of steps: from 0 at the first step to 1 at the last, on a log scale."""
    return np.log(steps) / math.log(most_steps) if most_steps > 1 else np.ones(np.shape(steps))


class Geometry:
    """Points are rows (n, dimensions) of the unit cube."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self.dimensions = space.dimensions
        self._centres: dict[int, np.ndarray] = {}
        self._categories: dict[int, int] = {}
        for name, p in space.items():
            axis = space.slices[name].start
            if p.dimensions and (isinstance(p, Choice) or p.size < FINE):
                self._centres[axis] = np.array([p.encode(value)[0] for value in values_of(p)])
                if isinstance(p, Categorical):
                    self._categories[axis] = p.size
        self._ordered = [axis for axis in range(space.dimensions) if axis not in self._categories]
        categories = [axis for axis, size in self._categories.items() for _ in range(size)]
        self.groups = np.array(self._ordered + categories, dtype=int)
        """The axis that each feature comes from."""
        self._conditions = {
            name: {parent: _coordinates(space[parent], allowed) for parent, allowed in match.values.items()}
            for name, match in space.conditions.items()
        }
        self._all_listed = all(
            space.slices[parent].start in self._centres or not space[parent].dimensions
            for parents in self._conditions.values()
            for parent in parents
        )

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Each point moved into the cube and onto its configuration's own point."""
        points = points.clip(0, 1)
        for axis, centres in self._centres.items():
            points[:, axis] = centres[np.searchsorted((centres[1:] + centres[:-1]) / 2, points[:, axis])]
        if self._space.has_forbidden or not self._all_listed:
            points[:] = [self._space.encode(self._space.decode(point)) for point in points] or points
        else:
            self._centre_inactive(points)
        return points

    def _centre_inactive(self, points: np.ndarray) -> None:
        """Put each inactive parameter in the middle, as `Space.encode` does, but for all points at once."""
        slices = self._space.slices
        active = dict[str, np.ndarray]()
        for name, parents in self._conditions.items():
            active[name] = np.ones(len(points), bool)
            for parent, allowed in parents.items():
                matches = (points[:, None, slices[parent]] == allowed).all(axis=2).any(axis=1)
                active[name] &= matches & active.get(parent, True)
            points[~active[name], slices[name]] = 0.5

    def features(self, points: np.ndarray, length: np.ndarray | float) -> np.ndarray:
        """The ordered axes as they are, then the categories, then the training `length`.

        A category has a column for each value, so that all its values are equally far apart.
        """
        spread = [
            0.5 + CATEGORY_GAP * (((points[:, [axis]] * size).astype(int) == np.arange(size)) - 1 / size)
            for axis, size in self._categories.items()
        ]
        return np.column_stack([points[:, self._ordered], *spread, np.broadcast_to(length, len(points))])

    def uniform(self, count: int) -> np.ndarray:
        return self.snap(self._rng.random((count, self.dimensions)))

    def latin(self, count: int) -> np.ndarray:
        """Points that fall once into each of `count` slices of every axis."""
        slices = self._rng.permuted(np.tile(np.arange(count), (self.dimensions, 1)), axis=1).T
        return self.snap((slices + self._rng.random(slices.shape)) / max(count, 1))

    def around(self, points: np.ndarray, count: int, step: float) -> np.ndarray:
        """Neighbours that differ from one of `points` on a few axes, by steps of many sizes."""
        rng = self._rng
        shape = (count, self.dimensions)
        origins = points[rng.integers(len(points), size=count)]
        moves = rng.random(shape) < rng.uniform(0.1, 0.6, (count, 1))
        moves[np.arange(count), rng.integers(self.dimensions, size=count)] = True
        targets = origins + rng.normal(size=shape) * step * rng.lognormal(size=(count, 1))
        targets[:, list(self._categories)] = rng.random((count, len(self._categories)))
        return self.snap(np.where(moves, targets, origins))

    def maximize(
        self, acquisition: Callable[[np.ndarray], np.ndarray], best_points: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Search at random, everywhere and near `best_points`. Returns the best point found, and its acquisition."""
        points = np.vstack([self.uniform(100), self.around(best_points, 150, 0.25)])
        values = acquisition(points)
        for step in (0.25, 0.12, 0.04):
            top = np.argsort(-values, kind="stable")[:4]
            neighbours = self.around(points[top], 100, step)
            points = np.vstack([points, neighbours])
            values = np.append(values, acquisition(neighbours))
        return points[values.argmax()], values.max()


def _coordinates(parameter: Parameter, packed: list[Any]) -> np.ndarray:
    """The coordinates (values, parameter's dimensions) of some of a parameter's values."""
    values: list[Any] = [parameter.unpack(value) for value in packed]
    coordinates = [parameter.encode(value) for value in values]
    return np.array(coordinates).reshape(len(packed), parameter.dimensions)
