"""Early stopping on validation results."""

from collections.abc import Sequence

import numpy as np


class Patience:
    """It runs out after `steps` steps in which none of the watched losses reached a new low."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._lowest = np.array(np.inf)
        self._waited = 0

    def runs_out(self, losses: Sequence[float]) -> bool:
        """Count one more step, with these losses."""
        self._waited = 0 if (losses < self._lowest).any() else self._waited + 1
        self._lowest = np.fmin(self._lowest, losses)
        return self._waited >= self._steps
