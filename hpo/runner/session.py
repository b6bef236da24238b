"""Running a plan from start to finish: the store, the workers, the scheduler and the files."""

import shutil
import warnings
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from hpo.executors.host import InProcess
from hpo.executors.jobs import Executor
from hpo.executors.threads import ThreadLimit
from hpo.results.study import Study
from hpo.runner.driver import Driver
from hpo.runner.plan import Plan
from hpo.runner.progress import Progress
from hpo.runner.referee import Referee
from hpo.runner.reopening import keep_code
from hpo.runner.scheduler import ObjectiveError, Scheduler
from hpo.store.database import NAME, Store, check_vacant
from hpo.store.settings import RunId
from searchspaces.errors import UsageError
from searchspaces.randomness import preserved_globals


class Session:
    """`workers` is a number of worker processes, or None to run trials in this process."""

    def __init__(self, plan: Plan, workers: int | None, progress: bool) -> None:
        self._plan, self._settings, self._workers, self._progress = plan, plan.settings, workers, progress
        self._limit = ThreadLimit(plan.settings.threads)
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
            # A strategy checks its options when it is built, which must come before any work or file.
            self._built = {run: self._referee(run) for run in self._runs if run.seed == self._settings.seeds[0]}
            store = stack.enter_context(Store.create(folder, self._settings))
            if folder:
                keep_code(self._plan, folder)
            try:
                return self._run(store, executor, wary=True)
            except UsageError:
                if folder and not any(store.segments(run) for run in self._runs):
                    stack.close()
                    _discard(folder)
                raise

    def resume(self, store: Store) -> Study:
        for then, now in zip(store.settings().objectives, self._settings.objectives, strict=True):
            for run in self._settings.run_ids(now) if then.budgets != now.budgets else []:
                if (summary := store.summary(run)).complete:
                    store.put_summary(run, replace(summary, reason=""))
        store.put_settings(self._settings)
        self._runs = [run for run in self._runs if not store.summary(run).reason]
        with ExitStack() as stack:
            return self._run(store, self._enter(stack), wary=False)

    def _enter(self, stack: ExitStack) -> Executor:
        stack.enter_context(preserved_globals())
        stack.enter_context(self._limit)
        if self._workers is None:
            return InProcess(self._plan.objectives, self._limit)
        from hpo.executors.processes import Processes

        useful = max(1, min(self._workers, len(self._runs) * self._settings.parallel))
        return stack.enter_context(closing(Processes(self._plan.objectives, useful, self._settings.threads)))

    def _referee(self, run: RunId) -> Referee:
        index = [objective.name for objective in self._plan.objectives].index(run.objective)
        contender = next(contender for contender in self._plan.contenders if contender.name == run.strategy)
        budgets = self._settings.objectives[index].budgets
        return Referee(self._plan.objectives[index], contender, run.seed, budgets, self._settings.parallel, self._limit)

    def _run(self, store: Store, executor: Executor, wary: bool) -> Study:
        def start(run: RunId) -> Driver:
            referee = self._built.pop(run) if run in self._built else self._referee(run)
            return Driver(run, referee, self._settings, store)

        scheduler = Scheduler(self._settings, self._runs, start, wary)
        try:
            with closing(executor), Progress(self._settings, scheduler, self._progress) as progress:
                scheduler.run(executor, progress.show)
        except BaseException:
            with suppress(UsageError):  # the first error is the one to report
                self._publish(store) if store.folder else None
            raise
        study = self._publish(store)
        for objective in self._settings.objectives:
            runs = [run for run in study.runs if run.objective == objective.name]
            if not any(run.best for run in runs):
                if reasons := [trial.reason for run in runs for trial in run.trials]:
                    raise ObjectiveError(objective.name, reasons[0])
                raise UsageError(f"No trial of {objective.name} was run: {runs[0].reason} ({objective.budgets[-1]}).")
        for run in study.runs:
            if run.summary.test_error:
                warnings.warn(
                    f"The winner of {run.id} was not tested or saved:\n{run.summary.test_error}", stacklevel=1
                )
        return study

    def _publish(self, store: Store) -> Study:
        study = Study.read(store, {objective.name: objective.space for objective in self._plan.objectives})
        if store.folder and study.runs:
            study.write_tables(store.folder)
            with suppress(OSError):
                (store.folder / "checkpoints").rmdir()
        return study


def _discard(folder: Path) -> None:
    """Remove a study that a mistake stopped before its first result, so that the folder can be used again."""
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    for name in (NAME, "leaderboard.csv", "runs.csv", "trials.csv"):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
