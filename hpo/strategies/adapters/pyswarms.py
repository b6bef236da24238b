"""A swarm on pyswarms' backend, with the library's side effects contained."""

import math
from unittest.mock import patch

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.elite import Elite
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.checks import number

# Importing pyswarms, or building any of these, configures logging: it would close the caller's handlers
# and write ./report.log. The three objects keep nothing that a swarm reads, so all swarms share them.
with patch("logging.config.dictConfig"):
    from pyswarms import backend
    from pyswarms.backend.topology import Star

    STAR = Star()
    CLIP = backend.BoundaryHandler("nearest")
    UNCLAMPED = backend.VelocityHandler("unmodified")


class Particles:
    """Particles in the unit cube, at rest at first, that move one at a time or all together."""

    def __init__(
        self, problem: Problem, novelty: Novelty, size: int, inertia: float, cognitive: float, social: float
    ) -> None:
        self._rng = problem.rng
        self._novelty = novelty
        position = problem.rng.random((count("particles", size, 2), problem.space.dimensions))
        self._first_position = position.copy()
        self._elite = Elite(problem.space, size)
        self.swarm = backend.Swarm(
            position=position,
            velocity=np.zeros_like(position),
            pbest_pos=position.copy(),
            pbest_cost=np.full(size, math.inf),
            options={
                "w": number("inertia", inertia, 0, 1),
                "c1": number("cognitive", cognitive, 0, 4),
                "c2": number("social", social, 0, 4),
            },
        )

    def adopt(self, result: Result) -> None:
        """The best adopted points become the particles' best positions.

        Once there is one for every particle, they also start from there, towards their random first positions.
        """
        self._novelty.claim(result.config)
        swarm = self.swarm
        elite = self._elite
        if not elite.add(result):
            return
        swarm.pbest_pos[: len(elite.points)] = elite.points
        swarm.pbest_cost[: len(elite.points)] = elite.losses
        swarm.best_pos = elite.points[0]
        swarm.best_cost = elite.losses[0]
        if elite.full:
            swarm.velocity = (self._first_position - swarm.pbest_pos) * elite.spread(most=0.25)
            swarm.position = (swarm.pbest_pos + swarm.velocity).clip(0, 1)

    def propose(self, particle: int) -> Proposal:
        """Where this particle is, tagged with its number."""
        self.swarm.position[particle], config = self._novelty.near(self.swarm.position[particle])
        return Proposal(config, tag=particle)

    def record(self, result: Result) -> None:
        """Update the particle's best position and the swarm's."""
        swarm = self.swarm
        swarm.current_cost = np.full(swarm.n_particles, math.inf)
        swarm.current_cost[result.tag] = result.loss
        swarm.pbest_pos, swarm.pbest_cost = backend.compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = STAR.compute_gbest(swarm)

    def move(self, which: int | slice) -> None:
        """Move one step or, if no trial has succeeded yet, start again elsewhere."""
        swarm = self.swarm
        if math.isinf(swarm.best_cost):
            swarm.position[which] = self._rng.random(swarm.position[which].shape)
            return
        # A particle that has only failed must not be drawn back to where it started.
        swarm.pbest_pos[np.isinf(swarm.pbest_cost)] = swarm.best_pos
        swarm.velocity[which] = STAR.compute_velocity(swarm, None, UNCLAMPED)[which]
        swarm.position[which] = STAR.compute_position(swarm, (0.0, 1.0), CLIP)[which]
