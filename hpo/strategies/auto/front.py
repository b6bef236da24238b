"""The best outcomes so far, and the expected improvement on them."""

import math
from functools import cached_property

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from hpo.strategies.auto.surrogate import Prediction

RAYS = 256
SHORTEST_STEP = 0.003
LONGEST_STEP = 1.0
"""How far beyond the front its improvement is sampled, as a share of the distance from the reference to the ideal."""
REFERENCE_QUANTILE = 0.9
REFERENCE_MARGIN = 0.5
_ROOT_2PI = math.sqrt(2 * math.pi)


def ranks(outcomes: np.ndarray, goals: int) -> np.ndarray:
    """A number for each outcome, lower being better: by the excess over the limits, and then by the goals."""
    losses = outcomes[:, :goals]
    excesses = outcomes[:, goals:].clip(min=0)
    excess = sum((np.unique(column, return_inverse=True)[1] for column in excesses.T), np.zeros(len(outcomes)))
    if goals == 1:
        return np.lexsort([losses[:, 0], excess]).argsort()
    import moocore

    return np.lexsort([moocore.pareto_rank(np.nan_to_num(losses, posinf=None)), excess]).argsort()


class Front:
    """Of outcomes (n, goals + limits), those within the limits that no other beats on every goal.

    With one goal, that is the best loss.
    """

    def __init__(self, outcomes: np.ndarray, goals: int, rng: np.random.Generator) -> None:
        self._outcomes = outcomes
        self._goals = goals
        self._rng = rng
        self._allowed = outcomes[self._within_limits(outcomes), :goals]
        self._losses = _non_dominated(self._allowed)

    def _within_limits(self, outcomes: np.ndarray) -> np.ndarray:
        return (outcomes[:, self._goals :] <= 0).all(axis=1) & np.isfinite(outcomes).all(axis=1)

    def including(self, outcomes: np.ndarray) -> "Front":
        return Front(np.vstack([self._outcomes, outcomes]), self._goals, self._rng)

    def is_improved_by(self, outcomes: np.ndarray) -> np.ndarray:
        dominated = np.any(np.all(self._losses <= outcomes[:, None, : self._goals], axis=2), axis=1)
        return self._within_limits(outcomes) & ~dominated

    def log_expected_improvement(self, prediction: Prediction) -> np.ndarray:
        """Of the best loss or of the hypervolume, times the probability of keeping the limits.

        Until some outcome keeps the limits, it is that probability alone.
        """
        log_values = np.zeros(len(prediction.mean))
        for output in range(self._goals, self._outcomes.shape[1]):
            log_values += log_ndtr(prediction.z_scores(output, 0.0)[:, 0])
        if not len(self._losses):
            return log_values
        if self._goals == 1:
            z = prediction.z_scores(0, self._losses[0])[:, 0]
            return log_values + np.log(prediction.deviation[:, 0]) + log_standard_improvement(z)
        # The expected gain in hypervolume is the integral, beyond the front, of the probability of dominating a point.
        points, volumes = self._beyond
        dominates = math.prod(ndtr(prediction.z_scores(goal, points[:, goal])) for goal in range(self._goals))
        return log_values + np.log(dominates @ volumes + 1e-300)

    @cached_property
    def _beyond(self) -> tuple[np.ndarray, np.ndarray]:
        """Points (RAYS, goals) that the front does not dominate, and the volume that each stands for, up to a factor.

        Each lies on a random ray from the reference point, most of them just past the front.
        """
        ideal, nadir = self._losses.min(axis=0), self._losses.max(axis=0)
        ordinary = np.quantile(self._allowed, REFERENCE_QUANTILE, axis=0)
        reference = np.maximum(nadir + REFERENCE_MARGIN * (nadir - ideal), ordinary)
        spread = np.ptp(self._outcomes[np.isfinite(self._outcomes).all(axis=1), : self._goals], axis=0)
        extent = np.where(reference > ideal, reference - ideal, np.where(spread > 0, spread, 1.0))
        reference = ideal + extent
        directions = abs(self._rng.normal(size=(RAYS, self._goals)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        to_front = ((reference - self._losses) / extent / directions[:, None]).min(axis=2).max(axis=1)
        steps = np.geomspace(SHORTEST_STEP, LONGEST_STEP, RAYS)
        radii = to_front + steps
        return reference - radii[:, None] * directions * extent, radii ** (self._goals - 1) * steps


def _non_dominated(losses: np.ndarray) -> np.ndarray:
    if not len(losses) or losses.shape[1] == 1:
        return np.sort(losses, axis=0)[:1]
    import moocore

    return moocore.filter_dominated(losses)


def log_standard_improvement(z: np.ndarray) -> np.ndarray:
    """The log of the expected amount by which a standard normal falls below `z`. It keeps its order in the far tail."""
    body, tail = np.maximum(z, -1), z.clip(-1e4, -1)
    return np.where(
        z > -1,
        np.log(body * ndtr(body) + np.exp(-(body**2) / 2) / _ROOT_2PI),
        np.log(1 / _ROOT_2PI + tail * erfcx(-tail / math.sqrt(2)) / 2) - tail**2 / 2,
    )
