"""Several goals, and limits: `auto` against Optuna's TPE and GPSampler.

    python benchmarks/search/families/goals.py --part report [--seeds 5]
    python benchmarks/search/families/goals.py --part report --record "Optuna TPE"

With several goals, a run's score is its hypervolume, as a share of a box. For accuracy against log training seconds,
the box runs from the best accuracy to the median one, and from the quickest of 500 random trainings to the slowest.
With a limit, which a tenth of those trainings meet, the score is a regret. It is 0 at the best accuracy that
differential evolution found within the limit. It is 1 at the median of those trainings, or if a run has nothing better.
"""

from functools import cached_property, partial
from math import log

import moocore
import numpy as np
from curves import Benchmark, print_tables, scores_at, suggestion_ms
from run import Run
from tasks import Task, recorded, tasks

import hpo

FEW, MANY = 40, 100
EPOCHS = 52


class Tradeoff(Task):
    """Accuracy against the logarithm of the training time."""

    goals, limits = ("loss", "log_seconds"), {}

    def __init__(self, task):
        super().__init__(task.name, task.objective, task.space)
        self.task = task

    def metrics(self, config):
        metrics = self.task.metrics(config)
        return {"loss": -metrics["accuracy"], "log_seconds": log(metrics["training_seconds"])}

    @cached_property
    def box(self):
        """The best and the worst corner."""
        quickest, slowest = self.task.seconds["least"], self.task.seconds["most"]
        return np.transpose([self.task.scale, np.log([quickest, slowest])])

    def score(self, found):
        best, worst = self.box
        points = np.array([[metrics[goal] for goal in self.goals] for metrics in found])
        return moocore.hypervolume(points, ref=worst) / np.prod(worst - best)


class Limited(Tradeoff):
    """The best accuracy under a limit on the training time."""

    goals = ("loss",)

    def __init__(self, task):
        super().__init__(task)
        self.name = f"{task.name} limited"
        self.limits = {"log_seconds": log(task.seconds["tenth"])}

    def loss(self, config):
        """Outside the limit this is positive, and so worse than any loss within it."""
        return self._loss(self.metrics(config))

    def _loss(self, metrics):
        excess = metrics["log_seconds"] - self.limits["log_seconds"]
        return excess if excess > 0 else metrics["loss"]

    @cached_property
    def scale(self):
        def compute():
            losses = [loss for loss in map(self.loss, self.random_configs()) if loss < 0]
            return [min(self.best_loss(), *losses), np.median(losses)]

        return recorded(f"scale {self.name}", compute)

    def score(self, found):
        best, median = self.scale
        return min(1, (min(map(self._loss, found)) - best) / (median - best))


class Synthetic(Tradeoff):
    """ZDT1, ZDT2, or DTLZ2 with three goals, on six parameters.

    The parameters that set the distance from the front have a random optimum. The usual one, at an edge or in the
    centre, would favour tuners that look there first.
    """

    def __init__(self, function, instance):
        self.name = f"{function} {instance}"
        self.function = function
        self.space = hpo.Space({f"x{axis}": hpo.Float(0, 1) for axis in range(6)})
        self.optimum = np.random.default_rng(instance).uniform(0.1, 0.9, 6)
        self.box = np.array([[0, 0, 0], [1.5, 1.5, 1.5]] if function == "dtlz2" else [[0, 0], [1.1, 3]])
        self.goals = ("f1", "f2", "f3")[: len(self.box[0])]

    def metrics(self, config):
        x = np.array([config[name] for name in self.space])
        offsets = x - self.optimum
        if self.function == "dtlz2":
            radius, (a, b) = 1 + np.sum(offsets[2:] ** 2), x[:2] * np.pi / 2
            values = radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])
        else:
            g = 1 + 9 * np.mean(np.abs(offsets[1:]))
            values = x[0], g * (1 - (x[0] / g) ** {"zdt1": 0.5, "zdt2": 2}[self.function])
        return dict(zip(self.goals, map(float, values), strict=True))


INSTANCE = {"develop": 1, "report": 4}
SEVERAL_GOALS = {
    "XGBoost": lambda part: map(Tradeoff, tasks("XGBoost, conditional", part)),
    "Networks": lambda part: map(Tradeoff, tasks("Networks", part)),
    "Synthetic": lambda part: (Synthetic(function, INSTANCE[part]) for function in ("zdt1", "dtlz2", "zdt2")),
}
LIMITED = {
    "XGBoost, limited": lambda part: map(Limited, tasks("XGBoost, conditional", part)[:4]),
    "Networks, limited": lambda part: map(Limited, tasks("Networks", part)[:4]),
}


class GoalsRun(Run):
    def __init__(self, task, seed, budget):
        super().__init__(task, seed, budget)
        self.goals = task.goals
        self.limits = task.limits
        self.found = []

    def measure(self, config):
        self.spent += 1
        self.found.append(self.task.metrics(config))
        if self.spent % 10 == 0:
            self.note(self.task.score(self.found))
        return self.found[-1]


def settings(run):
    return {
        "metric": run.goals[0],
        "goals": dict.fromkeys(run.goals, "minimize"),
        "limits": [f"{name} <= {bound!r}" for name, bound in run.limits.items()],
        "seed": run.seed,
        "progress": False,
    }


def optimize(run, strategy):
    hpo.optimize(run.evaluate, run.space, strategy=strategy, trials=run.budget, **settings(run))


def optimize_with_epochs(run, strategy):
    """Trials may be stopped early, within the epochs of `run.budget` whole trainings.

    The first epoch shows how long a whole training takes. The front that is returned is scored at the last epoch,
    as the peers' trials are.
    """

    def train(config):
        run.suggestions += 1
        metrics = run.task.metrics(config)
        for accuracy in run.task.objective.source.curves([config])[0].tolist():
            yield metrics | {"loss": -accuracy}

    budget = {"max_steps": EPOCHS, "steps": run.budget * EPOCHS}
    result = hpo.optimize(train, run.space, strategy=strategy, **budget, **settings(run))
    returned = result.front or result.trials  # the front is empty if no trial met the limit
    run.note(run.task.score([run.task.metrics(trial.config) for trial in returned]), at=run.budget)


def main():
    benchmark = Benchmark("goals", __doc__, SEVERAL_GOALS | LIMITED, GoalsRun)
    if benchmark.peer_to_record:
        return benchmark.record(MANY if benchmark.peer_to_record == "Optuna TPE" else FEW)
    name, peers = benchmark.strategy, benchmark.peers()
    ours = benchmark.ours(name, partial(optimize, strategy=name), FEW)
    baseline = f"{name}, {FEW} trials"
    rows = {baseline: scores_at(ours, FEW)}
    for trainings in (FEW // 4, FEW):
        row = f"{name}, the epochs of {trainings} trials"
        tuner = partial(optimize_with_epochs, strategy=name)
        rows[row] = scores_at(benchmark.ours(row, tuner, trainings, ["Networks", "Networks, limited"]), trainings)
    for peer, runs in peers.items():
        for trials in sorted({FEW, int(runs[0]["budget"])}):
            rows[f"{peer}, {trials} trials"] = scores_at(runs, trials)
    for title, names in (("Hypervolume (higher is better)", SEVERAL_GOALS), ("Regret within a limit", LIMITED)):
        families = {family: members for family, members in benchmark.families.items() if family in names}
        print_tables(title, families, rows, baseline)
    times = [f"{row} {suggestion_ms(runs):.1f} ms" for row, runs in {name: ours, **peers}.items()]
    print(f"\nCPU time per suggestion: {', '.join(times)}.")


if __name__ == "__main__":
    main()
