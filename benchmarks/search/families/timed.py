"""A time budget, where the cost of a trial is not declared: `auto` against FLAML's BlendSearch and Optuna's TPE.

    python benchmarks/search/families/timed.py --part report [--seeds 5]
    python benchmarks/search/families/timed.py --part report --record FLAML    # see tuners.py to install peers

On the XGBoost surrogate the clock adds up the predicted training times, and the budget T is 30 median trainings.
On real LightGBM the clock is CPU time, the tuner's own included. There T is a multiple of one fixed training, which
is timed before each run, so that curves from a faster or a busier machine can be compared. A trial that ends after
the deadline does not count. `auto` has a run for each budget, and the peers' scores are read from their runs of T.
"""

from functools import cached_property, partial
from time import process_time

import numpy as np
from curves import Benchmark, print_tables, scores_at
from run import Run
from sklearn.datasets import make_classification, make_friedman1, make_hastie_10_2
from sklearn.model_selection import train_test_split
from tasks import Task, tasks

import hpo
from hpo.contracts import Problem, Result
from hpo.loading.registry import load_strategy

SHARES = {"T/4": 0.25, "T/2": 0.5, "T": 1}


class Simulated(Task):
    """A task on the XGBoost surrogate. Its score is its regret, up to 1."""

    low_cost = {"nrounds": 7}  # noqa: RUF012

    def __init__(self, task):
        super().__init__(task.name, task.objective, task.space)
        self.task = task

    def time_budget(self):
        return 30 * self.task.seconds["median"]

    def train(self, config):
        metrics = self.task.metrics(config)
        return {"loss": -metrics["accuracy"], "seconds": metrics["training_seconds"]}

    def score(self, config, loss):
        return self.task.regret(config)


class LightGBM(Task):
    """Real training without early stopping. Its score is the validation loss, over that of a constant prediction."""

    low_cost = {"num_iterations": 4, "num_leaves": 4}  # noqa: RUF012
    space = hpo.Space(
        num_iterations=hpo.Int(4, 1024, log=True),
        num_leaves=hpo.Int(4, 256, log=True),
        learning_rate=hpo.Float(0.003, 1, log=True),
        min_child_samples=hpo.Int(2, 128, log=True),
        feature_fraction=hpo.Float(0.2, 1),
        lambda_l1=hpo.Float(1e-3, 100, log=True),
        lambda_l2=hpo.Float(1e-3, 100, log=True),
    )

    def __init__(self, name):
        self.name = name

    @cached_property
    def data(self):
        if self.name == "friedman":
            x, y = make_friedman1(5000, n_features=15, noise=1, random_state=1)
        elif self.name == "hastie":
            x, y = make_hastie_10_2(n_samples=5000, random_state=1)
            y = y > 0
        else:
            x, y = make_classification(5000, 20, n_informative=10, n_clusters_per_class=6, flip_y=0.04, random_state=1)
        return train_test_split(x, y, test_size=0.4, random_state=0)

    def time_budget(self):
        centre = self.space.decode([0.5] * self.space.dimensions)
        return 80 * np.median([self.train(centre)["seconds"] for _ in range(5)])

    def train(self, config):
        import lightgbm

        x, x_valid, y, y_valid = self.data
        regression = self.name == "friedman"

        def loss(predicted):
            if regression:
                return np.mean((predicted - y_valid) ** 2)
            return -np.mean(np.log(np.where(y_valid, predicted, 1 - predicted).clip(1e-15)))

        began = process_time()
        fixed = {"objective": "l2" if regression else "binary", "num_threads": 1, "verbose": -1}
        predicted = lightgbm.train(config | fixed, lightgbm.Dataset(x, y)).predict(x_valid, num_threads=1)
        return {"loss": float(loss(predicted) / loss(y.mean())), "seconds": process_time() - began}

    def score(self, config, loss):
        return loss


SIMULATED = {
    "XGBoost, conditional": lambda part: map(Simulated, tasks("XGBoost, conditional", part)),
    "Trees": lambda part: map(Simulated, tasks("Trees", part)),
}
REAL = {
    "LightGBM, Friedman": lambda part: [LightGBM("friedman")] if part == "develop" else [],
    "LightGBM, clusters": lambda part: [LightGBM("clusters")] if part == "report" else [],
    "LightGBM, Hastie": lambda part: [LightGBM("hastie")] if part == "report" else [],
}


class TimedRun(Run):
    """The curve counts shares of T. It starts at a score of 1."""

    timed = True

    def __init__(self, task, seed, share):
        self.whole = task.time_budget()
        super().__init__(task, seed, share * self.whole)
        self.least = 1
        self.note(self.least)
        self.began = None

    def measure(self, config):
        self.began = self.began or process_time()  # with the first trial, so that importing a library is free
        metrics = self.task.train(config)
        self.spent = process_time() - self.began if isinstance(self.task, LightGBM) else self.spent + metrics["seconds"]
        if self.spent <= self.budget:
            self.least = min(self.least, self.task.score(config, metrics["loss"]))
            self.note(self.least, at=self.spent / self.whole)
        return metrics


def ask_and_tell(run, strategy):
    """`hpo.optimize` reads the wall clock, so the strategy is driven directly."""
    tuner = load_strategy(strategy).build(Problem(run.space, run.rng, budget=None, time=run.budget))
    while not run.over:
        proposal = tuner.ask()
        metrics = run.evaluate(proposal.config)
        result = Result(
            trial=run.suggestions - 1,
            config=proposal.config,
            loss=metrics["loss"],
            losses=[metrics["loss"]],
            cost=1.0,
            tag=proposal.tag,
            seconds=metrics["seconds"],
            elapsed=run.spent,
        )
        tuner.tell(result)


def main():
    benchmark = Benchmark("timed", __doc__, SIMULATED | REAL, TimedRun)
    if benchmark.peer_to_record:
        return benchmark.record(SHARES["T"])
    name, rows = benchmark.strategy, {}
    for label, share in SHARES.items():
        rows[f"{name}, {label}"] = scores_at(benchmark.ours(name, partial(ask_and_tell, strategy=name), share), share)
    for peer, runs in benchmark.peers().items():
        rows |= {f"{peer}, {label}": scores_at(runs, share) for label, share in SHARES.items()}
    for title, names, digits in (("Regret", SIMULATED, 3), ("Relative validation loss", REAL, 4)):
        families = {family: members for family, members in benchmark.families.items() if family in names}
        print_tables(title, families, rows, f"{name}, T/2", digits)


if __name__ == "__main__":
    main()
