"""Keeps the workers busy with a study's runs."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from hpo.executors.jobs import Executor
from hpo.records.ledger import Trial
from hpo.records.settings import RunId, Settings
from hpo.runner.driver import Driver
from searchspaces.errors import UsageError


class ObjectiveError(RuntimeError):
    """The objective failed on all of its first trials. The message holds the first traceback."""

    @classmethod
    def of(cls, objective: str, trials: Iterable[Trial]) -> "ObjectiveError":
        return cls(f"{objective} failed on all of its first trials. The first:\n\n{next(iter(trials)).reason}")


class Scheduler:
    """Starts runs in order, each when a worker would otherwise be idle."""

    def __init__(self, settings: Settings, runs: Iterable[RunId], start: Callable[[RunId], Driver], wary: bool) -> None:
        """If `wary`, an objective that has yet to work stops the study instead of spending its budget."""
        self.active: list[Driver] = []
        self.waiting = deque(runs)
        self.finished: list[RunId] = []
        self._settings, self._start, self._in_flight = settings, start, 0
        self._unproven = {objective.name for objective in settings.objectives} if wary else set()
        self._wary = wary

    def run(self, executor: Executor, show: Callable[[Sequence[Driver]], None]) -> None:
        while True:
            self._dispatch(executor)
            if not self._in_flight:
                if self.active:
                    raise ObjectiveError.of(self.active[0].id.objective, self.active[0].ledger.trials.values())
                return
            show(self.active)
            for (driver, segment), outcome in executor.collect():
                self._in_flight -= 1
                if self._wary and outcome.mistake and driver.leads and segment and segment.number == 0:
                    raise UsageError(outcome.reason)
                driver.receive(segment, outcome)
                if driver.referee.works:
                    self._unproven.discard(driver.id.objective)

    def _parked(self, driver: Driver) -> bool:
        """A run whose first trials all failed waits until another shows that the objective can work."""
        return driver.referee.works is False and driver.id.objective in self._unproven

    def _dispatch(self, executor: Executor) -> None:
        index = 0
        while self._in_flight < executor.workers:
            if index == len(self.active):
                if not self._may_start(executor.workers):
                    return
                self.active.append(self._start(self.waiting.popleft()))
            driver = self.active[index]
            if not self._parked(driver) and (work := driver.next_job()):
                executor.submit((driver, work[0]), work[1])
                self._in_flight += 1
            elif driver.over and not self._parked(driver):
                self.finished.append(self.active.pop(index).id)
            else:
                index += 1

    def _may_start(self, workers: int) -> bool:
        if not self.waiting:
            return False
        parked = sum(map(self._parked, self.active))
        # Every strategy gets one chance to show that the objective works, but not every seed.
        if parked and self.waiting[0].seed != self._settings.seeds[0]:
            return False
        # A run that is limited by time must not share its workers.
        sharing = len(self.active) - parked
        return not self._settings.time or not sharing or (sharing + 1) * self._settings.parallel <= workers
