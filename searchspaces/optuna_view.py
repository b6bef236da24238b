"""An objective as a function for Optuna's `study.optimize`."""

import math
from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.samplers import BruteForceSampler, GridSampler
from optuna.trial import TrialState

from searchspaces.distributions import distributions, to_config
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective, single_goal
from searchspaces.randomness import preserved_globals
from searchspaces.space import Config, Space, to_json_values
from searchspaces.training import Trainings

EXHAUSTIVE_SAMPLERS = (GridSampler, BruteForceSampler)


def optuna_objective(
    objective: Any,
    space: Space | None = None,
    *,
    seed: int = 0,
    direction: str | None = None,
    max_steps: int | str | None = None,
    metric: str | None = None,
) -> Callable[[optuna.Trial], float]:
    """Make a function for Optuna's `study.optimize`, which reports each step and obeys the study's pruner.

    Each trial's configuration is its user attribute `config`. Under a grid or brute-force sampler, a forbidden
    combination is pruned, and a repeated one gets its earlier value without being trained.

    Args:
        objective: A function, a generator, a trainer class or an objective object.
        space: The search space, unless the objective has its own.
        seed: Trials score as they do in a run with this seed.
        direction: "minimize" or "maximize", unless the objective has its own. The Optuna study must have the same.
        max_steps: The steps in a whole training, or the name of the parameter that holds them.
        metric: Which of the metrics that the objective returns is the score.

    Returns:
        A function of an `optuna.Trial`.

    Raises:
        UsageError: If the objective has several goals, or limits.

    Example:
        >>> import hpo, optuna
        >>> objective = hpo.optuna_objective(lambda config: abs(config["n"] - 2), hpo.Space(n=hpo.Int(0, 3)))
        >>> study = optuna.create_study(sampler=optuna.samplers.BruteForceSampler())
        >>> study.optimize(objective)
        >>> study.best_params
        {'n': 2}
    """
    scored = single_goal(as_objective(objective, space, direction=direction, max_steps=max_steps, metric=metric))
    trainings = Trainings(scored)

    def evaluate(trial: optuna.Trial) -> float:
        if [direction.name.lower() for direction in trial.study.directions] != [scored.direction]:
            raise UsageError(
                f"The direction of {scored.name} is {scored.direction}. "
                f"Use optuna.create_study(direction={scored.direction!r})."
            )
        values = suggest_values(trial, scored.space)
        exhaustive = isinstance(trial.study.sampler, EXHAUSTIVE_SAMPLERS)
        if exhaustive and is_forbidden(scored.space, values):
            raise optuna.TrialPruned("This combination is forbidden.")
        config = scored.space.repair(values)
        trial.set_user_attr("config", to_json_values(config))
        if exhaustive and (earlier := _earlier_value(trial)) is not None:
            return earlier
        scores = []
        last = scored.steps(config)
        with preserved_globals():
            for number, step in enumerate(trainings.run(scored.space.key(config), seed), 1):
                scores.append(step.score)
                trial.report(step.score, number)
                if number < last and not step.done and trial.should_prune():
                    raise optuna.TrialPruned
        return min(scores, key=lambda score: scored.sign * score, default=math.nan)

    return evaluate


def suggest_values(trial: optuna.Trial, space: Space) -> Config:
    """Ask `trial` for each active parameter in turn, as an objective written for Optuna would."""
    values: Config = {}
    for name, parameter in space.items():
        any_value = parameter.decode([0.5] * parameter.dimensions)
        if name in space.active({**values, name: any_value}):
            alone = Space({name: parameter})
            wanted = distributions(alone, ordered=False)
            values |= to_config(alone, {axis: _suggest(trial, axis, wanted[axis]) for axis in wanted})
    return values


def is_forbidden(space: Space, values: Config) -> bool:
    return space.repair(values) != values


def _earlier_value(trial: optuna.Trial) -> float | None:
    """A grid lists a configuration once for each value of its inactive parameters."""
    params = trial.params  # each read makes a copy
    finished = trial.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    return next((earlier.value for earlier in finished if earlier.params == params), None)


def _suggest(trial: optuna.Trial, name: str, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    suggest = trial.suggest_float if isinstance(distribution, FloatDistribution) else trial.suggest_int
    return suggest(name, distribution.low, distribution.high, step=distribution.step, log=distribution.log)
