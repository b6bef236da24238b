"""The dense layer, with its ReLU and dropout."""

import numpy as np
from numba import types

from objectives.neural.architecture import Dense, Shape
from objectives.neural.layout import LANES, aligned, blocks, from_lanes, staggered, to_lanes
from objectives.neural.simd import array, fill, if_greater, kernel, load, multiply, store, transpose

_FORWARD_INPUTS = 256  # inputs a pass: their weights for one block of outputs fill half of a level 1 cache
_BACKWARD_INPUTS = 48  # whole blocks, and whole groups of the six rows that `multiply` sums at once on AVX2
_NOISE_LEVELS = 2**16


class DenseLayer:
    """Reads the buffer `x` and writes `y`; on the way back reads `dy`, and writes `dx` if there is one."""

    def __init__(self, spec: Dense, before: Shape, x: np.ndarray, dx: np.ndarray | None) -> None:
        self.spec = spec
        self.before = before
        rows = len(x)
        outputs = blocks(spec.width)
        self._x = x.reshape(rows, -1)
        self._dx = self._x[:0] if dx is None else dx.reshape(rows, -1)
        self.y = staggered(rows, outputs, LANES)
        self.dy = staggered(rows, outputs, LANES)
        self.weight_shape = (outputs, self._x.shape[1], LANES)
        # A first layer passes nothing back in whole blocks, so it can skip its input's padding.
        self._inputs = slice(before.channels if dx is None else None)
        self._transposed = aligned(outputs * LANES, LANES)
        self._scale = 1.0

    def pack(self, weight: np.ndarray) -> np.ndarray:
        inputs = to_lanes(weight.reshape(len(weight), self.before.channels, -1), 1)
        return to_lanes(inputs.reshape(len(weight), -1), 0)

    def unpack(self, weight: np.ndarray) -> np.ndarray:
        width = self.spec.width
        inputs = from_lanes(weight, 0, width).reshape(width, -1, self.before.positions, LANES)
        return from_lanes(inputs, 1, self.before.channels).reshape(width, -1)

    def forward(self, rows: int, weight: np.ndarray, bias: np.ndarray, rng: np.random.Generator | None) -> None:
        y = self.y[:rows]
        _forward(self._x[:, self._inputs], weight[:, self._inputs], bias, self.spec.relu, y)
        self._scale = 1.0
        if rng is not None and self.spec.dropout:
            self._scale = 1 / (1 - self.spec.dropout)
            noise = rng.bit_generator.random_raw(y.size // 4).view(np.int16).reshape(y.shape)
            _drop(y, noise, (self.spec.dropout - 0.5) * _NOISE_LEVELS - 0.5, self._scale)

    def backward(self, rows: int, weight: np.ndarray, dweight: np.ndarray, dbias: np.ndarray) -> None:
        dy = self.dy[:rows]
        _gate(self.y, self.spec.relu, self._scale, dy, dbias)
        x = self._x[:rows, self._inputs]
        flat_dy = dy.reshape(rows, -1)[:, : self.spec.width]
        _backward(x, weight, dy, flat_dy, self._transposed, dweight[:, self._inputs], self._dx[:rows])


@kernel(array(2), array(3), array(2), types.boolean, array(3))
def _forward(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu: bool, y: np.ndarray) -> None:
    """x (rows, inputs), weight (blocks, inputs, 16), bias (blocks, 16) -> y (rows, blocks, 16)."""
    for start in range(0, x.shape[1], _FORWARD_INPUTS):
        stop = start + _FORWARD_INPUTS
        for block in range(len(weight)):
            multiply(x[:, start:stop], weight[block, start:stop], y[:, block], start > 0)
    floor = fill(0 if relu else -np.inf)
    for row in range(len(y)):
        for block in range(len(weight)):
            value = load(y, (row, block)) + load(bias, (block,))
            store(y, (row, block), if_greater(floor, value, floor, value))


@kernel(array(3), array(3, types.int16), types.float32, types.float32)
def _drop(y: np.ndarray, noise: np.ndarray, threshold: float, scale: float) -> None:
    """Scales y (rows, blocks, 16) where `noise` is above `threshold`, and zeroes it elsewhere."""
    for row in range(len(y)):
        for block in range(y.shape[1]):
            at = (row, block)
            store(y, at, if_greater(load(noise, at), fill(threshold), load(y, at) * fill(scale), fill(0)))


@kernel(array(3), types.boolean, types.float32, array(3), array(2))
def _gate(y: np.ndarray, relu: bool, scale: float, dy: np.ndarray, dbias: np.ndarray) -> None:
    """Takes dy (rows, blocks, 16) back through dropout and ReLU, in place, and sums it into `dbias`."""
    for block in range(len(dbias)):
        total = fill(0)
        for row in range(len(dy)):
            at = (row, block)
            if relu:
                store(dy, at, if_greater(load(y, at), fill(0), load(dy, at) * fill(scale), fill(0)))
            total = total + load(dy, at)
        store(dbias, (block,), total)


@kernel(array(2), array(3), array(3), array(2), array(2), array(3), array(2))
def _backward(
    x: np.ndarray,
    weight: np.ndarray,
    dy: np.ndarray,
    flat_dy: np.ndarray,
    transposed: np.ndarray,
    dweight: np.ndarray,
    dx: np.ndarray,
) -> None:
    """Writes `dweight`, and dx (rows, inputs) unless it is empty. `transposed` (outputs, 16) is scratch."""
    inputs = _BACKWARD_INPUTS * max(1, 128 // len(x))  # the fewer the rows, the more inputs fit the cache
    for start in range(0, x.shape[1], inputs):
        stop = start + inputs
        for block in range(len(weight)):
            multiply(x[:, start:stop].T, dy[:, block], dweight[block, start:stop], False)
    for start in range(0, dx.shape[1] if len(dx) else 0, LANES):
        for block in range(len(weight)):
            transpose(weight[block, start:], transposed[block * LANES :])
        multiply(flat_dy, transposed[: flat_dy.shape[1]], dx[:, start:], False)
