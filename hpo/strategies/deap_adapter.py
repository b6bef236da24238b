"""Individuals for DEAP's operators, without the process-wide classes of its `creator`."""

from collections.abc import Iterable

import numpy as np
from deap import base, tools

GRID = 2**40


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual:
    """A point of the unit cube and its fitness. Higher is fitter, so a failure's is -inf."""

    def __init__(self, genes: np.ndarray, fitness: float) -> None:
        self.genes, self.fitness = genes, Fitness((fitness,))


def resample(genes: Iterable[float], probability: float) -> np.ndarray:
    """Draw each gene afresh with this probability. DEAP does that to whole numbers only, hence the grid."""
    (ticks,) = tools.mutUniformInt([gene * GRID for gene in genes], 0, GRID, probability)
    return np.array(ticks, dtype=float) / GRID
