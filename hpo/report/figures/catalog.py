"""Chooses the figures that a study has the data for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

from hpo.report.figures import classifier, strategies, trials
from hpo.report.figures.figure import Figure, strategy_styles
from hpo.report.importance import importance
from hpo.report.trials import TrialColumn, TrialTable
from hpo.results.analysis import Analysis
from hpo.results.task import Task
from searchspaces.parameters import Simplex

MOST_PARAMETERS = 12
MOST_GOAL_PAIRS = 10


def across_objectives(study: Analysis) -> list[Figure]:
    styles = strategy_styles([strategy.name for strategy in study.settings.strategies])
    figures = [strategies.critical_difference(study.ranks, styles)] if study.ranks else []
    if study.ranks and study.progress:
        figures += strategies.progress(study.progress, styles)
    return [replace(figure, subject=f"{study.ranks[0]['objectives']} objectives") for figure in figures]


class TaskFigures:
    """The figures of one objective, in groups. `names` are all the strategies of the study, which fix their styles."""

    def __init__(self, task: Task, names: Sequence[str], share: float = 1.0) -> None:
        self.task = task
        self.table = TrialTable(task, share)
        self.styles = [style for style in strategy_styles(names) if style["name"] in task.runs_by_strategy]
        self.winner = self.table.winner

    @cached_property
    def shares(self) -> dict[str, float]:
        return importance(self.table)

    @cached_property
    def parameters(self) -> list[TrialColumn]:
        """The columns of the parameters that vary, the most important first."""
        return sorted(self.table.varied, key=lambda column: -self.shares.get(column.key, 0))

    @cached_property
    def tests(self) -> dict[str, dict[str, Any]]:
        """The test results of the best trial and of the baselines."""
        if not (self.winner and self.winner.test):
            return {}
        # Where each seed has its own test rows, only the baselines of the winner's seed share the winner's.
        seed = self.winner.seed
        runs = sorted(self.task.runs, key=lambda run: run.seed != seed)
        baselines = next((run.summary.baselines for run in runs if run.summary.baselines), {})
        return {"best trial": self.winner.test, **baselines}

    def groups(self, most_parameters: int = MOST_PARAMETERS) -> dict[str, list[Figure]]:
        groups: dict[str, list[Figure]] = {"search": [], "trials": [], "parameters": [], "test": []}
        if self.table.scored:
            groups["search"] = self._search()
            groups["trials"] = self._trials()
            groups["parameters"] = [trials.against_parameter(self.table, c) for c in self.parameters[:most_parameters]]
        if self.tests and {"classes", "confusion_matrix", "roc_curve"} <= self.tests["best trial"].keys():
            groups["test"] = [classifier.confusion(self.tests["best trial"]), classifier.roc(self.tests)]
        return {name: [replace(f, subject=self.task.name) for f in figures] for name, figures in groups.items()}

    def _search(self) -> list[Figure]:
        table = self.table
        goals = [TrialColumn("value", table.score), *map(table.metric, self.task.settings.other_goals)]
        pairs = list(combinations(goals, 2))[:MOST_GOAL_PAIRS]
        figures = [trials.pareto(table, first, second, self.styles) for first, second in pairs]
        return [*figures, strategies.best_so_far(self.task, self.styles)] if self.winner else figures

    def _trials(self) -> list[Figure]:
        table = self.table
        leading = self.parameters[:MOST_PARAMETERS]
        figures = [trials.history(table, self.styles)]
        if table.curves:
            figures.append(trials.learning_curves(table))
        if self.shares:
            shares = [(column.name, self.shares[column.key]) for column in leading]
            figures.append(trials.importances(shares, sum(self.shares.values()), table.score))
        figures += [trials.ternary(table, name) for name, parameter in table.space.items() if parameter == Simplex(3)]
        if len(leading) > 1:
            figures.append(trials.parallel_coordinates(table, leading))
        return figures
