"""Early stopping on validation results."""

from collections.abc import Sequence

import numpy as np


class Patience:
    """Says to stop after `steps` steps in which none of the watched losses reached a new low."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._lowest = np.array(np.inf)
        self._waited = 0

    def should_stop(self, losses: Sequence[float]) -> bool:
        """Record one more step's losses, and return whether training should stop."""
        self._waited = 0 if (losses < self._lowest).any() else self._waited + 1
        self._lowest = np.fmin(self._lowest, losses)
        return self._waited >= self._steps
