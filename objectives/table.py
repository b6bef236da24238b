"""The base of every objective that trains a classifier on a table."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import xxhash

from objectives.data.cache import text_hash
from objectives.data.encode import Recipe
from objectives.data.options import DataOptions
from objectives.data.prepare import prepare
from objectives.data.split import sample
from objectives.metrics import METRICS, MINIMIZED, Predictions, metric_range
from searchspaces.errors import UsageError, unknown

STEP_METRICS = ("accuracy", "f1", "f1_macro", "false_positive_rate", "detection_rate", "precision", "recall")
"""What one confusion matrix gives, so every step can afford them."""
BASELINE_ROWS = 100_000

_TEST_NOTES = {
    "official": "These scores are on the official test file, which has attacks and traffic that the training rows "
    "lack. A lower score than on validation measures generalisation to that shift, and is not comparable with "
    "figures from a random split.",
    "own": "These scores are on your own test file. If it differs from the training rows, a lower score than on "
    "validation measures generalisation to that shift, and is not comparable with figures from a random split.",
    "random": "These scores are on a random split: held-out rows of the table that was trained on.",
    "pooled": "These scores are on a random split of the training and test files pooled, so they are not "
    "comparable with figures on the test file alone.",
}


class Classifier(Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""


class Model(Classifier, Protocol):
    """A fitted classifier made of plain arrays, which needs neither its trainer nor the data."""

    @property
    def size(self) -> int:
        """Its weights plus its trees' nodes."""


class ModelTrainer(ABC):
    """A trainer that predicts by the very model that is saved, so that the two cannot differ."""

    picklable = True
    objective: "TableObjective"

    @abstractmethod
    def fitted(self) -> Model:
        """The model as it stands."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        return self.fitted().predict(self._checked(x))

    def _checked(self, x: np.ndarray) -> np.ndarray:
        x, features = np.asarray(x, np.float32), self.objective.splits.train.x.shape[1]
        if x.shape[1:] != (features,):
            raise UsageError(f"This model takes encoded rows of shape (rows, {features}), not {x.shape}.")
        return x


@dataclass(kw_only=True, eq=False)
class TableObjective(DataOptions):
    """Loads, splits and encodes a table, and scores predictions on it.

    A subclass adds `space`, `max_steps` and `start`, trains on `splits.train`, and may choose another
    `recipe`. Its trainers have `predict`, and return `score(...)` from `step`, or keep `measure(...)` as `metrics`.
    """

    recipe: ClassVar[Recipe] = "one-hot"
    slow_imports: ClassVar[tuple[str, ...]] = ()
    """Modules that training loads or compiles on first use."""

    metric: str = "accuracy"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        self.direction: Literal["minimize", "maximize"] = "minimize" if self.metric in MINIMIZED else "maximize"
        self.splits = prepare(self, self.recipe)
        self.fingerprint = text_hash(self.splits.fingerprint, self.metric)
        self.score_range = metric_range(self.metric)
        self.data_id = self._data_id()
        self.notes = list(self.splits.notes)
        self.test_note = self._test_note()
        perfect = self._validated(np.eye(len(self.splits.classes), dtype=np.float32)[self.splits.validation.y])
        self._defined = [name for name in (self.metric, *STEP_METRICS) if not math.isnan(perfect.value(name))]
        if self.metric not in self._defined:
            raise UsageError(
                f"{self.metric} is undefined on these validation rows, which are all of one class. "
                "Add rows of the other classes, or choose another metric."
            )

    def prepare(self, run_seed: int) -> None:
        """Loads `slow_imports`, so that they count against no trial's time."""
        for module in self.slow_imports:
            import_module(module)

    def score(self, probabilities: np.ndarray) -> float:
        """The metric, from probabilities (rows, classes) for `splits.validation.x`. NaN if any is NaN."""
        return self._validated(probabilities).value(self.metric)

    def measure(self, probabilities: np.ndarray | None, model_size: int) -> dict[str, float]:
        """A step's `metrics`: the chosen one, those of `STEP_METRICS` that the validation rows define, and the size.

        `probabilities` are as for `score`, or None if training diverged, which makes the scores NaN.
        """
        if probabilities is None:
            return dict.fromkeys(self._defined, math.nan) | {"model_size": model_size}
        predictions = self._validated(probabilities)
        return {name: predictions.value(name) for name in self._defined} | {"model_size": model_size}

    def test(self, trainer: Classifier) -> dict[str, Any]:
        """All metrics on the test split, with `classes`, `confusion_matrix`, `per_class` and `roc_curve`."""
        return self._report(trainer.predict(self.splits.test.x))

    def save(self, trainer: Classifier, folder: str | Path) -> None:
        """Writes a built-in model with its preprocessing, for `hpo.load_model`. For any other, override this."""
        if isinstance(trainer, ModelTrainer):
            from objectives.saved.detector import Detector

            splits = self.splits
            about = splits.encoder, splits.classes, splits.header, splits.target, [*self.notes, self.test_note]
            Detector(trainer.fitted(), *about).save(Path(folder))

    def baselines(self) -> dict[str, dict[str, Any]]:
        """What `test` says of two models that need no search."""
        from sklearn.tree import DecisionTreeClassifier

        train, test, classes = self.splits.train, self.splits.test, len(self.splits.classes)
        rows = sample(train.y, BASELINE_ROWS, np.random.default_rng(0))
        tree = DecisionTreeClassifier(random_state=0).fit(train.x[rows], train.y[rows])
        votes = np.zeros((len(test.y), classes))
        votes[:, tree.classes_] = tree.predict_proba(test.x)
        shares = np.bincount(train.y, minlength=classes) / len(train.y)
        return {"majority class": self._report(np.broadcast_to(shares, votes.shape)), "plain tree": self._report(votes)}

    def _data_id(self) -> str:
        """Equal for models that score the same rows by the same metric, however each encodes them."""
        splits = self.splits
        labels = [xxhash.xxh3_128_hexdigest(split.y.data) for split in (splits.validation, splits.test)]
        return text_hash(labels, splits.classes, splits.header, splits.target, self.split_seed, self.metric)

    def _validated(self, probabilities: np.ndarray) -> Predictions:
        return Predictions(probabilities, self.splits.validation.y, self.splits.classes)

    def _report(self, probabilities: np.ndarray) -> dict[str, Any]:
        return Predictions(probabilities, self.splits.test.y, self.splits.classes + self.splits.unseen_classes).report()

    def _test_note(self) -> str:
        kind = self.splits.kind
        note = _TEST_NOTES["own" if kind == "official" and self.test_data is not None else kind]
        if self.duplicates == "keep":
            held_out = "validation" if kind == "official" else "validation and test"
            note += f" With duplicates=keep, copies of training rows can inflate the {held_out} scores."
        return note

    def __getstate__(self) -> dict[str, Any]:
        """Workers need the prepared arrays, but not the DataFrame that they were made from."""
        state = dict(vars(self))
        for option in ("data", "test_data", "target"):
            if not isinstance(state[option], str | os.PathLike | None):
                state[option] = f"<{type(state[option]).__name__}>"
        return state
