"""Does the surrogate order the strategies as real training does? All get the same small budget.

HPO_DATA_DIR=... python benchmarks/recording/order.py [STRATEGY ...]

Each strategy's real runs are a study in runs/order, which is used again if it is there.
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
from record import real_objective
from scipy import stats

import hpo
from hpo.results.tables import Table

STRATEGIES = ["random", "ga", "pso", "a2c", "a3c", "tpe", "auto"]
TRAININGS, MAX_EPOCHS, FILTERS, SEEDS = 30, 3, [16, 32], 15


def best_accuracies(objective, strategy, **settings):
    """Each run's best validation accuracy, in percent."""
    space = hpo.Space(objective.space, filters=hpo.Ordinal(FILTERS))
    study = hpo.compare(objective, space, strategies=[strategy], trials=TRAININGS, seeds=SEEDS, **settings)
    return np.array([100 * run.best.value for run in study.runs])


def interval(values):
    return f"{values.mean():.2f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.2f}"


def agreement(real, recorded):
    """How far the orders of the strategies' means agree. `real` is ordered from best to worst."""
    correlation = stats.spearmanr([real[name].mean() for name in real], [recorded[name].mean() for name in real])
    pairs = list(combinations(real, 2))
    same = {(a, b) for a, b in pairs if recorded[a].mean() > recorded[b].mean()}
    separated = {(a, b) for a, b in pairs if stats.ttest_rel(real[a], real[b]).pvalue < 0.05}
    return (
        f"rank correlation {correlation.statistic:.2f}; the same order in {len(same)} of all {len(pairs)} pairs, and "
        f"in {len(same & separated)} of the {len(separated)} that a paired t-test separates in real training."
    )


def main(strategies):
    network = real_objective(MAX_EPOCHS)
    real = {name: best_accuracies(network, name, out=f"runs/order/{name}", resume=True) for name in strategies}
    real = dict(sorted(real.items(), key=lambda entry: -entry[1].mean()))

    surrogate = hpo.load_objective("cnn1d-recorded", max_epochs=MAX_EPOCHS)
    # An objective's identity is part of the seed of each strategy that searches it.
    objectives = {"Surrogate, same draws": replace(surrogate, identity=network.identity), "Other draws": surrogate}
    columns = {"Real": real}
    for label, objective in objectives.items():
        columns[label] = {name: best_accuracies(objective, name) for name in real}
        print(f"{label}: {agreement(real, columns[label])}")
    rows = [{"Strategy": name} | {label: interval(runs[name]) for label, runs in columns.items()} for name in real]
    print(Table(rows).to_markdown())


if __name__ == "__main__":
    main(sys.argv[1:] or STRATEGIES)
