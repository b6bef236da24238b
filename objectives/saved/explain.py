"""A row's way down a tree, in the table's own names and units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from objectives.cnn_dt.convolutions import LAYERS, grid
from objectives.cnn_dt.model import CnnDtModel
from objectives.data.columns import Column, fold
from objectives.data.encode import Encoder, Feature
from objectives.data.names import some
from objectives.hadt.model import HadtModel
from objectives.table import Model
from objectives.trees.boosted import Boosted
from objectives.trees.forest import Forest
from objectives.trees.tree import LEAF, Tree
from searchspaces.errors import UsageError

MOST_CATEGORIES = 100
"""Named in one condition."""
_UNSEEN = "\0"  # stands for any category that training never saw
_CACHED = 2**14
_ROUNDING = 4 * float(np.finfo(np.float32).eps)

Bounds = dict[int, tuple[float, float]]
"""For each feature on a path, from the root down: `low < value <= high`."""


class Explainer:
    """Of several trees, a row's path is through the one that speaks most for the model's prediction."""

    def __init__(self, model: Model, encoder: Encoder, classes: Sequence[str]) -> None:
        voters = model.forest if isinstance(model, HadtModel) else model
        if not isinstance(voters, Forest | Boosted | CnnDtModel):
            raise UsageError(
                "This model is a network or a linear classifier, and no tree decides its rows. "
                "Decision paths come with tree, forest, boosting, hadt and cnn-dt."
            )
        self._voters, self._encoder, self._classes = voters, encoder, classes
        self._trees = (voters.tree,) if isinstance(voters, CnnDtModel) else voters.trees
        self._bounds: Callable[[int, int], Bounds] = lru_cache(_CACHED)(self._walk)
        self._condition: Callable[[int, float, float], str] = lru_cache(_CACHED)(self._phrase)

    def paths(self, x: np.ndarray, missing: np.ndarray, probabilities: np.ndarray) -> list[str]:
        """For encoded rows, which of their features were `missing`, and the model's `probabilities`."""
        if isinstance(self._voters, CnnDtModel):
            trees, leaves, missing = np.zeros(len(x), int), self._voters.leaves(x), missing[:, :0]
        else:
            trees, leaves = self._strongest(x, probabilities)
        gaps = {int(row): tuple(np.flatnonzero(missing[row]).tolist()) for row in np.flatnonzero(missing.any(axis=1))}
        keys = [
            (*ends, gaps.get(row, ())) for row, ends in enumerate(zip(trees.tolist(), leaves.tolist(), strict=True))
        ]
        texts = {key: self._path(*key) for key in set(keys)}
        return [texts[key] for key in keys]

    def _strongest(self, x: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's tree, and its leaf there."""
        first, second = np.argsort(-probabilities, axis=1, kind="stable")[:, :2].T
        best, trees, leaves = np.full(len(x), -np.inf), np.zeros(len(x), int), np.zeros(len(x), int)
        for number, tree in enumerate(self._trees):
            reached = tree.leaves(x)
            if isinstance(self._voters, Boosted):
                target = self._voters.targets[number]
                support = self._voters.values[number][reached] * ((first == target) * 1 - (second == target))
            else:  # Smoothed, so that of two pure leaves the one with more training rows wins.
                support = (tree.counts[reached, first] + 1) / (tree.counts.sum(axis=1)[reached] + 2)
            better = support > best
            best[better], trees[better], leaves[better] = support[better], number, reached[better]
        return trees, leaves

    def _path(self, number: int, leaf: int, missing: tuple[int, ...]) -> str:
        conditions = " and ".join(
            f"{self._encoder.features[feature].name} is missing"
            if feature in missing
            else self._condition(feature, *ends)
            for feature, ends in self._bounds(number, leaf).items()
        )
        if isinstance(self._voters, Boosted):
            verdict = f"{self._voters.values[number][leaf]:+.3g} for {self._classes[self._voters.targets[number]]}"
        else:
            counts = self._trees[number].counts[leaf]
            verdict = f"{self._classes[counts.argmax()]} ({counts.max() / counts.sum():.1%})"
        which = f"tree {number + 1} of {len(self._trees)}: " if len(self._trees) > 1 else ""
        return f"{which}{conditions or 'any row'} -> {verdict}"

    @cached_property
    def _parents(self) -> list[np.ndarray]:
        return list(map(_parents, self._trees))

    def _walk(self, number: int, node: int) -> Bounds:
        tree, parents, steps = self._trees[number], self._parents[number], []
        while node:
            node, child = parents[node], node
            steps.append((int(tree.feature[node]), float(tree.threshold[node]), child == tree.left[node]))
        bounds: Bounds = {}
        for feature, threshold, goes_left in reversed(steps):
            low, high = bounds.get(feature, (-math.inf, math.inf))
            bounds[feature] = (low, min(high, threshold)) if goes_left else (max(low, threshold), high)
        return bounds

    def _phrase(self, position: int, low: float, high: float) -> str:
        if isinstance(self._voters, CnnDtModel):
            cell, channel = divmod(position, LAYERS[-1][0])
            place = divmod(cell, math.ceil(grid(len(self._encoder.features))[1] / 4))
            ends = ((f"{end:.6g}", True) if math.isfinite(end) else None for end in (low, high))
            return _interval(f"filter {channel} at {place}", *ends)
        feature = self._encoder.features[position]
        if feature.kind != "number":
            return self._categories(feature, low, high)
        least = 0 if self._encoder.recipe == "unit" else -math.inf  # Below it lie only missing values.
        ends = (self._raw(feature, end) if math.isfinite(end) and end >= least else None for end in (low, high))
        return _interval(feature.name, *ends)

    def _raw(self, feature: Feature, threshold: float) -> tuple[str, bool]:
        """The threshold in the column's units, and whether a cell of just that value goes left."""
        value = threshold * feature.scale + feature.center
        noise = _ROUNDING * (abs(value) + abs(feature.center) + feature.log)
        low, middle, high = map(feature.expand, (value - noise, value, value + noise))
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
        cell = 0.0 if low <= 0 <= high else next((cell for cell in rounded if low <= cell <= high), middle)
        alone = replace(self._encoder, features=[replace(feature, columns=[""])])
        goes_left = alone.transform({"": Column(np.array([cell]))}, np.arange(1)).item() <= threshold
        return repr(cell).removesuffix(".0"), goes_left

    def _categories(self, feature: Feature, low: float, high: float) -> str:
        """By the categories that pass or by those that fail, whichever is shorter."""
        values = np.asarray(self._encoder.lookup(feature, [*map(fold, feature.categories), _UNSEEN]), float)
        *known, unseen = ((low < values) & (values <= high)).tolist()
        names = np.array([name or "(missing)" for name in feature.categories], object)
        passing, failing = names[np.array(known, bool)], names[~np.array(known, bool)]
        if not len(passing) or not len(failing):
            text = "known" if len(passing) else "unknown"
        elif unseen:
            text = f"unknown or {_among(passing)}" if len(passing) + 1 < len(failing) else f"not {_among(failing)}"
        else:
            text = f"known but not {_among(failing)}" if len(failing) + 1 < len(passing) else _among(passing)
        return f"{feature.columns[0]} is {text}"


def _among(names: np.ndarray) -> str:
    return names[0] if len(names) == 1 else f"in {{{some(names, MOST_CATEGORIES)}}}"


def _parents(tree: Tree) -> np.ndarray:
    parents, inner = np.zeros(len(tree.left), np.int32), np.flatnonzero(tree.left != LEAF)
    parents[tree.left[inner]] = parents[tree.right[inner]] = inner
    return parents


def _interval(name: str, low: tuple[str, bool] | None, high: tuple[str, bool] | None) -> str:
    """Each end is a number, and whether that number itself counts as below the threshold."""
    if high:
        upper = f"{name} {'<=' if high[1] else '<'} {high[0]}"
        return f"{low[0]} {'<' if low[1] else '<='} {upper}" if low else upper
    return f"{name} {'>' if low[1] else '>='} {low[0]}" if low else f"{name} is not missing"
