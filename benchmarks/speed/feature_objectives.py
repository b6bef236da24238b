"""What features.py tunes. Nothing here takes any time, so all that is measured is hpo-arena's own work."""

import random
import sys

import hpo

space = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1), layers=hpo.Int(1, 8))
max_steps = 30


def curve(config):
    final = (config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2
    return [final + 1 / (config["layers"] * epoch) for epoch in range(1, max_steps + 1)]


def function(config, trial):
    for loss in curve(config):
        trial.report(loss)


def generator(config):
    yield from curve(config)


def suggesting(trial):
    import optuna

    config = {"x": trial.suggest_float("x", 0, 1), "y": trial.suggest_float("y", 0, 1)}
    config["layers"] = trial.suggest_int("layers", 1, 8)
    for epoch, loss in enumerate(curve(config)):
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


optuna_objective = hpo.from_optuna(suggesting)

_PROGRAM = "for epoch in range(1, 31): print('loss=', ({x} - 0.3) ** 2 + 1 / ({layers} * epoch), sep='')"
PROGRAM = [sys.executable, "-S", "-c", _PROGRAM]


def noisy(config):
    for loss in curve(config):
        yield loss + random.gauss(0, 0.01)


def two_goals(config):
    for loss in curve(config):
        yield {"loss": loss, "size": config["layers"] * (1 + config["x"])}


def evolve(evaluate, problem):
    from scipy.optimize import differential_evolution

    differential_evolution(evaluate, [(0, 1)] * problem.space.dimensions, rng=problem.rng, tol=0)


evolution = hpo.loop_strategy(evolve)
