"""Classification metrics, from class probabilities (rows, classes) and true codes (rows,).

Class 0 is the negative one, if there are two or if it is normal traffic.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from objectives.data.labels import is_normal

CURVE_POINTS = 200


class Predictions:
    """One model's output on one split. `classes` may go on past the model's own, with unseen ones."""

    def __init__(self, probabilities: np.ndarray, truth: np.ndarray, classes: Sequence[str]):
        self.probabilities, self.truth, self.classes = np.asarray(probabilities), np.asarray(truth), classes
        shape = self.probabilities.shape
        if len(shape) != 2 or shape[0] != len(truth) or not min(2, len(classes)) <= shape[1] <= len(classes):
            raise ValueError(f"Expected probabilities of shape {(len(truth), len(classes))}, not {shape}.")
        self.valid = bool(np.isfinite(self.probabilities).all())
        self.has_negative = len(classes) == 2 or is_normal(classes[0])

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
        pairs = self.truth.astype(np.intp) * size + self.probabilities.argmax(axis=1)
        return np.bincount(pairs, minlength=size * size).reshape(size, size)

    @cached_property
    def per_class(self) -> dict[str, np.ndarray]:
        hits, support, predicted = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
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
        """The share of negative rows that raise an alarm; without such a class, the mean over classes."""
        if self.has_negative:
            return self.confusion[0, 1:].sum() / self.confusion[0].sum()
        false_alarms = self.confusion.sum(0) - self.confusion.diagonal()
        return np.mean(false_alarms / np.maximum(len(self.truth) - self.per_class["support"], 1))

    def detection_rate(self) -> float:
        """The share of positive rows that raise an alarm; without a negative class, the mean recall."""
        if self.has_negative:
            return self.confusion[1:, 1:].sum() / self.confusion[1:].sum()
        return self.balanced_accuracy()

    def kappa(self) -> float:
        shares = self.confusion / len(self.truth)
        chance = shares.sum(0) @ shares.sum(1)
        return (shares.trace() - chance) / (1 - chance)

    def loss(self) -> float:
        """Mean cross-entropy, with probabilities of at least float32's epsilon."""
        known = np.flatnonzero(self.truth < self.probabilities.shape[1])
        likelihood = np.zeros(len(self.truth))
        likelihood[known] = self.probabilities[known, self.truth[known]]
        return -np.log(np.maximum(likelihood, np.finfo(np.float32).eps)).mean()

    def roc_auc(self) -> float:
        """Of the positive class; with more classes, the mean of each that occurs against the rest."""
        codes = [1] if len(self.classes) == 2 else np.unique(self.truth).tolist()
        curves = (_roc(self._scores(code), self.truth == code) for code in codes)
        return float(np.mean([np.trapezoid(hits, alarms) for alarms, hits in curves]))

    def roc_curve(self) -> dict[str, list[float]]:
        """Positive against negative rows; without a negative class, all (row, class) pairs pooled."""
        if self.has_negative:
            scores, positive = self.probabilities[:, 1:].sum(axis=1), self.truth > 0
        else:
            scores = np.concatenate([self._scores(code) for code in range(len(self.classes))])
            positive = (np.arange(len(self.classes))[:, None] == self.truth).ravel()
        alarms, hits = _roc(scores, positive) if 0 < positive.sum() < len(positive) else (np.empty(0),) * 2
        # Points are evenly spaced along the curve, which keeps its steep start.
        kept = np.unique(np.searchsorted(alarms + hits, np.linspace(0, 2, CURVE_POINTS)))[: len(hits)]
        return {"false_positive_rate": alarms[kept].tolist(), "true_positive_rate": hits[kept].tolist()}

    def _scores(self, code: int) -> np.ndarray:
        return self.probabilities[:, code] if code < self.probabilities.shape[1] else np.zeros(len(self.truth))


def _roc(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at every threshold, from (0, 0) to (1, 1)."""
    order = np.argsort(scores)[::-1]
    ends = np.r_[np.flatnonzero(np.diff(scores[order])), len(order) - 1]
    hits = np.cumsum(positive[order])[ends]
    alarms = ends + 1 - hits
    return np.r_[0, alarms] / alarms[-1], np.r_[0, hits] / hits[-1]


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
    "roc_auc": Predictions.roc_auc,
    "loss": Predictions.loss,
}
MINIMIZED = ("false_positive_rate", "loss")


def metric_range(metric: str) -> tuple[float, float]:
    """The lowest and the highest value that the metric can have."""
    if metric == "loss":
        return 0.0, -float(np.log(np.finfo(np.float32).eps))
    return (-1.0 if metric == "kappa" else 0.0), 1.0
