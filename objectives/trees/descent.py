"""Compiled loops that send rows down trees. They are imported on first use, because Numba is slow to load."""

import numpy as np
from numba import types

from objectives.neural.compiler import compiled
from objectives.neural.simd import kernel
from objectives.trees.tree import LEAF


@compiled()
def find_leaves(
    x: np.ndarray, feature: np.ndarray, threshold: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    leaves = np.empty(len(x), np.intp)
    for row in range(len(x)):
        node = 0
        while left[node] != LEAF:
            node = left[node] if x[row, feature[node]] <= threshold[node] else right[node]
        leaves[row] = node
    return leaves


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
def add_leaves(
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
    walking = walkers[0]
    nodes = walkers[1]
    leaves = walkers[2]
    for start in range(0, total.shape[1], len(nodes)):
        cells = x[start * np.intp(width) :]
        rows = min(len(nodes), total.shape[1] - start)
        for root in roots:
            for i in range(rows):
                walking[i] = i
                nodes[i] = root
            count = np.uint64(rows)
            while count:
                for _ in range(2):
                    for i in range(count):
                        first = walking[i] * width
                        node = np.uint64(nodes[i])
                        for _ in range(2):
                            node = left[node] + np.uint64(cells[first + feature[node]] > threshold[node])
                        nodes[i] = node
                kept = np.uint64(0)
                for i in range(count):
                    row = walking[i]
                    node = nodes[i]
                    leaves[row] = node
                    walking[kept] = row
                    nodes[kept] = node
                    kept += np.uint64(left[node] != node)
                count = kept
            for column in range(len(total)):
                sums = total[column, start:]
                for i in range(rows):
                    sums[i] += shares[leaves[i], column]


@compiled()
def credit_splits(
    x: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    expected: np.ndarray,
    outputs: np.ndarray,
    signs: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Adds one tree's changes in `expected` (nodes, outputs) to totals (rows, features), for x (rows, features).

    Each row follows its own one of the `outputs`, times its own one of the `signs`.
    """
    for row in range(len(x)):
        node = 0
        output = outputs[row]
        while signs[row] and left[node] != LEAF:
            child = left[node] + (x[row, feature[node]] > threshold[node])
            totals[row, feature[node]] += signs[row] * (expected[child, output] - expected[node, output])
            node = child
