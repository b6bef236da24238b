"""The tree branch: a Gini tree for each fold of the training rows, grown on the other folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from objectives.data.prepare import Split
from objectives.trees.bins import bin_edges, to_bins
from objectives.trees.forest import ForestModel
from objectives.trees.growing import cut, grow
from objectives.trees.tree import LEAF, FittedTree

_BINNED_ROWS = 1024  # at a time


class FoldTrees:
    """Full-depth trees on these `columns`. `fold` (rows) names the one tree that has not seen each row."""

    def __init__(
        self,
        train: Split,
        columns: Sequence[int],
        classes: int,
        folds: int,
        seed: int,
        class_weights: np.ndarray | None = None,
    ) -> None:
        x, y = np.asarray(train.x), np.asarray(train.y)
        rng = np.random.default_rng(seed)
        folds = min(folds, len(y))
        self.fold = np.empty(len(y), np.uint8)
        self.fold[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % folds
        edges = np.concatenate([bin_edges(x[None, :, column]) for column in columns])
        bins = np.empty((len(columns), len(y)), np.uint8)
        for start in range(0, len(y), _BINNED_ROWS):
            to_bins(x[start : start + _BINNED_ROWS].take(columns, axis=1), edges, bins, start)
        trees: list[FittedTree] = []
        for k in range(folds):
            # Ties go to the first feature, so each tree gets its own order: trees that differ vote better.
            rows = np.flatnonzero(self.fold != k)
            order = rng.permutation(len(columns))
            ones = np.ones(len(rows), np.int32)
            tree = grow(bins.take(rows, axis=1)[order], edges[order], y[rows], ones, classes, len(rows), class_weights)
            positions = np.take(columns, order)[tree.feature]
            trees.append(replace(tree, feature=np.where(tree.feature == LEAF, LEAF, positions)))
        self._forests: dict[int | None, ForestModel] = {None: ForestModel(tuple(trees))}

    def forest(self, depth: int | None) -> ForestModel:
        if depth not in self._forests:
            trees = self._forests[None].trees
            self._forests[depth] = ForestModel(tuple(cut(tree, min(depth or 0, len(tree.left))) for tree in trees))
        return self._forests[depth]

    def out_of_fold(self, x: np.ndarray, depth: int | None) -> np.ndarray:
        """Probabilities (rows, classes) for the training rows `x`, each from the tree that has not seen it."""
        trees = self.forest(depth).trees
        result = np.empty((len(x), trees[0].counts.shape[1]), np.float32)
        for k, tree in enumerate(trees):
            result[self.fold == k] = ForestModel((tree,)).predict(x[self.fold == k])
        return result
