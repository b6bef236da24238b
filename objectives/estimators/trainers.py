"""One trial of a scikit-learn classifier."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from objectives.estimators.convert import convert
from objectives.model import Model
from objectives.patience import Patience
from objectives.table import ModelTrainer, WeightedObjective
from searchspaces.errors import UsageError

PATIENCE = 3


class EstimatorTrainer(ModelTrainer):
    """Its one step fits `model`. A `class_weight` that is given here reaches it as weights of rows."""

    objective: WeightedObjective

    def __init__(self, objective: WeightedObjective, model: Any, class_weight: str | None) -> None:
        self.objective = objective
        self.model = model
        self.class_weight = class_weight
        self.metrics: dict[str, float] = {}
        self._fitted: Model | None = None

    def step(self) -> float:
        self._fit_and_validate()
        return self.metrics[self.objective.metric]

    def fitted(self) -> Model:
        self._fitted = self._fitted or convert(self.model, len(self.objective.splits.classes))
        return self._fitted

    def _fit_and_validate(self) -> np.ndarray:
        """Set `metrics`, and return the validation rows' probabilities."""
        splits = self.objective.splits
        x, y = np.asarray(splits.train.x), np.asarray(splits.train.y)
        if np.ptp(y) == 0:  # the other classes have only validation rows
            self.model = DummyClassifier()
        by_class = self.objective.class_weights(self.class_weight) if self.class_weight else None
        weights = {} if by_class is None else {"sample_weight": by_class[y]}
        self._fitted = None
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                self.model.fit(x, y, **weights)
            except ValueError as error:  # the data is clean, so it is about a parameter
                raise UsageError(str(error)) from error
            probabilities = self.predict(splits.validation.x)
        self.metrics = self.objective.measure(probabilities, self.fitted().size)
        return probabilities

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": None}


class BoostingTrainer(EstimatorTrainer):
    """Each of its `steps` adds an equal share of the `max_iter` rounds to a `WarmBoosting`.

    It is `done` after the last round, or after `PATIENCE` steps without a better validation loss or score.
    """

    objective: Any

    def __init__(self, objective: WeightedObjective, model: Any, class_weight: str | None, steps: int) -> None:
        """`objective` has the `binnings` that its trials share."""
        super().__init__(objective, model.set_params(warm_start=True), class_weight)
        self.done = False
        self._rounds = sorted({math.ceil(model.max_iter * step / steps) for step in range(1, steps + 1)})
        self._patience = Patience(PATIENCE)

    def step(self) -> float:
        objective = self.objective
        rounds = self._rounds.pop(0) if self._rounds else self.model.max_iter
        self.model.max_iter = rounds
        self.model.binnings = objective.binnings.setdefault(self.class_weight, {})
        loss = objective.validation_predictions(self._fit_and_validate()).value("loss")
        reached = getattr(self.model, "n_iter_", 0)
        self.metrics["rounds"] = reached
        score = self.metrics[objective.metric]
        stalled = self._patience.should_stop([loss, score if objective.direction == "minimize" else -score])
        self.done = stalled or not self._rounds or reached < rounds
        return score
