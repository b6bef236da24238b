"""Individuals for DEAP's operators, without the process-wide classes of its `creator`."""

from collections.abc import Iterable

import numpy as np
from deap import base, tools

from searchspaces.parameters import Categorical
from searchspaces.space import Space

GRID = 2**40
CROWDING = 5
"""DEAP's `eta`: the higher it is, the shorter a mutation's step."""


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual:
    """A point of the unit cube and its fitness. Higher is fitter, so a failure's is -inf."""

    def __init__(self, genes: np.ndarray, fitness: float | base.Fitness) -> None:
        self.genes = genes
        self.fitness = fitness if isinstance(fitness, base.Fitness) else Fitness((fitness,))


def resample(genes: Iterable[float], probability: float) -> np.ndarray:
    """Draw each gene afresh with this probability. DEAP does that to whole numbers only, hence the grid."""
    (ticks,) = tools.mutUniformInt([gene * GRID for gene in genes], 0, GRID, probability)
    return np.array(ticks, dtype=float) / GRID


def unordered_genes(space: Space) -> np.ndarray:
    return np.array([isinstance(p, Categorical) for p in space.values() for _ in range(p.dimensions)], dtype=bool)


def mutate(genes: np.ndarray, unordered: np.ndarray, rate: float) -> np.ndarray:
    """No category is nearer than another, so those genes are redrawn, at half the rate. The others step."""
    genes[unordered] = resample(genes[unordered], rate / 2)
    (genes[~unordered],) = tools.mutPolynomialBounded(genes[~unordered], CROWDING, 0, 1, rate)
    return genes
