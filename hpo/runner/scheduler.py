"""Keeps the workers busy with a study's runs."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from hpo.executors.jobs import Executor
from hpo.runner.driver import Driver
from hpo.store.settings import RunId, Settings
from searchspaces.errors import UsageError

FIRST_TRIALS = 10
"""A run whose first trials all fail waits until some other run shows that the objective can work."""


class ObjectiveError(RuntimeError):
    """The objective failed on all of its first trials. The message holds the first traceback."""

    def __init__(self, objective: str, reason: str = "") -> None:
        super().__init__(
            f"{objective} failed on every trial so far. The first failure:\n\n{reason}" if reason else objective
        )


class Scheduler:
    """Starts runs in order, each when a worker would otherwise be idle."""

    def __init__(self, settings: Settings, runs: Iterable[RunId], start: Callable[[RunId], Driver], wary: bool) -> None:
        """If `wary`, an objective that has yet to work stops the study instead of spending its budget."""
        self.active: list[Driver] = []
        self.waiting = deque(runs)
        self.finished: list[RunId] = []
        self._settings, self._start, self._in_flight = settings, start, 0
        self.unproven = {objective.name: "" for objective in settings.objectives} if wary else {}
        """Each objective with no score yet, and its first failure."""

    def run(self, executor: Executor, show: Callable[[Sequence[Driver]], None]) -> None:
        while True:
            self._dispatch(executor)
            if not self._in_flight:
                if self.active:
                    name = self.active[0].id.objective
                    raise ObjectiveError(name, self.unproven[name])
                return
            show(self.active)
            for (driver, segment), outcome in executor.collect():
                self._in_flight -= 1
                name = driver.id.objective
                if name in self.unproven:
                    if outcome.mistake:
                        raise UsageError(outcome.reason)
                    self.unproven[name] = self.unproven[name] or outcome.reason
                    if outcome.scores and outcome.end not in (None, "failed"):
                        del self.unproven[name]
                driver.receive(segment, outcome)

    def _parked(self, driver: Driver) -> bool:
        return driver.id.objective in self.unproven and len(driver.ledger.trials) >= FIRST_TRIALS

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
            elif driver.over:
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
