"""A fitted network: plain arrays, and how they classify rows."""

from dataclasses import dataclass

import numpy as np

from objectives.neural.architecture import Architecture, Weights
from objectives.neural.losses import probabilities
from objectives.neural.network import Network


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """Its outputs are a logit for each class; with two classes there may be just one, which is class 1's."""

    architecture: Architecture
    weights: Weights
    columns: np.ndarray | None = None
    """The positions in the encoded row that it reads, unless it reads them all."""

    @property
    def size(self) -> int:
        return self.architecture.size

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features)."""
        return probabilities(Network(self.architecture, self.weights, 1).outputs(selected(x, self.columns)))


def selected(x: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    return x if columns is None else x.take(columns, axis=1)
