"""One run under way: it turns the referee's segments into jobs, and stores what comes back."""

import logging
import math
from collections import deque
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import Any

from hpo.executors.jobs import Job, Outcome
from hpo.executors.threads import ThreadLimit
from hpo.records.ledger import FAILURES, Segment, Trial
from hpo.records.secrets import hide
from hpo.records.settings import OUT_OF_TIME, Adoption, RunId
from hpo.runner import checkpointing
from hpo.runner.plan import Plan
from hpo.runner.referee import Referee
from hpo.runner.replay import DIVERGED, replay, with_adoption
from hpo.runner.winner import Winner
from hpo.store.checkpoints import Checkpoints
from hpo.store.database import Store
from hpo.store.files import folder_name, write_files

logger = logging.getLogger(__name__)

Callback = Callable[[RunId, Trial], object]

FIRST_TRIALS = 10
LEAST_HOOK_SECONDS = 5
"""However short a run's `time`, its `prepare`, `save` and `test` each get this long."""
SLOW_SECONDS = 0.05
"""Trials that take longer are stored when they begin too, so that a reader sees them as pending."""


class Driver:
    """Replays what the store holds, then hands out jobs until `over`. `trials` is the folder of all trials' folders."""

    def __init__(
        self,
        plan: Plan,
        run: RunId,
        store: Store,
        trials: Path,
        limit: ThreadLimit,
        callback: Callback | None = None,
        referee: Referee | None = None,
    ) -> None:
        """A `referee` that is already built serves a run that has no record."""
        self.id = run
        self.summary = store.summary(run)
        self.over = False
        self.objective_works: bool | None = None
        """Whether one of the first `FIRST_TRIALS` trials had a score; None until that is known."""
        self.failures: list[Segment] = []
        self._plan = plan
        self._store = store
        self._folder = trials / folder_name(run)
        self._checkpoints = Checkpoints(store.folder and store.folder / "checkpoints" / folder_name(run))
        self._time = plan.settings.time or math.inf
        self._trial_timeout = plan.settings.trial_timeout
        self._callback = callback and partial(callback, run)
        record = store.segments(run)

        def build(adoption: Adoption | None) -> Referee:
            return referee or plan.referee(run, limit, adoption, record)

        if not (replayed := replay(build, self.summary, record)):
            budget = len(plan.settings.objective(run.objective).budgets) - 1
            logger.info("A fresh strategy takes over %s, because %s.", self._title, DIVERGED)
            self.summary = with_adoption(self.summary, record, DIVERGED, budget)
            store.put_summary(run, self.summary)
            replayed = replay(build, self.summary, record)
            assert replayed
        self.referee, unfinished = replayed
        self._ready = deque(unfinished)
        self.referee.listener = self._on_result  # not before now: the callback has seen what was replayed
        self.objective = self.referee.objective
        self.ledger = self.referee.ledger
        self._hooks = tuple(
            name for name in ("save", "test") if self.objective.hook(name) and (store.folder or name == "test")
        )
        self._alive: dict[int, Segment] = {}
        self._in_flight = 0
        self._stopping = 0
        self._slow = True
        self._winner: Winner | None = None
        self._first_sent: float | None = None
        self._has_received = False
        self._began = monotonic() - max((segment.clock for segment in record), default=0.0)
        logger.info("%s starts with %d stored trials.", self._title, len(self.ledger.trials))
        self._conclude_if_due()

    @cached_property
    def _title(self) -> str:
        return f"{self.id.strategy} with seed {self.id.seed} on {self.id.objective}"

    @property
    def is_first_run(self) -> bool:
        """Whether it is the first run of its objective."""
        return self.id[1:] == (self._plan.settings.strategies[0].name, self._plan.settings.seeds[0])

    @property
    def elapsed(self) -> float:
        return monotonic() - self._began

    @property
    def _out_of_time(self) -> bool:
        """However short the time, a run takes one step."""
        if self._time == math.inf or self.elapsed < self._time:
            return False
        running = self.referee.queue.running.values()
        return not running or bool(self.ledger.trials or self._in_flight) or any(s.scores or s.end for s in running)

    def _on_result(self, trial: Trial) -> None:
        if self.objective_works is None and (trial.status == "ok" or len(self.ledger.trials) == FIRST_TRIALS):
            self.objective_works = trial.status == "ok"
        if trial.status == "ok":
            message = "%s: trial %d has the value %s after %d steps, with %s."
            logger.debug(message, self._title, trial.number, trial.value, trial.steps, trial.config)
        else:
            logger.info("%s: trial %d failed, with %s. %s", self._title, trial.number, trial.config, trial.reason)
        if self._callback:
            self._callback(copy(trial))

    def next_job(self) -> tuple[Segment, Job] | None:
        """A job that can start now, with the segment that it belongs to."""
        if self.over:
            return None
        work = self._stop_job() if self._alive else None
        if work:
            self._stopping += 1
        elif self._ready and not self._stopping and not self._out_of_time:  # a stopped trial's memory is freed first
            work = self._train_job(self._ready.popleft())
        else:
            self._conclude_if_due()
            if not self._winner or self._in_flight:
                return None
            work = self._conclude_job(self._winner)
        self._in_flight += 1
        return work

    def _stop_job(self) -> tuple[Segment, Job] | None:
        out_of_time = self._out_of_time
        for trial, segment in self._alive.items():
            if out_of_time or not (trial in self.referee.queue.running or trial in self.referee.waiting):
                del self._alive[trial]
                job = self._job("stop", segment, segment.reached, segment.reached)
                job.timeout = self._trial_timeout
                return segment, job
        return None

    def _train_job(self, segment: Segment) -> tuple[Segment, Job]:
        self._first_sent = self._first_sent or monotonic()
        self._alive.pop(segment.trial, None)
        job = self._job("train", segment, segment.reached, segment.last)
        job.report_after = self._time - self.elapsed
        if self._hooks:
            job.to_beat = min([self.ledger.to_beat, *segment.feasible_losses(self.ledger.goals)])
            job.keeps_last = segment.confirms
        if self._store.folder:
            job.report_after = min(job.report_after, 1 + len(job.checkpoint or b"") / checkpointing.CHECKPOINT_RATE)
            if self._slow and not segment.scores:
                self._store.put_segment(self.id, segment)
        if self._trial_timeout:
            trial = self.ledger.trials.get(segment.trial)
            job.timeout = max(self._trial_timeout - segment.seconds - (trial.seconds if trial else 0), 1e-3)
        return segment, job

    def _conclude_job(self, winner: Winner) -> tuple[Segment, Job]:
        job = self._job("conclude", winner.segment, winner.step, winner.step)
        job.hooks = self._hooks
        if self._carries_baselines() and not self.summary.baselines and self.objective.hook("baselines"):
            job.hooks += ("baselines",)
        return winner.segment, job

    def _carries_baselines(self) -> bool:
        """One run of an objective does, or one of each seed if the objective says that they depend on it."""
        if getattr(self.objective, "baselines_depend_on_seed", False):
            return self.id.strategy == self._plan.settings.strategies[0].name
        return self.is_first_run

    def _job(self, action: Any, segment: Segment, first: int, last: int) -> Job:
        job = Job(
            action=action,
            run=self.id,
            trial=segment.trial,
            key=segment.key,
            seed=segment.trial_seed(self.id.seed),
            first=first,
            last=last,
            run_folder=self._folder,
            checkpoint=self._checkpoints.get((segment.trial, first)) if first else None,
            logs=self._store.folder is not None,
        )
        if self._trial_timeout:
            job.hook_timeout = self._trial_timeout
            job.retraining_timeout = 2 * self._trial_timeout
        elif self._time < math.inf:
            job.hook_timeout = max(self._time, LEAST_HOOK_SECONDS)
        return job

    def receive(self, segment: Segment, job: Job, outcome: Outcome) -> None:
        self._in_flight -= 1
        if outcome.reason or outcome.notes:
            # A file name that is not UTF-8 leaves characters that no file can hold.
            outcome.reason = hide(outcome.reason, self._plan.secrets).encode(errors="backslashreplace").decode()
            outcome.notes = hide(outcome.notes, self._plan.secrets)
        if outcome.trial_files:
            write_files(job.folder(), outcome.trial_files)
        if job.action == "train":
            self._receive_steps(segment, outcome)
        elif job.action == "stop":
            self._stopping -= 1
            if outcome.notes and outcome.notes != segment.notes:
                segment.notes = outcome.notes
                self._store.put_segment(self.id, segment)
        elif self._winner:
            model_folder = self._store.folder and self._store.folder / "models" / folder_name(self.id)
            self._winner.record(outcome, self.summary, model_folder)
            self._close()
        self._conclude_if_due()
        if self._checkpoints.grown and not self.summary.reason:
            checkpointing.prune(self._checkpoints, self.referee)

    def _receive_steps(self, segment: Segment, outcome: Outcome) -> None:
        if self._first_sent and not self._has_received:  # starting a worker and `prepare` are not the run's time
            self._has_received = True
            self._began += max(monotonic() - self._first_sent - outcome.seconds, 0)
        for step, state in outcome.checkpoints.items():
            self._checkpoints.put((segment.trial, step), state)
        _extend(segment, outcome)
        segment.clock = self.elapsed
        self.summary.retrained_steps += outcome.retrained_steps
        self._slow = outcome.seconds > SLOW_SECONDS
        if outcome.alive:
            self._alive[segment.trial] = segment
        if segment.end is None:
            self._store.put_segment(self.id, segment)
            self._ready.appendleft(segment)
            return
        if segment.end in FAILURES or not (segment.scores or segment.first):
            self.failures.append(segment)
        self.referee.queue.place_in_order(segment)
        self._store.put_segment(self.id, segment)
        self.referee.receive(segment)
        if segment.clock < self._time:
            self._ready.extend(self.referee.advance())

    def _conclude_if_due(self) -> None:
        if self._in_flight or self._alive or self._winner or self.over:
            return
        if not self.referee.reason and not self._out_of_time:
            return
        self._ready.clear()
        self.referee.proposer.close()
        self.summary.reason = self.referee.reason or OUT_OF_TIME
        self.summary.repeats = self.referee.repeats
        self.summary.optimizer_seconds = self.referee.proposer.seconds
        self.summary.seconds = self.elapsed
        if self._hooks:
            self._winner = Winner.untested(self.objective, self._store.segments(self.id), self.summary)
        if not self._winner:
            self._close()

    def _close(self) -> None:
        self._store.put_summary(self.id, self.summary)
        checkpointing.prune_when_over(self._checkpoints, self.referee)
        self._winner = None
        self.over = True
        logger.info("%s ended after %d trials: %s.", self._title, len(self.ledger.trials), self.summary.reason)


def _extend(segment: Segment, outcome: Outcome) -> None:
    if outcome.end in ("crashed", "timed_out"):
        segment.scores = []
        segment.metrics = []
        segment.observation = None
    segment.scores += outcome.scores
    segment.metrics += outcome.metrics
    segment.observation = outcome.observation or segment.observation
    segment.seconds += outcome.seconds
    segment.end = outcome.end
    segment.reason = outcome.reason
    segment.checkpointed = not outcome.alive
    segment.returned = outcome.returned
    segment.notes = outcome.notes or segment.notes
    segment.suggested = outcome.suggested or segment.suggested
