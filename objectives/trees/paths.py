"""A row's decision path, in the table's own names and units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from objectives.data.columns import Column, category_key
from objectives.data.encode import Encoder, Feature
from objectives.data.names import short_list
from objectives.trees.tree import LEAF, FittedTree

if TYPE_CHECKING:
    import polars as pl

MOST_CATEGORIES = 100
"""Named in one condition."""
_UNSEEN = "\0"  # stands for any category that training never saw
_CACHED = 2**14
_ROUNDING = 4 * float(np.finfo(np.float32).eps)

Bounds = dict[int, tuple[float, float]]
"""For each feature on a path, from the root down: `low < value <= high`."""


class Paths:
    """One tree's decision paths as text.

    `condition(feature, low, high, is_missing)` returns the text for the bounds on one feature.
    """

    def __init__(
        self, tree: FittedTree, condition: Callable[[int, float, float, bool], str], classes: Sequence[str]
    ) -> None:
        self._tree = tree
        self._classes = classes
        self._condition = lru_cache(_CACHED)(condition)
        self._bounds: Callable[[int], Bounds] = lru_cache(_CACHED)(self._walk)
        inner = np.flatnonzero(tree.left != LEAF)
        self._parents = np.zeros(len(tree.left), np.int32)
        self._parents[tree.left[inner]] = self._parents[tree.right[inner]] = inner

    def table(self, leaves: np.ndarray, missing: np.ndarray, codes: np.ndarray) -> "pl.DataFrame":
        """The `explanation` of rows with these leaves, missing features (rows, features) and predicted classes."""
        import polars as pl

        gaps = {int(row): tuple(np.flatnonzero(missing[row]).tolist()) for row in np.flatnonzero(missing.any(axis=1))}
        ends = zip(leaves.tolist(), codes.tolist(), strict=True)
        keys = [(leaf, code, gaps.get(row, ())) for row, (leaf, code) in enumerate(ends)]
        texts = {key: self._path(*key) for key in set(keys)}
        return pl.Series("explanation", [texts[key] for key in keys], pl.String).to_frame()

    def _path(self, leaf: int, code: int, missing: tuple[int, ...]) -> str:
        bounds = self._bounds(leaf)
        counts = self._tree.counts[leaf]
        conditions = " and ".join(self._condition(at, low, high, at in missing) for at, (low, high) in bounds.items())
        return f"{conditions or 'any row'} -> {self._classes[code]} ({counts[code] / counts.sum():.1%})"

    def _walk(self, node: int) -> Bounds:
        tree = self._tree
        steps = []
        while node:
            node, child = self._parents[node], node
            steps.append((int(tree.feature[node]), float(tree.threshold[node]), child == tree.left[node]))
        bounds: Bounds = {}
        for feature, threshold, goes_left in reversed(steps):
            low, high = bounds.get(feature, (-math.inf, math.inf))
            bounds[feature] = (low, min(high, threshold)) if goes_left else (max(low, threshold), high)
        return bounds


def column_condition(encoder: Encoder, position: int, low: float, high: float, missing: bool) -> str:
    """The bounds on an encoded feature, as a condition on its raw column."""
    feature = encoder.features[position]
    if missing:
        return f"{feature.name} is missing"
    if feature.kind != "number":
        return _categories(encoder, feature, low, high)
    least = 0 if encoder.recipe == "unit" else -math.inf  # Below it lie only missing values.
    ends = (_raw(encoder, feature, end) if math.isfinite(end) and end >= least else None for end in (low, high))
    return interval(feature.name, *ends)


def _raw(encoder: Encoder, feature: Feature, threshold: float) -> tuple[str, bool]:
    """The threshold in the column's units, and whether a cell of just that value goes left."""
    value = threshold * feature.scale + feature.center
    noise = _ROUNDING * (abs(value) + abs(feature.center) + feature.log)
    low, middle, high = map(feature.expand, (value - noise, value, value + noise))
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    cell = 0.0 if low <= 0 <= high else next((cell for cell in rounded if low <= cell <= high), middle)
    alone = replace(encoder, features=[replace(feature, columns=[""])])
    goes_left = alone.transform({"": Column(np.array([cell]))}, np.arange(1)).item() <= threshold
    return repr(cell).removesuffix(".0"), goes_left


def _categories(encoder: Encoder, feature: Feature, low: float, high: float) -> str:
    """By the categories that pass or by those that fail, whichever is shorter."""
    values = np.asarray(encoder.lookup(feature, [*map(category_key, feature.categories), _UNSEEN]), float)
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
    return names[0] if len(names) == 1 else f"in {{{short_list(names, MOST_CATEGORIES)}}}"


def interval(name: str, low: tuple[str, bool] | None, high: tuple[str, bool] | None) -> str:
    """Each end is a number, and whether that number itself counts as below the threshold."""
    if high:
        upper = f"{name} {'<=' if high[1] else '<'} {high[0]}"
        return f"{low[0]} {'<' if low[1] else '<='} {upper}" if low else upper
    return f"{name} {'>' if low[1] else '>='} {low[0]}" if low else f"{name} is not missing"
