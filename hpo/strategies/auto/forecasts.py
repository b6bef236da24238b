"""What is known before a run: the losses that earlier studies and known-good defaults lead one to expect."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hpo.contracts import EarlierStudy, Problem
from hpo.strategies.auto.gaussian_process import GaussianProcess, Inputs
from hpo.strategies.auto.geometry import Geometry, training_length
from hpo.strategies.auto.loss_model import LossModel
from hpo.strategies.earlier import Placed, place

SAMPLES = 200
LEAST_TRIALS = 2
PORTFOLIO = 3
"""The most points that a run opens with on the word of its sources."""


class Forecasts:
    """Each source maps features to a loss, standardised over the space. The run's own model learns their weights."""

    def __init__(self, problem: Problem, geometry: Geometry) -> None:
        self._geometry = geometry
        self._sources: list[Callable[[np.ndarray], np.ndarray]] = []
        self._tried: list[np.ndarray] = []
        for study in problem.earlier:
            if len((placed := place(study.configs, problem.space)).rows) >= LEAST_TRIALS:
                self._sources.append(_EarlierModel(study, placed, geometry))
                self._tried.append(placed.points)
        if (placed := place([problem.defaults], problem.space)).rows:
            self._tried.append(geometry.snap(placed.points))
            default = geometry.features(self._tried[-1], 1.0)[0]
            self._sources.append(partial(_squared_distance, default, np.append(placed.shared[geometry.groups], False)))
        self.count = len(self._sources)
        self._mean = np.zeros(self.count)
        self._deviation = np.ones(self.count)
        if self.count:
            sample = self(geometry.features(geometry.uniform(SAMPLES), 1.0))
            self._mean = sample.mean(axis=0)
            self._deviation = np.maximum(sample.std(axis=0), 1e-3)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The forecasts (n, sources) for features that end in the training length."""
        forecasts = np.array([source(features) for source in self._sources]).reshape(self.count, len(features))
        return (forecasts.T - self._mean) / self._deviation

    def portfolio(self) -> list[np.ndarray]:
        """Points to open with: the best on average over the sources, then those that complement it best."""
        if not self._tried:
            return []
        points = self._geometry.snap(np.vstack(self._tried))
        forecasts = self(self._geometry.features(points, 1.0))
        chosen = []
        best = np.full(self.count, np.inf)
        for _ in range(PORTFOLIO):
            index = np.minimum(forecasts, best).mean(axis=1).argmin()
            if not (forecasts[index] < best).any():
                break
            chosen.append(points[index])
            best = np.minimum(best, forecasts[index])
        return chosen


def _squared_distance(default: np.ndarray, given: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.square(features - default)[:, given].sum(axis=1)


class _EarlierModel:
    """The posterior mean of one earlier study, in a box that holds both its ranges and the present ones."""

    def __init__(self, study: EarlierStudy, placed: Placed, geometry: Geometry) -> None:
        curves = [study.curves[row] for row in placed.rows]
        trials = np.repeat(np.arange(len(curves)), [len(curve) for curve in curves])
        steps, losses = np.concatenate(curves).T
        features = geometry.features(placed.points[trials], training_length(steps, study.max_steps))
        self._low = np.minimum(features.min(axis=0), 0)
        self._width = np.maximum(features.max(axis=0), 1) - self._low
        self._shared = np.append(placed.shared[geometry.groups], study.max_steps > 1)
        self._model = LossModel(GaussianProcess(geometry.groups))
        for _ in range(2):  # the warp and the hyperparameters depend on each other
            self._model.fit(self._inputs(features)._replace(trials=trials), losses, tune=True)

    def _inputs(self, features: np.ndarray) -> Inputs:
        scaled = np.where(self._shared, (features - self._low) / self._width, 0.5)
        return Inputs(scaled, np.full(len(scaled), -1), np.empty((len(scaled), 0)))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self._model.process.predict(self._inputs(features))[0]
