"""NSGA-II (Deb and others, 2002) on DEAP's operators."""

import math
from dataclasses import replace

from deap import base, tools

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.deap import Individual, mutate, unordered_genes
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count


class NSGA2:
    """NSGA-II (DEAP): a genetic algorithm for several goals, which keeps a spread of the best trade-offs.

    Survivors are chosen each time that `population` more results have come, so no worker waits for a generation.
    """

    several_goals = True

    def __init__(self, problem: Problem, population: int | None = None) -> None:
        if population is None:
            population = min(max(round(math.sqrt(problem.expected_trials())), 4), 100)
        self._size = count("population", population, 2)
        self._space = problem.space
        self._rng = problem.rng
        self._fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * problem.goals})
        self._novelty = Novelty(problem)
        self._unordered = unordered_genes(problem.space)
        self._parents: list[Individual] = []
        self._children: list[Individual] = []

    def ask(self) -> Proposal:
        if not self._parents:
            return Proposal(self._novelty.anywhere()[1])
        mother, father = self._tournament(), self._tournament()
        child, _ = tools.cxUniform(mother.genes.copy(), father.genes.copy(), 0.5)
        rate = min(1.5 / max(self._space.dimensions, 1), 0.5)
        return Proposal(self._novelty.near(mutate(child, self._unordered, rate))[1])

    def _tournament(self) -> Individual:
        """The better of two by dominance, else the less crowded."""
        a, b = (self._parents[index] for index in self._rng.integers(len(self._parents), size=2))
        if a.fitness.dominates(b.fitness):
            return a
        if b.fitness.dominates(a.fitness):
            return b
        return max((a, b), key=lambda one: one.fitness.crowding_dist)

    def tell(self, result: Result) -> None:
        if result.loss < math.inf and not result.repeat:
            self._children.append(Individual(self._space.encode(result.config), self._fitness(result.goal_losses)))
        if len(self._children) >= self._size:
            self._parents = tools.selNSGA2(self._parents + self._children, self._size)
            self._children = []

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        self.tell(replace(result, repeat=False))
