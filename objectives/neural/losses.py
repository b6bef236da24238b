"""Cross-entropy and its gradient. A single logit is a sigmoid: the softmax of (0, logit)."""

import math

import numpy as np
from numba import types

from objectives.neural.simd import array, kernel

# A smaller error cannot be told from rounding, and would only feed denormals to the backward pass.
_NEGLIGIBLE = 1e-10


@kernel(array(2), types.Array(types.int32, 1, "A", readonly=True), array(2))
def cross_entropy(logits: np.ndarray, labels: np.ndarray, gradient: np.ndarray) -> float:
    """The mean loss of logits (rows, outputs) for int32 labels (rows). Also writes its `gradient`."""
    rows, outputs = logits.shape
    hidden = 1 if outputs == 1 else 0  # the sigmoid's class 0 has no column
    loss = 0.0
    for row in range(rows):
        top = 0.0 if hidden else -math.inf
        for i in range(outputs):
            top = logits[row, i] if logits[row, i] > top else top
        total = math.exp(-top) if hidden else 0.0
        for i in range(outputs):
            total += math.exp(logits[row, i] - top)
        log_total = top + math.log(total)
        loss += log_total
        for i in range(outputs):
            error = math.exp(logits[row, i] - log_total)
            if i + hidden == labels[row]:
                error -= 1
                loss -= logits[row, i]
            gradient[row, i] = 0 if abs(error) < _NEGLIGIBLE else error / rows
    return loss / rows
