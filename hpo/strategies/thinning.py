"""Choosing the observations that a model gets, which bounds the time of a suggestion."""

from collections.abc import Sequence

import numpy as np

MAX_ROWS = 150
"""A model sees about this many observations at most."""
RUNGS_PER_TRIAL = 3


def observed_steps(rungs: Sequence[int], steps: int) -> list[int]:
    """The last few rungs that a trial has passed, ending with the `steps` that it has now."""
    return [*(rung for rung in rungs if rung < steps), steps][-RUNGS_PER_TRIAL:]


def representative(ranks: Sequence[float] | np.ndarray, rows: int) -> np.ndarray:
    """The indices of all trials or, if their `rows` are too many, of the best, the latest and a spread of the rest."""
    indices = np.arange(len(ranks))
    if rows <= MAX_ROWS:
        return indices
    room = MAX_ROWS // (2 if rows > len(ranks) else 1)
    best = np.argsort(ranks, kind="stable")[: room // 2]
    spread = np.linspace(0, len(ranks) - 1, room // 4).astype(int)
    return np.unique(np.concatenate([best, spread, indices[-(room // 4) :]]))
