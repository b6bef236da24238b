"""Tuned hadt beside a single tree and beside A3C alone, on every table at hand.

    HPO_DATA_DIR=... python benchmarks/papers/hadt_tuned.py

Every contender sees the same rows, chooses by validation accuracy, and is scored once on the test split.
The tree is scikit-learn's, at full depth and at the depth that validates best. "A3C branch" is the winner's
own; "A3C tuned" is that one-layer network on all features, tuned alone with the same budget as hadt.
"""

import argparse
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from bench import CIC, UNSW, X_IIOTID
from sklearn.tree import DecisionTreeClassifier

import hpo
from objectives.hadt.baselines import A3cObjective
from objectives.hadt.objective import Hadt
from objectives.neural.architecture import Architecture, Dense

DEPTHS = (None, 24, 16, 12, 8, 6)


def tables():
    named = {
        "NSL-KDD, random": {"data": "nsl-kdd", "split": "random"},
        "NSL-KDD, official": {"data": "nsl-kdd", "split": "official"},
        "KDD Cup 1999, official": {"data": "kddcup99", "split": "official"},
        "UNSW-NB15 test file": {"data": UNSW},
        "CIC-IDS2017 sample": {"data": CIC},
        "X-IIoTID sample": {"data": X_IIOTID},
    }
    for name, options in named.items():
        for task in ("binary", "multiclass"):
            yield name, options | {"task": task}
    yield "Digits", {"data": "digits", "task": "multiclass"}


@dataclass(kw_only=True, eq=False)
class Scored(Hadt):
    def test(self, trainer):
        """Keeps the branch's score of the winner, which the runner tests once."""
        self.branch = super().test(SimpleNamespace(predict=trainer.model.predict_policy))["accuracy"]
        self.hybrid = super().test(trainer)["accuracy"]
        return self.hybrid


@dataclass(kw_only=True, eq=False)
class Alone(A3cObjective):
    def architecture(self, config):
        hidden = (Dense(config["units"], config["dropout"]),)
        return Architecture(len(self.splits.features), (), hidden, len(self.splits.classes) + 1)

    def test(self, trainer):
        self.accuracy = super().test(trainer)["accuracy"]
        return self.accuracy


def single_trees(splits):
    """The test accuracies of the full tree and of the one that validates best."""
    train, validation, test = splits.train, splits.validation, splits.test
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0).fit(train.x, train.y) for depth in DEPTHS]
    best = max(trees, key=lambda tree: tree.score(validation.x, validation.y))
    return trees[0].score(test.x, test.y), best.score(test.x, test.y)


def main(rows, trials, epochs, seed, only):
    print("Test accuracy, %\n\n| Table | Task | Test rows | Tree | Tuned tree | A3C branch | A3C tuned | hadt |")
    print("|---" * 8 + "|")
    for name, options in tables():
        if only not in f"{name}, {options['task']}":
            continue
        hybrid, alone = (kind(**options, rows=rows, max_epochs=epochs) for kind in (Scored, Alone))
        for objective in (hybrid, alone):
            hpo.optimize(objective, strategy="tpe", trials=trials, seed=seed)
        scores = np.array([*single_trees(hybrid.splits), hybrid.branch, alone.accuracy, hybrid.hybrid])
        cells = " | ".join(f"{score:.2f}" for score in 100 * scores)
        print(f"| {name} | {options['task']} | {len(hybrid.splits.test.y):,} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000, help="the cap on training rows")
    parser.add_argument("--trials", type=int, default=15)
    parser.add_argument("--epochs", type=int, default=25, help="the most epochs of a trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="part of a table's name and task")
    main(**vars(parser.parse_args()))
