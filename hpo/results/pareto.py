"""How much the fronts of runs with several goals cover."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpo.results.run import Run

MARGIN = 1.1


def hypervolumes(runs: Sequence[Run], until: float) -> list[float | None]:
    """The share of one box that each run's front dominated by cost `until`; None if it had no front.

    On each goal, the box runs from the best value on any front to a tenth beyond the worst.
    """
    import moocore

    fronts = [cut.losses(cut.front) for run in runs for cut in [_until(run, until)]]
    every = np.vstack(fronts)
    if not len(every):
        return [None] * len(runs)
    low, span = every.min(axis=0), np.ptp(every, axis=0)
    scale = np.where(span > 0, span, 1) * MARGIN
    return [float(moocore.hypervolume((f - low) / scale, ref=np.ones(len(low)))) if len(f) else None for f in fronts]


def _until(run: Run, cost: float) -> Run:
    if run.cost <= cost * (1 + 1e-9):
        return run
    segments = []
    for segment in run.segments:
        if (steps := math.floor(cost / segment.step_cost + 1e-9)) < segment.charged:
            cut = replace(segment, scores=segment.scores[:steps], metrics=segment.metrics[:steps], end=None)
            segments += [cut] if cut.scores else []
            break
        segments.append(segment)
        cost -= segment.charged * segment.step_cost
    return replace(run, segments=segments)
