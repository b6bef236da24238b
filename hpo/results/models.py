"""The ranking of models: objectives that score the same rows by the same metric."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from hpo.records.settings import ObjectiveSettings
from hpo.results import caveats, estimates, statistics
from hpo.results.leaderboard import is_tested, mean_of, places, shown_scores, verdict_remarks
from hpo.results.pareto import hypervolumes
from hpo.results.run import Run
from hpo.results.tables import Row, Table
from hpo.results.task import Task


class Models(Table):
    """One row per model, best first among those with the same `data_id`."""

    def shown(self) -> Table:
        several = len({row["data_id"] for row in self}) > 1
        unequal = len({row["budget"] for row in self}) > 1
        return Table(
            {
                "data": row["data_id"][:8] if several else None,
                "rank": row["rank"],
                "model": row["model"],
                **shown_scores(row),
                "vs leader": row["vs_leader"] if is_tested(self) else None,
                **caveats.shown(row),
                "no result": row["failed_runs"] or None,
                "budget": row["budget"] if unequal else None,
                "trials": round(row["trials"], 1),
                "seconds": float(f"{row['seconds']:.3g}"),
            }
            for row in self
        ).without_empty_columns()


def same_data(objectives: Iterable[ObjectiveSettings]) -> list[list[str]]:
    """The names of the objectives, in groups of two or more whose scores can be compared."""
    groups: dict[tuple[str, str], list[str]] = {}
    for objective in objectives:
        if objective.data_id:
            groups.setdefault((objective.data_id, objective.aim), []).append(objective.name)
    return [names for names in groups.values() if len(names) > 1]


def models(tasks: Mapping[str, Task]) -> Models:
    groups = [[tasks[name] for name in names] for names in same_data(task.settings for task in tasks.values())]
    if not groups:
        return Models()
    rows = Table(row for group in groups for row in _ranked(group))
    members = [task for group in groups for task in group]
    aims = "; ".join(dict.fromkeys(task.settings.aim for task in members))
    remarks = [f"These models are scored on the same validation rows ({aims}). The test scores do not rank them."]
    if members[0].settings.other_goals:
        remarks.append("Ranked by hypervolume, where higher is better. The mean is of the first goal.")
    if any(len(task.runs_by_strategy) > 1 for task in members):
        remarks.append("A model's score at a seed is the mean over the strategies that tuned it.")
    if len({row["budget"] for row in rows}) > 1:
        remarks.append("The models were tuned with unequal budgets.")
    if any(task.cut_short for task in members):
        remarks.append("Some runs are unfinished, so the models may have had unequal shares of their budgets.")
    if is_tested(rows):
        remarks.append("The tests cover what varies with the seed, which includes the rows only if the split does.")
    return Models(rows, remarks + verdict_remarks(rows) + caveats.remarks(members))


def _per_seed(losses: Mapping[Run, float]) -> dict[int, float]:
    """The mean loss at each seed, over the strategies that have a result."""
    seeds: dict[int, list[float]] = {}
    for run, loss in losses.items():
        seeds.setdefault(run.seed, []).append(loss)
    return {seed: math.inf if (mean := mean_of(found)) is None else mean for seed, found in seeds.items()}


def _budget_text(task: Task, group: Sequence[Task]) -> str:
    """A trial of one step is a whole training, so its budget is worded as that of the models with several steps."""
    budget = task.settings.budgets[-1]
    if task.settings.max_steps == 1 and any(other.settings.budgets[-1].whole for other in group):
        budget = replace(budget, whole=True)
    return str(budget)


def _ranked(group: Sequence[Task]) -> list[Row]:
    tasks = {task.name: task for task in group}
    settings = group[0].settings
    final_losses = {
        task.name: _per_seed({run: task.final_losses[run.strategy][run.seed] for run in task.runs}) for task in group
    }
    losses = final_losses
    if settings.other_goals:
        volumes = hypervolumes({run: front for task in group for run, front in task.fronts.items()})
        losses = {task.name: _per_seed({run: -volumes[run] for run in task.runs}) for task in group}
    tests = statistics.pairwise(losses, crashed=[task.name for task in group if task.crashes])
    ranks = places(losses)
    rows = []
    for name, rank in ranks.items():
        task = tasks[name]
        to_leader = tests.get((name, next(iter(ranks))))
        values = [settings.sign * loss for loss in final_losses[name].values() if loss < math.inf]
        best = estimates.mean(values, settings.score_range)
        volume = mean_of(-loss for loss in losses[name].values())
        rows.append(
            {
                "rank": rank,
                "model": name,
                "runs": len(task.runs),
                **({"hypervolume": volume} if settings.other_goals else {}),
                "best_mean": best.value,
                "ci_low": best.low,
                "ci_high": best.high,
                "test_mean": mean_of(run.test_value for run in task.runs),
                "vs_leader": to_leader.verdict if to_leader else "leader",
                "p_leader": to_leader and to_leader.p,
                "seeds_needed": statistics.seeds_needed(len(group)),
                "budget": _budget_text(task, group),
                "trials": fmean(len(run.trials) for run in task.runs),
                "seconds": round(fmean(run.seconds for run in task.runs), 4),
                "failed_runs": sum(
                    loss == math.inf for by_seed in task.final_losses.values() for loss in by_seed.values()
                ),
                "crashed_runs": task.crashes.total(),
                "centre_runs": task.centre_wins.total(),
                "data_id": settings.data_id,
            }
        )
    return rows
