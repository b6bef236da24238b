"""A study's results, and the three tables of its folder."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hpo.results.analysis import Analysis
from hpo.results.run import Run, parameter_cells, trial_row
from hpo.results.tables import Row, Table
from hpo.store.database import Store
from searchspaces.space import Space


@dataclass(eq=False)
class Study(Analysis):
    """The `runs` that have results, and the `leaderboard` made of them."""

    folder: Path | None

    @classmethod
    def read(cls, store: Store, spaces: Mapping[str, Space] | None = None) -> "Study":
        """What `store` holds. Without the live `spaces`, a choice that was an object is given by its name."""
        with store.snapshot():
            settings, runs = store.settings(), []
            for objective in settings.objectives:
                space = spaces[objective.name] if spaces else Space.from_description(objective.space)
                for run_id in settings.run_ids(objective):
                    segments, summary = store.segments(run_id), store.summary(run_id)
                    if segments or summary.reason:
                        runs.append(Run(run_id, objective, space, segments, summary))
        return cls(settings, runs, store.folder)

    @property
    def unfinished(self) -> int:
        """How many runs are still to end."""
        planned = sum(len(self.settings.run_ids(objective)) for objective in self.settings.objectives)
        return planned - sum(bool(run.reason) for run in self.runs)

    def endings(self, objective: str) -> list[str]:
        """A line for each reason, other than the budget, for which runs of `objective` have ended."""
        reasons = Counter(run.reason for run in self.runs if run.objective == objective)
        planned = len(self.settings.strategies) * len(self.settings.seeds)
        return [f"{n} of {planned} runs ended: {why}." for why, n in reasons.items() if why not in ("", "budget spent")]

    @property
    def run_table(self) -> Table:
        return Table(map(_run_row, self.runs))

    @property
    def trial_table(self) -> Table:
        return Table(run.id._asdict() | trial_row(trial) for run in self.runs for trial in run.trials)

    @property
    def front_table(self) -> Table:
        """The Pareto front of each run that has several goals."""
        runs = [run for run in self.runs if run.goals.count > 1]
        return Table(run.id._asdict() | trial_row(trial) for run in runs for trial in run.front)

    def to_optuna(self, path: str | Path) -> None:
        """Write a new SQLite file that Optuna and optuna-dashboard open, with one study per run."""
        from hpo.results.export import to_optuna

        to_optuna(self.runs, Path(path))


def load_study(folder: str | Path) -> Study:
    """The results in a study's folder, even while it runs. None of the study's code is run."""
    with Store.open(Path(folder).expanduser(), write=False) as store:
        return Study.read(store)


def _run_row(run: Run) -> Row:
    return {
        **run.id._asdict(),
        "best_value": run.best and run.best.value,
        "test_value": run.test_value,
        "trials": len(run.trials),
        "steps": run.steps,
        "repeats": run.repeats,
        "seconds": round(run.seconds, 3),
        "cost": run.cost,
        "failed": run.failed,
        "best_trial": run.best and run.best.number,
        "reason": run.reason,
        **(parameter_cells(run.best) if run.best else {}),
        **{f"test_{name}": value for name, value in run.test.items() if name not in ("value", "roc_curve")},
    }
