"""Stable-Baselines3's agents, driven by ask and tell instead of `learn`.

We fill an agent's buffer and call its `train`. The policy, the losses and the optimizer are SB3's.
"""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy

from hpo.contracts import Problem, Result
from hpo.strategies.elite import Elite
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.actions import Rewards, action_point, action_space, point_action
from searchspaces.checks import number
from searchspaces.space import Config, Space

Agent = TypeVar("Agent", bound=BaseAlgorithm)

NO_STATE = np.zeros(1, np.float32)
ELITE_SIZE = 10
MIN_LOG_STD = math.log(0.005)
MAX_LOG_STD = 0.0

# The first optimizer imports torch's compiler, which makes an empty cache folder. Nothing is compiled here.
if "TORCHINDUCTOR_CACHE_DIR" not in os.environ:
    torch.optim.SGD([torch.zeros(1)])
    with suppress(KeyError, OSError):
        Path(os.environ.pop("TORCHINDUCTOR_CACHE_DIR")).rmdir()


def build(
    algorithm: type[Agent], state_size: int, actions: gymnasium.Space, learning_rate: float, **settings: Any
) -> Agent:
    """An agent on the CPU that logs nowhere. Its environment only gives the shapes and is never stepped."""
    shapes: gymnasium.Env = gymnasium.Env()
    shapes.observation_space = Box(-np.inf, np.inf, (state_size,))
    shapes.action_space = actions
    agent = algorithm("MlpPolicy", shapes, learning_rate, device="cpu", **settings)
    agent.set_logger(Logger(folder=None, output_formats=[]))
    return agent


def act(agent: sb3.A2C, state: np.ndarray, space: Space, novelty: Novelty) -> tuple[np.ndarray, Config]:
    """Draw an action, moved if it is a repeat. Only the configuration is clipped: `train` needs the draw."""
    with torch.no_grad():
        action = agent.policy.get_distribution(torch.from_numpy(state)[None]).sample()[0].numpy()
    point, config = novelty.near(action_point(space, action))
    return point_action(point), config


def train(
    agent: sb3.A2C,
    state: np.ndarray,
    actions: Sequence[np.ndarray],
    rewards: Sequence[float],
    next_state: np.ndarray,
) -> None:
    """One update from a rollout of actions that were all taken in `state`."""
    buffer = agent.rollout_buffer
    unused = torch.zeros(1)
    with torch.no_grad():
        value, next_value = agent.policy.predict_values(torch.from_numpy(np.stack([state, next_state])))
    buffer.reset()
    for action, reward in zip(actions, rewards, strict=True):
        # A2C recomputes log-probabilities. Marking each step as a start makes it an episode of its own.
        buffer.add(state, action, np.array(reward), np.ones(1), value, unused)
    buffer.compute_returns_and_advantage(next_value, dones=np.zeros(1))
    agent.train()


def centre(policy: ActorCriticPolicy, point: np.ndarray) -> None:
    """Move an untrained policy's mean to a point of the unit cube."""
    policy.get_parameter("action_net.bias").data.copy_(torch.from_numpy(point_action(point)))


def rollout_size(problem: Problem, actors: int = 1) -> int:
    """Short rollouts learn sooner and long ones more surely, so they grow with the budget."""
    return min(max(round(0.6 * math.sqrt(problem.expected_trials() / actors)) + 1, 4), 12)


class Actor:
    """A linear Gaussian policy over the shared action encoding. Each trial is an episode of one step.

    Actors that share `novelty` and `rewards` avoid each other's proposals and rank on one scale.
    """

    def __init__(
        self,
        problem: Problem,
        novelty: Novelty,
        rewards: Rewards,
        rollout: int,
        learning_rate: float,
        std: float,
    ) -> None:
        self._space = problem.space
        self._novelty = novelty
        self._rewards = rewards
        self.agent = build(
            sb3.A2C,
            len(NO_STATE),
            action_space(problem.space),
            number("learning_rate", learning_rate, 0, 1),
            n_steps=count("rollout", rollout, 2),
            gamma=0.0,
            normalize_advantage=True,
            policy_kwargs={"net_arch": [], "log_std_init": math.log(number("std", std, 0.005, 1))},
        )
        self._rollout: list[tuple[np.ndarray, float]] = []
        self._first_std = std
        self._elite = Elite(problem.space, ELITE_SIZE)

    def adopt(self, result: Result) -> None:
        """Centre the policy on the best adopted point, wide enough to reach the next best.

        It cannot be trained on them, as A2C learns only from its own policy's actions.
        """
        self._novelty.claim(result.config)
        if self._elite.add(result):
            centre(self.agent.policy, self._elite.points[0])
            std = 2 * self._elite.spread(self._first_std / 2)  # actions span twice the unit cube
            self.agent.policy.log_std.data.fill_(math.log(std))

    def act(self) -> tuple[np.ndarray, Config]:
        return act(self.agent, NO_STATE, self._space, self._novelty)

    def learn(self, action: np.ndarray, loss: float, policy: ActorCriticPolicy) -> bool:
        """Add a step to the rollout. If that fills it, train `policy` on it and return True."""
        self._rewards.record(loss)
        self._rollout.append((action, loss))
        if len(self._rollout) < self.agent.n_steps:
            return False
        actions, losses = zip(*self._rollout, strict=True)
        self._rollout.clear()
        if min(losses) < max(losses):
            train(self.agent, NO_STATE, actions, [self._rewards.rank(loss) for loss in losses], NO_STATE)
        else:  # a plateau, or nothing but failures, gives no gradient, so search more widely
            policy.log_std.data.add_(0.3)
        with torch.no_grad():
            policy.log_std.clamp_(MIN_LOG_STD, MAX_LOG_STD)
            # Beyond the bounds every action is clipped to the same value, and no gradient leads back.
            policy.get_parameter("action_net.bias").clamp_(-1, 1)
        return True
