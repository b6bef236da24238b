"""The one description of a network, from which the fast path and the torch module are both built."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

Weights = list[tuple[np.ndarray, np.ndarray]]
"""Each layer's weight and bias, laid out as in torch's `Conv1d` and `Linear`."""


@dataclass(frozen=True)
class Conv:
    """An unpadded convolution, followed by ReLU and max pooling.

    Args:
        width: The number of filters.
        kernel: The number of taps of each filter.
        pool: The size of a pooling window. 1 means no pooling.

    Example:
        >>> from objectives.neural.architecture import Architecture, Conv
        >>> Architecture(10, (Conv(8, kernel=3, pool=2),), (), 2).weight_shapes()
        [(8, 1, 3), (2, 32)]
    """

    width: int
    kernel: int
    pool: int = 1


@dataclass(frozen=True)
class Dense:
    """A fully connected layer.

    Args:
        width: The number of units.
        dropout: The share of the units that is dropped in training.
        relu: Whether ReLU and dropout follow.

    Example:
        >>> from objectives.neural.architecture import Architecture, Dense
        >>> Architecture(4, (), (Dense(8, dropout=0.1),), 2).weight_shapes()
        [(8, 4), (2, 8)]
    """

    width: int
    dropout: float = 0.0
    relu: bool = True


@dataclass(frozen=True)
class Shape:
    """The shape of one row between two layers."""

    channels: int
    positions: int = 1


@dataclass(frozen=True)
class Architecture:
    """A network: convolutions over the features as a one-channel sequence, then dense layers, then linear outputs.

    Args:
        features: The length of an input row.
        convs: The convolutions, if any.
        hidden: The hidden dense layers, if any.
        outputs: The number of outputs.

    Example:
        >>> from objectives.neural.architecture import Architecture, Dense
        >>> Architecture(features=4, convs=(), hidden=(Dense(8),), outputs=2).size
        58
    """

    features: int
    convs: tuple[Conv, ...]
    hidden: tuple[Dense, ...]
    outputs: int

    @property
    def length(self) -> int:
        """The shortest zero-padded row in which every feature reaches the output."""
        positions = self.features
        for conv in self.convs:
            positions = max(1, math.ceil((positions - conv.kernel + 1) / conv.pool))
        for conv in reversed(self.convs):
            positions = positions * conv.pool + conv.kernel - 1
        return positions

    def layers(self) -> Iterator[tuple[Conv | Dense, Shape, Shape]]:
        """Each layer, with the shapes of its input and output."""
        before = Shape(1, self.length) if self.convs else Shape(self.features)
        for conv in self.convs:
            after = Shape(conv.width, (before.positions - conv.kernel + 1) // conv.pool)
            yield conv, before, after
            before = after
        for dense in (*self.hidden, Dense(self.outputs, relu=False)):
            yield dense, before, Shape(dense.width)
            before = Shape(dense.width)

    def weight_shapes(self) -> list[tuple[int, ...]]:
        return [
            (layer.width, before.channels, layer.kernel)
            if isinstance(layer, Conv)
            else (layer.width, before.channels * before.positions)
            for layer, before, _ in self.layers()
        ]

    @property
    def size(self) -> int:
        """How many weights it has, biases included."""
        return sum(math.prod(shape) + shape[0] for shape in self.weight_shapes())

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Glorot-uniform weights and zero biases, as in Keras."""
        weights = []
        for shape in self.weight_shapes():
            limit = math.sqrt(6 / ((shape[0] + shape[1]) * math.prod(shape[2:])))
            weight = rng.random(shape, np.float32) * (2 * limit) - limit
            weights.append((weight, np.zeros(shape[0], np.float32)))
        return weights
