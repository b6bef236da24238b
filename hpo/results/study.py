"""A study's results, and the three tables of its folder."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hpo.records.ledger import Segment, Trial
from hpo.records.settings import RunId
from hpo.results.analysis import Analysis
from hpo.results.garbage import collection_paused
from hpo.results.run import Run, parameter_cells, trial_row
from hpo.results.tables import Row, Table
from hpo.results.task import won_with_centre
from hpo.store.database import Store
from hpo.store.files import folder_name, trial_folder_name
from searchspaces.open_space import DiscoveredSpace
from searchspaces.space import Space

if TYPE_CHECKING:
    from hpo.report.plots import Plot, Plots


@dataclass(eq=False)
class Study(Analysis):
    """The results of a study, as `compare`, `resume`, `merge` and `load_study` return them.

    Its tables, such as `leaderboard`, are computed when they are first read.

    Attributes:
        runs: The runs that have results.
        folder: The study's folder, or None if it was not stored.

    Example:
        >>> import hpo
        >>> study = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=5)
        >>> len(study.runs), len(study.trial_table), len(study.leaderboard)
        (12, 60, 2)
    """

    folder: Path | None
    pending: list[tuple[RunId, Trial]] = field(default_factory=list, repr=False)
    """The trials that are under way, if the study is still running."""

    @classmethod
    @collection_paused()
    def read(cls, store: Store, spaces: Mapping[str, Space] | None = None, trials: Path | None = None) -> "Study":
        """What `store` holds, with the folders of its trials in `trials`.

        Without the live `spaces`, a choice that was an object is given by its name.
        """
        settings = store.settings()
        runs = []
        pending = []
        for objective in settings.objectives:
            segments = {run: store.segments(run) for run in settings.run_ids(objective)}
            if not objective.space:
                space = _discovered_space(segment for listed in segments.values() for segment in listed)
            else:
                space = spaces[objective.name] if spaces else Space.from_description(objective.space)
            for run_id, listed in segments.items():
                run = Run(run_id, objective, space, listed, store.summary(run_id), settings.noisy)
                pending += [(run_id, trial) for trial in run.pending]
                if run.segments or run.reason:
                    runs.append(run)
                    if trials and (folder := trials / folder_name(run_id)).is_dir():
                        _attach_folders(run, folder)
        return cls(settings, runs, store.folder, pending)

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
        """A row for each run, as in runs.csv."""
        return Table(map(_run_row, self.runs))

    @property
    def trial_table(self) -> Table:
        """A row for each trial, as in trials.csv."""
        heads = [(run, run.id._asdict()) for run in self.runs]
        return Table(trial_row(trial, head) for run, head in heads for trial in run.trials)

    @property
    def front_table(self) -> Table:
        """The Pareto front of each run that has several goals."""
        runs = [run for run in self.runs if run.goals.count > 1]
        return Table(trial_row(trial, run.id._asdict()) for run in runs for trial in run.front)

    def plot(self, name: str | None = None, objective: str | None = None) -> "Plot":
        """Draw one of the study's figures. It shows in a notebook, and has `save(path)`.

        Args:
            name: Such as "learning-curves" or "parameter-lr"; see `plots`. By default it is the first.
            objective: The objective whose figure is meant. By default, with several, it is a figure across them.

        Returns:
            The figure.

        Example:
            >>> import hpo
            >>> study = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=5)
            >>> figure = study.plot("parameter-x1")
        """
        from hpo.report.plots import plot_of

        return plot_of(self, name, objective)

    def plots(self, objective: str | None = None) -> "Plots":
        """Draw all figures of the study.

        Args:
            objective: The objective whose figures are meant. By default, with several, they are those across them.

        Returns:
            A dict of figures by name, which shows in a notebook.
        """
        from hpo.report.plots import plots_of

        return plots_of(self, objective)

    def to_optuna(self, path: str | Path) -> None:
        """Write a SQLite file that Optuna and optuna-dashboard open, with one Optuna study for each run.

        Args:
            path: The new file.

        Raises:
            UsageError: If the file exists.
        """
        from hpo.results.export import to_optuna

        to_optuna(self.runs, Path(path))


@collection_paused()
def load_study(folder: str | Path) -> Study:
    """Read the results in a study's folder, even while it runs. None of the study's code is run.

    Args:
        folder: The folder that was given as `out`.

    Returns:
        The study. A choice that was an object is given by its name.

    Raises:
        UsageError: If the folder holds no study, or a damaged one.

    Example:
        >>> import hpo, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run = hpo.optimize("branin", strategy="random", trials=5, out=folder)
        ...     hpo.load_study(folder).runs[0].best == run.best
        True
    """
    with Store.open(Path(folder).expanduser(), write=False) as store:
        return Study.read(store, trials=Path(folder).expanduser().absolute() / "trials")


def _discovered_space(segments: Iterable[Segment]) -> Space:
    discovered = DiscoveredSpace()
    for segment in segments:
        discovered.learn(segment.suggested or {}, segment.trial)
    return discovered.space


def _attach_folders(run: Run, folder: Path) -> None:
    names = {path.name for path in folder.iterdir()}
    segments = {segment.trial: segment for segment in run.segments}
    for trial in filter(None, [*run.trials, run.best]):
        if (name := trial_folder_name(trial.number, segments[trial.number].trial_seed(run.seed))) in names:
            trial.folder = folder / name


def _run_row(run: Run) -> Row:
    low, high = (run.best and run.best.interval) or (None, None)
    return {
        **run.id._asdict(),
        "best_value": run.best and run.best.value,
        **({"best_low": low, "best_high": high} if run.noisy else {}),
        "test_value": run.test_value,
        "trials": len(run.trials),
        "steps": run.steps,
        "repeats": run.repeats,
        "seconds": round(run.seconds, 3),
        "cost": run.cost,
        "failed": run.failed,
        "best_trial": run.best and run.best.number,
        "reason": run.reason,
        "centre": won_with_centre(run),
        **(parameter_cells(run.best) if run.best else {}),
        **{f"test_{name}": value for name, value in run.test.items() if name not in ("value", "roc_curve")},
    }
