"""The decision threshold that keeps a detector's false-positive rate under a cap."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from objectives.metrics import attack_scores, decide

RISK = 0.1
"""The chance, for one model, that its true false-positive rate is above the cap."""
_TIED = 1e-5  # scores that differ by less than this share may differ by float32 rounding alone


@dataclass(frozen=True)
class Cap:
    """The highest false-positive rate that is allowed."""

    rate: float
    detects_most: bool = True
    """Whether to lower the threshold as far as the cap allows. If not, a model within the cap gets no threshold."""

    @property
    def least_rows(self) -> int:
        """With fewer normal rows, even no false positive would not show that the cap holds."""
        return math.ceil(math.log(RISK) / math.log1p(-self.rate))

    def threshold(self, probabilities: np.ndarray, truth: np.ndarray) -> float | None:
        """The threshold for `metrics.decide`, from held-out rows. Class 0 is normal."""
        normal = truth == 0
        allowed = allowed_false_positives(int(normal.sum()), self.rate)
        if not self.detects_most and np.count_nonzero(decide(probabilities[normal], None)) <= allowed:
            return None
        scores = attack_scores(probabilities)
        lowest = np.partition(scores[normal], -allowed - 1)[-allowed - 1]
        # Any threshold up to the next attack's score detects as much. The middle of the gap below that score
        # raises the fewest alarms, and is safest from another runtime's rounding.
        above = scores[~normal & (scores > lowest + _TIED * lowest)].min(initial=1 + 2 * _TIED)
        below = scores[scores < above].max()
        return float((below + above) / 2)


@lru_cache
def allowed_false_positives(rows: int, rate: float) -> int:
    """The most false positives among `rows` normal rows that a true rate of `rate` gives with a chance under `RISK`.

    This is the order statistic of the Neyman-Pearson umbrella algorithm, and 0 if the rows are too few for any.
    """
    from scipy.special import bdtr

    chances = bdtr(np.arange(int(rows * rate) + 1), rows, rate)
    return max(int(np.count_nonzero(chances <= RISK)) - 1, 0)
