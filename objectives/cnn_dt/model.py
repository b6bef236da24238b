"""A fitted CNN-DT: plain arrays, and how they classify rows."""

from dataclasses import dataclass

import numpy as np

from objectives.cnn_dt.convolutions import Convolutions, Pooling
from objectives.cnn_dt.forward import feature_blocks
from objectives.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class CnnDtModel:
    convolutions: Convolutions
    pooling: Pooling
    tree: Tree

    @property
    def size(self) -> int:
        return sum(array.size for array in self.convolutions.kernels + self.convolutions.biases) + len(self.tree.left)

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """The leaf of each encoded row (rows, features)."""
        leaves = np.empty(len(x), np.intp)
        for rows, block in feature_blocks(self.convolutions, self.pooling, x):
            leaves[rows] = self.tree.leaves(block)
        return leaves

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        return self.tree.shares(self.leaves(x))
