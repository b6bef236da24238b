"""Running an unchanged Optuna objective."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from searchspaces.errors import UsageError
from searchspaces.loops import RunningTrial, Stopped
from searchspaces.objective import Objective
from searchspaces.open_space import OpenSpace, suggest
from searchspaces.optuna_study import create_quiet_study
from searchspaces.parameters import Categorical, Choice, Float, Int
from searchspaces.space import Config


def from_optuna(objective: Callable[[optuna.Trial], Any]) -> "OptunaObjective":
    """Wrap an objective that was written for `optuna.Study.optimize`. It needs no space.

    With `max_steps`, each `trial.report` is a step, and `trial.should_prune` says when the strategy has stopped the
    trial. Without it, only the returned value counts.

    Args:
        objective: A function of an `optuna.Trial`.

    Returns:
        An objective for `optimize` or `compare`.

    Example:
        >>> import hpo
        >>> objective = hpo.from_optuna(lambda trial: abs(trial.suggest_int("n", 0, 9) - 7))
        >>> hpo.optimize(objective, trials=10).best.config
        {'n': 7}
    """
    if not callable(objective):
        raise UsageError(f"from_optuna takes a function of an Optuna trial, not {objective!r}.")
    return OptunaObjective(objective)


class OptunaObjective:
    def __init__(self, function: Callable[[optuna.Trial], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.space = OpenSpace()

    def check_objective(self, objective: Objective) -> None:
        if not isinstance(objective.space, OpenSpace):
            raise UsageError("An Optuna objective states its own space as it runs. Give no space.")

    def __call__(self, config: Config, trial: RunningTrial) -> Any:
        wrapped = _Trial(config, trial)
        try:
            return self.function(wrapped)
        except optuna.TrialPruned as pruned:
            raise Stopped(*pruned.args) from None
        finally:
            wrapped.record_constants()


class _Sampler(optuna.samplers.RandomSampler):
    def __init__(self, config: Config, trial: RunningTrial) -> None:
        super().__init__()
        self._config = config
        self._trial = trial

    def sample_independent(self, study: Any, trial: Any, param_name: str, param_distribution: BaseDistribution) -> Any:
        parameter = _parameter(param_distribution)
        value, self._trial.suggested[param_name] = suggest(self._config, param_name, parameter, self._trial.seed)
        return value


class _Trial(optuna.Trial):
    """A real trial in a study of its own, so that all of Optuna's methods and callbacks work on it."""

    def __init__(self, config: Config, trial: RunningTrial) -> None:
        directions = [trial.objective.direction, *trial.objective.other_goals.values()]
        storage = optuna.storages.InMemoryStorage()
        self._sampler = _Sampler(config, trial)
        study = create_quiet_study(self._sampler, directions, _refuse_to_stop, storage)
        super().__init__(study, storage.create_new_trial(storage.get_study_id_from_name(study.study_name)))
        self._running = trial
        self._reported: set[int] = set()

    @property
    def number(self) -> int:
        return self._running.number

    def report(self, value: float, step: int) -> None:
        if step in self._reported or self._running.objective.max_steps == 1:
            return
        if self._running.stopped:  # the objective went on without asking should_prune
            raise Stopped
        if not self._reported:
            self.record_constants()
        self._reported.add(step)
        with suppress(Stopped):
            self._running.report(value)

    def should_prune(self) -> bool:
        return self._running.stopped

    def set_user_attr(self, key: str, value: Any) -> None:
        super().set_user_attr(key, value)
        self._running.note(**{key: value})

    def record_constants(self) -> None:
        """Record the parameters that have only one value, for which Optuna asks no sampler."""
        for name, distribution in self.distributions.items():
            if name not in self._running.suggested:
                self._sampler.sample_independent(None, None, name, distribution)


def _refuse_to_stop() -> None:
    raise UsageError("A trial cannot stop the study. Give hpo.optimize a target or a plateau instead.")


def _parameter(distribution: Any) -> Float | Int | Choice:
    if isinstance(distribution, CategoricalDistribution):
        return Categorical(list({repr(choice): choice for choice in distribution.choices}.values()))
    kind = Float if isinstance(distribution, FloatDistribution) else Int
    return kind(distribution.low, distribution.high, distribution.log, distribution.step)
