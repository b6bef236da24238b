"""A space as a model sees it: batches of points, their features and their neighbours."""

from collections.abc import Callable

import numpy as np

from searchspaces.parameters import Categorical, Choice, values_of
from searchspaces.space import Space

FINE = 1000
"""A range of at least this many values is treated as continuous."""
CATEGORY_GAP = 0.5


class Geometry:
    """Points are rows (n, dimensions) of the unit cube."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng, self._dimensions = space, rng, space.dimensions
        self._centres: dict[int, np.ndarray] = {}
        self._categories: dict[int, int] = {}
        for name, p in space.items():
            axis = space.slices[name].start
            if p.dimensions and (isinstance(p, Choice) or p.size < FINE):
                self._centres[axis] = np.array([p.encode(value)[0] for value in values_of(p)])
                if isinstance(p, Categorical):
                    self._categories[axis] = p.size
        self._ordered = [axis for axis in range(space.dimensions) if axis not in self._categories]
        self.groups = np.array(self._ordered + [axis for axis, size in self._categories.items() for _ in range(size)])
        """The axis that each feature comes from."""

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Each point moved into the cube and onto its configuration's own point."""
        points = points.clip(0, 1)
        for axis, centres in self._centres.items():
            points[:, axis] = centres[np.searchsorted((centres[1:] + centres[:-1]) / 2, points[:, axis])]
        if self._space.constrained:
            points[:] = [self._space.encode(self._space.decode(point)) for point in points] or points
        return points

    def features(self, points: np.ndarray) -> np.ndarray:
        """Ordered axes as they are; a category as one column a value, so that all its values are equally far apart."""
        spread = [
            0.5 + CATEGORY_GAP * (((points[:, [axis]] * size).astype(int) == np.arange(size)) - 1 / size)
            for axis, size in self._categories.items()
        ]
        return np.hstack([points[:, self._ordered], *spread])

    def uniform(self, count: int) -> np.ndarray:
        return self.snap(self._rng.random((count, self._dimensions)))

    def latin(self, count: int) -> np.ndarray:
        """Points that fall once into each of `count` slices of every axis."""
        slices = self._rng.permuted(np.tile(np.arange(count), (self._dimensions, 1)), axis=1).T
        return self.snap((slices + self._rng.random(slices.shape)) / max(count, 1))

    def around(self, points: np.ndarray, count: int, step: float) -> np.ndarray:
        """Neighbours that differ from one of `points` on a few axes, by steps of many sizes."""
        rng, shape = self._rng, (count, self._dimensions)
        origins = points[rng.integers(len(points), size=count)]
        moves = rng.random(shape) < rng.uniform(0.1, 0.6, (count, 1))
        moves[np.arange(count), rng.integers(self._dimensions, size=count)] = True
        targets = origins + rng.normal(size=shape) * step * rng.lognormal(size=(count, 1))
        targets[:, list(self._categories)] = rng.random((count, len(self._categories)))
        return self.snap(np.where(moves, targets, origins))

    def climb(self, merit: Callable[[np.ndarray], np.ndarray], leaders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of high `merit`, best first, and their merits: a search from everywhere and from near `leaders`."""
        points = np.vstack([self.uniform(100), self.around(leaders, 150, 0.25)])
        merits = merit(points)
        for step in (0.25, 0.12, 0.04):
            top = np.argsort(-merits, kind="stable")[:4]
            more = self.around(points[top], 100, step)
            points, merits = np.vstack([points, more]), np.append(merits, merit(more))
        order = np.argsort(-merits, kind="stable")
        return points[order], merits[order]
