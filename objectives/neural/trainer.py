"""One trial of a network that classifies a table's rows."""

import math
from typing import TYPE_CHECKING

import numpy as np

from objectives.neural.architecture import Architecture
from objectives.neural.losses import probabilities
from objectives.neural.network import Classifier
from objectives.table import TableObjective
from searchspaces.errors import UsageError

if TYPE_CHECKING:
    from objectives.neural.torch_network import TorchClassifier


class Trainer:
    """Trains an epoch a step. It reaches the data only through `objective`, so its pickle need hold none."""

    def __init__(
        self,
        objective: TableObjective,
        architecture: Architecture,
        batch_size: int,
        learning_rate: float,
        seed: int,
        device: str = "cpu",
    ) -> None:
        self.objective, self.architecture = objective, architecture
        self.rng = np.random.default_rng(seed)
        self.metrics: dict[str, float] = {}
        weights = architecture.initial_weights(self.rng)
        batch_size = min(batch_size, len(objective.splits.train.y))
        self.model: Classifier | TorchClassifier
        if device == "cpu":
            self.model = Classifier(architecture, weights, batch_size, learning_rate)
        else:
            from objectives.neural import torch_network

            self.model = torch_network.TorchClassifier(architecture, weights, batch_size, learning_rate, device)

    def step(self) -> float:
        """The validation score after one more epoch, or NaN if training diverged."""
        splits = self.objective.splits
        loss = self.model.train_epoch(splits.train.x, splits.train.y, self.rng)
        outputs = self.predict(splits.validation.x) if math.isfinite(loss) else None
        self.metrics = self.objective.measure(outputs, self.architecture.size) | {"train_loss": loss}
        return self.metrics[self.objective.metric]

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        x, features = np.asarray(x), self.architecture.features
        if x.shape[1:] != (features,):
            raise UsageError(f"This model takes encoded rows of shape (rows, {features}), not {x.shape}.")
        return probabilities(self.model.logits(x))
