"""CNN-DT's forward pass on compiled kernels, a few rows at a time so that it stays in cache.

Maps are (rows, height, width * channels): what a kernel's row covers is then one contiguous slice.
"""

import math
from collections.abc import Iterator

import numpy as np
from numba import types

from objectives.cnn_dt.convolutions import LAYERS, Convolutions, Pooling, grid
from objectives.neural.architecture import Weights
from objectives.neural.layout import LANES, aligned, staggered, to_lanes
from objectives.neural.simd import array, fill, if_greater, kernel, load, multiply, store

BLOCK_ROWS = 96


class Maps:
    """Buffers for each convolution's input and output, for up to `BLOCK_ROWS` rows of `features` numbers."""

    def __init__(self, features: int) -> None:
        height, width = grid(features)
        self.inputs = []
        self.outputs = []
        for filters, channels, _, _ in LAYERS:
            self.inputs.append(staggered(BLOCK_ROWS, height, width * channels))
            self.outputs.append(staggered(BLOCK_ROWS, height, width * filters))
            height, width = math.ceil(height / 2), math.ceil(width / 2)
        self.cells = self.inputs[0].reshape(BLOCK_ROWS, -1)[:, :features]
        self.features = self.outputs[-1].reshape(BLOCK_ROWS, -1)

    def forward(self, x: np.ndarray, layers: Weights, pooling: Pooling) -> np.ndarray:
        """The features (rows, outputs) under packed `layers`, valid until the next call."""
        rows = len(x)
        self.cells[:rows] = x
        for layer, (weight, bias) in enumerate(layers):
            if layer:
                _pool(self.outputs[layer - 1][:rows], LAYERS[layer][1], *pooling, self.inputs[layer])
            convolve(self.inputs[layer][:rows], weight, bias, (weight.shape[1] - 1) // 2, 0, self.outputs[layer][:rows])
        return self.features[:rows]


def pack(weight: np.ndarray) -> np.ndarray:
    """torch's (filters, channels, size, size) as (blocks, size, size * channels, 16)."""
    filters, channels, size, _ = weight.shape
    packed = aligned(filters // LANES, size, size * channels, LANES)
    packed[:] = to_lanes(weight.transpose(0, 2, 3, 1).reshape(filters, size, -1), 0)
    return packed


def feature_blocks(convolutions: Convolutions, pooling: Pooling, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Successive rows of x, and their features (rows, outputs), which the next block overwrites.

    No row's features depend on the other rows, down to the last bit.
    """
    maps = Maps(convolutions.features)
    x = np.asarray(x)
    layers = list(zip(map(pack, convolutions.kernels), convolutions.biases, strict=True))
    for start in range(0, len(x), BLOCK_ROWS):
        rows = slice(start, min(start + BLOCK_ROWS, len(x)))
        yield rows, maps.forward(x[rows], layers, pooling)


@kernel(array(3), array(4), array(1), types.intp, types.float32, array(3))
def convolve(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, before: int, floor: float, y: np.ndarray) -> None:
    """A "same" convolution by a packed weight, raised to `floor`. It skips the padding, of which `before` lead."""
    size = weight.shape[1]
    filters = len(bias)
    height = x.shape[1]
    channels = weight.shape[2] // size
    least = fill(floor)
    for i in range(height):
        top, bottom = max(0, i - before), min(height, i - before + size)
        for j in range(x.shape[2] // channels):
            origin = (j - before) * channels
            left, right = max(0, origin), min(x.shape[2], origin + size * channels)
            for block in range(len(weight)):
                out = y[:, i, j * filters + block * LANES :]
                for line in range(top, bottom):
                    taps = weight[block, line - i + before, left - origin : right - origin]
                    multiply(x[:, line, left:right], taps, out, line > top)
                shift = load(bias, (block * LANES,))
                for row in range(len(x)):
                    value = load(out, (row,)) + shift
                    store(out, (row,), if_greater(least, value, least, value))


@kernel(array(3), types.intp, *[types.float32] * 3, array(3))
def _pool(x: np.ndarray, channels: int, a1: float, a2: float, a3: float, y: np.ndarray) -> None:
    """Hybrid pooling of maps that are not negative. A window past the edge repeats its cells."""
    height, width = x.shape[1], x.shape[2] // channels
    for row in range(len(x)):
        for lane in range(0, channels, LANES):
            overall = fill(0)
            for i in range(0, height, 2):
                for j in range(0, width, 2):
                    below = min(i + 1, height - 1)
                    left = j * channels
                    right = min(j + 1, width - 1) * channels
                    p, q = load(x, (row, i, left + lane)), load(x, (row, i, right + lane))
                    r, s = load(x, (row, below, left + lane)), load(x, (row, below, right + lane))
                    upper, lower = if_greater(p, q, p, q), if_greater(r, s, r, s)
                    largest = if_greater(upper, lower, upper, lower)
                    overall = if_greater(largest, overall, largest, overall)
                    mixed = fill(a1) * largest + fill(a2 / 4) * ((p + q) + (r + s))
                    store(y, (row, i // 2, left // 2 + lane), mixed)
            for i in range(y.shape[1]):
                for at in range(lane, y.shape[2], channels):
                    store(y, (row, i, at), load(y, (row, i, at)) + fill(a3) * overall)
