"""The models of all goals and limits, which predict a trial's outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpo.contracts import Problem
from hpo.strategies.auto.forecasts import Forecasts
from hpo.strategies.auto.gaussian_process import GaussianProcess, Inputs
from hpo.strategies.auto.geometry import Geometry, training_length
from hpo.strategies.auto.loss_model import LossModel
from hpo.strategies.auto.warp import Warp
from hpo.strategies.rungs import most_steps


class Prediction(NamedTuple):
    """Independent normal distributions (n, outputs) of warped outcomes."""

    mean: np.ndarray
    deviation: np.ndarray
    warps: Sequence[Warp]

    def outcomes(self, optimism: float = 0) -> np.ndarray:
        """The median outcomes (n, outputs), or those that are better by `optimism` standard deviations."""
        targets = self.mean - optimism * self.deviation
        return np.column_stack([warp.inverse(column) for warp, column in zip(self.warps, targets.T, strict=True)])

    def z_scores(self, output: int, values: np.ndarray | float) -> np.ndarray:
        """By how many deviations each of `values` lies above each prediction of one output: (n, values)."""
        return (self.warps[output].forward(values) - self.mean[:, [output]]) / self.deviation[:, [output]]


class Surrogate:
    """An outcome has an output for each goal and then for each limit. Forecasts are of the first goal."""

    def __init__(self, problem: Problem, geometry: Geometry, forecasts: Forecasts) -> None:
        self._geometry = geometry
        self._forecasts = forecasts
        self._most_steps = most_steps(problem)
        sources = [forecasts.count] + [0] * (problem.goals + problem.limits - 1)
        self._models = [LossModel(GaussianProcess(geometry.groups, count)) for count in sources]

    def inputs(self, points: np.ndarray, steps: np.ndarray, trials: np.ndarray | None = None) -> Inputs:
        """For `points` after these `steps`. They belong to the labelled `trials`, or else to new ones."""
        features = self._geometry.features(points, training_length(steps, self._most_steps))
        return Inputs(features, np.full(len(points), -1) if trials is None else trials, self._forecasts(features))

    def _each_model(self, x: Inputs) -> list[tuple[LossModel, Inputs]]:
        without_forecasts = x._replace(forecasts=x.forecasts[:, :0])
        return [(model, without_forecasts if output else x) for output, model in enumerate(self._models)]

    def fit(self, x: Inputs, outcomes: np.ndarray, tune: bool) -> None:
        for (model, inputs), losses in zip(self._each_model(x), outcomes.T, strict=True):
            model.fit(inputs, losses, tune)

    def condition_on_predictions(self, x: Inputs) -> None:
        """Take the predictions at `x` as if they had been observed."""
        for model, inputs in self._each_model(x):
            model.condition_on_predictions(inputs)

    def predict(self, x: Inputs) -> Prediction:
        means, deviations = zip(*(model.process.predict(inputs) for model, inputs in self._each_model(x)), strict=True)
        return Prediction(np.column_stack(means), np.column_stack(deviations), [model.warp for model in self._models])
