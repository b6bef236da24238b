"""A fitted network: plain arrays, and how they classify rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from objectives.formats.archive import require
from objectives.formats.parts import SavedFields, checked_indices, checked_weights
from objectives.model import Model
from objectives.neural.architecture import Architecture, Conv, Dense, Weights
from objectives.neural.softmax import probabilities

if TYPE_CHECKING:
    from objectives.formats.graph import Graph

_MOST_PADDING = 2**14  # zeros after a row; the widest kernels and pools that can be trained need a third of it


@dataclass(frozen=True, eq=False)
class NetworkModel(Model):
    """Its outputs are a logit for each class; with two classes there may be just one, which is class 1's."""

    kind = "network"

    architecture: Architecture
    weights: Weights
    columns: np.ndarray | None = None
    """The positions in the encoded row that it reads, unless it reads them all."""

    @property
    def size(self) -> int:
        return self.architecture.size

    def predict(self, x: np.ndarray) -> np.ndarray:
        from objectives.neural.network import Network  # loads Numba

        return probabilities(Network(self.architecture, self.weights, 1).outputs(selected(x, self.columns)))

    def describe(self) -> dict[str, Any]:
        pools = [conv.pool for conv in self.architecture.convs]
        return {"columns": self.columns, "layers": self.weights, "pools": pools}

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        columns = None if saved["columns"] is None else checked_indices(saved["columns"], features)
        inputs = features if columns is None else len(columns)
        outputs = (1, 2) if classes == 2 else (classes,)
        return cls(*checked_network(saved["layers"], saved["pools"], inputs, outputs), columns)

    def add_to(self, graph: "Graph", x: str) -> str:
        convs = self.architecture.convs
        if self.columns is not None:
            x = graph.add("Gather", x, self.columns, axis=1)
        if convs:
            x = graph.add("Pad", x, [0, 0, 0, self.architecture.length - self.architecture.features])
            x = graph.add("Unsqueeze", x, [1])
        for conv, layer in zip(convs, self.weights, strict=False):
            x = graph.add("Relu", graph.add("Conv", x, *layer))
            x = graph.add("MaxPool", x, kernel_shape=[conv.pool], strides=[conv.pool])
        return graph.dense(self.weights[len(convs) :], graph.add("Flatten", x))


def selected(x: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    return x if columns is None else x.take(columns, axis=1)


def checked_network(
    layers: Sequence[Any], pools: Sequence[int], inputs: int, outputs: Sequence[int]
) -> tuple[Architecture, Weights]:
    """A saved network with one of these numbers of `outputs`. Its first layers, one for each pool, are convolutions."""
    require(all(type(pool) is int and pool > 0 for pool in pools), "a pool's size is not a count")
    *hidden, last = (weight.shape for weight, _ in layers)
    convs = tuple(Conv(hidden[i][0], hidden[i][2], pool) for i, pool in enumerate(pools))
    architecture = Architecture(inputs, convs, tuple(Dense(shape[0]) for shape in hidden[len(pools) :]), last[0])
    require(architecture.length - inputs <= _MOST_PADDING, "the convolutions are far wider than a row")
    require(architecture.outputs in outputs, "a network's outputs are not the classes")
    return architecture, checked_weights(layers, architecture.weight_shapes())
