"""Each Python form of a training loop under `auto` on LCBench, beside Optuna's TPE with four times the epochs.

    python benchmarks/search/forms.py [--seeds 10]

Regret and the tasks are those of suites.py. Every epoch that a loop trains is counted by the loop itself.
"""

import argparse
from functools import partial

import numpy as np
import optuna
from scipy import stats
from suites import TASKS, kept, load, scale, summary

import hpo

EPOCHS, PEER_EPOCHS = 260, 1040


def epochs(objective, trained, config):
    for accuracy in objective.curves([config])[0].tolist():
        trained.append(accuracy)
        yield accuracy


def reporting(objective, trained, config, trial):
    for accuracy in epochs(objective, trained, config):
        trial.report(accuracy)


def define_by_run(objective, trained, trial):
    config = {}
    for name, parameter in objective.space.items():
        suggest = trial.suggest_int if isinstance(parameter, hpo.Int) else trial.suggest_float
        config[name] = suggest(name, parameter.low, parameter.high, log=parameter.log)
    for epoch, accuracy in enumerate(epochs(objective, trained, config)):
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return accuracy


def regret(form, task, seed):
    objective, trained = load(task), []
    function = partial(form, objective, trained)
    tuned, space = (hpo.from_optuna(function), None) if form is define_by_run else (function, objective.space)
    run = hpo.optimize({task: tuned}, space, max_steps=52, steps=EPOCHS, direction="maximize", seed=seed)
    assert len(trained) == run.steps == EPOCHS, "a step was trained twice"
    best, median = kept(f"scale {task}", lambda: scale(objective))
    return (run.best.feasible_loss - best) / (median - best)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    print("| | Epochs | Regret |\n|---|---|---|")
    forms = {"a function that reports": reporting, "a generator": epochs, "an Optuna objective": define_by_run}
    for name, form in forms.items():
        by_seed = np.mean([[regret(form, task, seed) for seed in seeds] for task in TASKS["lcbench"]], axis=0)
        margin = stats.sem(by_seed) * stats.t.ppf(0.975, len(seeds) - 1)
        print(f"| `auto`, {name} | {EPOCHS} | {by_seed.mean():.2f} ± {margin:.2f} |", flush=True)
    for row in ("Optuna TPE", "Optuna TPE, median pruner", "Optuna TPE, Hyperband"):
        (mean,), (margin,) = summary(row, "lcbench", seeds, [PEER_EPOCHS])
        print(f"| {row} | {PEER_EPOCHS} | {mean:.2f} ± {margin:.2f} |", flush=True)


if __name__ == "__main__":
    main()
