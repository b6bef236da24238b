"""Several fitted trees that vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numba import types

from objectives.data.encode import Encoder
from objectives.formats.parts import SavedFields
from objectives.model import Explainer, Model
from objectives.neural.simd import kernel
from objectives.trees.contributions import contribution_table, credit_splits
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
        walkers = np.empty((3, _WALKERS), np.uint32)
        total = np.zeros((self.trees[0].counts.shape[1], len(x)), np.float32)
        _add_leaves(x.ravel(), x.shape[1], *self._table, walkers, total)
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
        """All the trees' nodes in one run, as `_add_leaves` takes them."""
        sizes = [len(tree.left) for tree in self.trees]
        roots = np.cumsum([0, *sizes[:-1]])
        fields = ((tree.feature, tree.threshold, tree.left, tree.counts) for tree in self.trees)
        feature, threshold, left, counts = map(np.concatenate, zip(*fields, strict=True))
        leaf = left == LEAF
        shares = counts / counts.sum(axis=1, keepdims=True)
        left = np.where(leaf, np.arange(len(leaf)), left + roots.repeat(sizes))
        indices = (array.astype(np.uint32) for array in (roots, feature.clip(0), left))
        return *indices, np.where(leaf, np.inf, threshold).astype(np.float32), shares.astype(np.float32)


def cut(tree: FittedTree, depth: int) -> FittedTree:
    """The tree that growing would have given, had it stopped at `depth`. Nodes must be numbered level by level."""
    size = 1
    for _ in range(depth):
        size = max(size, int(tree.right[:size].max()) + 1)
    inner = (tree.left[:size] != LEAF) & (tree.left[:size] < size)
    feature, left, right = (np.where(inner, array[:size], LEAF) for array in (tree.feature, tree.left, tree.right))
    return FittedTree(feature, tree.threshold[:size] * inner, left, right, tree.counts[:size])


def _packed(dimensions: int, dtype: types.Type) -> types.Array:
    return types.Array(dtype, dimensions, "C", readonly=True)


@kernel(
    _packed(1, types.float32),
    types.uint64,
    *[_packed(1, types.uint32)] * 3,
    _packed(1, types.float32),
    _packed(2, types.float32),
    types.uint32[:, ::1],
    types.float32[:, ::1],
)
def _add_leaves(
    x: np.ndarray,
    width: int,
    roots: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    threshold: np.ndarray,
    shares: np.ndarray,
    walkers: np.ndarray,
    total: np.ndarray,
) -> None:
    """Adds the shares (nodes, classes) of each row's leaves to total (classes, rows), for x (rows * width).

    A leaf always goes `left`, to itself. Many rows descend together in the scratch `walkers` (3, any), so that no
    step hangs on a branch, and those at a leaf are let go every four levels. Unsigned indices spare Numba's
    test for negative ones.
    """
    walking, nodes, leaves = walkers[0], walkers[1], walkers[2]
    for start in range(0, total.shape[1], len(nodes)):
        cells, rows = x[start * np.intp(width) :], min(len(nodes), total.shape[1] - start)
        for root in roots:
            for i in range(rows):
                walking[i], nodes[i] = i, root
            count = np.uint64(rows)
            while count:
                for _ in range(2):
                    for i in range(count):
                        first, node = walking[i] * width, np.uint64(nodes[i])
                        for _ in range(2):
                            node = left[node] + np.uint64(cells[first + feature[node]] > threshold[node])
                        nodes[i] = node
                kept = np.uint64(0)
                for i in range(count):
                    row, node = walking[i], nodes[i]
                    leaves[row], walking[kept], nodes[kept] = node, row, node
                    kept += np.uint64(left[node] != node)
                count = kept
            for column in range(len(total)):
                sums = total[column, start:]
                for i in range(rows):
                    sums[i] += shares[leaves[i], column]
