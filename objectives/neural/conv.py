"""A convolution block over many channels."""

import numpy as np
from numba import types

from objectives.neural.architecture import Conv, Shape
from objectives.neural.conv_sparse import SparseBackward
from objectives.neural.conv_winograd import Winograd
from objectives.neural.cost import sparse_is_cheaper
from objectives.neural.layout import LANES, aligned, blocks, from_lanes, staggered, to_lanes
from objectives.neural.pooling import gate
from objectives.neural.simd import array, kernel


class ConvLayer:
    """Reads the buffer `x` and writes `y`; on the way back reads `dy` and writes `dx`."""

    def __init__(self, spec: Conv, before: Shape, after: Shape, x: np.ndarray, dx: np.ndarray, batch_size: int) -> None:
        self.spec = spec
        self.before = before
        self._x = x
        self._dx = dx
        shape = (len(x), blocks(spec.width), after.positions, LANES)
        self.y = staggered(*shape)
        self.dy = staggered(*shape)
        self._winners = aligned(*shape, dtype=np.int16)
        channels = blocks(before.channels) * LANES
        filters = blocks(spec.width) * LANES
        self.weight_shape = (channels // LANES, filters * spec.kernel, LANES)
        self._winograd = Winograd(after.positions * spec.pool, spec.kernel, channels, filters)
        self._backward = (
            SparseBackward(filters, before.positions, after.positions, spec.pool)
            if sparse_is_cheaper(spec, channels, filters, after.positions, batch_size)
            else self._winograd.backward
        )

    def pack(self, weight: np.ndarray) -> np.ndarray:
        padded = np.pad(weight, [(0, -len(weight) % LANES), (0, 0), (0, 0)])
        return to_lanes(padded, 1).swapaxes(0, 1).reshape(self.weight_shape)

    def unpack(self, weight: np.ndarray) -> np.ndarray:
        by_filter = weight.reshape(len(weight), -1, self.spec.kernel, LANES).swapaxes(0, 1)
        return from_lanes(by_filter[: self.spec.width], 1, self.before.channels)

    def forward(self, rows: int, weight: np.ndarray, bias: np.ndarray, rng: np.random.Generator | None) -> None:
        self._winograd.forward(self._x[:rows], weight, bias, self.y, self._winners)

    def backward(self, rows: int, weight: np.ndarray, dweight: np.ndarray, dbias: np.ndarray) -> None:
        _gate(self._winners, self.dy[:rows], dbias)
        self._backward(self._x, weight, self._winners, self.dy[:rows], dweight, self._dx)


@kernel(array(4, types.int16), array(4), array(2))
def _gate(winners: np.ndarray, dy: np.ndarray, dbias: np.ndarray) -> None:
    """`pooling.gate` over all of dy (rows, blocks, windows, 16)."""
    for row in range(len(dy)):
        for block in range(dy.shape[1]):
            gate(winners[row, block], dy[row, block], dbias[block], row > 0)
