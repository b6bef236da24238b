"""One trial of a network that classifies a table's rows."""

import math
from typing import TYPE_CHECKING

import numpy as np

from objectives.neural.architecture import Architecture
from objectives.neural.model import NetworkModel, selected
from objectives.neural.network import Classifier
from objectives.neural.softmax import probabilities
from objectives.table import ModelTrainer, WeightedObjective

if TYPE_CHECKING:
    from objectives.neural.torch_network import TorchClassifier


class NetworkTrainer(ModelTrainer):
    """Trains an epoch a step. It reaches the data only through `objective`, so its pickle need hold none."""

    objective: WeightedObjective

    def __init__(
        self,
        objective: WeightedObjective,
        architecture: Architecture,
        batch_size: int,
        learning_rate: float,
        seed: int,
        device: str,
        averaging: bool,
        columns: np.ndarray | None = None,
    ) -> None:
        """The network reads only these `columns` of an encoded row, if any are given."""
        self.objective = objective
        self.architecture = architecture
        self.columns = columns
        self.rng = np.random.default_rng(seed)
        self.metrics: dict[str, float] = {}
        weights = architecture.initial_weights(self.rng)
        batch_size = min(batch_size, len(objective.splits.train.y))
        self.model: Classifier | TorchClassifier
        if device == "cpu":
            self.model = Classifier(architecture, weights, batch_size, learning_rate, averaging)
        else:
            from objectives.neural import torch_network

            self.model = torch_network.TorchClassifier(
                architecture, weights, batch_size, learning_rate, device, averaging
            )

    def step(self) -> float:
        """The validation score after one more epoch, or NaN if training diverged."""
        splits = self.objective.splits
        rows = selected(splits.train.x, self.columns)
        loss = self.model.train_epoch(rows, splits.train.y, self.rng, self.objective.class_weights())
        x = np.asarray(selected(splits.validation.x, self.columns))
        outputs = probabilities(self.model.logits(x)) if math.isfinite(loss) else None
        self.metrics = self.objective.measure(outputs, self.architecture.size) | {"train_loss": loss}
        return self.metrics[self.objective.metric]

    def fitted(self) -> NetworkModel:
        return NetworkModel(self.architecture, self.model.weights(), self.columns)
