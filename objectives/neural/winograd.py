"""The matrices of Winograd's fast convolution (Toom-Cook), for any kernel size.

`tile` outputs of a convolution are `collect @ ((taps @ w) * (spread @ x))`: about `tile + kernel`
products in place of `tile * kernel`.
"""

from functools import cache

import numpy as np

# Points (u : v) of the projective line. More real points than these would amplify rounding errors
# exponentially, so further ones are conjugate pairs on the unit circle, at three products a pair.
_REAL_POINTS = [(0, 1), (1, 0), (1, 1), (-1, 1), (0.5, 1), (-0.5, 1), (1, 0.5), (1, -0.5)]
_LONGEST_TILE = 24


def _points(tile: int, kernel: int) -> tuple[int, int]:
    """How many real points and conjugate pairs determine a tile."""
    span = tile + kernel - 1
    pairs = max(0, (span - len(_REAL_POINTS) + 1) // 2)
    return span - 2 * pairs, pairs


def work(tile: int, outputs: int, kernel: int, channels: int, filters: int) -> int:
    """The multiplications for one row, with the transforms of its inputs and outputs."""
    reals, pairs = _points(tile, kernel)
    each = channels * filters + (tile + kernel - 1) * channels + tile * filters
    return -(-outputs // tile) * (reals + 3 * pairs) * each


@cache
def best_tile(outputs: int, kernel: int, channels: int, filters: int) -> int:
    tiles = range(1, min(outputs, _LONGEST_TILE) + 1)
    return min(tiles, key=lambda tile: work(tile, outputs, kernel, channels, filters))


@cache
def transforms(tile: int, kernel: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`taps` (products, kernel), `spread` (products, tile + kernel - 1) and `collect` (tile, products)."""
    reals, pairs = _points(tile, kernel)

    def evaluation(terms: int) -> np.ndarray:
        powers = np.arange(terms)
        rows = [u**powers * v ** powers[::-1] for u, v in _REAL_POINTS[:reals]]
        for angle in np.linspace(0, np.pi, pairs + 2)[1:-1]:
            rows += [np.cos(angle * powers + third * np.pi / 3) for third in range(3)]
        return np.array(rows, float)

    taps = evaluation(kernel)
    collect = evaluation(tile).T
    # Output i must take tap t times input i + t, which is a linear system in `spread`.
    reads = np.eye(tile + kernel - 1)[np.add.outer(np.arange(tile), np.arange(kernel)).ravel()]
    spread = np.linalg.lstsq((collect[:, None] * taps.T).reshape(tile * kernel, -1), reads)[0]
    return taps.astype("f4", order="C"), spread.astype("f4", order="C"), collect.astype("f4", order="C")
