"""Keeps the workers busy with a study's runs."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from hpo.executors.jobs import Executor, Job
from hpo.records.ledger import Segment, Trial
from hpo.records.settings import RunId, Settings
from hpo.runner.driver import Driver
from searchspaces.errors import UsageError


class ObjectiveError(RuntimeError):
    """The objective failed on all of its first trials. The message holds the first traceback.

    Example:
        >>> import hpo
        >>> try:
        ...     hpo.optimize(lambda config: 1 / 0, hpo.Space(x=hpo.Float(0, 1)), strategy="random")
        ... except hpo.ObjectiveError as error:
        ...     print(str(error).splitlines()[-1])
        ZeroDivisionError: division by zero
    """

    @classmethod
    def of(cls, objective: str, trials: Iterable[Trial]) -> "ObjectiveError":
        return cls(f"{objective} failed on all of its first trials. The first:\n\n{next(iter(trials)).reason}")


def _is_first_job(driver: Driver, segment: Segment, job: Job) -> bool:
    """Whether this job trains the very first trial of its objective."""
    return driver.is_first_run and job.action == "train" and segment.number == 0


class Scheduler:
    """Starts runs in order, each when a worker would otherwise be idle."""

    def __init__(
        self, settings: Settings, runs: Iterable[RunId], start: Callable[[RunId], Driver], fail_fast: bool
    ) -> None:
        """With `fail_fast`, an objective that has yet to work stops the study instead of spending its budget."""
        self.active: list[Driver] = []
        self.waiting = deque(runs)
        self.finished: list[RunId] = []
        self._settings = settings
        self._start = start
        self._fail_fast = fail_fast
        self._in_flight = 0
        self._without_success = {objective.name for objective in settings.objectives} if fail_fast else set()

    def run(self, executor: Executor, show: Callable[[Sequence[Driver]], None]) -> None:
        while True:
            self._dispatch(executor)
            if not self._in_flight:
                if self.active:
                    raise ObjectiveError.of(self.active[0].id.objective, self.active[0].ledger.trials.values())
                return
            finished = executor.collect()
            for (driver, segment, job), outcome in finished:
                self._in_flight -= 1
                if outcome.usage_error and self._fail_fast and _is_first_job(driver, segment, job):
                    raise UsageError(outcome.reason)
                driver.receive(segment, job, outcome)
                if driver.objective_works:
                    self._without_success.discard(driver.id.objective)
            show(self.active)
            # A trial that is alive holds memory, or a GPU, so its run goes on before any other.
            for (driver, _, _), outcome in finished:
                if outcome.alive and self._in_flight < executor.capacity:
                    self._submit(driver, executor)

    def _on_hold(self, driver: Driver) -> bool:
        """A run whose first trials all failed waits until another shows that the objective can work."""
        return driver.objective_works is False and driver.id.objective in self._without_success

    def _submit(self, driver: Driver, executor: Executor) -> bool:
        if self._on_hold(driver) or not (work := driver.next_job()):
            return False
        executor.submit((driver, *work), work[1])
        self._in_flight += 1
        return True

    def _dispatch(self, executor: Executor) -> None:
        index = 0
        while self._in_flight < executor.capacity:
            if index == len(self.active):
                if not self._may_start(executor.workers):
                    return
                self.active.append(self._start(self.waiting.popleft()))
            driver = self.active[index]
            if self._submit(driver, executor):
                continue
            if driver.over and not self._on_hold(driver):
                self.finished.append(self.active.pop(index).id)
            else:
                index += 1

    def _may_start(self, workers: int) -> bool:
        if not self.waiting:
            return False
        on_hold = sum(map(self._on_hold, self.active))
        # Every strategy gets one chance to show that the objective works, but not every seed.
        if on_hold and self.waiting[0].seed != self._settings.seeds[0]:
            return False
        # A run that is limited by time must not share its workers.
        sharing = len(self.active) - on_hold
        return not self._settings.time or not sharing or (sharing + 1) * self._settings.parallel <= workers
