"""Runs jobs in the process where it lives, and keeps the trials that are alive between their jobs."""

import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from hpo.executors.jobs import Job, Outcome, TrialId
from hpo.executors.pickling import Checkpointer
from hpo.executors.surroundings import Surroundings
from hpo.store.files import read_files
from searchspaces.errors import UsageError
from searchspaces.loops import RunningTrial, Stopped
from searchspaces.objective import Objective
from searchspaces.space import plain
from searchspaces.training import Training, Trainings

Announce = Callable[[str, float | None], None]
"""Told what begins, such as "The trial", and how many seconds it may take."""
_NOTHING = nullcontext()


@dataclass(slots=True)
class _Alive:
    training: Training
    surroundings: Surroundings


class Host:
    """`before_step` is called before any of the user's code runs a step, and may raise to end the job."""

    def __init__(
        self, objectives: Sequence[Objective], before_step: Callable[[], None], announce: Announce | None = None
    ) -> None:
        self._trainings = {objective.name: Trainings(objective) for objective in objectives}
        self._checkpointers = {objective.name: Checkpointer(objective) for objective in objectives}
        self._before_step = before_step
        self._announce = announce or (lambda activity, seconds: None)
        self._alive: dict[TrialId, _Alive] = {}
        self._process = os.getpid()

    def run(self, job: Job) -> Outcome:
        outcome, alive = Outcome(), self._alive.pop(job.trial_id, None)
        if job.action == "stop" and not alive:
            return outcome
        objective = self._trainings[job.run.objective].objective
        trial = alive.training.trial if alive else RunningTrial(objective, job.trial, job.seed, job.folder)
        may_wait = objective.max_steps != 1
        surroundings = alive.surroundings if alive else Surroundings() if may_wait else None
        directory = os.getcwd()  # noqa: PTH109
        training, began = alive.training if alive else None, None
        try:
            with surroundings.entered() if surroundings else _NOTHING:
                try:
                    if trial.on_pause:
                        trial.on_pause(False)
                    training = training or self._restore(job, trial, outcome)
                    self._announce("The trial", job.timeout)
                    began = perf_counter()
                    if job.action != "stop":
                        training = training or self._trainings[job.run.objective].start(job.key, trial)
                        self._work(job, training, outcome, began + job.report_after)
                finally:
                    self._leave_if_forked()
                    if training and surroundings and outcome.alive:
                        self._keep(job, _Alive(training, surroundings), outcome)
                    elif training:
                        training.close()
        except UsageError as error:
            outcome.end, outcome.reason, outcome.mistake = "failed", str(error), True
        except Stopped as stop:
            outcome.end, outcome.reason = "gave_up", str(stop) or "The trial stopped itself."
        except (Exception, SystemExit) as error:
            outcome.end, outcome.reason = "failed", format_failure(error)
        finally:
            self._leave_if_forked()
            os.chdir(directory)
        outcome.seconds = perf_counter() - began if began else 0.0
        outcome.notes, outcome.suggested = dict(trial.notes) or None, dict(trial.suggested) or None
        return outcome

    def _leave_if_forked(self) -> None:
        """A child that the trial forked must not come back as a second copy of this process."""
        if os.getpid() != self._process:
            error = sys.exception()
            status = error.code if isinstance(error, SystemExit) else error is not None
            os._exit(status if isinstance(status, int) else status is not None)

    def _restore(self, job: Job, trial: RunningTrial, outcome: Outcome) -> Training | None:
        """Prepare the run, and bring the trial to step `job.first`. None if it has yet to start."""
        trainings = self._trainings[job.run.objective]
        self._before_step()
        trainings.prepare(job.run.seed, lambda: self._announce("prepare()", job.hook_timeout))
        trainer = self._checkpointers[job.run.objective].load_checkpoint(job.checkpoint) if job.checkpoint else None
        if trainer is not None:
            return Training(trainings.objective, job.key, trial, trainer)
        if not job.first:
            return None
        self._announce("Training the trial again", job.retraining_timeout)
        training = trainings.start(job.key, trial)
        for _ in range(job.first):
            self._before_step()
            if step := training.step():
                outcome.retrained_score = step.score
        outcome.retrained_steps = max(job.first - training.steps_recalled, 0)
        return training

    def _work(self, job: Job, training: Training, outcome: Outcome, report_at: float) -> None:
        if job.action == "conclude":
            self._conclude(job, training.objective, training.trainer, outcome)
            return
        checkpointer, objective = self._checkpointers[job.run.objective], training.objective
        self._train(job, training, outcome, report_at)
        reached = job.first + len(outcome.scores)
        if outcome.end in (None, "reached") and reached < _whole_steps(objective, job):
            if checkpoint := outcome.checkpoints.get(reached) or checkpointer.save_checkpoint(training.trainer):
                outcome.checkpoints[reached] = checkpoint
            outcome.alive = not checkpoint
        elif outcome.end != "diverged":
            outcome.returned = training.finish()

    def _train(self, job: Job, training: Training, outcome: Outcome, report_at: float) -> None:
        checkpointer, goals, to_beat = self._checkpointers[job.run.objective], training.objective.goals, job.to_beat
        for number in range(job.first + 1, job.last + 1):
            self._before_step()
            step = training.step()
            self._leave_if_forked()
            if step is None:
                outcome.end = "done"
                return
            if not outcome.add(step, number):
                return
            merit = goals.merit(step.score, step.metrics)
            if merit < to_beat or (job.keeps_last and (number == job.last or step.done)):
                to_beat, checkpoint = merit, checkpointer.save_checkpoint(training.trainer)
                outcome.checkpoints = {number: checkpoint} if checkpoint else {}
            if step.done:
                outcome.end = "done"
                return
            if number < job.last and perf_counter() >= report_at:
                return
        outcome.end = "reached"

    def _keep(self, job: Job, alive: _Alive, outcome: Outcome) -> None:
        alive.surroundings.remember()
        if outcome.end and (on_pause := alive.training.trial.on_pause):
            on_pause(True)
        self._alive[job.trial_id] = alive

    def _conclude(self, job: Job, objective: Objective, trainer: Any, outcome: Outcome) -> None:
        if "save" in job.hooks:  # first, so that a test that fails cannot lose the model
            self._announce("save()", job.hook_timeout)
            with TemporaryDirectory() as name:
                objective.save(trainer, Path(name))
                outcome.model_files = read_files(Path(name))
        if "test" in job.hooks:
            self._announce("test()", job.hook_timeout)
            found = objective.test(trainer)
            outcome.test = plain(found if isinstance(found, Mapping) else {"value": float(found)})
        if "baselines" in job.hooks:
            self._announce("baselines()", None)
            outcome.baselines = plain(objective.baselines())


def _whole_steps(objective: Objective, job: Job) -> int:
    steps = objective.max_steps
    return steps if isinstance(steps, int) else objective.steps(objective.space.config(job.key))


def format_failure(error: BaseException) -> str:
    """The traceback, from the objective's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in ("hpo.executors", "searchspaces"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))
