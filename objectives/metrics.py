"""Classification metrics, from class probabilities (rows, classes) and true codes (rows,).

Class 0 is the normal one, if there is one.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

CURVE_POINTS = 200


def attack_scores(probabilities: np.ndarray) -> np.ndarray:
    """Each row's probability of not being normal."""
    return probabilities[:, 1:].sum(axis=1, dtype=np.float64)


def decide(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """Each row's most probable class. With a threshold: the most probable attack above it, and else normal."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    return np.where(attack_scores(probabilities) > threshold, 1 + probabilities[:, 1:].argmax(axis=1), 0)


class Predictions:
    """One model's output on one split. `classes` may go on past the model's own, with unseen ones."""

    def __init__(
        self,
        probabilities: np.ndarray,
        truth: np.ndarray,
        classes: Sequence[str],
        has_normal: bool,
        threshold: float | None = None,
    ) -> None:
        self.probabilities = np.asarray(probabilities)
        self.truth = np.asarray(truth)
        self.classes = classes
        self.has_normal = has_normal
        self.threshold = threshold
        shape = self.probabilities.shape
        if len(shape) != 2 or shape[0] != len(truth) or not min(2, len(classes)) <= shape[1] <= len(classes):
            raise ValueError(f"Expected probabilities of shape {(len(truth), len(classes))}, not {shape}.")
        self.valid = bool(np.isfinite(self.probabilities).all())

    def value(self, metric: str) -> float:
        """The metric; NaN if a probability is, or if these rows leave it undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(METRICS[metric](self)) if self.valid else float("nan")

    def report(self) -> dict[str, Any]:
        """Every metric as a float, and the tables behind them, as plain values."""
        report: dict[str, Any] = {metric: self.value(metric) for metric in METRICS}
        report["classes"] = list(self.classes)
        if self.valid:
            report["confusion_matrix"] = self.confusion.tolist()
            report["per_class"] = {
                name: {measure: values[code].item() for measure, values in self.per_class.items()}
                for code, name in enumerate(self.classes)
            }
            report["roc_curve"] = self.roc_curve()
        return report

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts by (true class, predicted class)."""
        size = len(self.classes)
        pairs = self.truth.astype(np.intp) * size + decide(self.probabilities, self.threshold)
        return np.bincount(pairs, minlength=size * size).reshape(size, size)

    @cached_property
    def per_class(self) -> dict[str, np.ndarray]:
        hits = self.confusion.diagonal()
        support = self.confusion.sum(1)
        predicted = self.confusion.sum(0)
        return {
            "precision": hits / np.maximum(predicted, 1),
            "recall": hits / np.maximum(support, 1),
            "f1": 2 * hits / np.maximum(support + predicted, 1),
            "support": support,
        }

    def weighted(self, measure: str) -> float:
        return np.average(self.per_class[measure], weights=self.per_class["support"]).item()

    def macro(self, measure: str) -> float:
        return self.per_class[measure][self.confusion.sum(0) + self.confusion.sum(1) > 0].mean()

    def balanced_accuracy(self) -> float:
        return self.per_class["recall"][self.per_class["support"] > 0].mean()

    def false_positive_rate(self) -> float:
        """The share of normal rows that raise an alarm. Without a normal class: the mean over three or more."""
        if self.has_normal:
            return self.confusion[0, 1:].sum() / self.confusion[0].sum()
        if len(self.classes) == 2:
            return np.nan
        false_alarms = self.confusion.sum(0) - self.confusion.diagonal()
        return np.mean(false_alarms / np.maximum(len(self.truth) - self.per_class["support"], 1))

    def detection_rate(self) -> float:
        """The share of attacks that raise an alarm. Without a normal class: the mean recall of three or more."""
        if self.has_normal:
            return self.confusion[1:, 1:].sum() / self.confusion[1:].sum()
        return np.nan if len(self.classes) == 2 else self.balanced_accuracy()

    def kappa(self) -> float:
        shares = self.confusion / len(self.truth)
        chance = shares.sum(0) @ shares.sum(1)
        return (shares.trace() - chance) / (1 - chance)

    def mcc(self) -> float:
        """Matthews's correlation coefficient; 0 if one class is always predicted, as in scikit-learn."""
        shares = self.confusion / len(self.truth)
        true, predicted = (self.confusion.sum(axis) / len(self.truth) for axis in (1, 0))
        spread = np.sqrt((1 - true @ true) * (1 - predicted @ predicted))
        return (shares.trace() - true @ predicted) / spread if spread else 0.0

    def loss(self) -> float:
        """Mean cross-entropy, with probabilities of at least float32's epsilon."""
        known = np.flatnonzero(self.truth < self.probabilities.shape[1])
        likelihood = np.zeros(len(self.truth))
        likelihood[known] = self.probabilities[known, self.truth[known]]
        return -np.log(np.maximum(likelihood, np.finfo(np.float32).eps)).mean()

    def roc_auc(self) -> float:
        """Of the second class; with more classes, the mean of each that occurs against the rest."""
        return float(np.mean([_area(*counts) for counts in self._one_against_rest]))

    def pr_auc(self) -> float:
        """The average precision, of the same classes as `roc_auc`."""
        precisions = (
            np.diff(hits) @ (hits[1:] / (hits + alarms)[1:]) / hits[-1] for alarms, hits in self._one_against_rest
        )
        return float(np.mean(list(precisions)))

    def roc_curve(self) -> dict[str, Any]:
        """One curve, with what it is `of` and its own `area`. With more than two classes that is not `roc_auc`."""
        if len(self.classes) == 2 or self.has_normal:
            scores = attack_scores(self.probabilities)
            positive = self.truth > 0
            of = f"{self.classes[1] if len(self.classes) == 2 else 'any attack'} against {self.classes[0]}"
        else:
            scores = np.concatenate([self._scores(code) for code in range(len(self.classes))])
            positive = (np.arange(len(self.classes))[:, None] == self.truth).ravel()
            of = "every class against the rest, pooled"
        if positive.all() or not positive.any():
            return {"false_positive_rate": [], "true_positive_rate": [], "area": np.nan, "of": of}
        alarms, hits = (counts / counts[-1] for counts in _counts_above(scores, positive))
        # Points are evenly spaced along the curve, which keeps its steep start.
        kept = np.unique(np.searchsorted(alarms + hits, np.linspace(0, 2, CURVE_POINTS)))
        points = {"false_positive_rate": alarms[kept].tolist(), "true_positive_rate": hits[kept].tolist()}
        return points | {"area": _area(alarms, hits), "of": of}

    @cached_property
    def _one_against_rest(self) -> list[tuple[np.ndarray, np.ndarray]]:
        codes = [1] if len(self.classes) == 2 else np.unique(self.truth).tolist()
        return [_counts_above(self._scores(code), self.truth == code) for code in codes]

    def _scores(self, code: int) -> np.ndarray:
        return self.probabilities[:, code] if code < self.probabilities.shape[1] else np.zeros(len(self.truth))


def _counts_above(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positives at every threshold, from none to all."""
    order = np.argsort(scores)[::-1]
    ends = np.r_[np.flatnonzero(np.diff(scores[order])), len(order) - 1]
    hits = np.cumsum(positive[order])[ends]
    return np.r_[0, ends + 1 - hits], np.r_[0, hits]


def _area(alarms: np.ndarray, hits: np.ndarray) -> float:
    return float(np.trapezoid(hits / hits[-1], alarms / alarms[-1]))


METRICS: dict[str, Callable[[Predictions], float]] = {
    "accuracy": lambda predictions: predictions.confusion.trace() / len(predictions.truth),
    "balanced_accuracy": Predictions.balanced_accuracy,
    "precision": lambda predictions: predictions.weighted("precision"),
    "recall": lambda predictions: predictions.weighted("recall"),
    "f1": lambda predictions: predictions.weighted("f1"),
    "precision_macro": lambda predictions: predictions.macro("precision"),
    "recall_macro": lambda predictions: predictions.macro("recall"),
    "f1_macro": lambda predictions: predictions.macro("f1"),
    "accuracy_f1": lambda predictions: (predictions.value("accuracy") + predictions.value("f1")) / 2,
    "detection_rate": Predictions.detection_rate,
    "false_positive_rate": Predictions.false_positive_rate,
    "kappa": Predictions.kappa,
    "mcc": Predictions.mcc,
    "roc_auc": Predictions.roc_auc,
    "pr_auc": Predictions.pr_auc,
    "loss": Predictions.loss,
}
MINIMIZED = ("false_positive_rate", "loss")


def metric_range(metric: str) -> tuple[float, float]:
    """The lowest and the highest value that the metric can have."""
    if metric == "loss":
        return 0.0, -float(np.log(np.finfo(np.float32).eps))
    return (-1.0 if metric in ("kappa", "mcc") else 0.0), 1.0
