"""Test functions with known optima, for comparing strategies in seconds."""

import math
from itertools import pairwise

import numpy as np

from searchspaces.checks import whole_number
from searchspaces.parameters import Categorical, Float, Int, Ordinal, Simplex
from searchspaces.space import Config, Space


class Branin:
    """Branin's function: two parameters and three equal minima."""

    direction = "minimize"
    optimum = 5 / (4 * math.pi)
    score_range = (optimum, None)
    space = Space(x1=Float(-5, 10), x2=Float(0, 15))

    def __call__(self, config: Config) -> float:
        x1, x2 = config["x1"], config["x2"]
        valley = x2 - 5.1 * x1**2 / (4 * math.pi**2) + 5 * x1 / math.pi - 6
        return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x1) + 10


class Hartmann6:
    """Hartmann's function: six parameters and several wells, the deepest two nearly level."""

    direction = "minimize"
    optimum = -3.32236801141552
    score_range = (optimum, 0.0)
    space = Space({f"x{number}": Float(0, 1) for number in range(1, 7)})

    _depths = np.array([1.0, 1.2, 3.0, 3.2])
    _steepness = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    _centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )

    def __call__(self, config: Config) -> float:
        x = np.array([config[name] for name in self.space])
        return float(-self._depths @ np.exp(-(self._steepness * (x - self._centres) ** 2).sum(axis=1)))


class Rosenbrock:
    """Rosenbrock's function: a narrow, curved valley in any number of dimensions."""

    direction = "minimize"
    optimum = 0.0
    score_range = (optimum, None)

    def __init__(self, dimensions: int = 4) -> None:
        dimensions = whole_number("dimensions", dimensions, 2, 10_000)
        self.space = Space({f"x{number}": Float(-2.048, 2.048) for number in range(1, dimensions + 1)})

    def __call__(self, config: Config) -> float:
        x = [config[name] for name in self.space]
        return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


class Mixed:
    """A made-up network's loss, with every parameter type and two pairs of parameters that interact."""

    direction = "minimize"
    optimum = 0.0
    score_range = (optimum, None)
    space = Space(
        learning_rate=Float(1e-5, 1e-1, log=True),
        dropout=Float(0, 0.8),
        layers=Int(1, 8),
        batch_size=Int(8, 512, log=True),
        units=Ordinal([16, 32, 64, 128, 256]),
        activation=Categorical(["relu", "sigmoid", "gelu", "tanh"]),
        pooling=Simplex(3),
    )

    def __call__(self, config: Config) -> float:
        batch = math.log2(config["batch_size"] / 32)
        width = math.log2(config["units"] / 128)
        return (
            (math.log10(config["learning_rate"] / 5e-3) - 0.15 * batch) ** 2 / 4
            + 3 * (config["dropout"] - 0.2 - 0.04 * width) ** 2
            + (config["layers"] - 6) ** 2 / 25
            + batch**2 / 20
            + width**2 / 12
            + {"relu": 0.0, "sigmoid": 0.5, "gelu": 0.15, "tanh": 0.3}[config["activation"]]
            + math.dist(config["pooling"], (0.6, 0.1, 0.3)) ** 2
        )


class SimplexBowl:
    """The squared distance from a mix of weights to one in which each weight is three times the last."""

    direction = "minimize"
    optimum = 0.0
    score_range = (optimum, None)

    def __init__(self, weights: int = 3) -> None:
        weights = whole_number("weights", weights, 2, 10_000)
        self.space = Space(weights=Simplex(weights))
        shares = [3.0**-number for number in reversed(range(weights))]
        self._target = (np.array(shares) / sum(shares)).tolist()

    def __call__(self, config: Config) -> float:
        return math.dist(config["weights"], self._target) ** 2
