"""The actor-critic of Qiu and others (2025), doi:10.3390/math13091459, on Stable-Baselines3's A2C."""

import math

import numpy as np
import stable_baselines3 as sb3
import torch

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.sb3 import act, build, centre, train
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import limit
from searchspaces.actions import Rewards, action_space
from searchspaces.checks import number
from searchspaces.errors import UsageError

MAX_FEATURE = 1e6


class PaperA2C:
    """Actor-critic (Stable-Baselines3) with the settings of Qiu and others (2025).

    The state is the objective's last observation, and every result makes one temporal-difference update.
    It stops after `patience` trials with no gain, or at a gradient norm below `tolerance`: by default
    never, or at 50 and 1e-6 if the run has no budget.
    """

    def __init__(
        self,
        problem: Problem,
        learning_rate: float = 3e-4,
        discount: float = 0.5,
        std: float = 0.4,
        patience: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        if tolerance is None:
            tolerance = 0 if problem.budget else 1e-6
        self._learning_rate = number("learning_rate", learning_rate, 0, 1)
        self._discount = number("discount", discount, 0, 1)
        self._log_std = math.log(number("std", std, 0.005, 1))
        self._patience = limit("patience", patience, math.inf if problem.budget else 50)
        self._tolerance = number("tolerance", tolerance, 0, math.inf)
        self._space = problem.space
        self._novelty = Novelty(problem)
        self._ranks = Rewards()
        self.agent: sb3.A2C | None = None
        self._state = np.ones(1, np.float32)
        self._scores_are_shares = True
        self._best = math.inf
        self._since_gain = 0
        self._stopped = False

    def ask(self) -> Proposal | None:
        if self._stopped:
            return None
        if self.agent is None:  # there is no state until a trial has succeeded
            middle = self._space.decode(np.full(self._space.dimensions, 0.5))
            return Proposal(middle if self._novelty.claim(middle) else self._novelty.anywhere()[1])
        action, config = act(self.agent, self._state, self._space, self._novelty)
        return Proposal(config, tag=(self._state, action))

    def tell(self, result: Result) -> None:
        reward = self._reward(result.loss)
        if math.isfinite(result.loss):
            self._observe(result)
        if self.agent is not None and result.tag is not None:
            state, action = result.tag
            train(self.agent, state, [action], [reward], self._state)
            gradients = [weights.grad for weights in self.agent.policy.parameters() if weights.grad is not None]
            self._stopped |= float(torch.nn.utils.get_total_norm(gradients)) < self._tolerance
        self._since_gain = 0 if result.loss < self._best else self._since_gain + 1
        self._best = min(self._best, result.loss)
        self._stopped |= self._since_gain >= self._patience

    def adopt(self, result: Result) -> None:
        """The policy starts at the best adopted point, in that trial's state."""
        self._novelty.claim(result.config)
        self._reward(result.loss)
        if result.loss < self._best:
            self._best = result.loss
            self.agent = None
            self._observe(result)

    def _reward(self, loss: float) -> float:
        """The score itself while all scores look like the paper's accuracies, else the shared rank."""
        self._ranks.record(loss)
        rank = self._ranks.rank(loss)
        if math.isinf(loss):
            return rank
        self._scores_are_shares &= -1 <= loss <= 0
        return -loss if self._scores_are_shares else rank

    def _observe(self, result: Result) -> None:
        if result.observation is not None and len(result.observation):
            if self.agent is not None and len(result.observation) != len(self._state):
                raise UsageError(
                    f"a2c-paper's state has {len(self._state)} numbers, but trial {result.trial} observed "
                    f"{len(result.observation)}. Give every trial an observation of one length, or use a2c."
                )
            self._state = np.nan_to_num(result.observation).clip(-MAX_FEATURE, MAX_FEATURE).astype(np.float32)
        if self.agent is None:
            self.agent = build(
                sb3.A2C,
                len(self._state),
                action_space(self._space),
                self._learning_rate,
                n_steps=1,
                gamma=self._discount,
                max_grad_norm=math.inf,
                use_rms_prop=False,
                policy_kwargs={"log_std_init": self._log_std},
            )
            # So slow a learner would stay long wherever it began: begin at a point that works.
            centre(self.agent.policy, self._space.encode(result.config))
