"""A fitted decision tree, as plain arrays."""

from dataclasses import dataclass

import numpy as np

LEAF = -1


@dataclass(frozen=True, eq=False)
class FittedTree:
    """Arrays by node, with the root first. A row goes left where `x[feature] <= threshold`."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    """`LEAF` at a leaf, as are `feature` and `right`."""
    right: np.ndarray
    counts: np.ndarray
    """Training rows, weighted, (nodes, classes)."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The class shares (rows, classes) in each row's leaf."""
        return self.shares(self.leaves(x))

    def leaves(self, x: np.ndarray) -> np.ndarray:
        from objectives.trees.descent import find_leaves  # loads Numba

        return find_leaves(x, self.feature, self.threshold, self.left, self.right)

    def leaves_without_numba(self, x: np.ndarray) -> np.ndarray:
        """The same as `leaves`. All rows go down one level at a time."""
        nodes = np.zeros(len(x), np.intp)
        rows = np.arange(len(x))
        while len(rows := rows[self.left[nodes[rows]] != LEAF]):
            at = nodes[rows]
            nodes[rows] = np.where(x[rows, self.feature[at]] <= self.threshold[at], self.left[at], self.right[at])
        return nodes

    def shares(self, nodes: np.ndarray) -> np.ndarray:
        counts = self.counts[nodes]
        return counts / counts.sum(axis=1, keepdims=True)
