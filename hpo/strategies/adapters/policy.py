"""A trained Stable-Baselines3 agent as a strategy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from hpo.contracts import Problem, Proposal, Result, Strategy
from hpo.strategies.novelty import Novelty
from searchspaces.actions import action_point, action_space
from searchspaces.errors import UsageError
from searchspaces.history import History, observation_space

_ONE_TRIAL_OBSERVATION = np.ones(1, np.float32)


def policy_strategy(
    agent: BaseAlgorithm | str | Path, *, deterministic: bool = False, normalization: VecNormalize | None = None
) -> Callable[[Problem], Strategy]:
    """Make a strategy of an agent that was trained in an environment of `make_env`. It learns no further.

    Args:
        agent: A Stable-Baselines3 agent, or the file that its `save` wrote. Such a file can run code when it is
            read, so give only one that you trust.
        deterministic: Whether to take the policy's most likely action, instead of drawing one.
        normalization: The `VecNormalize` that the agent was trained with, which its file does not hold.
            By default it is the agent's own, if it has one.

    Returns:
        A strategy for spaces with as many dimensions as the agent's tasks had. It has its own copy of the weights.

    Example:
        >>> import hpo, stable_baselines3
        >>> agent = stable_baselines3.A2C("MlpPolicy", hpo.make_env("branin", trials=10)).learn(50)
        >>> len(hpo.optimize("branin", strategy=hpo.policy_strategy(agent), trials=10).trials)
        10
    """
    if isinstance(agent, BaseAlgorithm):
        attributes = vars(agent)
        weights = agent.policy.state_dict()
        normalization = normalization or agent.get_vec_normalize_env()
    elif isinstance(agent, str | Path):
        attributes, weights = _read(Path(agent).expanduser())
    else:
        raise UsageError(f"policy_strategy needs a Stable-Baselines3 agent or its saved file, not {agent!r}.")
    settings = {name: attributes[name] for name in ("observation_space", "action_space")} | attributes["policy_kwargs"]
    if attributes["use_sde"]:
        settings["use_sde"] = True
    return TrainedPolicy(
        policy_class=attributes["policy_class"],
        settings=settings,
        weights={name: tensor.detach().cpu().clone() for name, tensor in weights.items()},
        scaling=Scaling.of(normalization) if normalization and normalization.norm_obs else None,
        deterministic=deterministic,
    )


def _read(path: Path) -> tuple[dict[str, Any], Any]:
    try:
        attributes, weights, _ = load_from_zip_file(path, device="cpu")
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the agent in {path}: {error}") from None
    if not attributes or "policy" not in weights:
        raise UsageError(f"{path} holds no Stable-Baselines3 agent. Write one with agent.save(path).")
    return attributes, weights["policy"]


@dataclass(frozen=True)
class Scaling:
    """What a `VecNormalize` does to observations, without its environment."""

    mean: np.ndarray
    std: np.ndarray
    limit: float

    @classmethod
    def of(cls, wrapper: VecNormalize) -> "Scaling":
        statistics: Any = wrapper.obs_rms
        return cls(statistics.mean.copy(), np.sqrt(statistics.var + wrapper.epsilon), wrapper.clip_obs)

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return ((observation - self.mean) / self.std).clip(-self.limit, self.limit).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TrainedPolicy:
    """The policy of a trained agent (Stable-Baselines3), which learns no further."""

    __name__ = "policy"  # the strategy's name on a leaderboard

    policy_class: type[BasePolicy]
    settings: Mapping[str, Any]
    weights: Mapping[str, Any]
    scaling: Scaling | None
    deterministic: bool

    def __call__(self, problem: Problem) -> Strategy:
        return PolicyStrategy(problem, self)

    def build(self) -> BasePolicy:
        policy = self.policy_class(lr_schedule=lambda _: 0.0, **self.settings)
        policy.load_state_dict(self.weights)
        return policy


class PolicyStrategy:
    """Shows the policy what its environment would, and proposes its action, moved if that is a repeat."""

    def __init__(self, problem: Problem, trained: TrainedPolicy) -> None:
        self._policy = trained.build()
        self._scaling = trained.scaling
        self._deterministic = trained.deterministic
        self._space = problem.space
        self._check_shapes()
        self._episode_is_search = self._policy.observation_space.shape != _ONE_TRIAL_OBSERVATION.shape
        self._novelty = Novelty(problem)
        self._history = History(problem.space)
        self._trials = problem.expected_trials()
        self._asked = 0
        self._state: Any = None  # of a recurrent policy

    def _check_shapes(self) -> None:
        actions = self._policy.action_space
        observations = self._policy.observation_space
        if actions != action_space(self._space):
            raise UsageError(
                f"The agent's actions are {actions}, and this space's are {action_space(self._space)}. "
                f"Train it with hpo.make_env on tasks of {self._space.dimensions} dimensions."
            )
        if observations.shape not in (observation_space(self._space).shape, _ONE_TRIAL_OBSERVATION.shape):
            raise UsageError(f"The agent's observations, {observations}, are not those of hpo.make_env.")

    def ask(self) -> Proposal:
        action, self._state = self._policy.predict(self._observation(), self._state, deterministic=self._deterministic)
        self._asked += 1
        point = self._history.point(action) if self._episode_is_search else action_point(self._space, action)
        return Proposal(self._novelty.near(point)[1])

    def _observation(self) -> np.ndarray:
        observation = _ONE_TRIAL_OBSERVATION
        if self._episode_is_search:
            # Past its first budget, it is always at the last trial: it was never asked to act with none left.
            observation = self._history.observation(max(self._trials - self._asked, 1) / self._trials)
        return self._scaling(observation) if self._scaling else observation

    def tell(self, result: Result) -> None:
        self._history.add(result.config, result.loss)

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        self._asked += 1
        self.tell(result)
