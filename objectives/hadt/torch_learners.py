"""`a3c.ActorCritic` and `fusion.Fusion` on a torch device."""

import math

import numpy as np
import torch

from objectives.hadt.a3c import A3cOptions
from objectives.neural.adam import BETAS, EPSILON
from objectives.neural.architecture import Architecture, Weights
from objectives.neural.torch_network import TorchClassifier, TorchNetwork, repeatable, weighted


class TorchActorCritic:
    def __init__(self, architecture: Architecture, weights: Weights, rules: A3cOptions, device: str) -> None:
        self.rules = rules
        self.device = device
        self.turns = 0
        self.shared, *self.copies = (TorchNetwork(architecture, weights).to(device) for _ in range(rules.actors + 1))
        self.adam = torch.optim.Adam(self.shared.parameters(), rules.learning_rate, BETAS, EPSILON, fused=True)

    def train_epoch(
        self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, class_weights: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        order = rng.permutation(len(x))
        draws = rng.random(len(x), np.float32)
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        columns = (torch.tensor(a[order], device=self.device).split(self.rules.batch_size) for a in (x, y, draws))
        total = torch.zeros((), device=self.device)
        policies = []
        with repeatable():
            for states, labels, uniform in zip(*columns, strict=True):
                copy = self.copies[self.turns % len(self.copies)]
                heads = weighted(copy(states, generator), labels, class_weights)
                losses, policy = self._act(heads, labels.long(), uniform)
                gradients = torch.autograd.grad(losses.mean(), list(copy.parameters()))
                for parameter, gradient in zip(self.shared.parameters(), gradients, strict=True):
                    parameter.grad = gradient.contiguous()
                self.adam.step()
                self.adam.zero_grad()
                copy.load_state_dict(self.shared.state_dict())
                self.turns += 1
                total += losses.detach().sum()
                policies.append(policy.detach())
        finite = all(parameter.isfinite().all() for parameter in self.shared.parameters())
        return total.item() / len(x) if finite else math.nan, torch.cat(policies).numpy(force=True)[order.argsort()]

    def weights(self) -> Weights:
        return self.shared.weights()

    def _act(self, heads: torch.Tensor, labels: torch.Tensor, draws: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each row's loss and policy."""
        logs = heads[:, :-1].log_softmax(1)
        policy = logs.exp()
        actions = (policy.cumsum(1)[:, :-1] <= draws[:, None]).sum(1)
        advantage = torch.where(actions == labels, 1.0, -1.0) - heads[:, -1]
        chosen, weight = (labels, 1.0) if self.rules.supervised else (actions, advantage.detach())
        negative_log_probability = -logs.gather(1, chosen[:, None])[:, 0]
        entropy = -(policy * logs).sum(1)
        return weight * negative_log_probability + advantage**2 / 2 - self.rules.entropy_weight * entropy, policy


class TorchFusion(TorchClassifier):
    def __init__(
        self, architecture: Architecture, weights: Weights, batch_size: int, rate: float, l2: float, device: str
    ) -> None:
        super().__init__(architecture, weights, batch_size, rate, device)
        self.adam.param_groups[0]["weight_decay"] = 2 * l2
