"""The peers, each driven through its own library. A tuner is a function of a `Run`.

Only recording needs SMAC, FLAML and HEBO. Install them in a virtual environment of their own, beside this project:

    pip install smac flaml pymoo gpytorch disjoint-set
    pip install --no-deps hebo

HEBO pins a NumPy older than ours, and FLAML's extra `blendsearch` an older Optuna. Both run with ours.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import optuna

import hpo
from searchspaces.optuna_view import suggest_values

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)


def indexed(space):
    """The space with an integer index in place of each ordered choice, so that every library sees the order."""
    return hpo.Space(space, **{name: hpo.Int(0, p.size - 1) for name, p in space.items() if isinstance(p, hpo.Ordinal)})


def decoded(space, values):
    """The configuration that a library's values in the indexed space stand for."""
    config = {}
    for name, p in space.items():
        if name not in values:
            continue
        if isinstance(p, hpo.Ordinal):
            config[name] = p.choices[int(values[name])]
        elif isinstance(p, hpo.Categorical):
            config[name] = p.choices[p.choices.index(values[name])]
        else:
            config[name] = p.pack(min(max(values[name], p.low), p.high))
    return space.active(config)


def conditions(space):
    """For each conditional parameter, its parent and the parent's values that switch it on."""
    found = {}
    for name, entry in space.describe().items():
        for parent in entry.get("when", ()):
            choices = space[parent].choices
            found[name] = parent, [value for value in choices if name in space.active({parent: value, name: None})]
    return found


def optimize_study(run, sampler, suggest):
    study = optuna.create_study(directions=["minimize"] * len(run.goals), sampler=sampler)
    space = indexed(run.space)
    while not run.over:
        trial = study.ask()
        metrics = run.evaluate(decoded(run.space, suggest(trial, space)))
        for name, bound in run.limits.items():
            trial.set_constraint(name, metrics[name] - bound)
        study.tell(trial, [metrics[name] for name in run.goals])


def tpe(run):
    """Only active parameters are suggested. With one goal, `group` models those that occur together jointly."""
    options = {"multivariate": True, "group": True} if len(run.goals) == 1 else {}
    optimize_study(run, optuna.samplers.TPESampler(seed=run.seed, **options), suggest_values)


def gp_sampler(run):
    """Every parameter is always suggested, because GPSampler draws conditional ones at random."""

    def suggest_all(trial, space):
        return suggest_values(trial, hpo.Space(dict(space)))

    optimize_study(run, optuna.samplers.GPSampler(seed=run.seed), suggest_all)


def blend_search(run, low_cost=None):
    """Conditions are nested choices. Under a time budget, the cost of a trial is its metric `seconds`."""
    from flaml import BlendSearch, tune

    def domain(p):
        if isinstance(p, hpo.Categorical):
            return tune.choice(list(p.choices))
        if isinstance(p, hpo.Int):
            return (tune.lograndint if p.log else tune.randint)(p.low, p.high + 1)
        return (tune.loguniform if p.log else tune.uniform)(p.low, p.high)

    parameters, when = indexed(run.space), conditions(run.space)
    parents = {parent for parent, _ in when.values()}

    def branch(parent, value):
        children = [name for name, (own, values) in when.items() if own == parent and value in values]
        return {parent: value, **{name: domain(parameters[name]) for name in children}}

    def evaluate(values):
        if run.over:
            return None  # which ends the search
        for parent in parents:
            values = values | values[parent]
        return run.evaluate(decoded(run.space, values))

    space = {name: domain(p) for name, p in parameters.items() if name not in when}
    for parent in parents:
        space[parent] = tune.choice([branch(parent, value) for value in parameters[parent].choices])
    clock = {"cost_attr": "seconds", "cost_budget": run.budget, "time_budget_s": run.budget}
    budget = clock if run.timed else {"num_samples": run.budget}
    searcher = BlendSearch("loss", "min", space, low_cost_partial_config=low_cost, seed=run.seed, **budget)
    tune.run(evaluate, search_alg=searcher, num_samples=-1, max_failure=1000, verbose=0)


def smac(run):
    """The facade for hyperparameter optimization, which has a random forest as its model."""
    import ConfigSpace
    from smac import HyperparameterOptimizationFacade, Scenario
    from smac.runhistory import TrialValue

    space = ConfigSpace.ConfigurationSpace(seed=run.seed)
    for name, p in indexed(run.space).items():
        if isinstance(p, hpo.Categorical):
            space.add(ConfigSpace.Categorical(name, p.choices))
        else:
            kind = ConfigSpace.Integer if isinstance(p, hpo.Int) else ConfigSpace.Float
            space.add(kind(name, (p.low, p.high), log=p.log))
    for name, (parent, values) in conditions(run.space).items():
        space.add(ConfigSpace.InCondition(space[name], space[parent], list(values)))
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            space, output_directory=Path(folder), deterministic=True, n_trials=run.budget, seed=run.seed
        )
        facade = HyperparameterOptimizationFacade(scenario, logging_level=False)
        while not run.over:
            trial = facade.ask()
            metrics = run.evaluate(decoded(run.space, dict(trial.config)))
            facade.tell(trial, TrialValue(metrics["loss"]), save=False)


def hebo(run):
    """HEBO has no conditions, so every parameter is always suggested."""
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    def describe(name, p):
        if isinstance(p, hpo.Categorical):
            return {"name": name, "type": "cat", "categories": list(p.choices)}
        linear, logarithmic = ("int", "pow_int") if isinstance(p, hpo.Int) else ("num", "pow")
        return {"name": name, "type": logarithmic if p.log else linear, "lb": p.low, "ub": p.high}

    np.random.seed(run.seed)
    torch.manual_seed(run.seed)
    space = DesignSpace().parse([describe(name, p) for name, p in indexed(run.space).items()])
    optimizer = HEBO(space, scramble_seed=run.seed)
    while not run.over:
        frame = optimizer.suggest()
        metrics = run.evaluate(decoded(run.space, frame.to_dict("records")[0]))
        optimizer.observe(frame, np.array([[metrics["loss"]]]))


def hinted_blend_search(run):
    blend_search(run, low_cost=run.task.low_cost)


PEERS = {
    "Optuna GPSampler": (gp_sampler, ["optuna"]),
    "Optuna TPE": (tpe, ["optuna"]),
    "SMAC": (smac, ["smac"]),
    "FLAML": (blend_search, ["flaml", "optuna"]),
    "FLAML, told what is cheap": (hinted_blend_search, ["flaml", "optuna"]),
    "HEBO": (hebo, ["hebo", "pymoo"]),
}
"""Each peer's tuner, and the libraries whose versions are recorded with its curves."""
