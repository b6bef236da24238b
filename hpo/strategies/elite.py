"""The best adopted results, from which a strategy sets its first population or distribution."""

import math
from bisect import bisect_right

import numpy as np

from hpo.contracts import Result
from searchspaces.space import Space

MIN_SPREAD = 0.02


class Elite:
    """The `points` and `losses` of the best `size` results that it was given, best first."""

    def __init__(self, space: Space, size: int) -> None:
        self._space = space
        self._size = size
        self.points: list[np.ndarray] = []
        self.losses: list[float] = []

    @property
    def full(self) -> bool:
        return len(self.losses) == self._size

    def add(self, result: Result) -> bool:
        """Keep `result` if it is among the best, and say whether it is. A failure never is."""
        place = bisect_right(self.losses, result.loss)
        if place == self._size or math.isinf(result.loss):
            return False
        self.points.insert(place, self._space.encode(result.config))
        self.losses.insert(place, result.loss)
        del self.points[self._size :], self.losses[self._size :]
        return True

    def spread(self, most: float) -> float:
        """How far to search around the best point, on each axis: as far as the others lie from it, up to `most`.

        A few starting points say nothing of that, so it is `most` until the elite is full.
        """
        if not self.full or not self._space.dimensions:
            return most
        distance = math.sqrt(np.mean((np.array(self.points[1:]) - self.points[0]) ** 2))
        return min(max(distance, MIN_SPREAD), most)
