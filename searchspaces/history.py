"""What an agent observes of a search, and how it moves. The environment and a trained agent's strategy share it."""

import math

import numpy as np
from gymnasium.spaces import Box

from searchspaces.actions import Rewards, action_point, action_space, point_action
from searchspaces.space import Config, Space


def observation_space(space: Space) -> Box:
    return Box(-1.0, 1.0, (2 * action_space(space).shape[0] + 3,), np.float32)


class History:
    """A summary of the trials so far. It uses only the order of their losses, so it suits tasks of any scale."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._ranks = Rewards()
        self._best = self._last = np.zeros(action_space(space).shape)
        self._last_rank = 0.0
        self._trials = 0
        self._trials_since_best = 0
        self.best_loss = math.inf

    def add(self, config: Config, loss: float) -> None:
        self._ranks.record(loss)
        self._last = point_action(self._space.encode(config))
        self._last_rank = self._ranks.rank(loss)
        self._trials += 1
        self._trials_since_best += 1
        if loss < self.best_loss:
            self.best_loss = loss
            self._best = self._last
            self._trials_since_best = 0

    def point(self, action: np.ndarray) -> np.ndarray:
        """An action is a move from the best point so far, or at first from the centre, by up to half of each range.

        So a policy can refine a good point wherever a task has it, without first learning to copy its observation.
        """
        return action_point(self._space, self._best + np.clip(action, -1, 1))

    def observation(self, budget_left: float) -> np.ndarray:
        """Return what the agent observes.

        That is the best point and the last point, both as actions, the rank of the last loss, the share of the trials
        that came after the best one, and the share of the budget that is left.
        """
        stale = self._trials_since_best / max(self._trials, 1)
        return np.array([*self._best, *self._last, self._last_rank, stale, budget_left], np.float32)
