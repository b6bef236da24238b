"""Deep Q-learning on Stable-Baselines3."""

from collections import deque
from dataclasses import replace

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.utils import polyak_update

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.sb3 import build
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.actions import Rewards
from searchspaces.checks import number
from searchspaces.errors import UsageError

MEMORY = 256
"""How many of the latest trials are replayed."""
FINAL_EXPLORATION = 0.15
MAX_DIMENSIONS = 200
"""The replay buffer grows with the square of the dimensions: 160 MB at this limit."""


class DQN:
    """Deep Q-learning (Stable-Baselines3), choosing one coordinate at a time.

    A trial is an episode. Each step picks one of `bins` intervals for the next coordinate, knowing the
    earlier ones, and earns the trial's reward. `updates` gradient steps follow each result.
    """

    algorithm = sb3.DQN

    def __init__(
        self,
        problem: Problem,
        learning_rate: float = 0.01,
        bins: int = 10,
        updates: int = 2,
        discount: float = 0.3,
    ) -> None:
        self._rng = problem.rng
        self._dimensions = problem.space.dimensions
        if self._dimensions > MAX_DIMENSIONS:
            raise UsageError(f"Q-learning takes up to {MAX_DIMENSIONS} dimensions, not {self._dimensions}. Use a2c.")
        self._bins = count("bins", bins, 2, 1000)
        self._updates = count("updates", updates, 1, 1000)
        self._novelty = Novelty(problem)
        self._rewards = Rewards()
        self._exploring_trials = min(problem.expected_trials() / 2, MEMORY)
        self.agent = build(
            self.algorithm,
            2 * max(self._dimensions, 1),
            Discrete(bins),
            number("learning_rate", learning_rate, 0, 1),
            buffer_size=MEMORY * max(self._dimensions, 1),
            gamma=number("discount", discount, 0, 1),
            policy_kwargs={"net_arch": [64], "optimizer_kwargs": {"fused": True}},
        )
        self._losses: list[float] = []  # a ring, in the replay buffer's order
        self._told = 0
        self._space = problem.space
        self._adopted: deque[Result] = deque(maxlen=MEMORY)

    def adopt(self, result: Result) -> None:
        """Only as many as the memory holds are learned from, once they have all come."""
        self._novelty.claim(result.config)
        self._adopted.append(result)

    def ask(self) -> Proposal:
        while self._adopted:
            result = self._adopted.popleft()
            self.tell(replace(result, tag=self._space.encode(result.config)))
        exploration = max(1 - self._told / self._exploring_trials, FINAL_EXPLORATION)
        point = self._rng.random(self._dimensions)
        for step in np.flatnonzero(self._rng.random(self._dimensions) >= exploration).tolist():
            with torch.no_grad():
                best = int(self.agent.q_net(torch.from_numpy(self._state(point, step))[None]).argmax())
            point[step] = (best + point[step]) / self._bins
        point, config = self._novelty.near(point)
        return Proposal(config, tag=point)

    def tell(self, result: Result) -> None:
        if not self._dimensions:
            return
        buffer = self.agent.replay_buffer
        point = result.tag
        assert buffer is not None
        for step, action in enumerate(np.minimum(point * self._bins, self._bins - 1).astype(int)):
            done = np.array(step + 1 == len(point))
            buffer.add(self._state(point, step), self._state(point, step + 1), action, np.zeros(1), done, [{}])
        self._rewards.record(result.loss)
        slot = self._told % MEMORY
        self._losses[slot : slot + 1] = [result.loss]
        self._told += 1
        # Old trials are ranked again, as better ones have come. The power values a bin by its best trials.
        ranks = np.array([self._rewards.rank(loss) for loss in self._losses])
        buffer.rewards[: buffer.size(), 0] = (((ranks + 1) / 2) ** 4).repeat(len(point))
        self.agent.train(self._updates, batch_size=128)
        polyak_update(self.agent.q_net.parameters(), self.agent.q_net_target.parameters(), tau=0.1)

    def _state(self, point: np.ndarray, step: int) -> np.ndarray:
        """Which coordinate is next, one-hot, and those chosen before it, centred."""
        state = np.zeros((2, len(point)), np.float32)
        state[0, step : step + 1] = 1
        state[1, :step] = point[:step] - 0.5
        return state.ravel()
