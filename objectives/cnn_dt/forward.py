"""CNN-DT's forward pass on compiled kernels, a few rows at a time so that it stays in cache.

Maps are (rows, height, width * channels): what a kernel's row covers is then one contiguous slice.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numba import types

from objectives.cnn_dt.convolutions import Convolutions, Pooling, grid
from objectives.neural.layout import LANES, aligned, staggered, to_lanes
from objectives.neural.simd import array, fill, if_greater, kernel, load, multiply, store

BLOCK_ROWS = 96


def feature_blocks(convolutions: Convolutions, pooling: Pooling, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Successive rows of x, and their features (rows, outputs), which the next block overwrites.

    No row's features depend on the other rows, down to the last bit.
    """
    height, width = grid(convolutions.features)
    maps = staggered(BLOCK_ROWS, height, width)
    cells = maps.reshape(BLOCK_ROWS, -1)[:, : convolutions.features]
    calls: list[tuple[Callable[..., None], np.ndarray, tuple[object, ...], np.ndarray]] = []
    for weight, bias in zip(convolutions.kernels, convolutions.biases, strict=True):
        filters, channels, size, _ = weight.shape
        if calls:
            height, width = math.ceil(height / 2), math.ceil(width / 2)
            calls.append((_pool, maps, (channels, *pooling), maps := staggered(BLOCK_ROWS, height, width * channels)))
        packed = aligned(filters // LANES, size, size * channels, LANES)
        packed[:] = to_lanes(weight.transpose(0, 2, 3, 1).reshape(filters, size, -1), 0)
        calls.append((_convolve, maps, (packed, bias), maps := staggered(BLOCK_ROWS, height, width * filters)))
    features, x = maps.reshape(BLOCK_ROWS, -1), np.asarray(x)
    for start in range(0, len(x), BLOCK_ROWS):
        rows = min(BLOCK_ROWS, len(x) - start)
        cells[:rows] = x[start : start + rows]
        for function, source, arguments, target in calls:
            function(source[:rows], *arguments, target[:rows])
        yield slice(start, start + rows), features[:rows]


@kernel(array(3), array(4), array(1), array(3))
def _convolve(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, y: np.ndarray) -> None:
    """A "same" convolution and ReLU, by weight (blocks, size, size * channels, 16). It skips the padding."""
    size, filters, height = weight.shape[1], len(bias), x.shape[1]
    channels, before, zero = weight.shape[2] // size, (size - 1) // 2, fill(0)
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
                    store(out, (row,), if_greater(zero, value, zero, value))


@kernel(array(3), types.intp, *[types.float32] * 3, array(3))
def _pool(x: np.ndarray, channels: int, a1: float, a2: float, a3: float, y: np.ndarray) -> None:
    """Hybrid pooling of maps that are not negative. A window past the edge repeats its cells."""
    height, width = x.shape[1], x.shape[2] // channels
    for row in range(len(x)):
        for lane in range(0, channels, LANES):
            overall = fill(0)
            for i in range(0, height, 2):
                for j in range(0, width, 2):
                    below, left, right = min(i + 1, height - 1), j * channels, min(j + 1, width - 1) * channels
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
