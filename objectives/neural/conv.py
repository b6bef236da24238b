"""A convolution block over many channels: Winograd's algorithm forward, and only the winners backward."""

import numpy as np
from numba import types

from objectives.neural import winograd
from objectives.neural.architecture import Conv, Shape
from objectives.neural.layout import LANES, aligned, blocks, from_lanes, staggered, to_lanes
from objectives.neural.pooling import gate, pool
from objectives.neural.simd import array, fill, kernel, load, multiply, multiply_sparse, store, transpose

_FORWARD_TILES = 96  # tiles a pass: enough to repay transforming the weights, few enough to stay in cache
_BACKWARD_POSITIONS = 384  # positions a pass: one block of their channels fits a level 1 cache


class ConvLayer:
    """Reads the buffer `x` and writes `y`; on the way back reads `dy` and writes `dx`."""

    def __init__(self, spec: Conv, before: Shape, after: Shape, x: np.ndarray, dx: np.ndarray) -> None:
        self.spec, self.before, self._x, self._dx = spec, before, x, dx
        shape = (len(x), blocks(spec.width), after.positions, LANES)
        self.y, self.dy = staggered(*shape), staggered(*shape)
        self._winners = aligned(*shape, dtype=np.int16)
        channels, filters = blocks(before.channels) * LANES, blocks(spec.width) * LANES
        self.weight_shape = (channels // LANES, filters * spec.kernel, LANES)

        outputs = after.positions * spec.pool
        tile = winograd.best_tile(outputs, spec.kernel, channels, filters)
        self._taps, self._spread, self._collect = winograd.transforms(tile, spec.kernel)
        products, self._tiles = len(self._taps), -(-outputs // tile)
        self._forward_rows = max(1, _FORWARD_TILES // self._tiles)
        tiles = self._forward_rows * self._tiles
        self._spread_x = staggered(products, tiles, channels)
        self._scratch = (
            aligned(LANES, spec.kernel, LANES),
            staggered(products, channels, LANES),
            staggered(tiles, products, LANES),
            aligned(outputs, LANES),
        )

        self._backward_rows = max(1, _BACKWARD_POSITIONS // before.positions)
        positions = self._backward_rows * before.positions
        self._by_filter = _lists(filters, self._backward_rows * after.positions)
        self._by_position = _lists(positions, filters)
        self._column = aligned(positions, LANES)

    def pack(self, weight: np.ndarray) -> np.ndarray:
        padded = np.pad(weight, [(0, -len(weight) % LANES), (0, 0), (0, 0)])
        return to_lanes(padded, 1).swapaxes(0, 1).reshape(self.weight_shape)

    def unpack(self, weight: np.ndarray) -> np.ndarray:
        by_filter = weight.reshape(len(weight), -1, self.spec.kernel, LANES).swapaxes(0, 1)
        return from_lanes(by_filter[: self.spec.width], 1, self.before.channels)

    def forward(
        self, rows: int, weight: np.ndarray, bias: np.ndarray, rng: np.random.Generator | None
    ) -> None:
        for part in _parts(rows, self._forward_rows):
            x = self._x[part]
            spread_x = self._spread_x[:, : len(x) * self._tiles]
            _spread(x, self._spread, len(self._collect), spread_x)
            y, winners = self.y[part], self._winners[part]
            _forward(spread_x, weight, bias, self._taps, self._collect, *self._scratch, y, winners)

    def backward(self, rows: int, weight: np.ndarray, dweight: np.ndarray, dbias: np.ndarray) -> None:
        taps, length = self.spec.kernel, self.before.positions
        for part in _parts(rows, self._backward_rows):
            add, dy, winners = part.start > 0, self.dy[part], self._winners[part]
            _list_by_filter(winners, dy, self.spec.pool, length, dbias, add, *self._by_filter)
            _list_by_position(*self._by_filter, taps, *self._by_position)
            _weight_gradient(self._x[part], *self._by_filter, self._column, dweight, add)
            _input_gradient(weight, taps, *self._by_position, self._column, self._dx[part])


def _parts(rows: int, most: int) -> list[slice]:
    """`rows` in nearly equal parts of at most `most`."""
    count = -(-rows // most)
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def _lists(count: int, capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for `count` lists of the terms of `multiply_sparse`: their lengths, values and starts."""
    return np.zeros(count, np.uint32), staggered(count, capacity), staggered(count, capacity, dtype=np.uint32)


_LISTS = (types.uint32[::1], array(2), array(2, types.uint32))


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
    """Transformed tiles, weight (channel blocks, filters * taps, 16) -> y, winners (rows, blocks, windows, 16).

    Scratch, for one block of filters: square (16 channels, taps, 16), spread_weight (products, channels, 16),
    sums (rows * tiles, products, 16) and z (positions, 16).
    """
    tile, width = len(collect), taps.shape[1]
    tiles, size = spread_x.shape[1] // len(y), len(z) // y.shape[2]
    for block in range(y.shape[1]):
        for channels in range(len(weight)):
            for tap in range(width):
                transpose(weight[channels, block * LANES * width + tap :: width], square[:, tap])
            for lane in range(LANES):
                multiply(taps, square[lane], spread_weight[:, channels * LANES + lane], False)
        for product in range(len(taps)):
            multiply(spread_x[product], spread_weight[product], sums[: len(y) * tiles, product], False)
        for row in range(len(y)):
            for i in range(tiles):
                multiply(collect, sums[row * tiles + i], z[i * tile : (i + 1) * tile], False)
            pool(z, size, bias[block], y[row, block], winners[row, block])


@kernel(array(4, types.int16), array(4), types.intp, types.intp, array(2), types.boolean, *_LISTS)
def _list_by_filter(
    winners: np.ndarray,
    dy: np.ndarray,
    size: int,
    length: int,
    dbias: np.ndarray,
    add: bool,
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Lists each filter's non-zero gradients, with where their patches start in the rows laid end to end."""
    for block in range(dy.shape[1]):
        for row in range(len(dy)):
            gate(winners[row, block], dy[row, block], dbias[block], add or row > 0)
        for lane in range(LANES):
            own, count = block * LANES + lane, np.uint64(0)
            for row in range(len(dy)):
                for window in range(dy.shape[2]):
                    # Always writing, and keeping the entry only if it counts, avoids an unpredictable branch.
                    values[own, count] = value = dy[row, block, window, lane]
                    starts[own, count] = row * length + window * size + winners[row, block, window, lane]
                    count += np.uint64(value != 0)
            counts[own] = count


@kernel(*_LISTS, types.intp, *_LISTS)
def _list_by_position(
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    taps: int,
    new_counts: np.ndarray,
    new_values: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    """Regroups the filters' lists by position, with where each filter's weights start."""
    for position in range(len(new_counts)):
        new_counts[position] = 0
    for own in range(len(counts)):
        for i in range(counts[own]):
            position = starts[own, i]
            count = new_counts[position]
            new_values[position, count], new_starts[position, count] = values[own, i], own * taps
            new_counts[position] = count + 1


@kernel(array(4), *_LISTS, array(2), array(3), types.boolean)
def _weight_gradient(
    x: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    column: np.ndarray,
    dweight: np.ndarray,
    add: bool,
) -> None:
    """Sums each filter's winning patches of x into `dweight`. column (rows * positions, 16) is scratch."""
    length, taps = x.shape[2], dweight.shape[1] // len(counts)
    for block in range(x.shape[1]):
        for row in range(len(x)):
            for position in range(length):
                store(column, (row * length + position,), load(x, (row, block, position)))
        for own in range(len(counts)):
            if counts[own] or not add:
                out = dweight[block, own * taps : (own + 1) * taps]
                multiply_sparse(counts[own], values[own], starts[own], column, out, add)


@kernel(array(3), types.intp, *_LISTS, array(2), array(4))
def _input_gradient(
    weight: np.ndarray,
    taps: int,
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    column: np.ndarray,
    dx: np.ndarray,
) -> None:
    """Sums the weights of each position's winning filters into dx (rows, blocks, positions, 16)."""
    length = dx.shape[2]
    for block in range(dx.shape[1]):
        for at in range(len(dx) * length):
            store(column, (at,), fill(0))
        for at in range(len(dx) * length):
            if counts[at]:
                multiply_sparse(
                    counts[at], values[at], starts[at], weight[block], column[at : at + taps], True
                )
        for row in range(len(dx)):
            for position in range(length):
                store(dx, (row, block, position), load(column, (row * length + position,)))
