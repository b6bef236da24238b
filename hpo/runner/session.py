"""The life of a study in this process: opening or creating its store, driving its runs, and writing its files."""

import atexit
import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from hpo.executors.in_process import InProcess
from hpo.executors.jobs import Executor
from hpo.executors.threads import ThreadLimit
from hpo.records.settings import BROKE, RunId
from hpo.report.publish import publish, write_tables
from hpo.results.study import Study
from hpo.runner.amending import amend, amended_plan
from hpo.runner.driver import Driver
from hpo.runner.kept_code import keep_code
from hpo.runner.plan import Plan, goes_on, study_folder
from hpo.runner.progress import Progress, is_interactive
from hpo.runner.referee import Referee
from hpo.runner.reopening import ResumeInputs
from hpo.runner.scheduler import ObjectiveError, Scheduler
from hpo.store.database import LOCK, NAME, PUBLISHED, Store, check_vacant
from searchspaces.errors import UsageError, optional_module
from searchspaces.randomness import preserved_globals

logger = logging.getLogger(__name__)


class Session:
    """Use as a context manager. `given` holds validated settings, such as `out` and `workers`.

    The command line adds `default_workers`, the cores to use if no workers are asked for.

    Either call `run`, or hand out the jobs of a `driver` yourself and call `finish`.
    """

    def __init__(self, plan: Plan, given: Mapping[str, Any], closing_stack: ExitStack, store: Store | None) -> None:
        """Call `begin` or `reopen` instead. It takes over `closing_stack`, which holds any stored study's `store`."""
        self.plan = plan
        self._given = given
        self._is_new = store is None
        self._limit = ThreadLimit(plan.settings.threads)
        self._drivers: list[Driver] = []
        # Workers load their libraries while the strategies load theirs.
        self._executor = None if plan.settings.manual else closing_stack.enter_context(closing(self._start_executor()))
        # A strategy checks its options when it is built, which must come before any work or file.
        stored = {strategy.name for strategy in store.settings().strategies} if store else set()
        first_runs = [run for run in plan.runs if run.seed == plan.settings.seeds[0] and run.strategy not in stored]
        with self.isolated_state():
            self._referees: dict[RunId, Referee] = {run: plan.referee(run, self._limit) for run in first_runs}
        self.store = store or closing_stack.enter_context(Store.create(study_folder(given), plan.settings))
        try:
            amend(self.store, plan, given.get("retry_failed", False))
        except UsageError:
            self._discard_if_empty()
            raise
        if self.store.folder:
            keep_code(plan, self.store.folder)
        self._trials = self.store.folder / "trials" if self.store.folder else Path(tempfile.mkdtemp(prefix="hpo-"))
        self._closing = closing_stack.pop_all()

    @classmethod
    def begin(cls, plan: Plan, given: Mapping[str, Any]) -> "Session":
        """Start a new study, or with `resume`, go on with the one in `out` if there is one."""
        folder = study_folder(given)
        if given.get("resume") and not folder:
            raise UsageError("resume=True needs out, the folder of the study to start or to go on with.")
        if folder and goes_on(given):
            supplied = ResumeInputs(plan.objectives, None, plan.strategies)
            return cls.reopen(
                folder, supplied, plan.settings.seeds, given, plan.settings.manual, change_directory=False
            )
        if folder:
            check_vacant(folder)
        with ExitStack() as stack:
            return cls(plan, given, stack, None)

    @classmethod
    def reopen(
        cls,
        folder: str | Path,
        supplied: ResumeInputs,
        seeds: int | str | Iterable[int] | None,
        given: Mapping[str, Any],
        manual: bool = False,
        change_directory: bool = True,
    ) -> "Session":
        """With `change_directory`, the working directory is the one in which the study began, until it is closed."""
        with ExitStack() as stack:
            store = stack.enter_context(Store.open(Path(folder).expanduser().absolute(), write=True))
            directory = store.settings().directory
            if change_directory and Path(directory).is_dir():
                stack.enter_context(chdir(directory))
            try:
                plan = amended_plan(store, supplied, seeds, given, manual)
            except UsageError as error:
                if not Path(directory).is_dir():
                    error.add_note(
                        f"The study began in {directory}, which is gone. Resume from where that folder now is."
                    )
                raise
            return cls(plan, given, stack, store)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._closing:
            for referee in (*self._referees.values(), *(driver.referee for driver in self._drivers)):
                referee.proposer.close()
            empty = [*self._trials.glob("*"), self._trials, self._trials.with_name("checkpoints")]
            for folder in empty if self.store.folder else empty[:-1]:
                with suppress(OSError):
                    folder.rmdir()
            if not self.store.folder and self._trials.exists():  # the caller may still want the winner's files
                atexit.register(shutil.rmtree, self._trials, ignore_errors=True)

    @contextmanager
    def isolated_state(self) -> Iterator[None]:
        """Strategies and trials run inside this, which gives the caller's random state and threads back afterwards."""
        with preserved_globals(), self._limit:
            yield

    def _start_executor(self) -> Executor:
        objectives = self.plan.objectives
        settings = self.plan.settings
        workers = self._given.get("workers")
        if (cluster := self._given.get("cluster")) is not None:
            module = optional_module("hpo.executors.cluster", "cluster")
            return module.Cluster(cluster, objectives, settings.threads, settings.gpus)
        isolated = settings.trial_timeout or settings.gpus or any(o.command for o in settings.objectives)
        if workers in (None, 1) and not isolated and "default_workers" not in self._given:
            return InProcess(objectives, self._limit)
        from hpo.executors.processes import Processes, pack_worker_setup

        workers = workers or max(1, self._given.get("default_workers", 1) // settings.threads)
        useful = min(workers, len(self.plan.runs) * settings.parallel)
        return Processes(pack_worker_setup(objectives, settings.threads), useful, settings.threads, settings.gpus)

    def driver(self, run: RunId) -> Driver:
        """Replay a run as far as it is stored. Call it inside `isolated_state`."""
        referee = None if self.store.summary(run).adoptions else self._referees.pop(run, None)
        driver = Driver(self.plan, run, self.store, self._trials, self._limit, self._given.get("callback"), referee)
        self._drivers = [driver, *(other for other in self._drivers if not other.over)]
        return driver

    def study(self) -> Study:
        """The results so far."""
        return Study.read(
            self.store, {objective.name: objective.space for objective in self.plan.objectives}, self._trials
        )

    def run(self) -> Study:
        """Run all that is left. An interruption carries what had finished, as its attribute `study`."""
        assert self._executor
        summaries = {run: self.store.summary(run) for run in self.plan.runs}
        runs = [run for run, summary in summaries.items() if not summary.reason or summary.test_error]
        scheduler = Scheduler(self.plan.settings, runs, self.driver, fail_fast=self._is_new)
        place = self.store.folder or "memory"
        logger.info("The study in %s has %d of its %d runs to do.", place, len(runs), len(summaries))
        progress = Progress(self.plan.settings, scheduler, self._given.get("progress", is_interactive()))
        try:
            with self.isolated_state(), closing(self._executor), progress:
                scheduler.run(self._executor, progress.show)
            study = self.finish()
            _warn_of_problems(study)
        except BaseException as error:
            error.study = study = self.study()  # type: ignore[attr-defined]
            if not (isinstance(error, UsageError) and self._discard_if_empty()) and study.folder and study.runs:
                with suppress(UsageError):  # the first error is the one to report
                    write_tables(study, study.folder)
            raise
        return study

    def finish(self) -> Study:
        """The results, with their tables and report written to the study's folder."""
        study = self.study()
        if study.folder and any(run.trials for run in study.runs):
            publish(study, study.folder)
        return study

    def _discard_if_empty(self) -> bool:
        """Remove a new study that a mistake stopped before its first score, so that the folder can be used again."""
        folder = self.store.folder
        runs = self.plan.runs
        if (
            not folder
            or not self._is_new
            or any(s.scores and s.end != "given" for r in runs for s in self.store.segments(r))
        ):
            return False
        self.store.close()
        for name in ("checkpoints", "trials"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in (NAME, LOCK, *PUBLISHED):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
        return True


def _warn_of_problems(study: Study) -> None:
    """Say what went wrong in a study that ran to its end."""
    for objective in study.settings.objectives:
        runs = [run for run in study.runs if run.objective == objective.name]
        trials = [trial for run in runs for trial in run.trials]
        failed = [trial for trial in trials if trial.status != "ok"]
        if not trials:
            raise UsageError(f"No trial of {objective.name} was run: {runs[0].reason} ({objective.budgets[-1]}).")
        if len(failed) == len(trials):
            raise ObjectiveError.of(objective.name, trials)
        if not any(run.best for run in runs):
            why = f"no trial had {' and '.join(objective.limits)}" if objective.limits else "every trial gave up"
            _warn(f"{objective.name} has no winner: {why}.")
        if len(failed) > len(trials) / 2:
            _warn(
                f"{len(failed)} of the {len(trials)} trials of {objective.name} failed. If the cause has passed, "
                f"resume with retry_failed=True. The last: {failed[-1].reason.strip().splitlines()[-1]}"
            )
    for run in study.runs:
        name = f"{run.strategy} with seed {run.seed} on {run.objective}"
        if run.reason.startswith(BROKE):
            _warn(f"{name} ended early, as {run.reason}")
        if error := run.summary.test_error:
            _warn(f"Saving or testing the winner of {name} failed. Resume to try again.\n{error}")
        if run.summary.retrained_value is not None:
            _warn(f"{name}: {run.notes[-1]}")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
