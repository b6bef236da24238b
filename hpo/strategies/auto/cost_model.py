"""What a step costs at each point of the space: as the objective declares it, or in measured seconds."""

import math

import numpy as np

from hpo.strategies.auto.geometry import Geometry
from searchspaces.parameters import Int
from searchspaces.space import Space

COUNT_EXPONENT = 0.5
"""Before any measurement, cost is taken to grow as this power of each whole number, such as trees, layers or units."""
# The prior's standard deviations, in the logarithm of cost.
INTERCEPT = 10.0
SLOPE = 2.0
CURVATURE = 1.0
NOISE = 0.4

CAUTION = 0.5
"""An estimate is this many standard deviations above the mean of the log cost."""


class CostModel:
    """Bayesian regression of log cost on each feature and its square."""

    def __init__(self, space: Space, geometry: Geometry) -> None:
        self._geometry = geometry
        growth = np.zeros(space.dimensions)
        for name, parameter in space.items():
            if isinstance(parameter, Int) and parameter.high > 0:
                growth[space.slices[name]] = COUNT_EXPONENT * math.log(parameter.high / max(parameter.low, 1))
        growth = growth[geometry.groups]
        deviations = np.concatenate([[INTERCEPT], SLOPE + growth, np.full(len(growth), CURVATURE)])
        self._precision = np.diag(deviations**-2.0)
        self._covariance = np.diag(deviations**2)
        self._weights = np.concatenate([[0], growth, np.zeros(len(growth))])
        self._information = self._precision @ self._weights

    def _basis(self, points: np.ndarray) -> np.ndarray:
        centred = self._geometry.features(points, 1.0)[:, :-1] - 0.5
        return np.hstack([np.ones((len(points), 1)), centred, centred**2])

    def learn(self, points: np.ndarray, costs: np.ndarray) -> None:
        """Add observations of the cost of one step."""
        basis = self._basis(points) / NOISE
        self._precision += basis.T @ basis
        self._information += basis.T @ np.log(costs) / NOISE
        self._covariance = np.linalg.inv(self._precision)
        self._weights = self._covariance @ self._information

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """A cautious estimate: the more that a point differs from those seen, the more it is taken to cost."""
        basis = self._basis(points)
        deviations = np.sqrt((basis @ self._covariance * basis).sum(axis=1))
        return np.exp(basis @ self._weights + CAUTION * deviations)
