"""One trial of CNN-DT."""

import math
from typing import Any

import numpy as np

from objectives.cnn_dt.convolutions import Convolutions, Pooling, output_size
from objectives.cnn_dt.forward import feature_blocks
from objectives.cnn_dt.model import CnnDtModel
from objectives.table import ModelTrainer, WeightedObjective
from objectives.trees.bins import bin_edges, to_bins
from objectives.trees.growing import grow
from objectives.trees.tree import FittedTree

SAMPLE_ROWS = 4096
"""The bins' edges come from at most this many training rows."""


class CnnDtTrainer(ModelTrainer):
    """Its one step grows `tree` on the features that `convolutions` and `pooling` give: these are the model."""

    objective: Any
    """A `WeightedObjective` with `distinct_rows`."""
    tree: FittedTree
    observation: np.ndarray
    """The training rows' mean feature vector."""

    def __init__(self, objective: WeightedObjective, convolutions: Convolutions, pooling: Pooling, depth: int) -> None:
        self.objective = objective
        self.convolutions = convolutions
        self.pooling = pooling
        self.depth = depth
        self.metrics: dict[str, float] = {}

    def step(self) -> float:
        objective = self.objective
        validation = self.objective.splits.validation
        classes = self.objective.splits.classes
        x, y, copies = objective.distinct_rows
        edges = bin_edges(self.features(x[:: math.ceil(len(x) / SAMPLE_ROWS)]).T)
        bins = np.empty((len(edges), len(x)), np.uint8)
        total = np.zeros(len(edges))
        weights = copies.astype(np.float32)
        for rows, block in feature_blocks(self.convolutions, self.pooling, x):
            to_bins(block, edges, bins, rows.start)
            total += np.einsum("r,rf", weights[rows], block)
        self.observation = total / copies.sum()
        self.tree = grow(bins, edges, y, copies, len(classes), self.depth, objective.class_weights())
        model = self.fitted()
        self.metrics = objective.measure(model.predict(validation.x), model.size)
        return self.metrics[objective.metric]

    def fitted(self) -> CnnDtModel:
        return CnnDtModel(self.convolutions, self.pooling, self.tree)

    def features(self, x: np.ndarray) -> np.ndarray:
        """What the tree reads, (rows, outputs), for encoded rows (rows, features)."""
        result = np.empty((len(x), output_size(self.convolutions.features)), np.float32)
        for rows, block in feature_blocks(self.convolutions, self.pooling, self._checked(x)):
            result[rows] = block
        return result
