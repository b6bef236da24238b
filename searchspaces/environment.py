"""Objectives as Gymnasium environments: one in which an episode is a trial, and one in which it is a whole search."""

import math
import traceback
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from searchspaces.actions import Rewards, action_space, decode_action
from searchspaces.errors import UsageError
from searchspaces.history import History, observation_space
from searchspaces.objective import Objective
from searchspaces.randomness import preserved_globals
from searchspaces.space import Config, Key
from searchspaces.training import Trainings

REFERENCE_TRIALS = 32
"""Random trials of each task, run once, that set the scale of its rewards."""

Transition = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class _Task:
    """Scores an objective's configurations as a run with one seed would. It trains no configuration twice."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._trainings = Trainings(objective)
        self.start_run(0)

    def start_run(self, seed: int) -> None:
        self._seed = seed
        self._results: dict[Key, tuple[float, str]] = {}

    def evaluate(self, config: Config) -> tuple[float, dict[str, Any]]:
        """Return the loss, which is infinite for a failure, and the `info` for Gymnasium's `step`."""
        key = self.objective.space.key(config)
        if key not in self._results:
            self._results[key] = self._train(key, self._seed)
        loss, reason = self._results[key]
        if reason:
            return loss, {"config": config, "value": None, "status": "failed", "reason": reason}
        return loss, {"config": config, "value": self.objective.sign * loss, "status": "ok", "reason": ""}

    def _train(self, key: Key, seed: int) -> tuple[float, str]:
        try:
            with preserved_globals():
                losses = [self.objective.sign * step.score for step in self._trainings.run(key, seed)]
        except UsageError:
            raise
        except Exception:
            return math.inf, traceback.format_exc()
        return (min(losses), "") if losses else (math.inf, "The score is not finite.")

    def quality(self, loss: float) -> float:
        """A loss on a scale that all tasks share: 1 at the median of random trials and 2 at the best of them.

        Below the median it falls towards 0, which is the quality of a failure, so that no outlier swamps the rest.
        """
        median, unit = self._scale
        lead = (median - loss) / unit
        return 1 + lead if lead >= 0 else 1 / (1 - lead)

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """The median loss of random trials, and its distance from their best loss."""
        space = self.objective.space
        rng = np.random.default_rng(0)
        keys = dict.fromkeys(space.key(space.sample(rng)) for _ in range(REFERENCE_TRIALS))
        outcomes = [self._train(key, 0) for key in keys]
        losses = [loss for loss, reason in outcomes if not reason]
        if not losses:
            raise UsageError(
                f"{len(keys)} random trials of {self.objective.name} all failed, so its rewards have no scale. "
                f"The first failed with:\n{outcomes[0][1]}"
            )
        median = float(np.median(losses))
        return median, (median - min(losses)) or (max(losses) - median) or 1.0


class SearchEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Each episode is one trial: the action is a configuration, and the reward rises with its score.

    The observation is a constant. `info` holds `config`, `value` (None for a failure), `status` and `reason`.
    `reset(seed=...)` starts a new run, whose trials score as they do under that seed in any study.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.action_space = action_space(objective.space)
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (1,), np.float32)
        self._task = _Task(objective)
        self._rewards = Rewards()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._task.start_run(int(seed))
            self._rewards = Rewards()
        return np.ones(1, np.float32), {}

    def step(self, action: np.ndarray) -> Transition:
        loss, info = self._task.evaluate(decode_action(self.objective.space, action))
        return np.ones(1, np.float32), self._rewards.record(loss), True, False, info


class WholeSearchEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Each episode is a search of `trials` trials, on a task that is drawn from `objectives`.

    The observation is the `History`, an action is a move from the best point so far, and the reward is the gain in
    the best quality. `info` is that of `SearchEnv`, with the `task`'s name and the episode's `best` value.
    """

    def __init__(self, objectives: Sequence[Objective], trials: int) -> None:
        first = objectives[0]
        for other in objectives:
            if other.space.dimensions != first.space.dimensions:
                raise UsageError(
                    f"An environment's tasks share one action space, but {first.name} has {first.space.dimensions} "
                    f"dimensions and {other.name} has {other.space.dimensions}."
                )
        self.objectives = objectives
        self.trials = trials
        self.action_space = action_space(first.space)
        self.observation_space = observation_space(first.space)
        self._tasks = [_Task(objective) for objective in objectives]
        self._trials_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._task = self._tasks[self.np_random.integers(len(self._tasks))]
        self._task.start_run(int(self.np_random.integers(2**31) if seed is None else seed))
        self._history = History(self._task.objective.space)
        self._trials_left = self.trials
        return self._history.observation(1.0), {"task": self._task.objective.name}

    def step(self, action: np.ndarray) -> Transition:
        if not self._trials_left:
            raise gymnasium.error.ResetNeeded("No search is under way. Call reset() to start one.")
        task = self._task
        history = self._history
        before = task.quality(history.best_loss)
        loss, info = task.evaluate(task.objective.space.decode(history.point(action)))
        history.add(info["config"], loss)
        self._trials_left -= 1
        best = None if math.isinf(history.best_loss) else task.objective.sign * history.best_loss
        observation = history.observation(self._trials_left / self.trials)
        reward = task.quality(history.best_loss) - before
        terminated = self._trials_left == 0
        return observation, reward, terminated, False, info | {"task": task.objective.name, "best": best}
