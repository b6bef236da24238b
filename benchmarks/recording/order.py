"""Does the surrogate order the strategies as real training does? Both get the same small budget.

HPO_DATA_DIR=... python benchmarks/recording/order.py [STRATEGY ...]

Each strategy's real runs are a study in runs/order, which is used again if it is there.
"""

import sys
from itertools import combinations

import numpy as np
from record import real_objective
from scipy import stats

import hpo
from hpo.results.tables import Table

STRATEGIES = ["random", "ga", "pso", "a2c", "a3c", "tpe", "auto"]
TRAININGS, MAX_EPOCHS, FILTERS = 30, 3, [16, 32]
REAL_SEEDS, RECORDED_SEEDS = 15, 30


def best_accuracies(objective, strategy, **settings):
    """Each run's best validation accuracy, in percent."""
    space = hpo.Space(objective.space, filters=hpo.Ordinal(FILTERS))
    study = hpo.compare(objective, space, strategies=[strategy], trials=TRAININGS, **settings)
    return np.array([100 * run.best.value for run in study.runs])


def interval(values):
    return f"{values.mean():.2f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.2f}"


def main(strategies):
    surrogate = hpo.load_objective("cnn1d-recorded", max_epochs=MAX_EPOCHS)
    real, recorded = {}, {}
    for name in strategies:
        folder = f"runs/order/{name}"
        real[name] = best_accuracies(real_objective(MAX_EPOCHS), name, seeds=REAL_SEEDS, out=folder, resume=True)
        recorded[name] = best_accuracies(surrogate, name, seeds=RECORDED_SEEDS)
    ranked = sorted(strategies, key=lambda name: -real[name].mean())
    rows = [
        {"Strategy": name, "Real, %": interval(real[name]), "Surrogate, %": interval(recorded[name])} for name in ranked
    ]
    print(Table(rows).to_markdown())

    means = [[scores[name].mean() for name in ranked] for scores in (real, recorded)]
    print(f"\nRank correlation of the means: {stats.spearmanr(*means).statistic:.2f}")
    pairs = list(combinations(ranked, 2))
    separated = [(a, b) for a, b in pairs if stats.ttest_ind(real[a], real[b], equal_var=False).pvalue < 0.05]
    for label, among in [("All pairs", pairs), ("Pairs that Welch's test separates in real training", separated)]:
        same = sum(recorded[a].mean() > recorded[b].mean() for a, b in among)
        print(f"{label}: {same} of {len(among)} are in the same order.")


if __name__ == "__main__":
    main(sys.argv[1:] or STRATEGIES)
