"""Several fitted trees that vote."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import types

from objectives.cnn_dt.tree import LEAF, Tree
from objectives.neural.simd import kernel

_WALKERS = 256  # rows that go down a tree together


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees' features are positions in the whole encoded row, and each right child follows its left one."""

    trees: tuple[Tree, ...]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The mean over the trees of the class shares (rows, classes) in each row's leaf."""
        x, walkers = np.ascontiguousarray(x, np.float32), np.empty((3, _WALKERS), np.uint32)
        total = np.zeros((self.trees[0].counts.shape[1], len(x)), np.float32)
        for table in self._tables:
            _add_leaves(x, *table, walkers, total)
        return (total / np.float32(len(self.trees))).T

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, ...]]:
        """Each tree as `_add_leaves` takes it."""
        tables = []
        for tree in self.trees:
            leaf, shares = tree.left == LEAF, tree.counts / tree.counts.sum(axis=1, keepdims=True)
            left = np.where(leaf, np.arange(len(leaf)), tree.left)
            arrays = tree.feature.clip(0), np.where(leaf, np.inf, tree.threshold), left, shares
            tables.append(tuple(map(np.ascontiguousarray, arrays, (np.uint32, np.float32) * 2)))
        return tables


def cut(tree: Tree, depth: int) -> Tree:
    """The tree that growing would have given, had it stopped at `depth`. Nodes must be numbered level by level."""
    size = 1
    for _ in range(depth):
        size = max(size, int(tree.right[:size].max()) + 1)
    inner = (tree.left[:size] != LEAF) & (tree.left[:size] < size)
    feature, left, right = (np.where(inner, array[:size], LEAF) for array in (tree.feature, tree.left, tree.right))
    return Tree(feature, tree.threshold[:size] * inner, left, right, tree.counts[:size])


def _packed(dimensions: int, dtype: types.Type) -> types.Array:
    return types.Array(dtype, dimensions, "C", readonly=True)


@kernel(
    _packed(2, types.float32),
    _packed(1, types.uint32),
    _packed(1, types.float32),
    _packed(1, types.uint32),
    _packed(2, types.float32),
    types.uint32[:, ::1],
    types.float32[:, ::1],
)
def _add_leaves(
    x: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    shares: np.ndarray,
    walkers: np.ndarray,
    total: np.ndarray,
) -> None:
    """Adds the shares (nodes, classes) of each row's leaf to total (classes, rows). `walkers` (3, any) is scratch.

    A leaf always goes `left`, to itself. Many rows descend together, so that no step hangs on a branch, and
    those at a leaf are let go every four levels. Unsigned indices spare Numba's test for negative ones.
    """
    walking, nodes, leaves = walkers[0], walkers[1], walkers[2]
    for start in range(0, len(x), len(nodes)):
        rows = x[start : start + len(nodes)]
        for i in range(len(rows)):
            walking[i], nodes[i] = i, 0
        count = np.uint64(len(rows))
        while count:
            for _ in range(2):
                for i in range(count):
                    row, node = walking[i], np.uint64(nodes[i])
                    for _ in range(2):
                        node = left[node] + np.uint64(rows[row, feature[node]] > threshold[node])
                    nodes[i] = node
            kept = np.uint64(0)
            for i in range(count):
                row, node = walking[i], nodes[i]
                leaves[row], walking[kept], nodes[kept] = node, row, node
                kept += np.uint64(left[node] != node)
            count = kept
        for column in range(len(total)):
            sums = total[column, start:]
            for i in range(len(rows)):
                sums[i] += shares[leaves[i], column]
