"""The models that need no search, which a report sets beside the winner."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from threadpoolctl import threadpool_limits

from objectives.data import cache
from objectives.data.prepare import Split, Splits
from objectives.data.split import stratified_sample

MOST_ROWS = 100_000
"""The tree and the boosting train on at most this many rows."""
MOST_SECONDS = 120
"""Boosting is left out if it is estimated to take longer, as it does with very many classes or columns."""


def untuned_names(train: Split, classes: int) -> list[str]:
    rows, width = train.x.shape
    names = ["majority class", "plain tree"]
    if 100 * boosting_round_seconds(min(rows, MOST_ROWS), width, classes, 31, 20) <= MOST_SECONDS:
        names.append("default boosting")
    return names


def boosting_round_seconds(rows: int, width: int, classes: int, max_leaves: float, min_leaf_rows: float) -> float:
    """An estimate for one round of histogram boosting on one CPU core."""
    leaves = min(max_leaves, 1 + rows / min_leaf_rows / 4)
    trees = 1 if classes == 2 else classes
    return trees * (width + 20) * (1e-6 * leaves + 1.2e-9 * rows * math.log2(1 + leaves))


def untuned_probabilities(name: str, splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """What one of `untuned_names` gives for the validation and the test rows. Studies share it through the cache."""
    import sklearn

    train = splits.train
    held_out = splits.validation.x, splits.test.x
    classes = len(splits.classes)

    def write(folder: Path) -> None:
        rows = stratified_sample(train.y, MOST_ROWS, np.random.default_rng(0))
        with threadpool_limits(1):
            estimator.fit(train.x[rows], train.y[rows])
            np.save(folder / "untuned.npy", np.vstack([class_probabilities(estimator, x, classes) for x in held_out]))

    if name == "majority class" or np.ptp(train.y) == 0:
        shares = np.bincount(train.y, minlength=classes) / len(train.y)
        probabilities = np.broadcast_to(shares, (sum(map(len, held_out)), classes))
    else:
        estimator = _estimator(name)
        arrays = [xxhash.xxh3_128_hexdigest(np.ascontiguousarray(each).data) for each in (train.x, train.y, *held_out)]
        key = cache.text_hash(estimator, sklearn.__version__, MOST_ROWS, classes, arrays)
        probabilities = np.load(cache.cached_folder(key, write) / "untuned.npy")
    validation, test = np.split(probabilities, [len(splits.validation.x)])
    return validation, test


def _estimator(name: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.tree import DecisionTreeClassifier

    if name == "plain tree":
        return DecisionTreeClassifier(random_state=0)
    # Its early stopping would hold out rows of its own, and refuses a class with one row.
    return HistGradientBoostingClassifier(early_stopping=False, random_state=0)


def class_probabilities(estimator: Any, x: np.ndarray, classes: int) -> np.ndarray:
    """A fitted scikit-learn classifier's probabilities (rows, classes), with 0 for a class that it never saw.

    If it has no probabilities, they are the softmax of its margins, or else 1 for the class that it predicts.
    """
    from scipy.special import softmax

    result = np.zeros((len(x), classes))
    if not len(x):
        return result
    if hasattr(estimator, "predict_proba"):
        result[:, estimator.classes_] = estimator.predict_proba(x)
    elif hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(x)
        logits = np.column_stack([np.zeros(len(x)), margins]) if margins.ndim == 1 else margins
        result[:, estimator.classes_] = softmax(logits, axis=1)
    else:
        result[np.arange(len(x)), estimator.predict(x)] = 1
    return result
