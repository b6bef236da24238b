"""Regret against epochs on LCBench and on the recorded 1D-CNN, for our strategies and for the peers.

    python benchmarks/search/suites.py lcbench|cnn1d [--seeds 10] [--only NAME ...]

Regret is 0 at a task's best score and 1 at the median of random trainings. For the 1D-CNN, whose trainings are noisy,
the best score is that of 2,000 random trainings. Results are kept under runs/suites/, ours until a strategy's code
changes. Syne Tune must be installed for its row.
"""

import argparse
import json
from functools import cache
from hashlib import sha256
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import optimize, stats

import hpo

TASKS = {
    "lcbench": [
        f"lcbench,task={task}"
        for task in (3945, 126025, 146212, 167152, 167181, 167190, 168329, 168335, 168910, 189865, 189905, 189909)
    ],
    "cnn1d": ["cnn1d-recorded"],
}
BUDGETS = [260, 350, 520, 1040]
OPTUNA = ["Optuna random", "Optuna TPE", "Optuna TPE, median pruner", "Optuna TPE, Hyperband", "Optuna GPSampler"]
ROWS = {"lcbench": [*OPTUNA, "Syne Tune ASHA", "halving", "auto"], "cnn1d": [*OPTUNA, "halving", "auto"]}
KEPT = Path("runs/suites")
SOURCES = sorted(Path(hpo.__file__).parent.glob("strategies/**/*.py"))
CODE = sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:8]
load = cache(hpo.load_objective)


def kept(name, compute):
    path = KEPT / f"{name}.json"
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def scale(objective):
    """The best and the median loss of a task."""
    if not hasattr(objective, "curves"):
        losses = [trial.feasible_loss for trial in hpo.optimize(objective, strategy="random", trials=2000).trials]
        return min(losses), np.median(losses)

    def losses_at(points):
        return -objective.curves([objective.space.decode(point) for point in points]).max(axis=1).astype(float)

    dimensions = objective.space.dimensions
    drawn = losses_at(np.random.default_rng(0).random((1000, dimensions)))
    found = optimize.differential_evolution(
        lambda points: losses_at(points.T),
        [(0, 1)] * dimensions,
        **{"maxiter": 50, "popsize": 8, "tol": 0, "rng": 0, "polish": False},
        **{"vectorized": True, "updating": "deferred"},
    )
    return min(found.fun, drawn.min()), np.median(drawn)


def regrets(row, task, seed, budgets):
    """Our strategies are told each budget, so they get a run for each. The peers' runs do not depend on it."""
    objective = load(task)
    if row.startswith(("Optuna", "Syne")):

        def train():
            from peers import PEERS

            return list(islice(PEERS[row](objective, seed), budgets[-1]))

        losses = objective.sign * np.array(kept(f"{row} {task} {seed}", train))
        found = [losses[:budget].min() for budget in budgets]
    else:

        def search():
            return [
                hpo.optimize(objective, strategy=row, seed=seed, steps=budget).best.feasible_loss for budget in budgets
            ]

        found = kept(f"{row} {task} {seed} {CODE}", search)
    best, median = kept(f"scale {task}", lambda: scale(objective))
    return (np.array(found) - best) / (median - best)


def summary(row, suite, seeds, budgets):
    """Mean regret over tasks at each budget, and the half-width of its 95% interval over seeds."""
    by_seed = np.mean([[regrets(row, task, seed, budgets) for seed in seeds] for task in TASKS[suite]], axis=0)
    return by_seed.mean(axis=0), stats.sem(by_seed) * stats.t.ppf(0.975, len(seeds) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    print("| Epochs | " + " | ".join(map(str, BUDGETS)) + " |\n|---|" + "---|" * len(BUDGETS))
    for row in arguments.only or ROWS[arguments.suite]:
        means, margins = summary(row, arguments.suite, range(arguments.seeds), BUDGETS)
        cells = [f"{mean:.2f} ± {margin:.2f}" for mean, margin in zip(means, margins, strict=True)]
        print(f"| {row} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
