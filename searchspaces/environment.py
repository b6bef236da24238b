"""A scored space as a Gymnasium environment."""

import math
import traceback
from typing import Any

import gymnasium
import numpy as np

from searchspaces.actions import Rewards, action_space, decode_action
from searchspaces.errors import UsageError
from searchspaces.objective import Objective, as_objective, single_goal
from searchspaces.randomness import preserved_globals
from searchspaces.space import Key, Space
from searchspaces.training import Trainings


class SearchEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Each episode is one trial: the action is a configuration, and the reward rises with its score.

    The observation is a constant. `info` holds `config`, `value` (None for a failure), `status` and `reason`.
    `reset(seed=...)` starts a new run, whose trials score as they do under that seed in any study.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.action_space = action_space(objective.space)
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (1,), np.float32)
        self._trainings = Trainings(objective)
        self._begin(0)

    def _begin(self, run_seed: int) -> None:
        self._run_seed, self._rewards = run_seed, Rewards()
        self._record: dict[Key, tuple[float, str]] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._begin(int(seed))
        return np.ones(1, np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        config = decode_action(self.objective.space, action)
        key = self.objective.space.key(config)
        if key not in self._record:
            self._record[key] = self._train(key)
        loss, reason = self._record[key]
        value, status = (None, "failed") if reason else (self.objective.sign * loss, "ok")
        info = {"config": config, "value": value, "status": status, "reason": reason}
        return np.ones(1, np.float32), self._rewards(loss), True, False, info

    def _train(self, key: Key) -> tuple[float, str]:
        try:
            with preserved_globals():
                losses = [self.objective.sign * step.score for step in self._trainings.run(key, self._run_seed)]
        except UsageError:
            raise
        except Exception:
            return math.inf, traceback.format_exc()
        return (min(losses), "") if losses else (math.inf, "The score is not finite.")


def make_env(objective: Any, space: Space | None = None, **form: Any) -> SearchEnv:
    """A Gymnasium environment for an objective. `form` may give `direction`, `max_steps` and `metric`."""
    return SearchEnv(single_goal(as_objective(objective, space, **form)))
