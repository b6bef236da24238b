"""Optuna and Syne Tune, each driven through its own library, on one of our objectives.

Each function yields the score of every step that it trained, in order, without end.
"""

import warnings
from datetime import datetime
from itertools import count

import optuna
from optuna.pruners import HyperbandPruner, MedianPruner, NopPruner
from optuna.samplers import GPSampler, RandomSampler, TPESampler

import hpo
from searchspaces.distributions import distributions, to_config
from searchspaces.training import Trainings

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)


def optuna_scores(objective, seed, sampler, pruner):
    """Ordinal parameters are given as ordered integers, and a repeated configuration is free, as it is for us."""
    study = optuna.create_study(direction=objective.direction, sampler=sampler, pruner=pruner, study_name=str(seed))
    trainings, finished, repeats = Trainings(objective), {}, 0
    while repeats < 200:
        trial = study.ask(distributions(objective.space))
        key = objective.space.key(to_config(objective.space, trial.params))
        if key in finished:
            repeats += 1
            study.tell(trial, finished[key])
            continue
        losses = []
        for epoch, step in enumerate(trainings.run(key, seed), 1):
            yield step.score
            losses.append(objective.sign * step.score)
            trial.report(step.score, epoch)
            if epoch < objective.steps(objective.space.config(key)) and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            finished[key] = objective.sign * min(losses, default=float("inf"))
            study.tell(trial, finished[key])


def syne_tune_scores(objective, seed, scheduler_name):
    from syne_tune import config_space
    from syne_tune.backend.trial_status import Trial
    from syne_tune.optimizer import baselines

    def domain(p):
        name = "log" * p.log + ("randint" if isinstance(p, hpo.Int) else "uniform")
        return getattr(config_space, name)(p.low, p.high)

    scheduler = getattr(baselines, scheduler_name)(
        {name: domain(p) for name, p in objective.space.items()},
        metric="score",
        time_attr="epoch",
        max_t=objective.max_steps,
        do_minimize=objective.direction == "minimize",
        random_seed=seed,
    )
    trainings = Trainings(objective)
    for number in count():
        trial = Trial(number, scheduler.suggest().config, datetime.now())
        scheduler.on_trial_add(trial)
        for epoch, step in enumerate(trainings.run(objective.space.key(trial.config), seed), 1):
            yield step.score
            if scheduler.on_trial_result(trial, {"score": step.score, "epoch": epoch}) != "CONTINUE":
                break
        scheduler.on_trial_complete(trial, {"score": step.score, "epoch": epoch})


def hyperband(objective):
    most = objective.max_steps
    return HyperbandPruner(max_resource=most if isinstance(most, int) else objective.space[most].high)


PEERS = {
    "Optuna random": lambda o, seed: optuna_scores(o, seed, RandomSampler(seed), NopPruner()),
    "Optuna TPE": lambda o, seed: optuna_scores(o, seed, TPESampler(seed=seed), NopPruner()),
    "Optuna TPE, median pruner": lambda o, seed: optuna_scores(o, seed, TPESampler(seed=seed), MedianPruner()),
    "Optuna TPE, Hyperband": lambda o, seed: optuna_scores(o, seed, TPESampler(seed=seed), hyperband(o)),
    "Optuna GPSampler": lambda o, seed: optuna_scores(o, seed, GPSampler(seed=seed), NopPruner()),
    "Syne Tune ASHA": lambda o, seed: syne_tune_scores(o, seed, "ASHA"),
}
