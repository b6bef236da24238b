"""Asynchronous particle swarm optimization on pyswarms' backend."""

import math
from collections import deque

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.pyswarms import Particles
from hpo.strategies.novelty import Novelty
from searchspaces.parameters import Categorical

FEW_VALUES = 16


class PSO:
    """Particle swarm (pyswarms): asynchronous, sized to the budget.

    A particle moves again as soon as its own result is in. It keeps `inertia` of its velocity, and is pulled
    towards its own best position by `cognitive` and towards the swarm's by `social`.
    """

    def __init__(
        self,
        problem: Problem,
        particles: int | None = None,
        inertia: float = 0.45,
        cognitive: float = 1.5,
        social: float = 1.5,
    ) -> None:
        if particles is None:
            sized = min(max(round(0.75 * math.sqrt(problem.expected_trials())), 3), 50)
            particles = max(sized, problem.parallel)
        self._particles = Particles(problem, Novelty(problem), particles, inertia, cognitive, social)
        self._rng = problem.rng
        self._unstarted = deque(range(particles))
        self._idle: deque[int] = deque()
        # A swarm that has settled on one value of a coarse parameter feels no pull to try another.
        coarse = [
            isinstance(p, Categorical) or p.size <= FEW_VALUES
            for p in problem.space.values()
            for _ in range(p.dimensions)
        ]
        self._redraw_chances = np.array(coarse) * 0.5 / max(len(coarse), 1)

    def ask(self) -> Proposal | None:
        if self._unstarted:
            return self._particles.propose(self._unstarted.popleft())
        if not self._idle:
            return None
        particle = self._idle.popleft()
        swarm = self._particles.swarm
        self._particles.move(particle)
        position = swarm.position[particle]
        swarm.velocity[particle, (position == 0) | (position == 1)] *= -0.5  # or it would stay on the boundary
        redrawn = self._rng.random(len(position)) < self._redraw_chances
        position[redrawn] = self._rng.random(redrawn.sum())
        return self._particles.propose(particle)

    def tell(self, result: Result) -> None:
        self._particles.record(result)
        self._idle.append(result.tag)

    def adopt(self, result: Result) -> None:
        self._particles.adopt(result)
