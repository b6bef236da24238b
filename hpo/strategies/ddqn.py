"""Double deep Q-learning (van Hasselt, Guez and Silver, 2016) on Stable-Baselines3's DQN."""

import stable_baselines3 as sb3
import torch

from hpo.strategies.dqn import DQN


class DoubleAgent(sb3.DQN):
    """A DQN whose online network picks the next action, which the target network then values."""

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        # DQN takes the maximum of the target network's values. Leave it only the online network's choice.
        with self.q_net_target.register_forward_hook(self._online_choice):
            super().train(gradient_steps, batch_size)

    def _online_choice(
        self, target: torch.nn.Module, inputs: tuple[torch.Tensor], values: torch.Tensor
    ) -> torch.Tensor:
        return values.gather(1, self.q_net(*inputs).argmax(dim=1, keepdim=True))


class DoubleDQN(DQN):
    """Double deep Q-learning (on Stable-Baselines3's DQN), with the options of `dqn`."""

    algorithm = DoubleAgent
