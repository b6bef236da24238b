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


def staggered(rows: int, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros whose rows lie an odd number of blocks apart, so that a column spreads over the cache's sets."""
    size = math.prod(shape)
    return aligned(rows, (blocks(size) | 1) * LANES, dtype=dtype)[:, :size].reshape(rows, *shape)
