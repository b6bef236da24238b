"""cnn-dt's figures: the choice of `cnn_epochs`, and the speed of preparing a run and of a trial.

    HPO_DATA_DIR=FOLDER python benchmarks/speed/cnn_dt.py [epochs] [speed]

Times are this process's CPU seconds, on one thread. Loading and compilation are not timed.
"""

import argparse
import os
import resource
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from objectives.cnn_dt import torch_network
from objectives.cnn_dt.convolutions import Convolutions, batches, output_size
from objectives.cnn_dt.objective import CnnDt
from objectives.cnn_dt.torch_network import TorchFeatures

DATA = Path(os.environ["HPO_DATA_DIR"])
EVEN = 1 / 3, 1 / 3, 1 / 3


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def score(objective, run_seed=0):
    objective.prepare(run_seed)
    trainer = objective.start({"pooling": EVEN})
    return trainer.step(), trainer


@cache
def load(**options):
    objective = CnnDt(**options)
    print(f"{objective.notes[0]} Preparing a run took {timed(objective.prepare, 0)[1]:.1f} s.", flush=True)
    return objective


def epochs():
    """Validation accuracy at the even mix, as the mean of two runs. No test row is read."""
    tables = {
        "KDD Cup 1999": "kddcup99",
        "NSL-KDD": "nsl-kdd",
        "UNSW-NB15 test file": DATA / "unsw-nb15/UNSW_NB15_testing-set.csv",
        "CIC-IDS2017 sample": DATA / "cic-ids2017/sample/all-classes.csv",
        "digits": "digits",
    }
    show("cnn_epochs", *tables, "Mean")
    for count in (0, 1, 3, 10):
        objectives = [CnnDt(data=data, rows=8000, validation_rows=20_000, cnn_epochs=count) for data in tables.values()]
        means = [np.mean([score(objective, seed)[0] for seed in (0, 1)]) for objective in objectives]
        show(count, *(f"{100 * mean:.2f}" for mean in [*means, np.mean(means)]))


def plain_features(network, x):
    features = np.empty((len(x), output_size(x.shape[1])), np.float32, order="F")  # the tree reads by column
    with torch.inference_mode():
        for start in range(0, len(x), 256):
            features[start : start + 256] = network(torch.tensor(x[start : start + 256])).numpy()
    return features


def plain_trial(trainer):
    """Torch's forward pass and scikit-learn's tree, with the trainer's own convolutions and pooling."""
    network, splits = TorchFeatures(trainer.convolutions, trainer.pooling), trainer.objective.splits
    tree = DecisionTreeClassifier(max_depth=trainer.objective.tree_depth, random_state=0)
    tree.fit(plain_features(network, splits.train.x), splits.train.y)

    def accuracy(split):
        return tree.score(plain_features(network, split.x), split.y)

    return accuracy(splits.validation), accuracy


def speed():
    """One trial at the even mix, on the distinct training rows and on all of them."""
    objectives = [load(data="kddcup99"), load(data="kddcup99", duplicates="keep")]
    ours = [timed(score, objective) for objective in objectives]
    print(f"Peak memory, before the plain way: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
    first, rng = objectives[0], np.random.default_rng(0)
    course = batches(*first.distinct_rows[:2], first.cnn_epochs, first.cnn_rows, rng)
    start = Convolutions.initial(first.splits.train.x.shape[1], rng)
    print(f"Preparing a run in torch took {timed(torch_network.train, start, 2, course, 'cpu')[1]:.1f} s.")
    show("Training rows", "Ours, s", "Plain, s", "Ratio", "Validation, ours / plain", "Test, ours / plain")
    for objective, ((validation, trainer), seconds) in zip(objectives, ours, strict=True):
        (plain_validation, accuracy), plain_seconds = timed(plain_trial, trainer)
        show(
            f"{len(objective.splits.train.y):,}",
            f"{seconds:.1f}",
            f"{plain_seconds:.1f}",
            f"{plain_seconds / seconds:.1f}x",
            f"{100 * validation:.2f} / {100 * plain_validation:.2f}",
            f"{100 * objective.test(trainer)['accuracy']:.2f} / {100 * accuracy(objective.splits.test):.2f}",
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (epochs, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    chosen = [parts[name] for name in parser.parse_args().parts]
    torch.set_num_threads(1)
    with threadpool_limits(1):
        score(CnnDt(data="digits", cnn_epochs=1))
        for part in chosen:
            part()
