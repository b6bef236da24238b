"""Several fitted trees that vote."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from objectives.data.encode import Encoder
from objectives.formats.parts import SavedFields
from objectives.model import Explainer, Model
from objectives.trees.contributions import contribution_table
from objectives.trees.nodes import add_trees, describe_trees, rebuild_trees
from objectives.trees.paths import Paths, column_condition
from objectives.trees.tree import LEAF, FittedTree

if TYPE_CHECKING:
    import polars as pl

    from objectives.formats.graph import Graph

_WALKERS = 128  # rows that go down the trees together, and stay in the cache meanwhile


@dataclass(frozen=True, eq=False)
class ForestModel(Model):
    """The trees' features are positions in the whole encoded row, and each right child follows its left one."""

    kind = "forest"

    trees: tuple[FittedTree, ...]

    @property
    def size(self) -> int:
        return sum(len(tree.left) for tree in self.trees)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The mean over the trees of the class shares (rows, classes) in each row's leaf."""
        x = np.ascontiguousarray(x, np.float32)
        if len(self.trees) == 1 and "numba" not in sys.modules:
            # Loading Numba takes as long as NumPy needs for a million rows.
            *_, shares = self._table
            return shares.T.take(self.trees[0].leaves_without_numba(x), axis=1).T
        from objectives.trees.descent import add_leaves

        walkers = np.empty((3, _WALKERS), np.uint32)
        total = np.zeros((self.trees[0].counts.shape[1], len(x)), np.float32)
        add_leaves(x.ravel(), x.shape[1], *self._table, walkers, total)
        return (total / np.float32(len(self.trees))).T

    def describe(self) -> dict[str, Any]:
        return {"trees": describe_trees(self.trees)}

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        return cls(rebuild_trees(saved["trees"], features, classes))

    def add_to(self, graph: "Graph", x: str) -> str:
        return add_trees(graph, self.trees, self._votes(), x)

    def explainer(self, encoder: Encoder, classes: Sequence[str]) -> Explainer:
        """Decision paths if there is one tree, and else contributions to the vote for the predicted class."""
        if len(self.trees) == 1:
            paths = Paths(self.trees[0], partial(column_condition, encoder), classes)
            return lambda x, missing, probabilities, codes: paths.table(self.trees[0].leaves(x), missing, codes)
        from objectives.trees.descent import credit_splits  # loads Numba

        votes = self._votes()
        base = np.sum([vote[0] for vote in votes], axis=0)
        subjects = np.array([f"trees' vote for {name}" for name in classes], object)

        def explain(x: np.ndarray, missing: np.ndarray, probabilities: np.ndarray, codes: np.ndarray) -> "pl.DataFrame":
            totals = np.zeros(x.shape)
            signs = np.ones(len(x))
            for tree, vote in zip(self.trees, votes, strict=True):
                credit_splits(x, tree.feature, tree.threshold, tree.left, vote, codes, signs, totals)
            return contribution_table(encoder, subjects[codes].tolist(), base[codes], totals)

        return explain

    def _votes(self) -> list[np.ndarray]:
        """For each tree, what each node (nodes, classes) would add to the probabilities."""
        return [tree.counts / tree.counts.sum(axis=1, keepdims=True) / len(self.trees) for tree in self.trees]

    @cached_property
    def _table(self) -> tuple[np.ndarray, ...]:
        """All the trees' nodes in one run, as `add_leaves` takes them."""
        sizes = [len(tree.left) for tree in self.trees]
        roots = np.cumsum([0, *sizes[:-1]])
        fields = ((tree.feature, tree.threshold, tree.left, tree.counts) for tree in self.trees)
        feature, threshold, left, counts = map(np.concatenate, zip(*fields, strict=True))
        leaf = left == LEAF
        shares = counts / counts.sum(axis=1, keepdims=True)
        left = np.where(leaf, np.arange(len(leaf)), left + roots.repeat(sizes))
        indices = (array.astype(np.uint32) for array in (roots, feature.clip(0), left))
        return *indices, np.where(leaf, np.inf, threshold).astype(np.float32), shares.astype(np.float32)
