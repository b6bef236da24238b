"""How much the fronts of runs with several goals cover."""

import math
from collections.abc import Mapping

import numpy as np

from hpo.results.run import Run

MARGIN = 1.1
MAX_EXACT_GOALS = 5
"""The time of an exact hypervolume grows exponentially with the goals, so with more it is estimated."""
DIRECTIONS = 2**15


def hypervolumes(fronts: Mapping[Run, np.ndarray]) -> dict[Run, float]:
    """The share of one box that each front of losses (trials, goals) dominates; -inf if it is empty.

    On each goal, the box runs from the best value on any front to a tenth beyond the worst.
    """
    every = np.vstack(list(fronts.values()))
    if not len(every):
        return dict.fromkeys(fronts, -math.inf)
    low = every.min(axis=0)
    span = np.ptp(every, axis=0)
    scale = np.where(span > 0, span, 1) * MARGIN
    return {run: _volume((front - low) / scale) if len(front) else -math.inf for run, front in fronts.items()}


def _volume(front: np.ndarray) -> float:
    import moocore

    corner = np.ones(front.shape[1])
    if len(corner) <= MAX_EXACT_GOALS:
        return float(moocore.hypervolume(front, ref=corner))
    # Every front is measured along the same directions, so the estimates repeat and compare fairly.
    return min(float(moocore.hv_approx(front, ref=corner, nsamples=DIRECTIONS)), 1.0)
