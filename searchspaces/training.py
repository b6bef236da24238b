"""Starting and stepping a trial, the same way for the runner, the environment and the Optuna view."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from searchspaces.errors import UsageError, unknown
from searchspaces.goals import STEP_COST
from searchspaces.journal import Step, append_step, count_skipped_steps, read_steps
from searchspaces.loops import Loop, RunningTrial, Stopped
from searchspaces.objective import Objective
from searchspaces.randomness import derive_seed, seed_globals
from searchspaces.space import Config, Key

_IMMUTABLE = frozenset({int, float, str, bool, type(None)})


def trial_seed(run_seed: int, key: Key) -> int:
    """Return a trial's seed, which depends only on the run's seed and the configuration."""
    return derive_seed("trial", run_seed, key)


def copy_config(config: Config) -> Config:
    """Copy the objects in a configuration, such as an estimator that is a choice, so that no trials share one."""
    if _IMMUTABLE.issuperset(map(type, config.values())):
        return config
    copied = dict(config)
    for name, value in config.items():
        with suppress(TypeError, RuntimeError):  # a module or a connection cannot be copied
            copied[name] = deepcopy(value)
    return copied


class Training:
    """One trial under way, of a plain function or a trainer."""

    def __init__(self, objective: Objective, key: Key, trial: RunningTrial, trainer: Any) -> None:
        self.objective = objective
        self.key = key
        self.trial = trial
        self.trainer = trainer
        self.steps_skipped = 0
        """The steps that a restarted loop did not train, because it went on from its own checkpoint."""

    def step(self) -> Step | None:
        """Train one more step. None means that training had already ended."""
        trainer = self.trainer
        step = read_step(self.objective, self.key, trainer.step(), getattr(trainer, "metrics", None))
        if (observation := getattr(trainer, "observation", None)) is not None:
            step.observation = np.asarray(observation, dtype=float).ravel().tolist()
        done = getattr(trainer, "done", False)
        step.done = not callable(done) and bool(done)
        return step

    def finish(self) -> float | None:
        """Run whatever follows the last step. Returns the score that a loop returned, if any."""
        return None

    def close(self) -> None:
        """End the trial wherever it is."""


class LoopTraining(Training):
    """One trial under way, of the user's own loop."""

    def __init__(self, objective: Objective, key: Key, trial: RunningTrial, trainer: Loop) -> None:
        super().__init__(objective, key, trial, trainer)
        self._queued: deque[Step] = deque()
        self._steps = 0

    def step(self) -> Step | None:
        if not self._queued:
            report = self.trainer.advance()
            if report is not None:
                score, number = report
                self._queue(read_step(self.objective, self.key, score), number)
            elif not self._steps:  # all of it was trained before a kill, or it has only its returned score
                self._queued.extend(self._earlier() or [read_step(self.objective, self.key, self.trainer.returned)])
                self._steps = len(self._queued)
        return self._queued.popleft() if self._queued else None

    def _earlier(self) -> list[Step]:
        return read_steps(self.trial.folder) if self.trial.uses_folder else []

    def _queue(self, step: Step, number: int | None) -> None:
        """Queue a reported step, after the earlier ones that a restarted loop has skipped."""
        if not self._steps and (earlier := self._earlier()):
            skipped = count_skipped_steps(earlier, step.score, self.trial.folder) if number is None else number - 1
            self._queued.extend(earlier[:skipped] + [step] * (skipped - len(earlier)))
            self._steps = self.steps_skipped = skipped
        self._queued.append(step)
        self._steps += 1
        if number not in (None, self._steps):
            raise UsageError(f"{self.objective.name} reported step {number} as its step {self._steps}. Count from 1.")
        if self.trial.uses_folder:
            append_step(self.trial.folder, self._steps, step)

    def finish(self) -> float | None:
        if self.trainer.advance() is not None and self.objective.max_steps == 1:
            raise UsageError(f"{self.objective.name} reports several steps. Give max_steps, the most that it reports.")
        with suppress(UsageError):  # after its reports, a loop may return anything
            score = read_step(self.objective, self.key, self.trainer.returned).score
            return score if math.isfinite(score) else None
        return None

    def close(self) -> None:
        with suppress(Stopped):
            self.trainer.close()


class Trainings:
    """Starts an objective's trials in this process. It reseeds the global generators."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._run_seed: int | None = None

    def prepare(self, run_seed: int, on_start: Callable[[], None] | None = None) -> None:
        """Set up what the trials of this run share, unless that is done. `on_start` is called if it is not."""
        if run_seed != self._run_seed and (prepare := self.objective.hook("prepare")):
            self._run_seed = None
            self.objective.load_slow_imports()
            if on_start:
                on_start()
            seed_globals(derive_seed("prepare", run_seed))
            prepare(run_seed)
        self._run_seed = run_seed

    def start(self, key: Key, trial: RunningTrial) -> Training:
        objective = self.objective
        config = copy_config(objective.space.config(key))
        seed_globals(trial.seed)
        if objective.is_loop:
            return LoopTraining(objective, key, trial, Loop(objective.source, config, trial))
        return Training(objective, key, trial, objective.start(config, trial.seed))

    def run(self, key: Key, run_seed: int) -> Iterator[Step]:
        """Yield the steps of a whole training. A score that is not finite ends it, and is not yielded."""
        self.prepare(run_seed)
        with ExitStack() as stack, suppress(Stopped):
            folder: Callable[[], Path] = cache(lambda: Path(stack.enter_context(TemporaryDirectory())))
            trial = RunningTrial(self.objective, 0, trial_seed(run_seed, key), folder)
            training = stack.enter_context(closing(self.start(key, trial)))
            for _ in range(self.objective.steps(self.objective.space.config(key))):
                if (step := training.step()) is None or not math.isfinite(step.score):
                    return
                yield step
                if step.done:
                    return
            training.finish()


def read_step(objective: Objective, key: Key, returned: Any, metrics: Any = None) -> Step:
    """Validate what a step returned, and the `metrics` that its trainer holds."""
    metric = objective.metric
    if type(returned) is float and metrics is None and not objective.goals.required_metrics:
        return Step(returned)
    metrics = metrics if isinstance(metrics, Mapping) else {}
    if isinstance(returned, tuple | list) and 1 < len(returned) == objective.goals.count:
        returned = dict(zip([metric, *objective.other_goals], returned, strict=True))
    if isinstance(returned, Mapping):
        if metric and metric not in returned:
            raise unknown(f"metric= of {objective.name}:", metric, map(str, returned))
        if not metric and len(returned) != 1:
            raise UsageError(
                f"{objective.name} returned the metrics {list(returned)}. Name the one that is the score with metric=."
            )
        metrics = {**metrics, **returned}
        returned = returned[metric or next(iter(returned))]
    if (score := real_number(returned)) is None:
        raise UsageError(
            f"{objective.name} returned {repr(returned)[:80]} ({type(returned).__name__}). "
            "It must return a number, or a mapping of names to numbers. For several numbers, give goals."
        )
    numbers = {str(name): number for name, value in metrics.items() if (number := real_number(value)) is not None}
    score_name = metric or "value"
    if metric in numbers and abs(numbers[score_name] - score) > 1e-6 * abs(score):
        raise UsageError(
            f"The score of {objective.name} is taken to be {metric!r}, which is {numbers[score_name]}, but step() "
            f"returned {score}. Return that metric, or give the score a name of its own with metric=."
        )
    for name in objective.goals.required_metrics:
        if name not in numbers and name not in (STEP_COST, score_name):
            raise unknown(f"metric of {objective.name}:", name, {*numbers, STEP_COST, score_name})
        if name not in numbers:
            numbers[name] = score if name == score_name else objective.cost_for_key(key)
        if not math.isfinite(numbers[name]):
            score = numbers[name]
    return Step(score, numbers)


def real_number(value: Any) -> float | None:
    """Return a real number, or an array or tensor that holds one, as a float, and else None. Masked is NaN."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biufO":
            return None
        if value.size == 1 and hasattr(value, "mask") and value.mask.any():
            return math.nan
    try:
        value = value.item() if hasattr(value, "item") else value
        # float() would also read text and buffers, which have no __float__.
        return float(value) if hasattr(type(value), "__float__") else None
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
