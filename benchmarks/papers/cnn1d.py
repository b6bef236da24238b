"""The six winners of Kilichev and Kim, trained as given, and what their search would cost.

HPO_DATA_DIR=... python benchmarks/papers/cnn1d.py [winners] [search]
"""

import time

import numpy as np
from bench import CIC, UNSW, head, row, run_parts

import hpo

TABLES = {"NSL-KDD, random": "nsl-kdd", "UNSW-NB15 test file": UNSW, "CIC-IDS2017 sample": CIC}
# Tables 5 to 8 of the paper: the accuracy, then the values in the order of cnn1d's space.
WINNERS = {
    ("NSL-KDD, random", "GA"): (99.63, 32, 9, 5, 1, 128, 0.253378, 0.000471, 32, 72),
    ("NSL-KDD, random", "PSO"): (99.52, 128, 11, 4, 5, 256, 0.053669, 0.001330, 64, 65),
    ("UNSW-NB15 test file", "GA"): (99.31, 64, 5, 3, 2, 128, 0.277205, 0.003488, 256, 75),
    ("UNSW-NB15 test file", "PSO"): (99.28, 128, 7, 3, 3, 128, 0.161583, 0.000841, 16, 80),
    ("CIC-IDS2017 sample", "GA"): (99.71, 64, 9, 5, 2, 256, 0.113585, 0.001193, 64, 99),
    ("CIC-IDS2017 sample", "PSO"): (99.74, 128, 11, 5, 3, 256, 0.368390, 0.000782, 64, 84),
}
MOST_COST = 100
TRAININGS = {"GA": 20 + 10 * 10, "PSO": 20 * 10}
POINTS, SHARE = 60, 1 / 40


def winners():
    """With the paper's feature selection, and the last epoch's weights."""
    head("Table", "Winner of", "Paper", "Ours", "Epochs", "Seconds")
    for (table, search), (published, *values) in WINNERS.items():
        objective = hpo.load_objective("cnn1d", data=TABLES[table], split="random", selection="paper", averaging=False)
        config = dict(zip(objective.space, values, strict=True))
        epochs = min(config["epochs"], int(MOST_COST / objective.cost(config)))
        trainer, began = objective.start(config, 0), time.process_time()
        for _ in range(epochs):
            trainer.step()
        seconds, accuracy = time.process_time() - began, objective.test(trainer)["accuracy"]
        row(table, search, f"{published}%", f"{accuracy:.2%}", f"{epochs} of {config['epochs']}", f"{seconds:.0f}")


def search():
    """Times an epoch of random points on a share of NSL-KDD's rows, and scales it to whole trainings on all rows."""
    whole = hpo.load_objective("cnn1d", data="nsl-kdd", split="random").splits
    rows = {"rows": int(SHARE * len(whole.train.y)), "validation_rows": int(SHARE * len(whole.validation.y))}
    objective, rng = hpo.load_objective("cnn1d", data="nsl-kdd", split="random", **rows), np.random.default_rng(0)
    hours = []
    for config in (objective.space.sample(rng) for _ in range(POINTS)):
        trainer, began = objective.start(config, 0), time.process_time()
        trainer.step()
        hours.append((time.process_time() - began) / SHARE * config["epochs"] / 3600)
    mean, margin = np.mean(hours), 2 * np.std(hours, ddof=1) / POINTS**0.5
    head("Search", "Trainings", "Hours on one core")
    for name, count in TRAININGS.items():
        row(name, count, f"{count * mean:.0f} ± {count * margin:.0f}")


if __name__ == "__main__":
    run_parts(winners, search)
