"""Running a plan from start to finish: the store, the workers, the scheduler and the files."""

import shutil
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from hpo.executors.host import InProcess
from hpo.executors.jobs import Executor
from hpo.executors.threads import ThreadLimit
from hpo.records.settings import BROKE, RunId, StrategySettings
from hpo.report.publish import publish, write_tables
from hpo.results.study import Study
from hpo.runner.driver import Callback, Driver
from hpo.runner.plan import Plan
from hpo.runner.progress import Progress
from hpo.runner.referee import Referee
from hpo.runner.reopening import keep_code, update
from hpo.runner.scheduler import ObjectiveError, Scheduler
from hpo.store.database import NAME, PUBLISHED, Store, check_vacant
from searchspaces.errors import UsageError, optional_module
from searchspaces.randomness import preserved_globals


class Session:
    """Trials run on the Dask `cluster`, else in `workers` processes, or in this one if that is None."""

    def __init__(
        self, plan: Plan, workers: int | None, progress: bool, cluster: Any = None, callback: Callback | None = None
    ) -> None:
        self._plan, self._settings, self._workers, self._progress = plan, plan.settings, workers, progress
        self._cluster, self._callback, self._limit = cluster, callback, ThreadLimit(plan.settings.threads)
        self._built: dict[RunId, Referee] = {}
        # Seed by seed, so that an unfinished study is balanced across strategies.
        runs = [run for objective in plan.settings.objectives for run in plan.settings.run_ids(objective)]
        order = {seed: index for index, seed in enumerate(plan.settings.seeds)}
        self._runs = sorted(runs, key=lambda run: order[run.seed])

    def begin(self, folder: Path | None) -> Study:
        if folder:
            check_vacant(folder)
        with ExitStack() as stack:
            executor = self._enter(stack)
            self._build(self._settings.strategies)
            store = stack.enter_context(Store.create(folder, self._settings))
            if folder:
                keep_code(self._plan, folder)
            try:
                return self._run(store, executor, wary=True)
            except UsageError:
                if folder and not any(segment.scores for run in self._runs for segment in store.segments(run)):
                    stack.close()
                    _discard(folder)
                raise

    def resume(self, store: Store) -> Study:
        with ExitStack() as stack:
            executor = self._enter(stack)
            self._build(self._settings.strategies[len(store.settings().strategies) :])
            update(store, self._plan)
            summaries = {run: store.summary(run) for run in self._runs}
            self._runs = [run for run, summary in summaries.items() if not summary.reason or summary.test_error]
            return self._run(store, executor, wary=False)

    def _build(self, strategies: Sequence[StrategySettings]) -> None:
        """A strategy checks its options when it is built, which must come before any work or file."""
        names, seed = {strategy.name for strategy in strategies}, self._settings.seeds[0]
        self._built = {
            run: Referee(self._plan, run, self._limit)
            for run in self._runs
            if run.strategy in names and run.seed == seed
        }

    def _enter(self, stack: ExitStack) -> Executor:
        stack.enter_context(preserved_globals())
        stack.enter_context(self._limit)
        objectives, threads = self._plan.objectives, self._settings.threads
        if self._cluster is not None:
            cluster = optional_module("hpo.executors.cluster", "cluster").Cluster(self._cluster, objectives, threads)
            return stack.enter_context(closing(cluster))
        if self._workers is None:
            return InProcess(objectives, self._limit)
        from hpo.executors.processes import Processes, pack_objectives

        useful = max(1, min(self._workers, len(self._runs) * self._settings.parallel))
        return stack.enter_context(closing(Processes(pack_objectives(objectives), useful, threads)))

    def _run(self, store: Store, executor: Executor, wary: bool) -> Study:
        def start(run: RunId) -> Driver:
            referee = self._built.pop(run) if run in self._built else Referee(self._plan, run, self._limit)
            return Driver(run, referee, self._settings, store, self._callback)

        scheduler = Scheduler(self._settings, self._runs, start, wary)
        try:
            with closing(executor), Progress(self._settings, scheduler, self._progress) as progress:
                scheduler.run(executor, progress.show)
        except BaseException:
            with suppress(UsageError):  # the first error is the one to report
                if store.folder and (study := self._read(store)).runs:
                    write_tables(study, store.folder)
            raise
        study = self._read(store)
        if store.folder and study.runs:
            publish(study, store.folder)
            with suppress(OSError):
                (store.folder / "checkpoints").rmdir()
        _review(study)
        return study

    def _read(self, store: Store) -> Study:
        return Study.read(store, {objective.name: objective.space for objective in self._plan.objectives})


def _review(study: Study) -> None:
    """Say what went wrong in a study that ran to its end."""
    for objective in study.settings.objectives:
        runs = [run for run in study.runs if run.objective == objective.name]
        trials = [trial for run in runs for trial in run.trials]
        if not trials:
            raise UsageError(f"No trial of {objective.name} was run: {runs[0].reason} ({objective.budgets[-1]}).")
        if all(trial.status != "ok" for trial in trials):
            raise ObjectiveError.of(objective.name, trials)
        if not any(run.best for run in runs):
            warnings.warn(
                f"{objective.name} has no winner: no trial had {' and '.join(objective.limits)}.", stacklevel=1
            )
    for run in study.runs:
        name = f"{run.strategy} with seed {run.seed} on {run.objective}"
        if run.reason.startswith(BROKE):
            warnings.warn(f"{name} ended early, as {run.reason}", stacklevel=1)
        if error := run.summary.test_error:
            warnings.warn(f"Saving or testing the winner of {name} failed. Resume to try again.\n{error}", stacklevel=1)


def _discard(folder: Path) -> None:
    """Remove a study that a mistake stopped before its first score, so that the folder can be used again."""
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    for name in (NAME, *PUBLISHED):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
