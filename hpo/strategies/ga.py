"""A steady-state genetic algorithm on DEAP's operators."""

import math
from dataclasses import replace

import numpy as np
from deap import tools

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.deap import Individual, mutate, unordered_genes
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.checks import number


class GA:
    """Genetic algorithm (DEAP): steady-state, sized to the budget.

    Each child is bred from the best `population` trials so far, so no worker waits for a generation.
    `tournament` individuals compete to be each parent, and `mutation` is the chance that a gene mutates.
    """

    def __init__(
        self,
        problem: Problem,
        population: int | None = None,
        tournament: int = 4,
        mutation: float | None = None,
    ) -> None:
        space = problem.space
        if population is None:
            population = min(max(round(0.6 * math.sqrt(problem.expected_trials())), 3), 100)
        if mutation is None:
            mutation = min(2.5 / max(space.dimensions, 1), 0.5)
        self._size = count("population", population, 2)
        self._tournament = count("tournament", tournament)
        self._mutation = number("mutation", mutation, 0, 1)
        self._space = space
        self._unordered = unordered_genes(space)
        self._novelty = Novelty(problem)
        self._population: list[Individual] = []
        self._asked = 0

    def ask(self) -> Proposal:
        self._asked += 1
        filling = self._asked <= self._size and len(self._population) < self._size
        if filling or len(self._population) < 2:
            genes, config = self._novelty.anywhere()
        else:
            genes, config = self._novelty.near(self._breed())
        return Proposal(config, tag=genes)

    def tell(self, result: Result) -> None:
        if math.isfinite(result.loss):
            # The newcomer goes first and so wins ties, which lets the population drift across a plateau.
            self._population = tools.selBest([Individual(result.tag, -result.loss), *self._population], self._size)

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        self.tell(replace(result, tag=self._space.encode(result.config)))

    def _breed(self) -> np.ndarray:
        mother, father = tools.selTournament(self._population, 2, self._tournament)
        child, _ = tools.cxUniform(mother.genes.copy(), father.genes.copy(), 0.5)
        return mutate(child, self._unordered, self._mutation)
