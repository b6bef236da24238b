"""One trial of CNN-DT."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from objectives.cnn_dt.bins import bin_edges, to_bins
from objectives.cnn_dt.convolutions import Convolutions, Pooling, output_size
from objectives.cnn_dt.forward import feature_blocks
from objectives.cnn_dt.tree import Tree, grow
from objectives.metrics import Predictions
from searchspaces.errors import UsageError

if TYPE_CHECKING:
    from objectives.cnn_dt.objective import CnnDt

SAMPLE_ROWS = 4096
"""The bins' edges come from at most this many training rows."""


class Trainer:
    """Its one step grows `tree` on the features that `convolutions` and `pooling` give: these are the model."""

    tree: Tree
    observation: np.ndarray
    """The training rows' mean feature vector."""

    def __init__(self, objective: "CnnDt", convolutions: Convolutions, pooling: Pooling) -> None:
        self.objective, self.convolutions, self.pooling = objective, convolutions, pooling
        self.metrics: dict[str, float] = {}

    def step(self) -> float:
        objective, validation, classes = self.objective, self.objective.splits.validation, self.objective.splits.classes
        x, y, copies = objective.distinct_rows
        edges = bin_edges(self.features(x[:: -(-len(x) // SAMPLE_ROWS)]).T)
        bins, total = np.empty((len(edges), len(x)), np.uint8), np.zeros(len(edges))
        weights = copies.astype(np.float32)
        for rows, block in feature_blocks(self.convolutions, self.pooling, x):
            to_bins(block, edges, bins, rows.start)
            total += np.einsum("r,rf", weights[rows], block)
        self.observation = total / copies.sum()
        self.tree = grow(bins, edges, y, copies, len(classes), objective.tree_depth)
        predictions = Predictions(self.predict(validation.x), validation.y, classes)
        self.metrics = {metric: predictions.value(metric) for metric in ("accuracy", "f1", objective.metric)}
        return self.metrics[objective.metric]

    def features(self, x: np.ndarray) -> np.ndarray:
        """What the tree reads, (rows, outputs), for encoded rows (rows, features)."""
        return self._map(x, output_size(self.convolutions.features), np.float32, lambda block: block)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        return self._map(x, self.tree.counts.shape[1], np.float64, self.tree.predict)

    def _map(self, x: np.ndarray, width: int, dtype: type, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if np.shape(x)[1:] != (features := self.convolutions.features,):
            raise UsageError(f"This model takes encoded rows of shape (rows, {features}), not {np.shape(x)}.")
        result: np.ndarray = np.empty((len(x), width), dtype)
        for rows, block in feature_blocks(self.convolutions, self.pooling, x):
            result[rows] = function(block)
        return result
