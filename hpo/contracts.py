"""What a strategy and the runner say to each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from searchspaces.objective import Objective, whole_steps
from searchspaces.space import Config, Space

Status = Literal["ok", "failed", "timed_out"]


@dataclass(frozen=True)
class Budget:
    """What one run may spend. A run ends at the first limit that it meets.

    Attributes:
        trials: The limit on trials, or None.
        steps: The limit on steps, or None.
        cost: The limit on declared cost, or None.

    Example:
        >>> import hpo
        >>> print(hpo.Budget(trials=20, steps=300))
        20 trials, 300 steps
    """

    trials: int | None = None
    steps: int | None = None
    cost: float | None = None
    whole: bool = False
    """Whether `trials` counts whole trainings, as in a comparison. A trial that is stopped halfway then costs half."""

    @property
    def starts(self) -> int | None:
        """The most trials that may be started, if that is limited."""
        return None if self.whole else self.trials

    def __str__(self) -> str:
        limits = {
            f"{self.trials} {'whole trainings' if self.whole else 'trials'}": self.trials,
            f"{self.steps} steps": self.steps,
            f"cost {self.cost or 0:g}": self.cost,
        }
        return ", ".join(text for text, amount in limits.items() if amount) or "time alone"


@dataclass(frozen=True)
class EarlierStudy:
    """The results of a related task, which may have had another space. None of them is a result of this run."""

    name: str
    configs: list[Config] = field(repr=False)
    """Each trial's configuration as JSON values, with a name standing in for any other object."""
    curves: list[list[list[float]]] = field(repr=False)
    """For each trial, a few pairs of a step and the best loss up to that step."""
    max_steps: int = 1
    """The steps of its longest training."""
    folder: str = field(default="", compare=False)
    """Where it was read from, as the user gave it. Empty if it was given as an object."""


@dataclass(frozen=True)
class Problem:
    """All that a strategy knows at the start of a run.

    Attributes:
        space: The search space.
        rng: The generator from which the strategy should draw all its random numbers.

    Example:
        >>> import hpo, numpy
        >>> space = hpo.Space(x=hpo.Float(0, 1))
        >>> hpo.Problem(space, numpy.random.default_rng(0), hpo.Budget(steps=300), max_steps=10).expected_trials()
        30
    """

    space: Space
    rng: np.random.Generator
    budget: Budget | None = None
    """The run's first budget, which may be raised later. None if only time limits the run.

    In a noisy run, the part that the runner keeps for repeats has been taken off.
    """
    max_steps: int | str = 1
    """The steps in a whole training, or the name of the parameter that holds them."""
    cost: Callable[[Config], float] = lambda config: 1.0
    """The declared cost of one step."""
    parallel: int = 1
    """How many proposals may be pending at once."""
    goals: int = 1
    """How many things are optimised at once. For more than one, a strategy must set `several_goals = True`."""
    noisy: bool = False
    """Whether one configuration may score differently each time, so that the best score so far is partly luck."""
    time: float | None = None
    """The run's time limit in seconds, if nothing else limits it. Only then should a strategy heed measured time."""
    limits: int = 0
    """How many limits a step must keep in order to win."""
    earlier: Sequence[EarlierStudy] = ()
    """Related studies. Unless a strategy sets `learns_from_earlier = True`, it starts from their winners instead."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Known-good values of some parameters, as JSON values."""

    def steps(self, config: Config) -> int:
        """The steps in a whole training of `config`."""
        return whole_steps(self.max_steps, config)

    def expected_trials(self, default: int = 100) -> int:
        """About how many whole trainings the budget buys, or `default` if there is no budget."""
        if self.budget is None:
            return default
        limits: list[float] = [self.budget.trials] if self.budget.trials else []
        if self.budget.steps or self.budget.cost:
            steps, cost = mean_training(self)
            if self.budget.steps:
                limits.append(self.budget.steps / steps)
            if self.budget.cost:
                limits.append(self.budget.cost / cost)
        return max(1, round(min(limits)))


def mean_training(task: Problem | Objective) -> tuple[float, float]:
    """The steps and the declared cost of a whole training, on average over the space."""
    rng = np.random.default_rng(0)
    configs = [task.space.sample(rng) for _ in range(128)]
    steps = [task.steps(config) for config in configs]
    costs = [count * task.cost(config) for count, config in zip(steps, configs, strict=True)]
    return sum(steps) / len(configs), sum(costs) / len(configs)


@dataclass(frozen=True)
class Proposal:
    """A strategy's request to train a configuration, or to continue a trial.

    Args:
        config: The configuration to train. If it is that of a paused trial, that trial is continued.
        steps: The step to pause at, counted from the trial's start. By default it trains to the end.
        trial: In place of `config`, the number of the trial to continue.
        tag: Any object. It comes back on the result.

    Example:
        >>> import hpo
        >>> first_look = hpo.Proposal({"rate": 0.1}, steps=3)
        >>> to_the_end = hpo.Proposal(trial=0)
    """

    config: Config | None = None
    steps: int | None = None
    trial: int | None = None
    tag: Any = None


@dataclass(frozen=True)
class Result:
    """The answer to one proposal. With `parallel` above 1, answers may come in another order.

    Attributes:
        config: The configuration that was trained.
        status: "ok", "failed" or "timed_out".
        metrics: The metrics of the latest step.
        observation: The trainer's `observation`, if it has one.
        tag: The proposal's `tag`.

    Example:
        >>> import hpo
        >>> hpo.Result(trial=0, config={"rate": 0.1}, loss=0.4, losses=[0.9, 0.4, 0.5]).steps
        3
    """

    trial: int
    """The trial's number, or -1 if the budget could not pay for its first step."""
    config: Config
    loss: float
    """The best over the steps so far. Lower is better, whatever the direction; inf if the trial failed."""
    losses: Sequence[float] = ()
    """The loss at each step so far."""
    status: Status = "ok"
    finished: bool = True
    """False if the trial has steps left. Unless it is `waiting` or `stopped`, it is paused in a checkpoint."""
    repeat: bool = False
    """True if the answer came from the record, at no cost."""
    cost: float = 0.0
    """What this proposal was charged."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    observation: Sequence[float] | None = None
    tag: Any = None
    goal_losses: Sequence[float] = ()
    """One loss per goal at the best step, `loss` first."""
    waiting: bool = False
    """True if the trial cannot be paused. Unless the next proposal continues it, it is stopped."""
    stopped: bool = False
    """True if the trial was stopped. To continue it, the runner must train it again up to its step."""
    seconds: float = 0.0
    """How long the trial has trained so far, as measured. When a run is resumed, this comes from the record."""
    elapsed: float = 0.0
    """How many seconds of the run had passed when the result came. This too comes from the record."""
    outcomes: Sequence[Sequence[float]] = ()
    """With several goals or with limits, a row for each step: each goal's loss without a penalty, then by how much each
    limit is exceeded, which is 0 or less within the limit."""

    @property
    def steps(self) -> int:
        return len(self.losses)


class Strategy(Protocol):
    """Built as `cls(problem, **options)`. All its randomness should come from `problem.rng`.

    It may also have `adopt(result)`, to learn of starting points and of earlier results before it is first asked,
    and `close()`, which is called when it is no longer needed.

    In a noisy run, `favourites()` may return trial numbers, best first by the strategy's own estimate. The runner
    races them against the best scores, and such a strategy adopts each repeat as it ends.

    Example:
        >>> import hpo
        >>> class Guess:
        ...     def __init__(self, problem):
        ...         self.problem = problem
        ...     def ask(self):
        ...         return hpo.Proposal(self.problem.space.sample(self.problem.rng))
        ...     def tell(self, result):
        ...         pass
        >>> len(hpo.optimize("branin", strategy=Guess, trials=5).trials)
        5
    """

    def ask(self) -> Proposal | None:
        """The next proposal. None means "tell me more first", or done if nothing is pending."""

    def tell(self, result: Result) -> None:
        """Learn from one result."""


StrategyFactory = Callable[[Problem], Strategy]
