"""Max pooling, bias and ReLU in one pass over a block of channels, and the way back."""

import numpy as np

from objectives.neural.simd import fill, if_equal, if_greater, load, store, subroutine


@subroutine
def pool(z: np.ndarray, size: int, bias: np.ndarray, y: np.ndarray, winners: np.ndarray) -> None:
    """z (windows * size, 16), bias (16) -> y and winners (windows, 16).

    A winner is the place of the maximum in its window, or -1 where the ReLU stopped it.
    """
    zero = fill(0)
    for window in range(len(y)):
        best = load(z, (window * size,))
        winner = zero
        place = zero
        for offset in range(1, size):
            value = load(z, (window * size + offset,))
            place = place + fill(1)
            winner = if_greater(value, best, place, winner)
            best = if_greater(value, best, value, best)
        best = best + load(bias, (0,))
        store(y, (window,), if_greater(zero, best, zero, best))
        store(winners, (window,), if_greater(best, zero, winner, fill(-1)))


@subroutine
def gate(winners: np.ndarray, dy: np.ndarray, dbias: np.ndarray, add: bool) -> None:
    """Zeroes dy (windows, 16) where the ReLU stopped the winner, and sums the rest into dbias (16)."""
    total = load(dbias, (0,)) if add else fill(0)
    for window in range(len(dy)):
        gradient = if_greater(fill(0), load(winners, (window,)), fill(0), load(dy, (window,)))
        store(dy, (window,), gradient)
        total = total + gradient
    store(dbias, (0,), total)


@subroutine
def unpool(winners: np.ndarray, dy: np.ndarray, size: int, dz: np.ndarray) -> None:
    """Gives dy (windows, 16) to the winners in dz (windows * size, 16), and zero to the others."""
    for window in range(len(dy)):
        winner = load(winners, (window,))
        gradient = load(dy, (window,))
        place = fill(0)
        for offset in range(size):
            store(dz, (window * size + offset,), if_equal(winner, place, gradient, fill(0)))
            place = place + fill(1)
