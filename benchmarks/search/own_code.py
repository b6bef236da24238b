"""The same Optuna objective, tuned by Optuna and by `auto`: real LightGBM and a real PyTorch network.

    HPO_DATA_DIR=... python benchmarks/search/own_code.py [TASK ...] [--seeds 10] [--seconds 8]

Each run gets the same CPU time, the tuner's own included, and scores the best validation loss that any step has
reported. Optuna has its default sampler and each of three pruners. Runs are kept under runs/own-code/, ours until a
strategy's code changes. `auto` was adjusted on the tasks whose names end in -dev, and on no others.
"""

import argparse
import json
import os
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from time import process_time

import numpy as np
import optuna
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from suites import CODE
from threadpoolctl import threadpool_limits

import hpo

ROUNDS, EPOCHS = 200, 27
KEPT = Path("runs/own-code")
PRUNERS = {
    "median pruner": lambda steps: optuna.pruners.MedianPruner(),
    "Hyperband": lambda steps: optuna.pruners.HyperbandPruner(max_resource=steps),
    "successive halving": lambda steps: optuna.pruners.SuccessiveHalvingPruner(),
}


@cache
def table(name):
    if name == "friedman":
        x, y = make_friedman1(4000, n_features=15, noise=1, random_state=0)
    elif name == "noisy":
        x, y = make_classification(4000, 30, n_informative=8, flip_y=0.08, class_sep=1.3, random_state=0)
    elif name == "digits":
        x, y = load_digits(return_X_y=True)
    else:
        data = Path(os.environ["HPO_DATA_DIR"], "unsw-nb15/UNSW_NB15_testing-set.csv") if name == "unsw" else name
        train = hpo.load_objective("tree", data=data, rows=5000, task="binary").splits.train
        x, y = train.x, train.y
    return train_test_split(StandardScaler().fit_transform(x).astype("f"), y, test_size=0.4, random_state=0)


def boosting(name, trial):
    import lightgbm

    x, x_valid, y, y_valid = table(name)
    parameters = {
        "learning_rate": trial.suggest_float("learning_rate", 0.003, 0.5, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 2, 100, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.3, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.4, 1),
        "lambda_l1": trial.suggest_float("lambda_l1", 1e-6, 10, log=True),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-6, 10, log=True),
        "objective": "l2" if name == "friedman" else "binary",
        "bagging_freq": 1,
        "num_threads": 1,
        "verbose": -1,
    }
    losses = []

    def report(environment):
        losses.append(environment.evaluation_result_list[0][2])
        after_step(trial, losses[-1], environment.iteration)

    train = lightgbm.Dataset(x, y)
    lightgbm.train(parameters, train, ROUNDS, [train.create_valid(x_valid, y_valid)], callbacks=[report])
    return min(losses)


def network(name, trial):
    import torch

    x, x_valid, y, y_valid = map(torch.as_tensor, table(name))
    layers, width = [], x.shape[1]
    for layer in range(trial.suggest_int("layers", 1, 3)):
        units = trial.suggest_int(f"units_{layer}", 16, 256, step=16)
        dropout = trial.suggest_float(f"dropout_{layer}", 0, 0.5)
        layers += [torch.nn.Linear(width, units), torch.nn.ReLU(), torch.nn.Dropout(dropout)]
        width = units
    model = torch.nn.Sequential(*layers, torch.nn.Linear(width, int(y.max()) + 1))
    optimizer = getattr(torch.optim, trial.suggest_categorical("optimizer", ["Adam", "RMSprop", "SGD"]))(
        model.parameters(),
        lr=trial.suggest_float("lr", 1e-5, 1e-1, log=True),
        weight_decay=trial.suggest_float("weight_decay", 1e-7, 1e-2, log=True),
    )
    losses = []
    for epoch in range(EPOCHS):
        model.train()
        for rows in torch.randperm(len(y)).split(256):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x[rows]), y[rows].long()).backward()
            optimizer.step()
        with torch.no_grad():
            losses.append(torch.nn.functional.cross_entropy(model.eval()(x_valid), y_valid.long()).item())
        after_step(trial, losses[-1], epoch)
    return min(losses)


TASKS = {
    "lightgbm": (partial(boosting, "unsw"), ROUNDS),
    "torch": (partial(network, "nsl-kdd"), EPOCHS),
    "lightgbm-dev": (partial(boosting, "friedman"), ROUNDS),
    "lightgbm-noisy-dev": (partial(boosting, "noisy"), ROUNDS),
    "torch-dev": (partial(network, "digits"), EPOCHS),
}


class OutOfTime(BaseException):
    pass


class Watch:
    """The CPU time and loss of each improvement in the present run."""

    began, limit, curve = 0.0, np.inf, []


def after_step(trial, loss, step):
    if (seconds := process_time() - Watch.began) > Watch.limit:
        raise OutOfTime
    if loss < (Watch.curve[-1][1] if Watch.curve else np.inf):
        Watch.curve.append((seconds, loss))
    trial.report(loss, step)
    if trial.should_prune():
        raise optuna.TrialPruned


def curve(task, tuner, seed, seconds):
    path = KEPT / f"{task} {tuner} {seed} {seconds:g} {CODE if tuner == 'auto' else ''}.json"
    if not path.exists():
        import torch

        objective, steps = TASKS[task]
        warm_up(task)
        torch.manual_seed(seed)
        Watch.began, Watch.limit, Watch.curve = process_time(), seconds, []
        with suppress(OutOfTime):
            if tuner == "auto":
                hpo.optimize(hpo.from_optuna(objective), max_steps=steps, time="1h", seed=seed, progress=False)
            else:
                sampler, pruner = optuna.samplers.TPESampler(seed=seed), PRUNERS[tuner](steps)
                optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed)).optimize(objective)
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(Watch.curve))
    return json.loads(path.read_text())


@cache
def warm_up(task):
    """Loading libraries and data counts against neither side."""
    import torch

    torch.set_num_threads(1)
    Watch.limit = np.inf
    hpo.optimize(hpo.from_optuna(TASKS[task][0]), max_steps=TASKS[task][1], steps=12, progress=False)


def median_at(curves, seconds):
    return np.median([min((loss for at, loss in one if at <= seconds), default=np.inf) for one in curves])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["lightgbm", "torch"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=8)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    limit = arguments.seconds
    marks = [limit / 4, limit / 2, limit]
    for task in arguments.tasks:
        print(f"\n| {task} | " + " | ".join(f"{mark:g} s" for mark in marks) + " |\n|---|---|---|---|")
        curves = {}
        for tuner in [*PRUNERS, "auto"]:
            with threadpool_limits(1):
                curves[tuner] = [curve(task, tuner, seed, limit) for seed in range(arguments.seeds)]
            print(
                f"| {tuner} | " + " | ".join(f"{median_at(curves[tuner], at):.4f}" for at in marks) + " |", flush=True
            )
        goal = min(median_at(curves[pruner], limit) for pruner in PRUNERS)
        shares = [share for share in np.arange(1, 101) / 100 if median_at(curves["auto"], share * limit) <= goal]
        print(
            f"auto reaches {goal:.4f} in {shares[0]:.0%} of the time." if shares else f"auto never reaches {goal:.4f}."
        )


if __name__ == "__main__":
    main()
