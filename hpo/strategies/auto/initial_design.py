"""The first configurations of a run, before its model knows enough to choose."""

import numpy as np

from hpo.strategies.auto.geometry import Geometry
from hpo.strategies.auto.spending import Spending

MOST_POINTS = 10
CHEAPEST_OF = 4
LEAST_TRIALS = 3
MAX_BUDGET_SHARE = 1 / 3


class InitialDesign:
    """The `portfolio` that prior knowledge suggests, then the centre.

    Without a portfolio, a Latin hypercube follows, or the cheaper points of a larger one.
    """

    def __init__(self, geometry: Geometry, spending: Spending, portfolio: list[np.ndarray]) -> None:
        self._geometry = geometry
        self._spending = spending
        dimensions = geometry.dimensions
        count = 0 if portfolio else min(dimensions, MOST_POINTS) + (dimensions < 3)
        self._first = [*portfolio, *geometry.snap(np.full((1, dimensions), 0.5))]
        self._hypercube = geometry.latin(count * (CHEAPEST_OF if spending.prefers_cheap else 1))
        self._size = len(self._first) + count

    def continues(self, trials: int) -> bool:
        """Whether a run that has this many trials, those that it adopted included, is still in its initial design."""
        return trials < self._size and (trials < LEAST_TRIALS or self._spending.spent < MAX_BUDGET_SHARE)

    def skip(self, point: np.ndarray) -> None:
        """Leave out a point that has been tried."""
        self._first = [other for other in self._first if not np.allclose(other, point)]

    def next_point(self) -> np.ndarray:
        if self._first:
            return self._first.pop(0)
        if not len(self._hypercube):
            return self._geometry.uniform(1)[0]
        cheapest = self._spending.prices(self._hypercube).argmin()
        point = self._hypercube[cheapest]
        self._hypercube = np.delete(self._hypercube, cheapest, axis=0)
        return point
