"""The transform from losses to a model's targets."""

import numpy as np

LARGEST = 1e150
FAILURE_MARGIN = 0.7
"""A failure counts as this many standard deviations worse than the worst loss."""


class Warp:
    """The standardised logarithm of the distance from the best loss: fine among good losses, blunt among bad ones.

    Distances well under `offset` times the median one are told apart linearly, as are losses below the best.
    """

    def __init__(self, losses: np.ndarray, offset: float) -> None:
        finite = np.isfinite(losses)
        known = losses[finite].clip(-LARGEST, LARGEST) if finite.any() else np.zeros(1)
        self._best = known.min()
        distances = known - self._best
        self._unit = offset * (np.median(distances) or distances.max() or 1)
        logs = np.log1p(distances / self._unit)
        targets = np.full(len(losses), logs.max() + FAILURE_MARGIN * (logs.std() or 1))
        targets[finite] = logs[: finite.sum()]
        self._mean = targets.mean()
        self._deviation = targets.std() if targets.max() > targets.min() else 1.0
        self.targets = (targets - self._mean) / self._deviation
        self.log_jacobian = -(logs + np.log(self._unit * self._deviation)).sum()
        """What makes the likelihoods of different warps comparable."""

    def forward(self, losses: np.ndarray | float) -> np.ndarray:
        distances = (np.clip(losses, -LARGEST, LARGEST) - self._best) / self._unit
        return (np.log1p(np.maximum(distances, 0)) + np.minimum(distances, 0) - self._mean) / self._deviation

    def inverse(self, targets: np.ndarray) -> np.ndarray:
        logs = targets * self._deviation + self._mean
        return self._best + self._unit * (np.expm1(logs.clip(0, np.log(LARGEST))) + np.minimum(logs, 0))
