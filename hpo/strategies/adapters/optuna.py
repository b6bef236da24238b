"""Any Optuna sampler as a strategy."""

import inspect
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseGASampler, BaseSampler, CmaEsSampler, GridSampler, PartialFixedSampler, QMCSampler
from optuna.trial import TrialState

from hpo.contracts import Problem, Proposal, Result, Strategy
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.distributions import distributions, to_config, to_params
from searchspaces.errors import UsageError, unknown
from searchspaces.optuna_study import create_quiet_study
from searchspaces.optuna_view import EXHAUSTIVE_SAMPLERS, is_forbidden, suggest_values
from searchspaces.parameters import Choice, Simplex
from searchspaces.space import Space


class OptunaStrategy:
    """Drives `sampler` through ask and tell on a study in memory. Seed the sampler with `seed(problem)`.

    A failure is told as an infinite loss: samplers ignore failed trials, and so keep returning to them.
    Every trial has a value for inactive parameters too: samplers model only the parameters that all trials share.
    """

    def __init__(self, problem: Problem, sampler: BaseSampler) -> None:
        self.several_goals = not isinstance(sampler, CmaEsSampler)
        self.study = create_quiet_study(sampler, ["minimize"] * problem.goals, self._stop)
        self._space = problem.space
        self._rng = problem.rng
        self._novelty = Novelty(problem)
        # The user's fixed values go by the parameters' own names, and a repeat must not be moved off them.
        self._may_move = not isinstance(sampler, PartialFixedSampler)
        self._distributions = distributions(problem.space, ordered=self._may_move)
        self._stopped = False

    def ask(self) -> Proposal | None:
        if self._stopped:
            return None
        trial = self.study.ask(self._distributions)
        config = to_config(self._space, trial.params)
        if not self._novelty.claim(config) and self._may_move:
            _, config = self._novelty.near(self._space.encode(config))
            self.study.tell(trial, state=TrialState.FAIL)
            trial = self._trial_with(config)
        return Proposal(config, tag=trial.number)

    def tell(self, result: Result) -> None:
        self.study.tell(result.tag, list(result.goal_losses) or result.loss)

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)
        inactive = {
            name: parameter.decode(self._rng.random(parameter.dimensions).tolist())
            for name, parameter in self._space.items()
            if name not in result.config
        }
        trial = self._trial_with({**result.config, **inactive})
        if isinstance(sampler := self.study.sampler, BaseGASampler):  # only a member of a generation can breed
            sampler.get_trial_generation(self.study, self.study.get_trials(deepcopy=False)[trial.number])
        self.study.tell(trial, list(result.goal_losses) or result.loss)

    def _trial_with(self, values: dict[str, Any]) -> optuna.Trial:
        self.study.enqueue_trial(to_params(self._space, values, ordered=self._may_move))
        return self.study.ask(self._distributions)

    def _stop(self) -> None:
        self._stopped = True


class ExhaustiveStrategy:
    """Proposes each configuration that a grid or brute-force sampler lists, once, and nothing else."""

    several_goals = True

    def __init__(self, problem: Problem, sampler: BaseSampler) -> None:
        self._study = create_quiet_study(sampler, ["minimize"], self._stop)
        self._space = problem.space
        self._novelty = Novelty(problem)
        self._stopped = False

    def ask(self) -> Proposal | None:
        while not self._stopped:
            trial = self._study.ask()
            try:
                config = suggest_values(trial, self._space)
            except ValueError as error:
                raise UsageError(f"{self._study.sampler} cannot search this space. {error}") from None
            # These samplers ignore scores. Told at once, they never list a pending trial again.
            self._study.tell(trial, 0.0)
            if not is_forbidden(self._space, config) and self._novelty.claim(config):
                return Proposal(config)
        return None

    def tell(self, result: Result) -> None:
        pass

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)

    def _stop(self) -> None:
        self._stopped = True


def seed(problem: Problem) -> int:
    """Draw a seed for a sampler from the run's generator."""
    return int(problem.rng.integers(2**31))


def startup_trials(problem: Problem, startup: int | None) -> int:
    """The random trials that a sampler begins with: by default 10, or a third of a smaller budget."""
    return min(max(problem.expected_trials() // 3, 2), 10) if startup is None else count("startup", startup)


def from_sampler(sampler: type[BaseSampler], options: dict[str, Any], problem: Problem) -> Strategy:
    """Build a run's strategy from a sampler's class, and seed it from the run."""
    options = {
        name: _reseeded(deepcopy(value), problem) if isinstance(value, BaseSampler) else value
        for name, value in options.items()
    }
    if "seed" in inspect.signature(sampler).parameters:
        options["seed"] = seed(problem)
    if sampler is QMCSampler:  # unscrambled, every seed has the same sequence
        options.setdefault("scramble", True)
    if sampler is GridSampler:
        options["search_space"] = _grid(problem.space, options["search_space"])
    adapter = ExhaustiveStrategy if issubclass(sampler, EXHAUSTIVE_SAMPLERS) else OptunaStrategy
    return adapter(problem, sampler(**options))


def _reseeded(sampler: BaseSampler, problem: Problem) -> BaseSampler:
    """Seed the generators of `sampler`, and of the samplers inside it, from the run."""
    for part in vars(sampler).values():
        if isinstance(part, BaseSampler):
            _reseeded(part, problem)
        elif isinstance(rng := getattr(part, "rng", None), np.random.RandomState):
            rng.seed(seed(problem))
    return sampler


def _grid(space: Space, grid: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """Validate the user's grid, and give its parameters the names that Optuna knows them by."""
    axes = distributions(space, ordered=False)
    translated: dict[str, Sequence[Any]] = {}
    for name, values in grid.items():
        if name not in space or isinstance(parameter := space[name], Simplex):
            if name not in axes:
                raise unknown("parameter in the grid:", name, axes)
            translated[name] = values
            continue
        try:
            packed = [parameter.pack(value) for value in values]
        except (TypeError, ValueError):
            raise UsageError(f"The grid's values for {name}, {values!r}, are not all in {parameter}.") from None
        if isinstance(parameter, Choice) and name not in axes:
            translated[f"{name}:index"] = packed
        else:
            translated[name] = values
    return translated
