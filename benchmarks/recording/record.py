"""Record learning curves of the real 1D-CNN on NSL-KDD. It takes about three hours of one core.

HPO_DATA_DIR=... python benchmarks/recording/record.py

The recording is a study in runs/, which is resumed if it is there. Without it, a new study goes on from the
curves beside this script. Each row of curves-N.csv is one training of 100 epochs:

- `draw` says how the configuration was chosen (see `Design`), and `seed` is the trainer's;
- `seconds` is the CPU time of the epochs and their validation, and `cost` is the declared cost of one epoch;
- `validation_errors` counts the wrong rows of 1,000 after each epoch. It ends early if training diverged;
- `test_errors` counts the wrong rows of 3,000 for the model with the best validation score so far.
"""

import csv
import math
from functools import cache, partial
from itertools import count
from pathlib import Path
from time import process_time

import numpy as np
from scipy.stats import qmc

import hpo
from objectives.cnn1d.surrogate import SETTINGS

TRAININGS, EPOCHS = 1120, 100
ROWS, VALIDATION_ROWS, TEST_ROWS = 1000, 1000, 3000
ROWS_PER_FILE, TRAININGS_PER_EXPORT = 250, 10
HERE = Path(__file__).parent
# Uniform draws cost five times as much as cheap ones, so they are fewer once the space is covered.
COVERING_TRAININGS = 290
COVERING_DRAWS = ("uniform", "cheap", "good", "uniform", "cheap", "good", "uniform", "cheap", "good", "repeat")
LATER_DRAWS = ("uniform", "cheap", "good", "cheap", "cheap", "good", "cheap", "cheap", "good", "repeat")


def draw_of(number):
    draws = COVERING_DRAWS if number < COVERING_TRAININGS else LATER_DRAWS
    return draws[number % len(draws)]


@cache
def real_objective(max_epochs=EPOCHS):
    rows = {"rows": ROWS, "validation_rows": VALIDATION_ROWS}
    return hpo.load_objective("cnn1d", data="nsl-kdd", split="random", max_epochs=max_epochs, **rows)


def train(config):
    """Train for `EPOCHS`, and return each epoch's errors as metrics. The score is the fewest validation errors."""
    objective = real_objective()
    test = objective.splits.test
    rows = np.random.default_rng(0).permutation(len(test.y))[:TEST_ROWS]
    trainer = objective.start({name: config[name] for name in SETTINGS}, config["seed"])
    metrics = {"errors": math.inf, "seconds": 0.0}
    for epoch in range(1, EPOCHS + 1):
        began = process_time()
        accuracy = trainer.step()
        metrics["seconds"] += process_time() - began
        if math.isnan(accuracy):
            break
        errors = round((1 - accuracy) * VALIDATION_ROWS)
        if errors < metrics["errors"]:
            metrics["errors"] = errors
            test_errors = int((trainer.predict(test.x[rows]).argmax(axis=1) != test.y[rows]).sum())
        metrics[f"validation {epoch}"] = errors
        metrics[f"test {epoch}"] = test_errors
    return metrics


class Design:
    """Chooses each training from those before it. The first `recorded` come from the files.

    - `uniform`: the next point of a Sobol sequence over the whole space.
    - `cheap`: the cheapest of three uniform draws.
    - `good`: the cheaper of two neighbours of configurations in the best fifth so far, by validation.
    - `repeat`: an earlier configuration with another seed; half of them are from the best fifth.
    """

    def __init__(self, problem, recorded: int = 0):
        self.history = [(settings_of(row), fewest_errors(row)) for row in read_curves()[:recorded]]
        self.sobol = qmc.Sobol(SETTINGS.dimensions, rng=0).random(2048)

    def ask(self):
        number = len(self.history)
        rng = np.random.default_rng(number)
        draw = draw_of(number)
        ranked = [settings for settings, _ in sorted(self.history, key=lambda entry: entry[1])]
        best = ranked[: 1 + len(ranked) // 5]
        if draw == "uniform":
            candidates = [SETTINGS.decode(self.sobol[number // 10 * 3 + number % 10 // 3])]
        elif draw == "cheap":
            candidates = [SETTINGS.sample(rng) for _ in range(3)]
        elif draw == "good":
            origins = [SETTINGS.encode(rng.choice(best)) for _ in range(2)]
            candidates = [SETTINGS.decode(rng.normal(origin, 0.18)) for origin in origins]
        else:
            candidates = [rng.choice(best if rng.random() < 0.5 else ranked)]
        return hpo.Proposal(min(candidates, key=real_objective().cost) | {"seed": number})

    def tell(self, result):
        self.history.append(({name: result.config[name] for name in SETTINGS}, result.loss))


def settings_of(row):
    return {name: (float if isinstance(p, hpo.Float) else int)(row[name]) for name, p in SETTINGS.items()}


def fewest_errors(row):
    return min(map(int, row["validation_errors"].split()), default=math.inf)


def read_curves():
    paths = sorted(HERE.glob("curves-*.csv"))
    return [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]


def write_curves(rows):
    for number, first in enumerate(range(0, len(rows), ROWS_PER_FILE), 1):
        draft = HERE / "curves.part"
        with draft.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows[first : first + ROWS_PER_FILE])
        draft.replace(HERE / f"curves-{number}.csv")


def row_of(trial):
    def curve(split):
        return " ".join(f"{errors:.0f}" for name, errors in trial.metrics.items() if name.startswith(split))

    return {
        "draw": draw_of(trial.config["seed"]),
        **trial.config,
        "seconds": round(trial.metrics.get("seconds", 0), 2),
        "cost": round(real_objective().cost({name: trial.config[name] for name in SETTINGS}), 5),
        "validation_errors": curve("validation"),
        "test_errors": curve("test"),
    }


def main():
    folder = Path("runs/cnn1d-recording")
    if not folder.exists():
        space = hpo.Space(SETTINGS, seed=hpo.Int(0, TRAININGS))
        design = partial(Design, recorded=len(read_curves()))
        hpo.optimize(train, space, metric="errors", strategy=design, trials=1, out=folder)
    study = hpo.load_study(folder)
    first = study.runs[0].trials[0].config["seed"]
    for trials in count(study.settings.objectives[0].budgets[-1].trials, TRAININGS_PER_EXPORT):
        run = hpo.resume(folder, trials=min(trials, TRAININGS - first)).runs[0]
        write_curves(read_curves()[:first] + [row_of(trial) for trial in run.trials])
        if first + len(run.trials) == TRAININGS:
            return


if __name__ == "__main__":
    main()
