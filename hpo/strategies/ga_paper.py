"""The genetic algorithm of Kilichev and Kim (2023), doi:10.3390/math11173724, on DEAP's operators."""

import math
from collections import deque

import numpy as np
from deap import tools

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.deap import Individual, resample
from hpo.strategies.novelty import PAPER_PATIENCE, Novelty
from hpo.strategies.options import count, limit
from searchspaces.checks import number


class PaperGA:
    """Genetic algorithm (DEAP) with the settings of Kilichev and Kim (2023).

    Each generation breeds half a population of children, which replace the worst. It stops after
    `generations`: by default never, or after the paper's 10 if the run has no budget.
    """

    def __init__(
        self, problem: Problem, population: int = 20, mutation: float = 0.1, generations: int | None = None
    ) -> None:
        size = count("population", population, 2)
        self._size = size
        self._space = problem.space
        self._children = size // 2
        self._mutation = number("mutation", mutation, 0, 1)
        self._generations_left = limit("generations", generations, math.inf if problem.budget else 10)
        self._rng = problem.rng
        self._dimensions = problem.space.dimensions
        self._novelty = Novelty(problem, PAPER_PATIENCE)
        self._population: list[Individual] = []
        self._unproposed = deque(self._rng.random((size, self._dimensions)))
        self._pending = 0

    def ask(self) -> Proposal | None:
        if not self._unproposed:
            if self._pending or not self._generations_left:
                return None
            self._generations_left -= 1
            self._unproposed.extend(self._breed())
            self._population = tools.selBest(self._population, len(self._population) - self._children)
        genes, config = self._novelty.near(self._unproposed.popleft())
        self._pending += 1
        return Proposal(config, tag=genes)

    def tell(self, result: Result) -> None:
        self._pending -= 1
        self._population.append(Individual(result.tag, -result.loss))

    def adopt(self, result: Result) -> None:
        """The best adopted results take the place of the first generation's random individuals."""
        self._novelty.claim(result.config)
        if math.isfinite(result.loss):
            individual = Individual(self._space.encode(result.config), -result.loss)
            self._population = tools.selBest([*self._population, individual], self._size)
            if self._unproposed:
                self._unproposed.pop()

    def _breed(self) -> list[np.ndarray]:
        wheel = [one for one in self._population if math.isfinite(one.fitness.values[0])]
        if not wheel:
            return list(self._rng.random((self._children, self._dimensions)))
        scores = np.array([one.fitness.values[0] for one in wheel])
        if scores.min() <= 0:
            # A roulette wheel needs positive shares, as the paper's accuracies are. Ranks stand in.
            ranks = np.sort(scores).searchsorted(scores, side="right")
            wheel = [Individual(one.genes, rank) for one, rank in zip(wheel, ranks, strict=True)]
        parents = [one.genes.copy() for one in tools.selRoulette(wheel, 2 * self._children)]
        return [
            resample(tools.cxUniform(mother, father, 0.5)[0], self._mutation)
            for mother, father in zip(parents[::2], parents[1::2], strict=True)
        ]
