"""The base of every objective that trains a classifier on a table."""

import copy
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, SupportsIndex

import numpy as np

from objectives.cross_validation import CrossValidation
from objectives.data.cache import text_hash
from objectives.data.encode import Recipe
from objectives.data.options import DataOptions
from objectives.data.prepare import prepare
from objectives.formats import archive
from objectives.metrics import METRICS, MINIMIZED, Predictions, metric_range
from objectives.model import Model
from objectives.split_copies import SplitCopies, find_copy
from objectives.threshold import Cap
from objectives.untuned import untuned_names, untuned_probabilities
from searchspaces.errors import UsageError, unknown
from searchspaces.goals import Limit

STEP_METRICS = ("accuracy", "f1", "f1_macro", "mcc", "false_positive_rate", "detection_rate", "precision", "recall")
"""What one confusion matrix gives, so every step can afford them."""
WEIGHT_POWERS = {"balanced": 1.0, "sqrt": 0.5}
"""A class's weight is its number of training rows to the minus this power."""

_NEED_NORMAL = ("false_positive_rate", "detection_rate")
_TEST_NOTES = {
    "official": "These scores are on the official test file, which has attacks and traffic that the training rows "
    "lack. A lower score than on validation measures generalisation to that shift, and is not comparable with "
    "figures from a random split.",
    "own": "These scores are on your own test file. If it differs from the training rows, a lower score than on "
    "validation measures generalisation to that shift, and is not comparable with figures from a random split.",
    "random": "These scores are on a random split: held-out rows of the table that was trained on.",
    "pooled": "These scores are on a random split of the training and test files pooled, so they are not "
    "comparable with figures on the test file alone.",
    "time": "These scores are on the latest rows of the table, which come after those that were trained on.",
    "group": "These scores are on held-out groups of the table, of which no row was trained on.",
}


class Predictor(Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""


class ModelTrainer(ABC):
    """A trainer that predicts with the same model that is saved, so that the two cannot differ."""

    picklable = True
    objective: "TableObjective"

    @abstractmethod
    def fitted(self) -> Model:
        """The model as it stands."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        return self.fitted().predict(self._checked(x))

    def _checked(self, x: np.ndarray) -> np.ndarray:
        x = np.asarray(x, np.float32)
        features = self.objective.splits.train.x.shape[1]
        if x.shape[1:] != (features,):
            raise UsageError(f"This model takes encoded rows of shape (rows, {features}), not {x.shape}.")
        return x


@dataclass(kw_only=True, eq=False)
class TableObjective(DataOptions):
    """The base class of an objective that trains a classifier on a table.

    It loads, cleans, splits and encodes the table into `splits`, and scores predictions on it. A subclass adds
    `space`, `max_steps` and `start`, trains on `splits.train`, and may choose another `recipe`. Its trainers have
    `predict`, and either return `score(...)` from `step` or keep `measure(...)` as `metrics`.

    Args:
        data: A data set's name, a file, a folder of files, a DataFrame, a 2-D array or a pair `(x, y)`.
        validation_data: Your own validation rows, in the same forms.
        test_data: Your own test rows, in the same forms.
        encoding: The encoding of the text files, such as "cp1251". By default it is detected.
        target: The name of the label column, or the labels themselves for a DataFrame or an array.
        normal: The class that is not an attack. By default it is inferred from the classes' names and shares.
        drop: Columns to leave out.
        keep: Columns to use although they look like identifiers, times or copies of the label.
        task: "binary" or "multiclass". By default an intrusion data set is binary, and any other keeps its classes.
        split: "official" tests on the test file, "random" ignores that file, and "pooled" splits both files at random.
        group: A column whose rows with one value stay on one side of the split.
        time: A column to split by, so that later rows validate and test.
        folds: The number of folds for cross-validation. By default only a small table is cross-validated.
        duplicates: What to do with repeated rows: keep them "together" on one side of the split, "drop" them, or
            "keep" them and split them like any others.
        selection: "gentle" or "paper", which says how many features of an intrusion data set are filtered out.
        rows: The most training rows to use.
        validation_rows: The most validation rows to use. By default it is half of `rows`, if that is given.
        split_seed: The seed of the split, or "run" for a split that depends on each run's seed.
        metric: The score. By default it is accuracy, or the detection rate under `max_false_positive_rate`.
        max_false_positive_rate: A share, such as 0.01. The decision threshold is set to keep the rate below it.

    Raises:
        UsageError: If an option is invalid, or the table cannot be read or split.

    Example:
        >>> from objectives.table import TableObjective
        >>> table = TableObjective(data="digits", rows=500)
        >>> len(table.splits.train.y), len(table.splits.classes)
        (500, 10)
    """

    recipe: ClassVar[Recipe] = "one-hot"
    slow_imports: ClassVar[tuple[str, ...]] = ()
    """Modules that training loads or compiles on first use."""
    _origin = None  # in one of `SplitCopies`, the arguments of `find_copy`

    metric: str = ""
    max_false_positive_rate: float | None = None

    def __post_init__(self) -> None:
        if self._origin:
            return
        super().__post_init__()
        rate = self.max_false_positive_rate
        if rate is not None and not 0 < rate < 1:
            raise UsageError(f"max_false_positive_rate is a share between 0 and 1, such as 0.01 for 1%, not {rate}.")
        self.metric = self.metric or ("accuracy" if rate is None else "detection_rate")
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        self.direction: Literal["minimize", "maximize"] = "minimize" if self.metric in MINIMIZED else "maximize"
        self.score_range = metric_range(self.metric)
        self.cap = None if rate is None else Cap(rate)
        self.splits = prepare(self, self.recipe)
        self.fingerprint = text_hash(self.splits.fingerprint, self.metric)
        self.data_id = text_hash(self.splits.rows_id, self.metric, rate)
        self.notes = list(self.splits.notes)
        self.test_note = self._test_note()
        self._check_validation_rows()
        self._make_split_copies()

    @property
    def baselines_depend_on_seed(self) -> bool:
        return self.split_seed == "run"

    def under_limits(self, limits: Sequence[Limit]) -> Self:
        """This objective, with a threshold that keeps an upper limit on the false-positive rate, if there is one."""
        for limit in limits:
            self._check_defined(limit.metric)
        rates = [
            limit.bound
            for limit in limits
            if limit.metric == "false_positive_rate" and limit.sign.startswith("<") and 0 < limit.bound < 1
        ]
        if not rates or self.splits.normal is None or (self.cap and self.cap.rate <= min(rates)):
            return self
        limited = copy.copy(self)
        limited.cap = Cap(min(rates), detects_most=bool(self.cap) or self.metric == "detection_rate")
        limited._make_split_copies()
        return limited

    def prepare(self, run_seed: int) -> None:
        """Loads `slow_imports`, so that they count against no trial's time."""
        for module in self.slow_imports:
            import_module(module)

    def score(self, probabilities: np.ndarray) -> float:
        """Return the metric for probabilities (rows, classes) of `splits.validation.x`. A NaN gives NaN."""
        return self.validation_predictions(probabilities).value(self.metric)

    def measure(self, probabilities: np.ndarray | None, model_size: int) -> dict[str, float]:
        """A step's `metrics`: the chosen one, those of `STEP_METRICS` that the validation rows define, and the size.

        `probabilities` are as for `score`, or None if training diverged, which makes the scores NaN.
        """
        if probabilities is None:
            return dict.fromkeys(self._defined, math.nan) | {"model_size": model_size}
        return self.validation_metrics(probabilities, self.splits.validation.y) | {"model_size": model_size}

    def validation_metrics(self, probabilities: np.ndarray, truth: np.ndarray) -> dict[str, float]:
        """`measure` without the size, for any held-out rows."""
        predictions = self.validation_predictions(probabilities, truth)
        return {name: predictions.value(name) for name in self._defined}

    def validation_predictions(self, probabilities: np.ndarray, truth: np.ndarray | None = None) -> Predictions:
        """Wrap the probabilities of the validation rows, or of rows with this `truth`, for scoring."""
        truth = self.splits.validation.y if truth is None else truth
        predictions = Predictions(probabilities, truth, self.splits.classes, self.splits.normal is not None)
        if self.cap and predictions.valid and (truth == 0).any():
            predictions.threshold = self.cap.threshold(predictions.probabilities, predictions.truth)
        return predictions

    def threshold(self, trainer: Predictor) -> float | None:
        """The trainer's decision threshold, or None if it predicts the most probable class."""
        if not self.cap:
            return None
        if isinstance(trainer, CrossValidation):
            return self.validation_predictions(*trainer.out_of_fold()).threshold
        return self.validation_predictions(trainer.predict(self.splits.validation.x)).threshold

    def test(self, trainer: Predictor) -> dict[str, Any]:
        """All metrics on the test split, with `classes`, `confusion_matrix`, `per_class` and `roc_curve`.

        Under a cap on false positives there is also the `threshold`, and a `note` if the test rows break the cap.
        """
        return self._report(trainer.predict(self.splits.test.x), self.threshold(trainer))

    def save(self, trainer: Predictor, folder: str | Path) -> None:
        """Writes a built-in model with its preprocessing, for `hpo.load_model`. For any other, override this."""
        final = trainer.refitted() if isinstance(trainer, CrossValidation) else trainer
        if isinstance(final, ModelTrainer):
            model = final.fitted()
            splits = self.splits
            content = {
                "classes": splits.classes,
                "normal": splits.normal,
                "header": splits.header,
                "target": splits.target,
                "notes": [*self.notes, self.test_note],
                "threshold": self.threshold(trainer),
                "model": {"kind": model.kind, **model.describe()},
                "encoder": splits.encoder.to_dict(),
            }
            archive.write(Path(folder), content)

    def baselines(self) -> dict[str, dict[str, Any]]:
        """Return the test metrics of each model that needs no search, by its name."""
        names = untuned_names(self.splits.train, len(self.splits.classes))
        return {name: self._untuned_report(name) for name in names}

    def _untuned_report(self, name: str) -> dict[str, Any]:
        splits = self.splits
        threshold = None
        if self.cap:
            folds = splits.folds or [splits]
            found = [untuned_probabilities(name, fold)[0] for fold in folds]
            truth = np.concatenate([fold.validation.y for fold in folds])
            threshold = self.validation_predictions(np.concatenate(found), truth).threshold
        _, test = untuned_probabilities(name, splits.whole or splits)
        return self._report(test, threshold)

    def _report(self, probabilities: np.ndarray, threshold: float | None) -> dict[str, Any]:
        classes = self.splits.classes + self.splits.unseen_classes
        has_normal = self.splits.normal is not None
        report = Predictions(probabilities, self.splits.test.y, classes, has_normal, threshold).report()
        if self.cap:
            report["threshold"] = threshold
            if (rate := report["false_positive_rate"]) > self.cap.rate:
                report["note"] = (
                    f"The test rows break the cap on false positives: their rate is {rate:.2%}, and the cap is "
                    f"{100 * self.cap.rate:g}%. The threshold was chosen on the validation rows."
                )
        return report

    def _make_split_copies(self) -> None:
        if self.splits.folds or self.splits.redraw:
            self._copies = SplitCopies(self)

    def _check_defined(self, metric: str) -> None:
        if metric in _NEED_NORMAL and len(self.splits.classes) == 2:
            self.splits.require_normal(metric)

    def _check_validation_rows(self) -> None:
        if self.cap:
            self.splits.require_normal("max_false_positive_rate")
        self._check_defined(self.metric)
        truth = np.concatenate([fold.validation.y for fold in self.splits.folds or [self.splits]])
        if self.cap and (normal := np.count_nonzero(truth == 0)) < self.cap.least_rows:
            raise UsageError(
                f"max_false_positive_rate={self.cap.rate:g} needs at least {self.cap.least_rows:,} normal validation "
                f"rows to set its threshold, and there are {normal:,}. Add rows or raise the cap."
                + ("" if self.splits.folds else " With folds=5, every row but the test rows validates.")
            )
        one_hot = np.eye(len(self.splits.classes), dtype=np.float32)[truth]
        perfect = Predictions(one_hot, truth, self.splits.classes, self.splits.normal is not None)
        self._defined = [name for name in (self.metric, *STEP_METRICS) if not math.isnan(perfect.value(name))]
        if self.metric not in self._defined:
            raise UsageError(
                f"{self.metric} is undefined on these validation rows, which are all of one class. "
                "Add rows of the other classes, or choose another metric."
            )

    def _test_note(self) -> str:
        kind = self.splits.kind
        note = _TEST_NOTES["own" if kind == "official" and self.test_data is not None else kind]
        if self.duplicates == "keep":
            held_out = "validation" if kind == "official" else "validation and test"
            note += f" With duplicates=keep, copies of training rows can inflate the {held_out} scores."
        return note

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return (find_copy, self._origin) if self._origin else super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        """Workers need the prepared arrays, but not the DataFrame that they were made from."""
        state = dict(vars(self))
        for option in ("data", "test_data", "validation_data", "target"):
            if not isinstance(state[option], str | os.PathLike | None):
                state[option] = f"<{type(state[option]).__name__}>"
        return state


@dataclass(kw_only=True, eq=False)
class WeightedObjective(TableObjective):
    """A model that can weigh the classes in training."""

    class_weight: Literal["balanced", "sqrt"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.class_weights()  # refuses an unknown name

    def class_weights(self, name: str | None = None) -> np.ndarray | None:
        """Each class's weight, by that name or else by `class_weight`, if they differ. The rows' mean weight is 1."""
        name = name or self.class_weight
        if name is None:
            return None
        if name not in WEIGHT_POWERS:
            raise unknown("class_weight", name, WEIGHT_POWERS)
        counts = np.bincount(self.splits.train.y, minlength=len(self.splits.classes))
        weights = np.maximum(counts, 1) ** -WEIGHT_POWERS[name]
        return weights * counts.sum() / (weights @ counts)
