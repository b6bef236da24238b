"""Asynchronous advantage actor-critic (Mnih and others, 2016), built from Stable-Baselines3's A2C."""

from collections import deque
from functools import partial

from stable_baselines3.common.policies import ActorCriticPolicy

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.adapters.sb3 import Actor, rollout_size
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.actions import Rewards


class SharedStep:
    """Stands in for an actor's optimizer: the gradient of its stale copy steps the shared policy."""

    def __init__(self, copy: ActorCriticPolicy, shared: ActorCriticPolicy) -> None:
        self._copy = copy
        self._shared = shared
        self.param_groups = shared.optimizer.param_groups
        self.zero_grad = copy.zero_grad

    def step(self) -> None:
        for stale, current in zip(self._copy.parameters(), self._shared.parameters(), strict=True):
            current.grad = stale.grad
        self._shared.optimizer.step()


class A3C:
    """Asynchronous advantage actor-critic (on Stable-Baselines3's A2C).

    `actors` take turns to propose. Each copies the shared policy, collects a rollout with that copy, and
    applies its gradient as soon as its own results are in. If all are waiting, another actor joins.
    The other options are those of `a2c`.
    """

    def __init__(
        self,
        problem: Problem,
        actors: int = 2,
        learning_rate: float = 0.035,
        rollout: int | None = None,
        std: float = 0.4,
    ) -> None:
        count("actors", actors, 1, 1000)
        if rollout is None:
            rollout = rollout_size(problem, actors)
        self._new_actor = partial(Actor, problem, Novelty(problem), Rewards(), rollout, learning_rate, std)
        self._shared = self._new_actor()
        self.policy = self._shared.agent.policy
        # The actors that can propose, each with the steps it has taken in its rollout.
        self._ready = deque((self._add_actor(), 0) for _ in range(actors))

    def ask(self) -> Proposal:
        actor, taken = self._ready.popleft() if self._ready else (self._add_actor(), 0)
        if not taken:
            actor.agent.policy.load_state_dict(self.policy.state_dict())
        if taken + 1 < actor.agent.n_steps:
            self._ready.append((actor, taken + 1))
        action, config = actor.act()
        return Proposal(config, tag=(actor, action))

    def tell(self, result: Result) -> None:
        actor, action = result.tag
        if actor.learn(action, result.loss, self.policy):
            self._ready.append((actor, 0))

    def adopt(self, result: Result) -> None:
        self._shared.adopt(result)

    def _add_actor(self) -> Actor:
        actor = self._new_actor()
        actor.agent.policy.optimizer = SharedStep(actor.agent.policy, self.policy)  # type: ignore[assignment]
        return actor
