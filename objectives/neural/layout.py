"""How the fast path lays out memory: channels in blocks of 16 lanes, which fill one cache line.

Activations are (rows, blocks, positions, 16). Lanes past a layer's true width have zero weights and get
zero gradients, so they stay zero and any width works.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

LANES = 16
_LINE_BYTES = 64


def blocks(channels: int) -> int:
    return -(-channels // LANES)


def to_lanes(array: np.ndarray, axis: int) -> np.ndarray:
    """Cuts `axis` into zero-padded blocks, whose lanes become a new last axis."""
    last = np.moveaxis(array, axis, -1)
    padded = np.zeros((*last.shape[:-1], blocks(last.shape[-1]) * LANES), array.dtype)
    padded[..., : last.shape[-1]] = last
    return np.moveaxis(padded.reshape(*last.shape[:-1], -1, LANES), -2, axis)


def from_lanes(array: np.ndarray, axis: int, size: int) -> np.ndarray:
    """Undoes `to_lanes`, for an axis that had `size` entries."""
    last = np.moveaxis(array, axis, -2)
    return np.moveaxis(last.reshape(*last.shape[:-2], -1)[..., :size], -1, axis)


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Contiguous zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def odd_blocks(size: int) -> int:
    """`size` rounded up to an odd number of blocks. Rows that far apart spread over all of a cache's sets."""
    return (blocks(size) | 1) * LANES


def staggered(rows: int, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros whose rows are contiguous, and `odd_blocks` apart."""
    size = math.prod(shape)
    return aligned(rows, odd_blocks(size), dtype=dtype)[:, :size].reshape(rows, *shape)


def parts(rows: int, most: int) -> list[slice]:
    """`rows` in nearly equal parts of at most `most`."""
    count = -(-rows // most)
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
