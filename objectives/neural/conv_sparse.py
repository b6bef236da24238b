"""A convolution's backward pass that visits only the pooling winners that passed the ReLU."""

import numpy as np
from numba import types

from objectives.neural.layout import LANES, aligned, parts, staggered
from objectives.neural.simd import array, fill, kernel, load, sparse_gradients, store

_POSITIONS = 192  # positions a pass: one block of their channels, with its gradient, fits a level 1 cache
_LISTS = (types.intp[::1], array(2), array(2, types.int32))


class SparseBackward:
    """Scratch space for rows of `length` positions, pooled by `size` into `windows`."""

    def __init__(self, filters: int, length: int, windows: int, size: int) -> None:
        self._size = size
        self._rows = max(1, _POSITIONS // length)
        entries = self._rows * windows
        self._unsorted = aligned(entries, LANES), aligned(entries, LANES, dtype=np.int32)
        self._lists = (
            np.zeros(filters, np.intp),
            staggered(filters, entries),
            staggered(filters, entries, dtype=np.int32),
        )
        self._pairs = aligned(self._rows * length, 2, LANES)

    def __call__(
        self,
        x: np.ndarray,
        weight: np.ndarray,
        winners: np.ndarray,
        dy: np.ndarray,
        dweight: np.ndarray,
        dx: np.ndarray,
    ) -> None:
        for part in parts(len(dy), self._rows):
            _list(winners[part], dy[part], self._size, x.shape[2], *self._unsorted, *self._lists)
            _backward(x[part], weight, *self._lists, self._pairs, dweight, part.start > 0, dx[part])


@kernel(array(4, types.int16), array(4), *[types.intp] * 2, types.float32[:, ::1], types.int32[:, ::1], *_LISTS)
def _list(
    winners: np.ndarray,
    dy: np.ndarray,
    size: int,
    length: int,
    all_values: np.ndarray,
    all_starts: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Lists each filter's non-zero gradients, with where their patches start in the rows laid end to end.

    winners, dy (rows, blocks, windows, 16) -> counts (filters), values and starts (filters, rows * windows).
    """
    rows = len(dy)
    windows = dy.shape[2]
    for block in range(dy.shape[1]):
        for row in range(rows):
            for window in range(windows):
                # Neighbours in a list come from different rows, so that none waits for another's store.
                at = (row, block, window)
                entry = (window * rows + row,)
                store(all_values, entry, load(dy, at))
                store(all_starts, entry, load(winners, at) + fill(row * length + window * size))
        for lane in range(LANES):
            own = block * LANES + lane
            count = np.uint64(0)
            for i in range(np.uint64(rows * windows)):
                # Always writing, and keeping the entry only if it counts, avoids an unpredictable branch.
                value = all_values[i, lane]
                values[own, count] = value
                starts[own, count] = all_starts[i, lane]
                count += np.uint64(value != 0)
            counts[own] = count


@kernel(array(4), array(3), *_LISTS, array(3), array(3), types.boolean, array(4))
def _backward(
    x: np.ndarray,
    weight: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    dweight: np.ndarray,
    add: bool,
    dx: np.ndarray,
) -> None:
    """Lists -> `dweight` and dx (rows, blocks, positions, 16). Scratch: pairs (rows * positions, 2, 16)."""
    length = x.shape[2]
    width = weight.shape[1] // len(counts)
    for block in range(x.shape[1]):
        for row in range(len(x)):
            for position in range(length):
                store(pairs, (row * length + position, 0), load(x, (row, block, position)))
                store(pairs, (row * length + position, 1), fill(0))
        for own in range(len(counts)):
            if counts[own] or not add:
                taps = (block, slice(own * width, (own + 1) * width))
                sparse_gradients(values[own, : counts[own]], starts[own], pairs, weight[taps], dweight[taps], add)
        for row in range(len(x)):
            for position in range(length):
                store(dx, (row, block, position), load(pairs, (row * length + position, 1)))
