"""The base of every objective that trains a classifier on a table."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from objectives.data.cache import text_hash
from objectives.data.encode import Recipe
from objectives.data.options import DataOptions
from objectives.data.prepare import prepare
from objectives.metrics import METRICS, MINIMIZED, Predictions
from searchspaces.errors import UsageError, unknown


class Classifier(Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""


@dataclass(kw_only=True, eq=False)
class TableObjective(DataOptions):
    """Loads, splits and encodes a table, and scores predictions on it.

    A subclass adds `space`, `max_steps` and `start`, trains on `splits.train`, and may choose another
    `recipe`. Its trainers return `score(...)` from `step`, and have `predict`.
    """

    recipe: ClassVar[Recipe] = "one-hot"

    metric: str = "accuracy"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        self.direction: Literal["minimize", "maximize"] = "minimize" if self.metric in MINIMIZED else "maximize"
        self.splits = prepare(self, self.recipe)
        self.fingerprint = text_hash(self.splits.fingerprint, self.metric)
        self.notes = list(self.splits.notes)
        if np.isnan(self.score(np.eye(len(self.splits.classes), dtype=np.float32)[self.splits.validation.y])):
            raise UsageError(
                f"{self.metric} is undefined on these validation rows, which are all of one class. "
                "Add rows of the other classes, or choose another metric."
            )

    def score(self, probabilities: np.ndarray) -> float:
        """The metric, from probabilities (rows, classes) for `splits.validation.x`. NaN if any is NaN."""
        return Predictions(probabilities, self.splits.validation.y, self.splits.classes).value(self.metric)

    def test(self, trainer: Classifier) -> dict[str, Any]:
        """All metrics on the test split, with `classes`, `confusion_matrix`, `per_class` and `roc_curve`."""
        test, classes = self.splits.test, self.splits.classes + self.splits.unseen_classes
        return Predictions(trainer.predict(test.x), test.y, classes).report()

    def __getstate__(self) -> dict[str, Any]:
        """Workers need the prepared arrays, but not the DataFrame that they were made from."""
        state = dict(vars(self))
        for option in ("data", "test_data", "target"):
            if not isinstance(state[option], str | os.PathLike | None):
                state[option] = f"<{type(state[option]).__name__}>"
        return state
