"""From logits to probabilities. A single logit is a sigmoid: the softmax of (0, logit)."""

import numpy as np


def probabilities(logits: np.ndarray) -> np.ndarray:
    """logits (rows, outputs) -> (rows, classes). A row with an overflowed logit may be NaN."""
    wide = logits.astype(np.float64)
    if wide.shape[1] == 1:
        wide = np.hstack([np.zeros_like(wide), wide])
    with np.errstate(invalid="ignore", under="ignore"):
        odds = np.exp(wide - wide.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
