"""Starting and stepping a trial, the same way for the runner, the environment and the Optuna view."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from searchspaces.errors import UsageError, unknown
from searchspaces.goals import STEP_COST
from searchspaces.objective import Objective, Trainer
from searchspaces.randomness import derive_seed, seed_globals
from searchspaces.space import Key


@dataclass(slots=True)
class Step:
    score: float
    metrics: dict[str, float]
    observation: list[float] | None
    done: bool


def trial_seed(run_seed: int, key: Key) -> int:
    """It depends on the run and the configuration alone."""
    return derive_seed("trial", run_seed, key)


class Trainings:
    """Starts an objective's trials in this process. It reseeds the global generators."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._run_seed: int | None = None

    def prepare(self, run_seed: int) -> None:
        """Set up what the trials of this run share, unless that is done."""
        if run_seed != self._run_seed and (prepare := self.objective.hook("prepare")):
            self._run_seed = None
            seed_globals(derive_seed("prepare", run_seed))
            prepare(run_seed)
        self._run_seed = run_seed

    def start(self, key: Key, run_seed: int) -> Trainer:
        self.prepare(run_seed)
        seed = trial_seed(run_seed, key)
        seed_globals(seed)
        return self.objective.start(self.objective.space.config(key), seed)

    def step(self, trainer: Trainer, key: Key) -> Step:
        returned, metric = trainer.step(), self.objective.metric
        metrics = getattr(trainer, "metrics", None)
        metrics = metrics if isinstance(metrics, Mapping) else {}
        if isinstance(returned, Mapping):
            if metric not in returned and (metric or len(returned) != 1):
                raise UsageError(
                    f"{self.objective.name} returned the metrics {list(returned)}. "
                    "Name the one that is the score with metric=."
                )
            metrics = {**metrics, **returned}
            returned = returned[metric or next(iter(returned))]
        if (score := _number(returned)) is None:
            raise UsageError(
                f"{self.objective.name} returned {repr(returned)[:80]} ({type(returned).__name__}). "
                "It must return a number, or a mapping of names to numbers."
            )
        numbers = {str(name): number for name, value in metrics.items() if (number := _number(value)) is not None}
        own = metric or "value"
        if metric in numbers and abs(numbers[own] - score) > 1e-6 * abs(score):
            raise UsageError(
                f"The score of {self.objective.name} is taken to be {metric!r}, which is {numbers[own]}, but step() "
                f"returned {score}. Return that metric, or give the score a name of its own with metric=."
            )
        for name in self.objective.judge.needs:
            if name not in numbers and name not in (STEP_COST, own):
                raise unknown(f"metric of {self.objective.name}:", name, {*numbers, STEP_COST, own})
            if name not in numbers:
                numbers[name] = score if name == own else self.objective.cost(self.objective.space.config(key))
            if not math.isfinite(numbers[name]):
                score = numbers[name]
        observation, done = getattr(trainer, "observation", None), getattr(trainer, "done", False)
        return Step(
            score,
            numbers,
            None if observation is None else np.asarray(observation, dtype=float).ravel().tolist(),
            not callable(done) and bool(done),
        )

    def run(self, key: Key, run_seed: int) -> Iterator[Step]:
        """The steps of a whole training. It ends early, without that step, at a score that is not finite."""
        trainer = self.start(key, run_seed)
        for _ in range(self.objective.steps(self.objective.space.config(key))):
            step = self.step(trainer, key)
            if not math.isfinite(step.score):
                return
            yield step
            if step.done:
                return


def _number(value: Any) -> float | None:
    try:
        # Text is no number, though float() would read it; arrays and tensors of one element are.
        return None if isinstance(value, str | bytes) else float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        return None
