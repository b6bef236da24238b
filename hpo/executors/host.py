"""Runs jobs in the process where it lives."""

import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from hpo.executors.freezer import Freezer
from hpo.executors.jobs import Job, Outcome
from hpo.executors.threads import ThreadLimit
from searchspaces.errors import UsageError
from searchspaces.objective import Objective, Trainer
from searchspaces.space import plain
from searchspaces.training import Trainings


class Host:
    def __init__(self, objectives: Sequence[Objective], limit: ThreadLimit) -> None:
        self._tools = {objective.name: (Trainings(objective), Freezer(objective)) for objective in objectives}
        self._limit = limit

    def run(self, job: Job, on_start: Callable[[], None] | None = None) -> Outcome:
        """`on_start` is called when the trial's own time begins: after what the run's trials share is ready."""
        trainings, freezer = self._tools[job.objective]
        outcome, began = Outcome(), perf_counter()
        try:
            self._limit.refresh()
            trainings.prepare(job.run_seed)
            trainer = freezer.thaw(job.checkpoint) if job.checkpoint else None
            if trainer is None and job.first:
                trainer = trainings.start(job.key, job.run_seed)
                for _ in range(job.first):
                    self._limit.refresh()
                    trainings.step(trainer, job.key)
            if on_start:
                on_start()
            began = perf_counter()
            trainer = trainings.start(job.key, job.run_seed) if trainer is None else trainer
            self._train(job, trainer, outcome, began + job.report_after)
            if job.test or job.save:
                _conclude(job, trainings.objective, trainer, outcome)
        except UsageError as error:
            outcome.end, outcome.reason, outcome.mistake = "failed", str(error), True
        except (Exception, SystemExit) as error:
            outcome.end, outcome.reason = "failed", _traceback(error)
        outcome.seconds = perf_counter() - began
        return outcome

    def _train(self, job: Job, trainer: Trainer, outcome: Outcome, report_at: float) -> None:
        trainings, freezer = self._tools[job.objective]
        objective, to_beat = trainings.objective, job.to_beat
        for number in range(job.first + 1, job.last + 1):
            self._limit.refresh()
            step = trainings.step(trainer, job.key)
            if not math.isfinite(step.score):
                outcome.end, outcome.reason = "diverged", f"The score was {step.score} at step {number}."
                return
            outcome.scores.append(step.score)
            outcome.metrics.append(step.metrics)
            outcome.observation = step.observation
            if (merit := objective.judge.merit(step.score, step.metrics)) < to_beat:
                to_beat, state = merit, freezer.try_freeze(trainer)
                outcome.checkpoints = {number: state} if state else {}
            if step.done:
                outcome.end = "done"
                return
            if number < job.last and perf_counter() >= report_at:
                if state := outcome.checkpoints.get(number) or freezer.try_freeze(trainer):
                    outcome.checkpoints[number] = state
                    return
                report_at = math.inf
        outcome.end = "reached"
        paused = objective.max_steps != 1 and job.last < objective.steps(objective.space.config(job.key))
        if paused and job.first < job.last and job.last not in outcome.checkpoints:
            # A trainer that cannot be pickled is trained again if it is ever continued.
            outcome.checkpoints |= {job.last: state} if (state := freezer.try_freeze(trainer)) else {}


def _traceback(error: BaseException) -> str:
    """From the objective's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in ("hpo.executors", "searchspaces"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))


def _conclude(job: Job, objective: Objective, trainer: Trainer, outcome: Outcome) -> None:
    if job.save:  # first, so that a test that fails cannot lose the model
        with TemporaryDirectory() as name:
            objective.save(trainer, folder := Path(name))
            outcome.files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    if job.test:
        found: Any = objective.test(trainer)
        outcome.test = plain(found if isinstance(found, Mapping) else {"value": float(found)})
    if job.baselines:
        outcome.baselines = plain(objective.baselines())


class InProcess:
    """The executor that runs each job in the caller's process, where a debugger can follow it."""

    workers = 1

    def __init__(self, objectives: Sequence[Objective], limit: ThreadLimit) -> None:
        self._host = Host(objectives, limit)

    def submit(self, ticket: Any, job: Job) -> None:
        self._next = ticket, job

    def collect(self) -> list[tuple[Any, Outcome]]:
        ticket, job = self._next
        return [(ticket, self._host.run(job))]

    def close(self) -> None:
        pass
