"""CNN-DT's convolutions as plain arrays, and the grid in which they see a row."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

LAYERS = ((32, 1, 3, 3), (64, 32, 2, 2), (128, 64, 2, 2))
"""Each layer's filters, channels, height and width. Hybrid pooling lies between the layers."""

Pooling = tuple[float, float, float]
"""The weights of max, average and global max pooling."""
Batch = tuple[np.ndarray, np.ndarray, Pooling]
BATCH_SIZE = 64
LEARNING_RATE = 3e-3


def grid(features: int) -> tuple[int, int]:
    """The smallest of 2x2, 4x2, 4x4, 6x4, 6x6, 8x6 and so on that holds a row."""
    height = 2 * math.ceil(math.sqrt(features) / 2)
    return height, height - 2 if height * (height - 2) >= features else height


def output_size(features: int) -> int:
    """How many numbers the convolutions make of a row."""
    return LAYERS[-1][0] * math.prod(math.ceil(side / 4) for side in grid(features))


def batches(x: np.ndarray, y: np.ndarray, epochs: int, rows: int, rng: np.random.Generator) -> Iterator[Batch]:
    """At most `rows` rows an epoch. Each batch has new pooling weights, so that what is learnt will suit any."""
    for _ in range(epochs):
        drawn = rng.permutation(len(x))[:rows]
        for batch in np.split(drawn, range(BATCH_SIZE, len(drawn), BATCH_SIZE)):
            yield x[batch], y[batch], tuple(rng.dirichlet(np.ones(3)))


@dataclass(frozen=True, eq=False)
class Convolutions:
    """Each layer's kernel and bias, laid out as in torch's `Conv2d`, for rows of `features` numbers."""

    features: int
    kernels: list[np.ndarray]
    biases: list[np.ndarray]

    @classmethod
    def initial(cls, features: int, rng: np.random.Generator) -> "Convolutions":
        """Glorot-uniform kernels and zero biases, as in Keras."""
        limits = [math.sqrt(6 / (sum(shape[:2]) * math.prod(shape[2:]))) for shape in LAYERS]
        kernels = [rng.uniform(-a, a, shape).astype(np.float32) for a, shape in zip(limits, LAYERS, strict=True)]
        return cls(features, kernels, [np.zeros(shape[0], np.float32) for shape in LAYERS])
