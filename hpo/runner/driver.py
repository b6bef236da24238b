"""One run under way: it turns the referee's segments into jobs, and stores what comes back."""

import math
import shutil
from collections import deque
from collections.abc import Callable
from functools import partial
from time import monotonic

from hpo.executors.jobs import Job, Outcome
from hpo.records.ledger import Segment, Trial
from hpo.records.settings import OUT_OF_TIME, RunId, Settings
from hpo.results.run import Run
from hpo.runner.referee import Referee
from hpo.store.checkpoints import Checkpoints, folder_name
from hpo.store.database import Store
from hpo.store.files import replacing
from searchspaces.errors import UsageError

Callback = Callable[[RunId, Trial], object]

ROOM = 2 * 2**30
"""Bytes of paused trials' checkpoints that a run keeps, best trials first."""
ROOM_WHEN_OVER = 32 * 2**20
"""The same once the run is over, when only a raised budget can use them."""
CHECKPOINT_RATE = 2e6
"""Bytes of mid-trial checkpoint allowed per second of training, which holds their cost near 1%."""


class Driver:
    """Replays what the store holds, then hands out jobs until `over`."""

    def __init__(
        self, run_id: RunId, referee: Referee, settings: Settings, store: Store, callback: Callback | None = None
    ) -> None:
        self.id, self.referee, self._settings, self._store = run_id, referee, settings, store
        self.objective, self.ledger = referee.objective, referee.ledger
        self.summary = store.summary(run_id)
        self.over = False
        self._checkpoints = Checkpoints(store.folder and store.folder / "checkpoints" / folder_name(run_id))
        self._saves = bool(store.folder and self.objective.hook("save"))
        self._keeps_best = self._saves or bool(self.objective.hook("test"))
        self._ready: deque[Segment] = deque()
        self._winner: Trial | None = None
        self._in_flight = 0
        self._first_sent: float | None = None
        self._warm = False

        stored = {segment.number: segment for segment in store.segments(run_id)}
        elapsed = max((segment.clock for segment in stored.values()), default=0.0)
        if elapsed < (settings.time or math.inf):
            self._replay(stored)
        if callback:  # not before now: it has seen what was replayed
            referee.listener = partial(callback, run_id)
        self._began = monotonic() - elapsed
        self._conclude_if_due()

    @property
    def leads(self) -> bool:
        """Whether it is the first run of its objective."""
        return self.id[1:] == (self._settings.strategies[0].name, self._settings.seeds[0])

    @property
    def elapsed(self) -> float:
        return monotonic() - self._began

    @property
    def _time_left(self) -> float:
        return self._settings.time - self.elapsed if self._settings.time else math.inf

    def _replay(self, stored: dict[int, Segment]) -> None:
        unseen = dict(stored)
        for segment in self.referee.advance():
            if past := unseen.pop(segment.number, None):
                if (past.trial, past.key, past.last, past.due) != (
                    segment.trial,
                    segment.key,
                    segment.last,
                    segment.due,
                ):
                    raise self._diverged(past)
                for name in Segment.__slots__:
                    setattr(segment, name, getattr(past, name))
            if segment.end is None:
                self._ready.append(segment)
        if unseen:
            raise self._diverged(unseen[min(unseen)])

    def _diverged(self, past: Segment) -> UsageError:
        return UsageError(
            f"Cannot resume {self.id.strategy} with seed {self.id.seed}: it no longer proposes trial {past.trial} "
            f"as it was stored, {self.objective.space.config(past.key)}. Its code, a library or the objective's "
            "cost has changed, or it draws on a source other than problem.rng. Its results are intact."
        )

    def next_job(self) -> tuple[Segment | None, Job] | None:
        """A job that can start now, with its segment (None for the winner's test)."""
        if self._in_flight == 0 and (winner := self._winner):
            self._in_flight += 1
            job = self._job(winner.number, self.objective.space.key(winner.config), winner.best_step, winner.best_step)
            job.test, job.save = bool(self.objective.hook("test")), self._saves
            job.baselines = self.leads and not self.summary.baselines and bool(self.objective.hook("baselines"))
            return None, job
        if not self._ready:
            return None
        if self._time_left <= 0 and (self._in_flight or self.ledger.trials or self._ready[0].scores):
            self._conclude_if_due()
            return self.next_job() if self._winner else None
        segment, self._first_sent = self._ready.popleft(), self._first_sent or monotonic()
        self._in_flight += 1
        job = self._job(segment.trial, segment.key, segment.reached, segment.last)
        if self._keeps_best:
            job.to_beat = min([self.ledger.to_beat, *segment.merits(self.ledger.goals)])
        job.report_after = self._time_left
        if self._store.folder:
            job.report_after = min(job.report_after, 1 + len(job.checkpoint or b"") / CHECKPOINT_RATE)
        if self._settings.trial_timeout:
            trial = self.ledger.trials.get(segment.trial)
            job.timeout = max(self._settings.trial_timeout - segment.seconds - (trial.seconds if trial else 0), 1e-3)
        return segment, job

    def _job(self, trial: int, key: tuple, first: int, last: int) -> Job:
        return Job(self.id.objective, self.id.seed, key, first, last, self._checkpoints.get((trial, first)))

    def receive(self, segment: Segment | None, outcome: Outcome) -> None:
        self._in_flight -= 1
        if segment is None:
            self._close(outcome)
            return
        if self._first_sent and not self._warm:  # starting a worker and `prepare` are not the run's time
            self._warm = True
            self._began += max(monotonic() - self._first_sent - outcome.seconds, 0)
        for step, state in outcome.checkpoints.items():
            self._checkpoints.put((segment.trial, step), state)
        if outcome.end in ("crashed", "timed_out"):
            segment.scores, segment.metrics, segment.observation = [], [], None
        segment.scores += outcome.scores
        segment.metrics += outcome.metrics
        segment.observation = outcome.observation or segment.observation
        segment.seconds += outcome.seconds
        segment.end, segment.reason, segment.clock = outcome.end, outcome.reason, self.elapsed
        self._store.put_segment(self.id, segment)
        if segment.end is None:
            self._ready.appendleft(segment)
        elif self._time_left > 0:
            self._ready.extend(self.referee.advance())
        self._conclude_if_due()
        if self._checkpoints.grown and not self.summary.reason:
            self._prune()

    def _prune(self) -> None:
        best = self.ledger.best
        needed = [(best.number, best.best_step)] if best else []
        for segment in self.referee.running.values():
            losses = segment.merits(self.ledger.goals)
            needed.append((segment.trial, segment.reached))
            if losses:
                needed.append((segment.trial, segment.first + 1 + losses.index(min(losses))))
        self._checkpoints.retain(needed, self._paused(), ROOM)

    def _paused(self) -> list[tuple[int, int]]:
        trials = sorted(map(self.ledger.trials.__getitem__, self.referee.paused), key=lambda trial: trial.merit)
        return [(trial.number, trial.steps) for trial in trials]

    def _conclude_if_due(self) -> None:
        if self._in_flight or not (self.referee.reason or (self._time_left <= 0 and self._has_results())):
            return
        self._ready.clear()
        self.summary.reason = self.referee.reason or OUT_OF_TIME
        self.summary.repeats, self.summary.optimizer_seconds = self.referee.repeats, self.referee.seconds
        self.summary.seconds = self.elapsed
        winner = self.ledger.best
        if self._keeps_best and not self.referee.reason:  # results that were cut short count too
            settings = self._settings.objective(self.id.objective)
            winner = Run(self.id, settings, self.objective.space, self._store.segments(self.id), self.summary).best
        tested = winner and self.summary.tested == [winner.number, winner.best_step] and not self.summary.test_error
        if self._keeps_best and winner and not tested:
            self._winner = winner
        else:
            self._close(None)

    def _has_results(self) -> bool:
        """However short the time, a run takes one step."""
        running = self.referee.running.values()
        return not running or bool(self.ledger.trials) or any(s.scores or s.end for s in running)

    def _close(self, test: Outcome | None) -> None:
        if test and self._winner:
            self.summary.tested = [self._winner.number, self._winner.best_step]
            self.summary.test, self.summary.test_error = test.test, test.reason
            self.summary.baselines |= test.baselines
            if self._store.folder and test.files:
                folder = self._store.folder / "models" / folder_name(self.id)
                shutil.rmtree(folder, ignore_errors=True)
                for name, content in test.files.items():
                    with replacing(folder / name) as draft:
                        draft.write_bytes(content)
        self._store.put_summary(self.id, self.summary)
        self._checkpoints.retain([], self._paused() if self.summary.complete else [], ROOM_WHEN_OVER)
        self._winner, self.over = None, True
