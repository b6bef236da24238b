"""A convolution by Winograd's algorithm, forward and backward."""

import numpy as np
from numba import types

from objectives.neural import winograd
from objectives.neural.layout import LANES, aligned, odd_blocks, parts, staggered
from objectives.neural.pooling import pool, unpool
from objectives.neural.simd import array, fill, kernel, multiply, store, transpose

_TILES = 192  # tiles a pass: enough to repay transforming the weights, few enough to stay in cache


class Winograd:
    """Transforms and scratch space for a convolution with `outputs` positions before pooling."""

    def __init__(self, outputs: int, taps: int, channels: int, filters: int) -> None:
        tile = winograd.best_tile(outputs, taps, channels, filters)
        self._matrices = winograd.transforms(tile, taps)
        products = len(self._matrices[0])
        widest = max(channels, filters)
        self._tiles = -(-outputs // tile)
        self._rows = max(1, _TILES // self._tiles)
        tiles = self._rows * self._tiles
        self._spread_x = staggered(products, tiles, odd_blocks(channels))[..., :channels]
        self._spread_dz = staggered(products, tiles, odd_blocks(filters))[..., :filters]
        self._spread_weight = staggered(products, widest, LANES)
        self._columns = staggered(products, tiles, LANES), staggered(products, tiles, LANES)
        self._square = aligned(LANES, taps, LANES)
        self._z = aligned(outputs, LANES)

    def forward(self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray, y: np.ndarray, winners: np.ndarray) -> None:
        taps, spread, collect = self._matrices
        scratch = self._square, self._spread_weight[:, : x.shape[1] * LANES], self._columns[0], self._z
        for part in parts(len(x), self._rows):
            spread_x = self._spread_x[:, : (part.stop - part.start) * self._tiles]
            _spread(x[part], spread, len(collect), spread_x)
            _forward(spread_x, weight, bias, taps, collect, *scratch, y[part], winners[part])

    def backward(
        self,
        x: np.ndarray,
        weight: np.ndarray,
        winners: np.ndarray,
        dy: np.ndarray,
        dweight: np.ndarray,
        dx: np.ndarray,
    ) -> None:
        taps, spread, collect = self._matrices
        scratch = self._spread_weight[:, : dy.shape[1] * LANES], *self._columns
        for part in parts(len(dy), self._rows):
            spread_dz = self._spread_dz[:, : (part.stop - part.start) * self._tiles]
            _spread_gradient(winners[part], dy[part], collect, self._z, spread_dz)
            _backward(x[part], weight, spread_dz, taps, spread, *scratch, dweight, part.start > 0, dx[part])


@kernel(array(4), array(2), types.intp, array(3))
def _spread(x: np.ndarray, spread: np.ndarray, tile: int, out: np.ndarray) -> None:
    """Transforms each tile of x (rows, blocks, positions, 16) into out (products, rows * tiles, channels)."""
    tiles = out.shape[1] // len(x)
    for row in range(len(x)):
        for i in range(tiles):
            for block in range(x.shape[1]):
                inputs = x[row, block, i * tile : i * tile + spread.shape[1]]
                multiply(spread, inputs, out[:, row * tiles + i, block * LANES :], False)


@kernel(*map(array, (3, 3, 2, 2, 2, 3, 3, 3, 2, 4)), array(4, types.int16))
def _forward(
    spread_x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    taps: np.ndarray,
    collect: np.ndarray,
    square: np.ndarray,
    spread_weight: np.ndarray,
    sums: np.ndarray,
    z: np.ndarray,
    y: np.ndarray,
    winners: np.ndarray,
) -> None:
    """spread_x, weight (channel blocks, filters * taps, 16) -> y, winners (rows, blocks, windows, 16).

    Scratch, for one block of filters: square (16 channels, taps, 16), spread_weight (products, channels, 16),
    sums (products, rows * tiles, 16) and z (positions, 16).
    """
    tile = len(collect)
    width = taps.shape[1]
    tiles = spread_x.shape[1] // len(y)
    size = len(z) // y.shape[2]
    for block in range(y.shape[1]):
        for channels in range(len(weight)):
            for tap in range(width):
                transpose(weight[channels, block * LANES * width + tap :: width], square[:, tap])
            for lane in range(LANES):
                multiply(taps, square[lane], spread_weight[:, channels * LANES + lane], False)
        for product in range(len(taps)):
            multiply(spread_x[product], spread_weight[product], sums[product, : len(y) * tiles], False)
        for row in range(len(y)):
            for i in range(tiles):
                multiply(collect, sums[:, row * tiles + i], z[i * tile : (i + 1) * tile], False)
            pool(z, size, bias[block], y[row, block], winners[row, block])


@kernel(array(4, types.int16), array(4), array(2), array(2), array(3))
def _spread_gradient(winners: np.ndarray, dy: np.ndarray, collect: np.ndarray, dz: np.ndarray, out: np.ndarray) -> None:
    """Unpools dy (rows, blocks, windows, 16) and transforms it into out (products, rows * tiles, filters)."""
    tile = len(collect)
    tiles = out.shape[1] // len(dy)
    size = len(dz) // dy.shape[2]
    for row in range(len(dy)):
        for block in range(dy.shape[1]):
            unpool(winners[row, block], dy[row, block], size, dz)
            for i in range(tiles):
                multiply(collect.T, dz[i * tile : (i + 1) * tile], out[:, row * tiles + i, block * LANES :], False)


@kernel(*map(array, (4, 3, 3, 2, 2, 3, 3, 3, 3)), types.boolean, array(4))
def _backward(
    x: np.ndarray,
    weight: np.ndarray,
    spread_dz: np.ndarray,
    taps: np.ndarray,
    spread: np.ndarray,
    spread_weight: np.ndarray,
    spread_x: np.ndarray,
    spread_dx: np.ndarray,
    dweight: np.ndarray,
    add: bool,
    dx: np.ndarray,
) -> None:
    """The transformed gradient -> `dweight` and dx (rows, blocks, positions, 16).

    Scratch, for one block of channels: spread_weight (products, filters, 16), which its own gradient then
    replaces, and spread_x and spread_dx (products, rows * tiles, 16).
    """
    width = taps.shape[1]
    span = spread.shape[1]
    count = spread_dz.shape[1]
    tile = span - width + 1
    tiles = count // len(x)
    for block in range(x.shape[1]):
        for i in range(count):
            start = i % tiles * tile
            multiply(spread, x[i // tiles, block, start : start + span], spread_x[:, i], False)
        for own in range(spread_dz.shape[2]):
            multiply(taps, weight[block, own * width : (own + 1) * width], spread_weight[:, own], False)
        for product in range(len(taps)):
            multiply(spread_dz[product], spread_weight[product], spread_dx[product, :count], False)
            multiply(spread_dz[product].T, spread_x[product, :count], spread_weight[product], False)
        for own in range(spread_dz.shape[2]):
            multiply(taps.T, spread_weight[:, own], dweight[block, own * width : (own + 1) * width], add)
        for row in range(len(x)):
            for position in range(x.shape[2]):
                store(dx, (row, block, position), fill(0))
            for i in range(tiles):
                multiply(spread.T, spread_dx[:, row * tiles + i], dx[row, block, i * tile : i * tile + span], True)
