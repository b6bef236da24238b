"""The tables of Qiu and others, under both protocols.

    HPO_DATA_DIR=... python benchmarks/papers/cnn_dt.py [ablations] [rates] [baselines] [others]

A cell is the mean over seeds of the winner's test accuracy, and half their range.
"""

import time
from functools import cache

import numpy as np
from bench import CIC, DATA, UNSW, head, row, run_parts

import hpo

PROTOCOLS = {
    "Official split": {"data": "kddcup99", "rows": 30_000},
    "Test file split, duplicates kept": {"data": DATA / "kddcup99/corrected.gz", "duplicates": "keep", "rows": 100_000},
}
SEEDS, TRIALS = 3, 12
POOLINGS = {"Even mix": (1 / 3,) * 3, "Max": (1, 0, 0), "Average": (0, 1, 0), "Global max": (0, 0, 1)}
PUBLISHED = {"Even mix": 0.9229, "Max": 0.9739, "Average": 0.9733, "Global max": 0.9728}
# A name, the paper's figure, the strategy and the objective's options.
SEARCHES = [
    ("Actor-critic", 0.9792, "a2c-paper", {}),
    ("DQN", 0.9787, "dqn", {}),
    ("Double DQN", 0.9783, "ddqn", {}),
    ("Random search", "", "random", {}),
    ("Actor-critic, depth 3", "", "a2c-paper", {"tree_depth": 3}),
    ("Actor-critic, depth 5", "", "a2c-paper", {"tree_depth": 5}),
    ("Actor-critic, reward F1", 0.9792, "a2c-paper", {"metric": "f1"}),
    ("Actor-critic, reward accuracy + F1", 0.9791, "a2c-paper", {"metric": "accuracy_f1"}),
]
RATES = {3e-3: (0.9896, 0.9562), 1e-3: (0.9896, 0.5189), 3e-4: (0.9923, 0.9830), 1e-4: (0.9874, 0.9787)}
BASELINES = {"dt-cnn": 0.9220, "cnn1d": 0.9047, "svm": 0.8108, "forest": 0.9261, "boosting": 0.9283, "tree": ""}


@cache
def runs(name, strategy, trials=TRIALS, pooling=None, seeds=SEEDS, **options):
    start = pooling and {"pooling": pooling}
    objective = hpo.load_objective(name, **options)
    return hpo.compare(objective, strategies=[strategy], seeds=seeds, trials=trials, start=start).runs


def spread(values):
    return f"{np.mean(values):.4f} ± {np.ptp(values) / 2:.4f}"


def accuracies(*arguments, **options):
    return [
        spread([run.test["accuracy"] for run in runs(*arguments, **options, **protocol)])
        for protocol in PROTOCOLS.values()
    ]


def ablations():
    head("Test accuracy", "Paper", *PROTOCOLS)
    for name, pooling in POOLINGS.items():
        row(name, PUBLISHED[name], *accuracies("cnn-dt", "random", 1, pooling))
    for name, published, strategy, options in SEARCHES:
        row(name, published, *accuracies("cnn-dt", strategy, **options))


def rates():
    """A reward is a validation accuracy. The paper's table has the greatest and the last."""
    head("Learning rate", "Paper: greatest, last", *PROTOCOLS)
    for rate, published in RATES.items():
        strategy = "a2c-paper" if rate == 3e-4 else f"a2c-paper,learning_rate={rate}"
        cells = []
        for protocol in PROTOCOLS.values():
            found = runs("cnn-dt", strategy, **protocol)
            cells.append(np.mean([(run.best.value, run.trials[-1].value) for run in found], axis=0))
        row(f"{rate:g}", *(f"{greatest:.4f}, {last:.4f}" for greatest, last in [published, *cells]))


def baselines():
    """One seed of `auto`, with a declared cost of 15 s. The scikit-learn models begin with their defaults."""
    head("Test accuracy", "Paper", *PROTOCOLS)
    for name, published in BASELINES.items():
        epochs = {"max_epochs": 10} if "cnn" in name else {}
        objectives = [hpo.load_objective(name, **epochs, **protocol) for protocol in PROTOCOLS.values()]
        found = [hpo.optimize(o, cost=15, start=getattr(o, "defaults", None)) for o in objectives]
        row(f"`{name}`", published, *(f"{run.test['accuracy']:.4f}" for run in found))


def others():
    head("Test accuracy", "Paper", "Even mix", "Actor-critic", "Plain tree")
    for name, published, data in (("CIC-IDS2017 sample", 0.9988, CIC), ("UNSW-NB15 test file", 0.9491, UNSW)):
        even, tuned = (
            runs("cnn-dt", "random", 1, POOLINGS["Even mix"], data=data),
            runs("cnn-dt", "a2c-paper", data=data),
        )
        cells = [spread([run.test["accuracy"] for run in found]) for found in (even, tuned)]
        row(name, published, *cells, f"{tuned[0].summary.baselines['plain tree']['accuracy']:.4f}")


if __name__ == "__main__":
    run_parts(ablations, rates, baselines, others)
    print(f"\n{time.process_time() / 60:.0f} minutes of one core.")
