"""A fitted CNN-DT: plain arrays, and how they classify rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from objectives.cnn_dt.convolutions import LAYERS, Convolutions, Pooling, grid, output_size
from objectives.cnn_dt.forward import feature_blocks
from objectives.data.encode import Encoder
from objectives.formats.parts import SavedFields, checked_array, checked_weights
from objectives.model import Explainer, Model
from objectives.trees.forest import ForestModel
from objectives.trees.nodes import describe_trees, rebuild_trees
from objectives.trees.paths import Paths, interval
from objectives.trees.tree import FittedTree

if TYPE_CHECKING:
    from objectives.formats.graph import Graph


@dataclass(frozen=True, eq=False)
class CnnDtModel(Model):
    kind = "cnn-dt"

    convolutions: Convolutions
    pooling: Pooling
    tree: FittedTree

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
        return self.tree.shares(self.leaves(x))

    def describe(self) -> dict[str, Any]:
        return {"layers": self._layers(), "pooling": np.array(self.pooling), "trees": describe_trees([self.tree])}

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        kernels, biases = map(list, zip(*checked_weights(saved["layers"], LAYERS), strict=True))
        (tree,) = rebuild_trees(saved["trees"], output_size(features), classes)
        pooling = tuple(checked_array(saved["pooling"], np.float64, 3).tolist())
        return cls(Convolutions(features, kernels, biases), pooling, tree)

    def add_to(self, graph: "Graph", x: str) -> str:
        height, width = grid(self.convolutions.features)
        x = graph.add("Pad", x, [0, 0, 0, height * width - self.convolutions.features])
        x = graph.add("Reshape", x, [-1, 1, height, width])
        for number, (kernel, bias) in enumerate(self._layers()):
            if number:
                x = graph.add("Pad", x, [0, 0, 0, 0, 0, 0, height % 2, width % 2], mode="edge")
                pools = [graph.add(name, x, kernel_shape=[2, 2], strides=[2, 2]) for name in ("MaxPool", "AveragePool")]
                pools.append(graph.add("GlobalMaxPool", x))
                x = graph.add("Sum", *(graph.add("Mul", *pair) for pair in zip(pools, self.pooling, strict=True)))
                height, width = math.ceil(height / 2), math.ceil(width / 2)
            size = kernel.shape[-1]
            x = graph.add("Relu", graph.add("Conv", x, kernel, bias, pads=[(size - 1) // 2] * 2 + [size // 2] * 2))
        return ForestModel((self.tree,)).add_to(
            graph, graph.add("Flatten", graph.add("Transpose", x, perm=[0, 2, 3, 1]))
        )

    def explainer(self, encoder: Encoder, classes: Sequence[str]) -> Explainer:
        """Decision paths over the last convolution's outputs, of which none is ever missing."""
        paths = Paths(self.tree, self._condition, classes)
        return lambda x, missing, probabilities, codes: paths.table(self.leaves(x), missing[:, :0], codes)

    def _condition(self, position: int, low: float, high: float, missing: bool) -> str:
        cell, channel = divmod(position, LAYERS[-1][0])
        place = divmod(cell, math.ceil(grid(self.convolutions.features)[1] / 4))
        ends = ((f"{end:.6g}", True) if math.isfinite(end) else None for end in (low, high))
        return interval(f"filter {channel} at {place}", *ends)

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(zip(self.convolutions.kernels, self.convolutions.biases, strict=True))
