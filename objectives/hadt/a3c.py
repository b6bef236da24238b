"""Asynchronous advantage actor-critic (Mnih and others, 2016) on a table.

A row is a state, a class is an action, and the reward is +1 for the right class and -1 for any other.
The next row does not depend on the action, so each episode has one step and nothing is discounted.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import types

from objectives.neural.adam import Adam
from objectives.neural.architecture import Architecture, Weights
from objectives.neural.network import Network
from objectives.neural.simd import array, kernel

# A smaller error cannot be told from rounding, and would only feed denormals to the backward pass.
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class A3cOptions:
    """How the workers train."""

    actors: int
    batch_size: int
    learning_rate: float
    entropy_weight: float
    supervised: bool
    """Whether the policy's loss is cross-entropy with the true class, in place of the policy gradient."""


class ActorCritic:
    """Workers that take turns at updating one shared model.

    Each acts on a batch with its own copy of the model, applies the gradient to the shared one, and then
    copies that. By its next turn, every other worker has moved the shared model on.
    """

    def __init__(self, architecture: Architecture, weights: Weights, rules: A3cOptions) -> None:
        self.rules = rules
        self.network = Network(architecture, weights, rules.batch_size)  # holds the copy whose turn it is
        self.shared = self.network.parameters.copy()
        self.copies = np.tile(self.shared, (rules.actors, 1))
        self.adam = Adam(len(self.shared), rules.learning_rate)

    def train_epoch(
        self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, class_weights: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        """Deals the rows out to the workers in a random order.

        Returns the unweighted mean loss, or NaN if training diverged, and each row's policy (rows, classes).
        """
        network = self.network
        rules = self.rules
        outputs = self.network.architecture.outputs
        order = rng.permutation(len(x))
        draws = rng.random(len(x), np.float32)
        total = 0.0
        policy = np.empty((len(x), outputs - 1), np.float32)
        errors = np.empty((rules.batch_size, outputs), np.float32)
        for start in range(0, len(x), rules.batch_size):
            batch = order[start : start + rules.batch_size]
            copy = self.copies[self.adam.steps % rules.actors]
            network.parameters[:] = copy
            heads = network.forward(x.take(batch, 0), rng)
            total += act(heads, batch, y, draws, rules.entropy_weight, rules.supervised, policy, errors)
            if class_weights is not None:
                errors[: len(batch)] *= class_weights[y[batch], None]
            network.backward(errors[: len(batch)])
            self.adam.step(self.shared, network.gradient)
            copy[:] = self.shared
        return total / len(x) if np.isfinite(self.shared).all() else math.nan, policy

    def weights(self) -> Weights:
        return self.network.unpack(self.shared)


_LABELS = types.Array(types.int32, 1, "A", readonly=True)


@kernel(array(2), array(1, types.intp), _LABELS, array(1), types.float32, types.boolean, array(2), array(2))
def act(
    heads: np.ndarray,
    batch: np.ndarray,
    labels: np.ndarray,
    draws: np.ndarray,
    entropy_weight: float,
    supervised: bool,
    policy: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Samples an action for each row of heads (rows, classes + 1), and returns the summed loss.

    A row's loss is `-advantage * log p(action) + advantage**2 / 2 - entropy_weight * entropy`, where the first
    advantage is a constant. `batch` (rows) points into `labels`, the uniform `draws` and `policy` (all, classes).
    Writes the rows' `policy`, and the mean loss's `gradient` by `heads`.
    """
    rows = len(heads)
    classes = policy.shape[1]
    loss = 0.0
    one = np.float32(1)
    share = np.float32(1 / len(heads))
    for row in range(rows):
        logits = heads[row]
        at = batch[row]
        p = policy[at]
        top = logits[0]
        total = np.float32(0)
        for i in range(classes):
            top = max(top, logits[i])
        for i in range(classes):
            p[i] = math.exp(max(logits[i] - top, np.float32(-40)))
            total += p[i]
        log_total = top + math.log(total)
        entropy = np.float32(0)
        below = np.float32(0)
        action = 0
        for i in range(classes):
            p[i] /= total
            entropy -= p[i] * (logits[i] - log_total)
            below += p[i]
            action += below <= draws[at]
        action = min(action, classes - 1)
        advantage = (one if action == labels[at] else -one) - logits[classes]
        chosen, weight = (labels[at], one) if supervised else (action, advantage)
        loss += weight * (log_total - logits[chosen]) + advantage * advantage / 2 - entropy_weight * entropy
        for i in range(classes):
            error = weight * (p[i] - np.float32(i == chosen))
            error += entropy_weight * p[i] * (logits[i] - log_total + entropy)
            gradient[row, i] = 0 if abs(error) < _NEGLIGIBLE else error * share
        gradient[row, classes] = -advantage * share
    return loss
