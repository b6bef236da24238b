"""HADT against A3C-FFNN, A3C-CNN and a plain tree, at the paper's settings.

    HPO_DATA_DIR=... python benchmarks/papers/hadt.py

Each model trains in a new process, and keeps its epoch of best validation accuracy. Memory is that process's peak
above what it held once the libraries and the rows were loaded.
"""

import copy
import ctypes
import gc
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from bench import UNSW, X_IIOTID, head, row
from sklearn.tree import DecisionTreeClassifier

import hpo

TABLES = {"X-IIoTID sample": (X_IIOTID, 5), "UNSW-NB15 test file": (UNSW, 1), "NSL-KDD, random": ("nsl-kdd", 1)}
MODELS = "hadt", "a3c-ffnn", "a3c-cnn", "tree"


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def train(name, objective, seed):
    """A function from rows to probabilities."""
    if name == "tree":
        rows = objective.splits.train
        return DecisionTreeClassifier(random_state=seed).fit(rows.x, rows.y).predict_proba
    trainer, best, model = objective.start({}, seed), -1, None
    for _ in range(objective.max_steps):
        if (score := trainer.step()) > best:
            best, model = score, copy.deepcopy(trainer.fitted())
        if trainer.done:
            break
    return model.predict


def measure(name, data, task, seeds):
    """Mean test accuracy and training seconds, microseconds to predict a row, and megabytes."""
    warm = hpo.load_objective(name, data=X_IIOTID, rows=100)
    train(name, warm, 0)(warm.splits.test.x)
    objectives = [hpo.load_objective(name, data=data, task=task, split="random", split_seed=s) for s in range(seeds)]
    for splits in (objective.splits for objective in objectives):
        splits.train.x.sum(), splits.validation.x.sum(), splits.test.x.sum()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or training would hide in memory that loading had freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, results = megabytes("VmRSS"), []
    for seed, objective in enumerate(objectives):
        test, began = objective.splits.test, time.process_time()
        predict, trained = train(name, objective, seed), time.process_time()
        for _ in range(5):
            labels = predict(test.x).argmax(axis=1)
        microseconds = (time.process_time() - trained) / 5 / len(labels) * 1e6
        results.append(((labels == test.y).mean(), trained - began, microseconds))
    return *np.mean(results, axis=0), megabytes("VmHWM") - before


if __name__ == "__main__":
    head("Table", "Task", "Model", "Accuracy", "Training, s", "Prediction, µs a row", "Memory, MB")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for table, (data, seeds) in TABLES.items():
            for task in ("binary", "multiclass"):
                for name in MODELS:
                    accuracy, seconds, microseconds, memory = pool.submit(measure, name, data, task, seeds).result()
                    costs = f"{seconds:.2f}", f"{microseconds:.2f}", f"{memory:.0f}"
                    row(table, task, f"`{name}`", f"{accuracy:.2%}", *costs)
