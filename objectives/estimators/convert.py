"""Fitted scikit-learn classifiers as plain arrays, which need neither pickle nor that release of the library."""

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from objectives.estimators.model import EstimatorModel
from objectives.estimators.newton_svm import NewtonLinearSVC
from objectives.estimators.warm_boosting import WarmBoosting
from objectives.model import Model
from objectives.neural.architecture import Architecture
from objectives.neural.model import NetworkModel
from objectives.trees.boosted import BoostedModel
from objectives.trees.forest import ForestModel
from objectives.trees.tree import LEAF, FittedTree

_NEVER = -1e30  # the logit of a class that no training row has
_LINEAR = (
    NewtonLinearSVC,
    LinearSVC,
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    LinearDiscriminantAnalysis,
)


def convert(estimator: Any, classes: int) -> Model:
    """The same classifier, with a column for each of the `classes`, whether it was trained on them or not.

    One that has no form as plain arrays is wrapped as it is. So is a subclass, which may predict in its own way.
    """
    kind = type(estimator)
    present = estimator.classes_
    if kind is DummyClassifier and estimator.strategy == "prior":
        leaf = np.array([LEAF])
        counts = np.zeros((1, classes))
        counts[0, present] = estimator.class_prior_
        return ForestModel((FittedTree(leaf, np.zeros(1, np.float32), leaf, leaf, counts),))
    if kind in (DecisionTreeClassifier, ExtraTreeClassifier):
        return ForestModel((_cart(estimator.tree_, present, classes),))
    if kind in (RandomForestClassifier, ExtraTreesClassifier):
        return ForestModel(tuple(_cart(tree.tree_, present, classes) for tree in estimator.estimators_))
    if kind in (HistGradientBoostingClassifier, WarmBoosting) and estimator.is_categorical_ is None:
        return _boosted(estimator, classes)
    if kind in _LINEAR:
        scored, bias = _logits(present, estimator.intercept_, classes)
        weight = np.zeros((classes, estimator.n_features_in_), np.float32)
        weight[scored] = estimator.coef_
        return NetworkModel(Architecture(weight.shape[1], (), (), classes), [(weight, bias.astype(np.float32))])
    return EstimatorModel(estimator, classes)


def _logits(present: np.ndarray, intercept: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes that have a score, and every class's bias. Of two classes, the first has the logit 0."""
    scored = present[1:] if len(present) == 2 else present
    bias = np.full(classes, _NEVER)
    bias[present] = 0
    bias[scored] = intercept
    return scored, bias


def _cart(tree: Any, present: np.ndarray, classes: int) -> FittedTree:
    counts = np.zeros((tree.node_count, classes), np.float32)
    counts[:, present] = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
    inner = tree.children_left >= 0
    return _renumbered(inner, tree.feature, tree.threshold, tree.children_left, tree.children_right, counts)[0]


def _boosted(estimator: Any, classes: int) -> BoostedModel:
    scored, bias = _logits(estimator.classes_, estimator._baseline_prediction[0], classes)
    trees = []
    values = []
    for nodes in (predictor.nodes for stage in estimator._predictors for predictor in stage):
        splits = (nodes[field] for field in ("feature_idx", "num_threshold", "left", "right"))
        tree, order = _renumbered(nodes["is_leaf"] == 0, *splits, counts=nodes["count"][:, None])  # type: ignore[misc]
        trees.append(tree)
        values.append(nodes["value"][order])
    return BoostedModel(tuple(trees), values, np.resize(scored, len(trees)), bias)


def _renumbered(
    inner: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    counts: np.ndarray,
) -> tuple[FittedTree, np.ndarray]:
    """The tree with each right child after its left one, and the number that each node had."""
    order = np.r_[0, np.column_stack([left[inner], right[inner]]).ravel()].astype(np.intp)
    first = 2 * np.cumsum(inner) - 1
    feature, left, right = (np.where(inner, array, LEAF)[order] for array in (feature, first, first + 1))
    # Rounded down, a threshold parts float32 values exactly as it did in float64.
    near = threshold.astype(np.float32)
    below = np.where(near > threshold, np.nextafter(near, np.float32(-np.inf)), near)
    return FittedTree(feature, np.where(inner, below, np.float32(0))[order], left, right, counts[order]), order
