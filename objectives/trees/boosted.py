"""Fitted gradient-boosted trees."""

from dataclasses import dataclass

import numpy as np

from objectives.neural.losses import probabilities
from objectives.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Boosted:
    """Each tree adds its leaf's value to the logit of one class. A tree's `counts` have a single column."""

    trees: tuple[Tree, ...]
    values: list[np.ndarray]
    """For each tree, by node."""
    targets: np.ndarray
    """Each tree's class."""
    bias: np.ndarray
    """The logits (classes) before the first tree."""

    @property
    def size(self) -> int:
        return sum(map(len, self.values))

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        logits = np.repeat(self.bias[:, None], len(x), axis=1)
        for tree, values, target in zip(self.trees, self.values, self.targets, strict=True):
            logits[target] += values[tree.leaves(x)]
        return probabilities(logits.T)
