"""Fits the constants of objectives/neural/cost.py to measured steps, and checks them on other points.

    HPO_DATA_DIR=... python benchmarks/speed/cnn1d_cost.py

Prints the fitted `SECONDS`, and how well both they and the constants in use match the other points.
"""

import argparse
import time

import numpy as np
from scipy.optimize import nnls
from scipy.stats import spearmanr

from objectives.cnn1d.objective import Cnn1d
from objectives.cnn1d.settings import Cnn1dConfig
from objectives.neural.cost import SECONDS, work

TABLES = [
    {"data": "digits", "rows": 600},
    {"data": "nsl-kdd", "split": "random", "rows": 1000},
    {"data": "nsl-kdd", "split": "random", "task": "multiclass", "rows": 500, "validation_rows": 1500},
]


def measure(objectives, points, rng):
    """Each point's amounts of work (points, kinds), and the faster of its first two steps in seconds."""
    amounts, seconds = [], []
    for index in range(points):
        objective = objectives[index % len(objectives)]
        config = objective.space.sample(rng)
        trainer, times = objective.start(config, index), []
        for _ in range(2):
            start = time.perf_counter()
            trainer.step()
            times.append(time.perf_counter() - start)
        rows = len(objective.splits.train.y), len(objective.splits.validation.y)
        amount = work(objective.architecture(Cnn1dConfig.read(config)), config["batch_size"], *rows)
        amounts.append(list(amount.values()))
        seconds.append(min(times))
    return np.array(amounts), np.array(seconds)


def fit(amounts, seconds):
    """The non-negative constants with the least squared relative error."""
    relative = amounts / seconds[:, None]
    scale = relative.max(axis=0)
    return nnls(relative / scale, np.ones(len(seconds)))[0] / scale


def report(name, estimates, seconds):
    errors = np.abs(estimates / seconds - 1)
    print(
        f"{name}: median error {np.median(errors):.0%}, 90th percentile {np.quantile(errors, 0.9):.0%}, "
        f"worst {errors.max():.0%}, rank correlation {spearmanr(estimates, seconds).statistic:.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fit", type=int, default=150, help="points to fit on; 0 only checks")
    parser.add_argument("--check", type=int, default=60, help="other points to check on")
    arguments = parser.parse_args()
    objectives = [Cnn1d(**table) for table in TABLES]
    amounts, seconds = measure(objectives, arguments.check, np.random.default_rng(1))
    print(f"{len(seconds)} points to check on, from {seconds.min():.3f} to {seconds.max():.2f} s a step")
    report("In use", amounts @ list(SECONDS.values()), seconds)
    if arguments.fit:
        constants = fit(*measure(objectives, arguments.fit, np.random.default_rng(0)))
        report("Fitted", amounts @ constants, seconds)
        print("SECONDS =", {kind: float(f"{c:.3g}") for kind, c in zip(SECONDS, constants, strict=True)})
