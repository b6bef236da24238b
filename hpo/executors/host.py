"""Runs jobs in the current process, and keeps the trials that wait in memory between their jobs."""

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
from hpo.executors.trial_context import TrialContext
from hpo.store.files import read_files
from searchspaces.errors import UsageError
from searchspaces.loops import RunningTrial, Stopped
from searchspaces.objective import Objective
from searchspaces.space import to_json_values
from searchspaces.training import Training, Trainings

SetDeadline = Callable[[str, float | None], None]
"""Called with the activity that begins, such as "The trial", and how many seconds it may take."""
_NO_CONTEXT = nullcontext()


@dataclass(slots=True)
class _LiveTrial:
    training: Training
    context: TrialContext


class Host:
    """`before_step` is called before any of the user's code runs a step, and may raise to end the job."""

    def __init__(
        self, objectives: Sequence[Objective], before_step: Callable[[], None], set_deadline: SetDeadline | None = None
    ) -> None:
        self._trainings = {objective.name: Trainings(objective) for objective in objectives}
        self._checkpointers = {objective.name: Checkpointer(objective) for objective in objectives}
        self._before_step = before_step
        self._set_deadline = set_deadline or (lambda activity, seconds: None)
        self._live_trials: dict[TrialId, _LiveTrial] = {}
        self._process = os.getpid()
        self._directory = str(Path.cwd())

    def run(self, job: Job) -> Outcome:
        outcome = Outcome()
        training: Training | None = None
        context: TrialContext | None = None
        if live := self._live_trials.pop(job.trial_id, None):
            training = live.training
            context = live.context
            trial = training.trial
        elif job.action == "stop":
            return outcome
        else:
            objective = self._trainings[job.run.objective].objective
            trial = RunningTrial(objective, job.trial, job.seed, job.folder)
            if objective.max_steps != 1:  # only such a trial can come to wait in memory
                context = TrialContext()
        began = None
        try:
            with context.entered() if context else _NO_CONTEXT:
                try:
                    if trial.on_pause:
                        trial.on_pause(False)
                    training = training or self._restore(job, trial, outcome)
                    self._set_deadline("The trial", job.timeout)
                    began = perf_counter()
                    if job.action != "stop":
                        training = training or self._trainings[job.run.objective].start(job.key, trial)
                        self._work(job, training, outcome, began + job.report_after)
                finally:
                    self._leave_if_forked()
                    if training and context and outcome.alive:
                        self._keep(job, _LiveTrial(training, context), outcome)
                    elif training:
                        training.close()
        except UsageError as error:
            outcome.end = "failed"
            outcome.reason = str(error)
            outcome.usage_error = True
        except Stopped as stop:
            outcome.end = "gave_up"
            outcome.reason = str(stop) or "The trial stopped itself."
        except (Exception, SystemExit) as error:
            outcome.end = "failed"
            outcome.reason = format_failure(error)
        finally:
            self._leave_if_forked()
            os.chdir(self._directory)
        outcome.seconds = perf_counter() - began if began else 0.0
        outcome.notes = dict(trial.notes) or None
        outcome.suggested = dict(trial.suggested) or None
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
        trainings.prepare(job.run.seed, lambda: self._set_deadline("prepare()", job.hook_timeout))
        trainer = self._checkpointers[job.run.objective].load_checkpoint(job.checkpoint) if job.checkpoint else None
        if trainer is not None:
            return Training(trainings.objective, job.key, trial, trainer)
        if not job.first:
            return None
        self._set_deadline("Training the trial again", job.retraining_timeout)
        training = trainings.start(job.key, trial)
        for _ in range(job.first):
            self._before_step()
            if step := training.step():
                outcome.retrained_score = step.score
        outcome.retrained_steps = max(job.first - training.steps_skipped, 0)
        return training

    def _work(self, job: Job, training: Training, outcome: Outcome, report_at: float) -> None:
        if job.action == "conclude":
            self._conclude(job, training.objective, training.trainer, outcome)
            return
        checkpointer = self._checkpointers[job.run.objective]
        self._train(job, training, outcome, report_at)
        reached = job.first + len(outcome.scores)
        if outcome.end in (None, "reached") and reached < training.objective.steps_for_key(job.key):
            if checkpoint := outcome.checkpoints.get(reached) or checkpointer.save_checkpoint(training.trainer):
                outcome.checkpoints[reached] = checkpoint
            outcome.alive = not checkpoint
        elif outcome.end != "diverged":
            outcome.returned = training.finish()

    def _train(self, job: Job, training: Training, outcome: Outcome, report_at: float) -> None:
        checkpointer = self._checkpointers[job.run.objective]
        goals = training.objective.goals
        to_beat = job.to_beat
        for number in range(job.first + 1, job.last + 1):
            self._before_step()
            step = training.step()
            self._leave_if_forked()
            if step is None:
                outcome.end = "done"
                return
            if not outcome.add(step, number):
                return
            feasible_loss = goals.feasible_loss(step.score, step.metrics)
            if feasible_loss < to_beat or (job.keeps_last and (number == job.last or step.done)):
                to_beat = feasible_loss
                checkpoint = checkpointer.save_checkpoint(training.trainer)
                outcome.checkpoints = {number: checkpoint} if checkpoint else {}
            if step.done:
                outcome.end = "done"
                return
            if number < job.last and perf_counter() >= report_at:
                return
        outcome.end = "reached"

    def _keep(self, job: Job, live: _LiveTrial, outcome: Outcome) -> None:
        live.context.save()
        if outcome.end and (on_pause := live.training.trial.on_pause):
            on_pause(True)
        self._live_trials[job.trial_id] = live

    def _conclude(self, job: Job, objective: Objective, trainer: Any, outcome: Outcome) -> None:
        if "save" in job.hooks:  # first, so that a test that fails cannot lose the model
            self._set_deadline("save()", job.hook_timeout)
            with TemporaryDirectory() as name:
                objective.save(trainer, Path(name))
                outcome.model_files = read_files(Path(name))
        if "test" in job.hooks:
            self._set_deadline("test()", job.hook_timeout)
            found = objective.test(trainer)
            outcome.test = to_json_values(found if isinstance(found, Mapping) else {"value": float(found)})
        if "baselines" in job.hooks:
            self._set_deadline("baselines()", None)
            outcome.baselines = to_json_values(objective.baselines())


def format_failure(error: BaseException) -> str:
    """Format the traceback, from the objective's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in ("hpo.executors", "searchspaces"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))
