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
    """The Adam optimizer, with Keras' constants in torch's formula.

    Args:
        size: The number of parameters.
        learning_rate: The step size.

    Example:
        >>> import numpy as np
        >>> from objectives.neural.adam import Adam
        >>> parameters = np.zeros(2, np.float32)
        >>> Adam(2, 0.5).step(parameters, np.array([3, -3], np.float32))
        >>> parameters.round(3).tolist()
        [-0.5, 0.5]
    """

    def __init__(self, size: int, learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.steps = 0
        self.mean = np.zeros(size, np.float32)
        self.square = np.zeros(size, np.float32)

    def step(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        """Update the parameters in place.

        Args:
            parameters: A contiguous float32 array of `size` numbers.
            gradient: The loss's gradient, in the same form.
        """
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
    zero = np.float32(0)
    tiny = np.float32(_NEGLIGIBLE)
    for i in range(len(parameters)):
        g = zero if abs(gradient[i]) < tiny else gradient[i]
        m = np.float32(BETAS[0]) * mean[i] + np.float32(1 - BETAS[0]) * g
        v = np.float32(BETAS[1]) * square[i] + np.float32(1 - BETAS[1]) * g * g
        mean[i] = zero if abs(m) < tiny else m
        square[i] = zero if v < tiny * tiny else v
        parameters[i] -= rate * m / (np.sqrt(v) + epsilon)
