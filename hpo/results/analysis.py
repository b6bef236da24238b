"""Every table that is computed from a study's runs."""

from dataclasses import dataclass, field
from functools import cached_property

from hpo.records.settings import Settings
from hpo.results import across
from hpo.results.across import Ranks, Scores, Versus
from hpo.results.leader import Leader, leader
from hpo.results.leaderboard import Leaderboard, leaderboard
from hpo.results.models import Models, models
from hpo.results.run import Run
from hpo.results.suite import Suite
from hpo.results.tables import Table
from hpo.results.task import Task
from searchspaces.errors import unknown


@dataclass(eq=False)
class Analysis:
    """The tables of a study. Each is computed when it is first read, and is empty where it does not apply."""

    settings: Settings = field(repr=False)
    runs: list[Run] = field(repr=False)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """The runs of each objective that has any, by its name."""
        runs: dict[str, list[Run]] = {}
        for run in self.runs:
            runs.setdefault(run.objective, []).append(run)
        return {name: Task(of_objective, self.settings.time) for name, of_objective in runs.items()}

    @cached_property
    def _strategies(self) -> list[str]:
        started = {run.strategy for run in self.runs}
        return [strategy.name for strategy in self.settings.strategies if strategy.name in started]

    @cached_property
    def _suite(self) -> Suite:
        return Suite(self.tasks.values(), self._strategies)

    def _has_rivals(self, objectives: int) -> bool:
        return len(self._strategies) > 1 and len(self._suite.tasks) >= objectives

    @cached_property
    def leaderboard(self) -> Leaderboard:
        """A row per objective and strategy. With one strategy, models on the same rows rank against each other."""
        boards = {name: leaderboard(task) for name, task in self.tasks.items()}
        ranked = Leaderboard()
        if len(self._strategies) == 1:
            for model in self.models:
                standing = {name: model[name] for name in ("rank", "vs_leader", "p_leader", "seeds_needed")}
                volume = {"hypervolume": model["hypervolume"]} if "hypervolume" in model else {}
                ranked.append(boards.pop(model["model"])[0] | standing | volume)
        return Leaderboard([*ranked, *(row for board in boards.values() for row in board)])

    @cached_property
    def models(self) -> Models:
        """One ranking of the objectives that score the same rows, with tests between them."""
        return models(self.tasks)

    @cached_property
    def ranks(self) -> Ranks:
        """Mean ranks and interquartile means of regret across objectives, with tests against the leader."""
        return across.ranks(self._suite) if self._has_rivals(objectives=2) else Ranks()

    @cached_property
    def scores(self) -> Scores:
        """The mean best value of each strategy on each of several objectives."""
        several = len(self.tasks) > 1 and len(self._strategies) > 1
        return across.scores(list(self.tasks.values()), self._strategies) if several else Scores()

    @cached_property
    def progress(self) -> Table:
        """Mean rank, regret and targets reached against the budget, across the objectives that have one goal."""
        suite = Suite([task for task in self.tasks.values() if not task.settings.other_goals], self._strategies)
        return across.progress(suite) if len(suite.tasks) > 1 and len(self._strategies) > 1 else Table()

    def versus(self, strategy: str) -> Versus:
        """Compare one strategy with each of its rivals, over all objectives.

        Args:
            strategy: The name of the strategy, chosen before the results were seen.

        Returns:
            A row per rival, with the probability of improvement and a test that is corrected for these pairs alone.

        Example:
            >>> import hpo
            >>> study = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=5)
            >>> [row["rival"] for row in study.versus("sobol")]
            ['random']
        """
        names = [entry.name for entry in self.settings.strategies]
        if strategy not in names:
            raise unknown("strategy", strategy, names)
        if strategy not in self._strategies or not self._has_rivals(objectives=1):
            return Versus()
        return across.versus(self._suite, strategy)

    @property
    def own_strategies(self) -> list[str]:
        """The names of the strategies that were given as code or as a file, and not by a registered name."""
        return [s.name for s in self.settings.strategies if not s.spec or ":" in s.spec.partition(",")[0]]

    def leader(self, objective: str | None = None) -> Leader | None:
        """Say who leads, and whether the tests prove it.

        Args:
            objective: The objective whose strategies are meant. By default it is the whole study: its models if all
                score the same rows, and otherwise its strategies.

        Returns:
            The leader's `name`, whether its lead is `proven`, and a `sentence`. None if nothing is compared.

        Example:
            >>> import hpo
            >>> study = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=5)
            >>> study.leader().name == study.leaderboard[0]["strategy"]
            True
        """
        if objective is None and len(self.tasks) == 1:
            objective = next(iter(self.tasks))
        if objective is not None:
            names = [entry.name for entry in self.settings.objectives]
            if objective not in names:
                raise unknown("objective", objective, names)
            return leader(self.leaderboard.of(objective), "strategy", f"on {objective}")
        if len(self.models) == len(self.tasks) and len({row["data_id"] for row in self.models}) == 1:
            return leader(self.models, "model", "the models")
        if not self.ranks:
            return None
        return leader(self.ranks, "strategy", f"across {self.ranks[0]['objectives']} objectives")
