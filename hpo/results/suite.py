"""Several tasks' results side by side, and the tests across them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from hpo.results import estimates, statistics
from hpo.results.estimates import Estimate
from hpo.results.statistics import Comparison, Pair, Samples
from hpo.results.tables import plural
from hpo.results.task import Task


class Suite:
    """The tasks on which all of `strategies` ran a common seed, with those seeds alone."""

    def __init__(self, tasks: Iterable[Task], strategies: Sequence[str]) -> None:
        self.strategies = list(strategies)
        self.seeds: dict[Task, list[int]] = {}
        self._left_out = []
        for task in tasks:
            if seeds := set.intersection(*(set(task.losses.get(name, ())) for name in strategies)):
                self.seeds[task] = sorted(seeds)
            else:
                self._left_out.append(task.name)
        self.tasks = list(self.seeds)
        self.losses = [
            np.array([[task.losses[name][seed] for seed in seeds] for name in strategies])
            for task, seeds in self.seeds.items()
        ]
        """For each task, (strategies, seeds)."""

    @cached_property
    def unit(self) -> str:
        """What the tests take as independent. Tasks with the same stream and seed drew the same random numbers."""
        draws = Counter((task.settings.stream, seed) for task, seeds in self.seeds.items() for seed in seeds)
        return "objectives" if len(self.tasks) > 1 and max(draws.values()) == 1 else "seeds"

    @cached_property
    def ranks(self) -> np.ndarray:
        """Ranks (tasks, strategies) by the mean over seeds."""
        return np.array([statistics.average_ranks(list(losses)) for losses in self.losses])

    def friedman(self) -> float:
        if self.unit == "objectives":
            return statistics.friedman(self.ranks)
        mean_ranks = self._seed_means([statistics.average_ranks(list(losses[:, None])) for losses in self.losses])
        return statistics.friedman(statistics.average_ranks(list(mean_ranks[:, None])).T)

    def tests(self, pairs: Iterable[Pair]) -> dict[Pair, Comparison]:
        """Verdicts on these pairs, corrected for them alone."""
        crashed = {name for task in self.tasks for name in task.crashes}
        return statistics.paired_tests({pair: self._samples(*pair) for pair in pairs}, crashed, self.unit)

    def _samples(self, first: str, second: str) -> Samples:
        """Paired losses that depend on no third strategy, nor on the scale of any task's scores."""
        a, b = self.strategies.index(first), self.strategies.index(second)
        if len(self.tasks) == 1:
            return self.losses[0][a], self.losses[0][b]
        if self.unit == "objectives":
            chances = self._chances(first, second)
            return 1 - chances, chances
        ranks = self._seed_means([statistics.average_ranks(list(losses[[a, b], None])) for losses in self.losses])
        return ranks[0], ranks[1]

    def _chances(self, first: str, second: str) -> np.ndarray:
        a, b = self.strategies.index(first), self.strategies.index(second)
        return np.array([estimates.chance_of_winning(losses[a], losses[b]) for losses in self.losses])

    def _seed_means(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """From each task's values (rows, its seeds), the means over tasks (rows, all seeds)."""
        columns: dict[int, list[np.ndarray]] = {}
        for seeds, table in zip(self.seeds.values(), values, strict=True):
            for seed, column in zip(seeds, table.T, strict=True):
                columns.setdefault(seed, []).append(column)
        return np.array([sum(found) / len(found) for found in columns.values()]).T

    def probability_of_improvement(self, strategy: str, rival: str) -> Estimate:
        """The chance that a run of `strategy` beats a run of `rival`, on one of these tasks picked at random."""
        fewest = min(map(len, self.seeds.values()))
        observations = fewest * len(self.tasks) if self.unit == "objectives" else fewest
        return estimates.proportion(float(self._chances(strategy, rival).mean()), observations)

    def record(self, strategy: str, rival: str) -> tuple[int, int, int]:
        """The wins, ties and losses of `strategy`: on tasks by their means, or on the seeds of a lone task."""
        pair = [self.strategies.index(strategy), self.strategies.index(rival)]
        ranks = self.ranks.T[pair]
        if len(self.tasks) == 1:
            ranks = statistics.average_ranks(list(self.losses[0][pair, None]))
        return int((ranks[0] < ranks[1]).sum()), int((ranks[0] == ranks[1]).sum()), int((ranks[0] > ranks[1]).sum())

    def remarks(self) -> list[str]:
        """Which runs count, and why the tests may be over seeds."""
        lines = []
        if self._left_out:
            lines.append(f"Left out, as no seed was run by every strategy: {', '.join(self._left_out)}.")
        runs = sum(len(task.runs) - len(seeds) * len(self.strategies) for task, seeds in self.seeds.items())
        if runs:
            lines.append(f"Left out, as some strategy has not run that seed: {plural(runs, 'run')}.")
        if self.unit == "seeds" and len(self.tasks) > 1:
            lines.append(
                "Some of these objectives drew the same random numbers, so the tests are over seeds "
                "and speak only of these objectives."
            )
        return lines
