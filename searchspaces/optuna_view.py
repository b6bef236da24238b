"""A scored space as an Optuna objective."""

import math
from collections.abc import Callable
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution

from searchspaces.distributions import distributions, to_config
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective, single_goal
from searchspaces.randomness import preserved_globals
from searchspaces.space import Space, plain
from searchspaces.training import Trainings


def optuna_objective(
    objective: Any, space: Space | None = None, *, seed: int = 0, **form: Any
) -> Callable[[optuna.Trial], float]:
    """A function for `study.optimize`, which reports each step and heeds the study's pruner.

    `form` may give `direction`, `max_steps` and `metric`. Trials score as they do in a run with `seed`.
    Each trial's configuration is its user attribute `config`.
    """
    scored = single_goal(as_objective(objective, space, **form))
    trainings, wanted = Trainings(scored), distributions(scored.space, ordered=False)

    def evaluate(trial: optuna.Trial) -> float:
        if [direction.name.lower() for direction in trial.study.directions] != [scored.direction]:
            raise UsageError(
                f"The direction of {scored.name} is {scored.direction}. "
                f"Use optuna.create_study(direction={scored.direction!r})."
            )
        config = to_config(scored.space, {name: _suggest(trial, name, d) for name, d in wanted.items()})
        trial.set_user_attr("config", plain(config))
        scores, last = [], scored.steps(config)
        with preserved_globals():
            for number, step in enumerate(trainings.run(scored.space.key(config), seed), 1):
                scores.append(step.score)
                trial.report(step.score, number)
                if number < last and not step.done and trial.should_prune():
                    raise optuna.TrialPruned
        return min(scores, key=lambda score: scored.sign * score, default=math.nan)

    return evaluate


def _suggest(trial: optuna.Trial, name: str, distribution: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    suggest = trial.suggest_float if isinstance(distribution, FloatDistribution) else trial.suggest_int
    return suggest(name, distribution.low, distribution.high, log=distribution.log)
