"""Advantage actor-critic on Stable-Baselines3."""

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.sb3 import Actor, rollout_size
from hpo.strategies.novelty import Novelty
from searchspaces.actions import Rewards


class A2C:
    """Advantage actor-critic (Stable-Baselines3), sized to the budget.

    A Gaussian policy starts at the centre with deviation `std`, where actions run from -1 to 1. It is
    updated after every `rollout` results, and goes on proposing while results are pending.
    """

    def __init__(
        self, problem: Problem, learning_rate: float = 0.035, rollout: int | None = None, std: float = 0.4
    ) -> None:
        if rollout is None:
            rollout = rollout_size(problem)
        self._actor = Actor(problem, Novelty(problem), Rewards(), rollout, learning_rate, std)

    def ask(self) -> Proposal:
        action, config = self._actor.act()
        return Proposal(config, tag=action)

    def tell(self, result: Result) -> None:
        self._actor.learn(result.tag, result.loss, self._actor.agent.policy)

    def adopt(self, result: Result) -> None:
        self._actor.adopt(result)
