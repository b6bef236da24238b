"""How an agent's actions map to configurations, and scores to rewards. Environments and strategies share it."""

import math
from bisect import bisect_left, bisect_right, insort

import numpy as np
from gymnasium.spaces import Box

from searchspaces.space import Config, Space


def action_space(space: Space) -> Box:
    """Return the unit cube scaled to [-1, 1], where an untrained policy is centred. It has at least one axis."""
    return Box(-1.0, 1.0, (max(space.dimensions, 1),), np.float32)


def action_point(space: Space, action: np.ndarray) -> np.ndarray:
    """Convert an action to a point. An action out of range gives a point outside the unit cube."""
    return (np.asarray(action, dtype=float)[: space.dimensions] + 1) / 2


def point_action(point: np.ndarray) -> np.ndarray:
    """Convert a point of the unit cube to an action."""
    return (2 * point - 1 if len(point) else np.zeros(1)).astype(np.float32)


def decode_action(space: Space, action: np.ndarray) -> Config:
    return space.decode(action_point(space, action))


class Rewards:
    """A loss's reward is `-asinh(loss)`: about the score itself when that is small, and its logarithm when large.

    So one outlier cannot swamp the rest. A failure earns 1 less than the worst success so far, and at most -1.
    Agents that compare rewards with each other use `rank`, which needs no scale.
    """

    def __init__(self) -> None:
        self._losses: list[float] = []

    def record(self, loss: float) -> float:
        """Record a loss and return its reward."""
        if math.isfinite(loss):
            insort(self._losses, loss)
            return -math.asinh(loss)
        return -math.asinh(max([0, *self._losses[-1:]])) - 1

    def rank(self, loss: float) -> float:
        """A recorded loss's place among those so far: near 1 for the best, near -1 for the worst, -1 for a failure."""
        if not math.isfinite(loss):
            return -1.0
        better = bisect_left(self._losses, loss)
        worse = len(self._losses) - bisect_right(self._losses, loss)
        return (worse - better) / len(self._losses)
