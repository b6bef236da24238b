"""Seven families of tasks without epochs. Each has tasks to develop on, and others to report on.

A task's regret is 0 at its best score and 1 at the median of random configurations. A surrogate's best score is the
one that differential evolution found, so a tuner may get below 0. BBOB's values span many orders of magnitude, so
its regret is computed from log(1 + value).
"""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

import hpo

RECORDED = Path(__file__).resolve().parent / "recorded"
NOISE = 0.1
"""The standard deviation of a noisy task's score, in units of regret."""


def recorded(name, compute):
    """A fact about a task. It is computed once and kept, so that recorded curves and new ones have the same scale."""
    path = RECORDED / "scales.jsonl"
    facts = dict(map(json.loads, path.read_text().splitlines()))
    if name not in facts:
        facts[name] = compute()
        with path.open("a") as file:
            print(json.dumps([name, facts[name]]), file=file)
    return facts[name]


class Task:
    """`loss` is the true loss of a configuration. `observe` is what a tuner sees of it."""

    noisy = False

    def __init__(self, name, objective, space=None):
        self.name = name
        self.objective = objective
        self.space = space or objective.space

    def observe(self, config, rng):
        best, median = self.scale
        return self.loss(config) + self.noisy * rng.normal(0, NOISE * (median - best))

    def regret(self, config):
        best, median = self.scale
        return (self.loss(config) - best) / (median - best)

    @cached_property
    def scale(self):
        """The best and the median loss."""

        def compute():
            losses = [self.loss(config) for config in self.random_configs()]
            return [min(self.best_loss(), *losses), np.median(losses)]

        return recorded(f"scale {self.name}", compute)

    @cached_property
    def seconds(self):
        """Quantiles of the training time, for a task that has `metrics`."""

        def compute():
            seconds = [self.metrics(config)["training_seconds"] for config in self.random_configs()]
            quantiles = {"least": 0, "tenth": 0.1, "median": 0.5, "most": 1}
            return {name: np.quantile(seconds, share) for name, share in quantiles.items()}

        return recorded(f"seconds {self.name}", compute)

    def random_configs(self):
        rng = np.random.default_rng(0)
        return [self.space.sample(rng) for _ in range(500)]

    def best_loss(self):
        bounds = [(0, 1)] * self.space.dimensions
        options = {"maxiter": 60, "popsize": 6, "tol": 0, "rng": 0, "polish": False}
        return differential_evolution(lambda point: self.loss(self.space.decode(point)), bounds, **options).fun


class XGBoost(Task):
    """14 parameters, of which the booster switches 8 on or off."""

    def __init__(self, task):
        super().__init__(f"xgboost {task}", hpo.load_objective("rbv2-xgboost", task=str(task)))

    def metrics(self, config):
        """Accuracy and training seconds."""
        return self.objective.source(config)

    def loss(self, config):
        return -self.metrics(config)["accuracy"]


class Trees(XGBoost):
    """The same surrogate with the booster fixed to trees, which leaves 10 numbers."""

    def __init__(self, task):
        super().__init__(task)
        self.name = f"trees {task}"
        described = self.space.describe()
        names = [name for name in self.space if "choices" not in described[name] and not name.endswith("_drop")]
        kinds = {name: self.space[name] for name in names}
        self.space = hpo.Space({name: type(p)(p.low, p.high, log=p.log) for name, p in kinds.items()})

    def metrics(self, config):
        return super().metrics({**config, "booster": "gbtree", "num.impute.selected.cpo": "impute.mean"})


class Network(Task):
    """LCBench at its last epoch."""

    def __init__(self, task, noisy=False):
        super().__init__(f"network {task}", hpo.load_objective("lcbench", task=str(task)))
        self.noisy = noisy

    def metrics(self, config):
        source = self.objective.source
        (outputs,) = source._surrogate.predict([[source._code]], [[52, *(config[name] for name in self.space)]])
        return {"accuracy": float(outputs[1]), "training_seconds": float(outputs[0])}

    def loss(self, config):
        return -self.metrics(config)["accuracy"]


class Table(Task):
    """HPOLib or HPOBench. A configuration's loss is that of one recorded training, which is the same for all tuners."""

    def __init__(self, suite, task):
        super().__init__(f"{suite} {task}", hpo.load_objective(suite, task=task))

    def loss(self, config):
        return self.objective.sign * self.objective.source.start(config, 0).step()

    def best_loss(self):
        records = self.objective.table._dataset.values()
        return float(min(min(self.objective.sign * np.array(record[self.objective.metric])) for record in records))


class BBOB(Task):
    """A function of 5 parameters, among others that have no effect."""

    def __init__(self, function, instance, dimensions=5):
        objective = hpo.load_objective("bbob", function=function, instance=instance)
        space = hpo.Space({f"p{axis}": hpo.Float(-5, 5) for axis in range(dimensions)})
        super().__init__(f"bbob {function} {instance} {dimensions}", objective, space)
        axes = np.random.default_rng([function, instance]).permutation(dimensions)[:5]
        self.used = {name: f"p{axis}" for name, axis in zip(objective.space, axes, strict=True)}

    def loss(self, config):
        return self.objective.source({name: config[own] for name, own in self.used.items()})

    def best_loss(self):
        return 0.0

    def regret(self, config):
        return np.log1p(self.loss(config)) / np.log1p(self.scale[1])


XGBOOST = {
    "develop": (11, 31, 54, 307, 470, 1053, 1067, 1468, 1485, 4134, 23381, 40701),
    "report": (14, 37, 188, 469, 1049, 1464, 1480, 40981),
}
LCBENCH = {
    "develop": (3945, 126025, 167152, 167181, 168329, 168335, 189865, 189905),
    "report": (146212, 167190, 168910, 189909),
}
TABLES = {
    "develop": (
        *(("hpolib", task) for task in ("naval_propulsion", "parkinsons_telemonitoring")),
        *(("hpolib", task) for task in ("protein_structure", "slice_localization")),
        *(("hpobench", task) for task in ("car", "phoneme")),
    ),
    "report": tuple(("hpobench", task) for task in ("australian", "credit_g", "segment", "vehicle")),
}
FUNCTIONS = {
    "develop": tuple((function, 1 + function % 3) for function in range(1, 25, 2)),
    "report": tuple((function, 4 + function % 2) for function in (2, 6, 8, 10, 14, 17, 20, 21)),
}
FAMILIES = {
    "XGBoost, conditional": lambda part: map(XGBoost, XGBOOST[part]),
    "Trees": lambda part: map(Trees, XGBOOST[part]),
    "Networks": lambda part: map(Network, LCBENCH[part]),
    "Networks, noisy": lambda part: (Network(task, noisy=True) for task in LCBENCH[part]),
    "Tables": lambda part: (Table(*task) for task in TABLES[part]),
    "BBOB, 5 parameters": lambda part: (BBOB(*task) for task in FUNCTIONS[part]),
    "5 of 40 matter": lambda part: (BBOB(*task, dimensions=40) for task in FUNCTIONS[part]),
}


@cache
def tasks(family, part):
    """The tasks of a family that are there to "develop" on, or to "report" on."""
    return list(FAMILIES[family](part))
