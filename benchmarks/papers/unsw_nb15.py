"""Tuned boosting beside untuned boosting on UNSW-NB15, over five splits.

    HPO_DATA_DIR=... python benchmarks/papers/unsw_nb15.py [cap] [macro_f1]

Each split has one run of `auto`, which begins with the defaults. All figures are on its test rows.
"""

import time

import numpy as np
from bench import UNSW, head, row, run_parts
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

import hpo

SPLITS = range(5)
CAP = 0.01


def table(results, form):
    """Prints each split's row as it comes, and then the means."""
    found = []
    for split in SPLITS:
        found.append(results(split))
        row(split, *(format(value, form) for value in found[-1]))
    row("Mean", *(format(value, form) for value in np.mean(found, axis=0)))


def cap():
    def results(split):
        objective = hpo.load_objective("boosting", data=UNSW, max_false_positive_rate=CAP, split_seed=split)
        run = hpo.optimize(objective, cost=25, seed=split, start=objective.defaults)
        reports = run.test, run.summary.baselines["default boosting"]
        return [report[name] for report in reports for name in ("detection_rate", "false_positive_rate")]

    head("Split", "Tuned: detected", "Tuned: false positives", "Default: detected", "Default: false positives")
    table(results, ".2%")


def macro_f1():
    def results(split):
        objective = hpo.load_objective("boosting", data=UNSW, task="multiclass", metric="f1_macro", split_seed=split)
        run = hpo.optimize(objective, cost=80, seed=split, start=objective.defaults)
        train, test = objective.splits.train, objective.splits.test
        peer = HistGradientBoostingClassifier(class_weight="balanced", early_stopping=False, random_state=0)
        with threadpool_limits(1):
            balanced = f1_score(test.y, peer.fit(train.x, train.y).predict(test.x), average="macro")
        return run.test_value, balanced, run.summary.baselines["default boosting"]["f1_macro"]

    head("Split", "Tuned", "Default, balanced", "Default")
    table(results, ".3f")


if __name__ == "__main__":
    run_parts(cap, macro_f1)
    print(f"\n{time.process_time() / 60:.0f} minutes of one core.")
