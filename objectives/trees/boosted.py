"""Fitted gradient-boosted trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from objectives.data.encode import Encoder
from objectives.formats.parts import SavedFields, checked_array, checked_indices
from objectives.model import Explainer, Model
from objectives.neural.softmax import probabilities
from objectives.trees.contributions import contribution_table, expected_values
from objectives.trees.nodes import add_trees, describe_trees, rebuild_trees
from objectives.trees.tree import FittedTree

if TYPE_CHECKING:
    import polars as pl

    from objectives.formats.graph import Graph


@dataclass(frozen=True, eq=False)
class BoostedModel(Model):
    """Each tree adds its leaf's value to the logit of one class. A tree's `counts` have a single column."""

    kind = "boosted"

    trees: tuple[FittedTree, ...]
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
        logits = np.repeat(self.bias[:, None], len(x), axis=1)
        for tree, values, target in zip(self.trees, self.values, self.targets, strict=True):
            logits[target] += values[tree.leaves(x)]
        return probabilities(logits.T)

    def describe(self) -> dict[str, Any]:
        leaves = {"values": np.concatenate(self.values), "targets": self.targets, "bias": self.bias}
        return {"trees": describe_trees(self.trees), **leaves}

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        trees = rebuild_trees(saved["trees"], features, 1)
        ends = np.cumsum([len(tree.left) for tree in trees])
        values = np.split(checked_array(saved["values"], np.float64, ends[-1]), ends[:-1])
        targets = checked_indices(saved["targets"], classes, len(trees))
        return cls(trees, values, targets, checked_array(saved["bias"], np.float64, classes))

    def add_to(self, graph: "Graph", x: str) -> str:
        one_hot = np.eye(graph.classes)[self.targets]
        logits = [np.outer(values, target) for values, target in zip(self.values, one_hot, strict=True)]
        return graph.add("Softmax", graph.add("Add", add_trees(graph, self.trees, logits, x), self.bias))

    def explainer(self, encoder: Encoder, classes: Sequence[str]) -> Explainer:
        """Contributions to the log-odds of the predicted class against the likeliest other one."""
        from objectives.trees.descent import credit_splits  # loads Numba

        expected = [
            expected_values(tree, values)[:, None] for tree, values in zip(self.trees, self.values, strict=True)
        ]
        base = self.bias + np.bincount(self.targets, [values[0, 0] for values in expected], len(classes))
        subjects = np.array([[f"log-odds of {own} against {other}" for other in classes] for own in classes], object)

        def explain(
            x: np.ndarray, missing: np.ndarray, class_probabilities: np.ndarray, codes: np.ndarray
        ) -> "pl.DataFrame":
            rivals = np.where(np.arange(len(classes)) == codes[:, None], -1, class_probabilities).argmax(axis=1)
            signs = [(codes == code).astype(float) - (rivals == code) for code in range(len(classes))]
            totals = np.zeros(x.shape)
            outputs = np.zeros(len(x), np.intp)
            for tree, values, target in zip(self.trees, expected, self.targets, strict=True):
                credit_splits(x, tree.feature, tree.threshold, tree.left, values, outputs, signs[target], totals)
            return contribution_table(encoder, subjects[codes, rivals].tolist(), base[codes] - base[rivals], totals)

        return explain
