"""The network that turns the two branches' probabilities into one answer."""

import numpy as np

from objectives.neural.adam import Adam
from objectives.neural.architecture import Architecture, Weights
from objectives.neural.network import Classifier

_TREES_SHARE = 2 / 3
_CONFIDENCE = 6.0  # the logit of a class that both branches are sure of
_NOISE = 0.1


def voting_weights(architecture: Architecture, rng: np.random.Generator) -> Weights:
    """Starting weights under which the network takes a weighted vote of the branches, plus a little noise.

    From random weights it would spend its first epochs learning which input is which class, and never
    learn that of a class with few rows.
    """
    (first, first_bias), (second, second_bias) = architecture.initial_weights(rng)
    units = len(first)
    classes = architecture.features // 2
    if units >= classes:  # each unit stands for one class
        members = np.eye(classes)[np.arange(units) % classes]
    else:  # each class has its own random half of the units
        members = rng.permuted(np.tile((-1.0) ** np.arange(units), (classes, 1)), axis=1).T
    members *= np.sqrt(_CONFIDENCE / (members > 0).sum(axis=0))
    first[:] = _NOISE * first + np.hstack([(1 - _TREES_SHARE) * members, _TREES_SHARE * members])
    second[:] = _NOISE * second + (members[:, 1] - members[:, 0] if classes == 2 else members.T)
    return [(first, first_bias), (second, second_bias)]


class Fusion(Classifier):
    """A classifier whose loss also has `l2` times the sum of its squared parameters."""

    def __init__(
        self, architecture: Architecture, weights: Weights, batch_size: int, learning_rate: float, l2: float
    ) -> None:
        super().__init__(architecture, weights, batch_size, learning_rate)
        self.adam = _PenalisedAdam(len(self.network.parameters), learning_rate, l2)


class _PenalisedAdam(Adam):
    def __init__(self, size: int, learning_rate: float, l2: float) -> None:
        super().__init__(size, learning_rate)
        self.l2 = l2

    def step(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        gradient += 2 * self.l2 * parameters
        super().step(parameters, gradient)
