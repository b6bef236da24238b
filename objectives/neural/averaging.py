"""A running mean of a network's weights that favours the latest ones (Shamir and Zhang, ICML 2013).

Adam at a constant rate keeps jumping about a good point. The mean lies nearer to it.
"""

import numpy as np
from numba import types

from objectives.neural.simd import kernel

STRIDE = 32
"""Updates between samples. The end of an epoch is always one."""
RECENCY = 15
"""The mean's age is about one part in this many of the training so far."""


class Samples:
    """When the mean takes a sample, and how far it then moves towards it."""

    def __init__(self) -> None:
        self.count = 0

    def share(self, batch: int, batches: int) -> float:
        """Return how far the mean moves after batch number `batch` of `batches`, or 0 if no sample is due."""
        if (batches - 1 - batch) % STRIDE:
            return 0.0
        self.count += 1
        return (RECENCY + 1) / (RECENCY + self.count)


@kernel(types.float32[::1], types.float32[::1], types.float32)
def blend(mean: np.ndarray, sample: np.ndarray, share: float) -> None:
    for i in range(len(mean)):
        mean[i] += share * (sample[i] - mean[i])
