"""How an agent's actions and rewards stand for configurations and scores.

The Gymnasium environment and the reinforcement-learning strategies share this encoding.
"""

import math
from bisect import bisect_left, bisect_right, insort

import numpy as np
from gymnasium.spaces import Box

from searchspaces.space import Config, Space


def action_space(space: Space) -> Box:
    """The unit cube stretched to [-1, 1], which centres an untrained policy. It has at least one axis."""
    return Box(-1.0, 1.0, (max(space.dimensions, 1),), np.float32)


def decode_action(space: Space, action: np.ndarray) -> Config:
    return space.decode((np.asarray(action, dtype=float)[: space.dimensions] + 1) / 2)


class Rewards:
    """Turns each loss into its rank among the losses so far: near 1 for the best, near -1 for the worst.

    A rank needs no scale, is not swamped by one outlier, and gives a failure a finite reward, -1.
    """

    def __init__(self) -> None:
        self._losses: list[float] = []

    def __call__(self, loss: float) -> float:
        if not math.isfinite(loss):
            return -1.0
        insort(self._losses, loss)
        better, worse = bisect_left(self._losses, loss), len(self._losses) - bisect_right(self._losses, loss)
        return (worse - better) / len(self._losses)
