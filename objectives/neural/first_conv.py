"""The convolution block that reads the row itself. With one input channel, plain products are fastest."""

import numpy as np
from numba import types
from numpy.lib.stride_tricks import sliding_window_view

from objectives.neural.architecture import Conv, Shape
from objectives.neural.layout import LANES, aligned, blocks, from_lanes, staggered, to_lanes
from objectives.neural.pooling import gate, pool, unpool
from objectives.neural.simd import array, kernel, multiply


class FirstConvLayer:
    """Reads the buffer `x` (rows, length) and writes `y`; on the way back reads `dy`."""

    def __init__(self, spec: Conv, after: Shape, x: np.ndarray) -> None:
        self.spec = spec
        shape = (len(x), blocks(spec.width), after.positions, LANES)
        self.y = staggered(*shape)
        self.dy = staggered(*shape)
        self.weight_shape = (blocks(spec.width), spec.kernel, LANES)
        self._winners = aligned(*shape, dtype=np.int16)
        self._patches = sliding_window_view(x, spec.kernel, axis=1, writeable=True)
        self._z = aligned(after.positions * spec.pool, LANES)

    def pack(self, weight: np.ndarray) -> np.ndarray:
        return to_lanes(weight[:, 0], 0)

    def unpack(self, weight: np.ndarray) -> np.ndarray:
        return from_lanes(weight, 0, self.spec.width)[:, None]

    def forward(self, rows: int, weight: np.ndarray, bias: np.ndarray, rng: np.random.Generator | None) -> None:
        _forward(self._patches[:rows], weight, bias, self._z, self.y, self._winners)

    def backward(self, rows: int, weight: np.ndarray, dweight: np.ndarray, dbias: np.ndarray) -> None:
        _backward(self._patches[:rows], self._winners, self.dy, self._z, dweight, dbias)


@kernel(array(3), array(3), array(2), array(2), array(4), array(4, types.int16))
def _forward(
    patches: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    z: np.ndarray,
    y: np.ndarray,
    winners: np.ndarray,
) -> None:
    """patches (rows, positions, taps), weight (blocks, taps, 16) -> y, winners (rows, blocks, windows, 16)"""
    size = len(z) // y.shape[2]
    for row in range(len(patches)):
        for block in range(len(weight)):
            multiply(patches[row], weight[block], z, False)
            pool(z, size, bias[block], y[row, block], winners[row, block])


@kernel(array(3), array(4, types.int16), array(4), array(2), array(3), array(2))
def _backward(
    patches: np.ndarray,
    winners: np.ndarray,
    dy: np.ndarray,
    dz: np.ndarray,
    dweight: np.ndarray,
    dbias: np.ndarray,
) -> None:
    """Shapes as in `_forward`; dz (positions, 16) is scratch."""
    size = len(dz) // dy.shape[2]
    for row in range(len(patches)):
        for block in range(len(dweight)):
            gate(winners[row, block], dy[row, block], dbias[block], row > 0)
            unpool(winners[row, block], dy[row, block], size, dz)
            multiply(patches[row].T, dz, dweight[block], row > 0)
