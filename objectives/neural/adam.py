"""Adam (Kingma and Ba, 2015), in one pass over one flat array."""

import math

import numpy as np
from numba import types

from objectives.neural.simd import kernel

BETAS = (0.9, 0.999)
EPSILON = 1e-7

# Far too small to move a weight. Dropping such values keeps every product out of the denormal range,
# where processors slow down, with no change to the floating-point flags.
_NEGLIGIBLE = 1e-16


class Adam:
    """Keras' constants in torch's formula. `step` changes the parameters in place."""

    def __init__(self, size: int, learning_rate: float) -> None:
        self.learning_rate, self.steps = learning_rate, 0
        self.mean, self.square = np.zeros(size, np.float32), np.zeros(size, np.float32)

    def step(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        self.steps += 1
        root = math.sqrt(1 - BETAS[1] ** self.steps)
        rate = self.learning_rate * root / (1 - BETAS[0] ** self.steps)
        _update(parameters, gradient, self.mean, self.square, rate, EPSILON * root)


@kernel(*[types.float32[::1]] * 4, types.float32, types.float32)
def _update(
    parameters: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: float,
    epsilon: float,
) -> None:
    """All four arrays have the same length."""
    zero, tiny = np.float32(0), np.float32(_NEGLIGIBLE)
    for i in range(len(parameters)):
        g = zero if abs(gradient[i]) < tiny else gradient[i]
        m = np.float32(BETAS[0]) * mean[i] + np.float32(1 - BETAS[0]) * g
        v = np.float32(BETAS[1]) * square[i] + np.float32(1 - BETAS[1]) * g * g
        mean[i] = zero if abs(m) < tiny else m
        square[i] = zero if v < tiny * tiny else v
        parameters[i] -= rate * m / (np.sqrt(v) + epsilon)
