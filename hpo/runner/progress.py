"""The live line on standard error: how much is done, the failures, the best so far and the time left."""

import shutil
import sys
from collections.abc import Sequence
from datetime import timedelta
from time import monotonic

from hpo.records.settings import Settings
from hpo.runner.driver import Driver
from hpo.runner.scheduler import Scheduler


def is_interactive() -> bool:
    """Whether standard error is a terminal or a notebook."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Progress:
    """Redraws one line on a terminal; into a log, it prints a line every ten seconds. It starts no thread."""

    def __init__(self, settings: Settings, scheduler: Scheduler, enabled: bool) -> None:
        self._settings = settings
        self._scheduler = scheduler
        self._enabled = enabled
        self._live = is_interactive()
        self._runs = len(scheduler.waiting)
        self._began = monotonic()
        self._next = self._began + (0 if self._live else 2)
        self._replayed: float | None = None
        self._trials = 0
        self._failures = 0
        self._failure_shown = False
        self._best: dict[str, tuple[float, float]] = {}
        self._drivers_seen: set[Driver] = set()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._enabled and self._live:
            self._draw("")

    def show(self, active: Sequence[Driver]) -> None:
        if not self._enabled:
            return
        self._drivers_seen.update(active)
        self._show_first_failure(active)
        if (now := monotonic()) < self._next:
            return
        self._next = now + (0.2 if self._live else 10)
        for driver in list(self._drivers_seen):
            if (best := driver.ledger.best) and best.value is not None:
                entry = best.feasible_loss, best.value
                self._best[driver.id.objective] = min(entry, self._best.get(driver.id.objective, entry))
            if driver not in active:
                self._drivers_seen.remove(driver)
                self._trials += len(driver.ledger.trials)
                self._failures += len(driver.failures)
        done = (len(self._scheduler.finished) + sum(map(self._share, active))) / self._runs
        if self._replayed is None:
            self._replayed = done
            self._began = now
        left = (now - self._began) * (1 - done) / (done - self._replayed) if done > self._replayed else None
        bests = [
            f"{name} {value:.6g}" if len(self._best) > 1 else f"{value:.6g}" for name, (_, value) in self._best.items()
        ]
        parts = [f"{done:4.0%} done"]
        if self._runs > 1:
            parts.append(f"{len(self._scheduler.finished)}/{self._runs} runs")
        parts.append(f"{self._trials + sum(len(driver.ledger.trials) for driver in active)} trials")
        if failures := self._failures + sum(len(driver.failures) for driver in active):
            parts.append(f"{failures} failed")
        parts.append(f"{'?' if left is None else timedelta(seconds=round(left))} left")
        parts.append(f"{'best single score' if self._settings.noisy else 'best'} {', '.join(bests) or 'none yet'}")
        self._draw(" | ".join(parts))

    def _show_first_failure(self, active: Sequence[Driver]) -> None:
        for driver in active:
            if driver.failures and not self._failure_shown:
                self._failure_shown = True
                first = driver.failures[0]
                if self._live:
                    self._draw("")
                print(
                    f"Trial {first.trial} of {driver.id.strategy} failed. The search goes on, and counts any further "
                    f"failures.\n{first.reason.rstrip()}",
                    file=sys.stderr,
                    flush=True,
                )

    def _share(self, driver: Driver) -> float:
        """How far a run is towards the nearest of its limits."""
        tracker = driver.referee.budget
        budget = self._settings.objective(driver.id.objective).budgets[-1]
        running = driver.referee.queue.running.values()
        steps = tracker.steps - sum(segment.last - segment.reached for segment in running)
        cost = tracker.cost - sum((segment.last - segment.reached) * segment.step_cost for segment in running)
        trials = tracker.trainings * steps / max(tracker.steps, 1) if budget.whole else len(driver.ledger.trials)
        spent = [
            (trials, budget.trials),
            (steps, budget.steps),
            (cost, budget.cost),
            (driver.elapsed, self._settings.time),
        ]
        return min(1, max(amount / limit for amount, limit in spent if limit))

    def _draw(self, line: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        sys.stderr.write(f"\r{line[:width]:{width}}\r" if self._live else line + "\n")
        sys.stderr.flush()
