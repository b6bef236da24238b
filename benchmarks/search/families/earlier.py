"""What `auto` gains from five earlier studies, and what it loses when they mislead.

    python benchmarks/search/families/earlier.py --part report [--seeds 5]

The earlier studies are runs of 40 trials by `auto` on other tasks of the family, drawn from those to develop on.

- With `another space`, they lacked two of the parameters, and searched only 70% of each other range.
- `mirrored` studies had every range reversed, so they point to the opposite corner of the space.
- `reversed` studies searched for the worst score.
- A `default` is the winner of one such study, given as known-good defaults and not as a study.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from curves import Benchmark, mean_score, print_tables, scores_at
from single import SingleRun
from tasks import FAMILIES, tasks

import hpo

STUDIES, COLD, WARM = 5, 40, 10
EPOCHS = 52
KINDS = {"related": WARM, "another space": WARM, "default": 20, "mirrored": COLD, "reversed": COLD}
RELATED = {name: FAMILIES[name] for name in ("XGBoost, conditional", "Trees", "Networks")}


def learning_curve(task, config):
    for accuracy in task.objective.source.curves([config])[0].tolist():
        yield -accuracy


def narrowed(space, rng):
    """`space` with 70% of each range, and with two parameters left out. Conditional ones stay as they are."""
    numbers = [name for name, p in space.items() if isinstance(p, hpo.Float) and name not in space.conditions]
    dropped = set(rng.choice(numbers, 2, replace=False))
    narrow = {}
    for name in sorted(set(numbers) - dropped):
        low = rng.uniform(0, 0.3)
        narrow[name] = replace(space[name], low=space[name].decode([low]), high=space[name].decode([low + 0.7]))
    described = hpo.Space(space, **narrow).describe()
    return hpo.Space.from_description({name: entry for name, entry in described.items() if name not in dropped})


@cache
def earlier_study(task, kind):
    space, settings = task.space, {"trials": COLD, "progress": False}
    if kind == "another space":
        middle = space.decode([0.5] * space.dimensions)
        other = narrowed(space, np.random.default_rng(list(task.name.encode())))
        return hpo.optimize(lambda config: task.loss(space.active(middle | config)), other, **settings)
    if kind == "mirrored":
        return hpo.optimize(lambda config: task.loss(space.decode(1 - space.encode(config))), space, **settings)
    if kind == "epochs":
        return hpo.optimize(partial(learning_curve, task), space, max_steps=EPOCHS, steps=20 * EPOCHS, progress=False)
    return hpo.optimize(task.loss, space, direction="maximize" if kind == "reversed" else "minimize", **settings)


def earlier_studies(run, kind, count=STUDIES):
    family = next(name for name in RELATED if type(tasks(name, "develop")[0]) is type(run.task))
    others = [task for task in tasks(family, "develop") if task is not run.task]
    return [earlier_study(others[index], kind) for index in run.rng.permutation(len(others))[:count]]


def optimize(run, kind=None):
    objective, earlier = partial(run.evaluate), []
    if kind == "default":
        objective.defaults = earlier_studies(run, "related", count=1)[0].best.config
    elif kind:
        earlier = earlier_studies(run, kind)
    hpo.optimize(objective, run.space, trials=run.budget, seed=run.seed, metric="loss", earlier=earlier, progress=False)


def optimize_with_epochs(run, warm):
    """A run's score is its best at any epoch, which can be better than the task's best at the last epoch."""
    settings = {"max_steps": EPOCHS, "steps": run.budget * EPOCHS, "seed": run.seed, "progress": False}
    earlier = earlier_studies(run, "epochs") if warm else []
    result = hpo.optimize(partial(learning_curve, run.task), run.space, earlier=earlier, **settings)
    best, median = run.task.scale
    run.suggestions = len(result.trials)
    run.note((result.best.value - best) / (median - best), at=run.budget)


def main():
    benchmark = Benchmark("earlier", __doc__, RELATED, SingleRun)
    cold = benchmark.ours("cold", optimize, COLD)
    rows = {f"cold, {trials} trials": scores_at(cold, trials) for trials in (WARM, 20, 35, COLD)}
    for kind, trials in KINDS.items():
        rows[f"{kind}, {trials} trials"] = scores_at(benchmark.ours(kind, partial(optimize, kind=kind), trials), trials)
    print_tables("Regret", benchmark.families, rows, baseline=f"cold, {COLD} trials")
    print()
    for row, scores in list(rows.items())[4:]:
        enough = (n for n in range(1, COLD + 1) if mean_score(scores_at(cold, n)) <= mean_score(scores))
        print(f"{row}: as good as {next(enough, f'more than {COLD}')} trials from cold.")

    rows = {}
    for name, trainings in (("cold", 3), ("cold", 12), ("related", 3)):
        row = f"{name}, {trainings * EPOCHS} epochs"
        tuner = partial(optimize_with_epochs, warm=name == "related")
        rows[row] = scores_at(benchmark.ours(row, tuner, trainings, only=["Networks"]), trainings)
    print_tables("Regret with epochs", benchmark.families, rows, baseline=row)


if __name__ == "__main__":
    main()
