"""The runs of one objective, compared at an equal amount of the resource that limits them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from hpo.contracts import Budget
from hpo.records.ledger import Segment
from hpo.records.settings import BROKE, OUT_OF_TIME
from hpo.results.pareto import hypervolumes
from hpo.results.run import Run

SLACK = 1 + 1e-9
"""Sums of costs carry rounding errors, so an amount this much over a limit is within it."""


class Task:
    """The runs of one objective.

    An *amount* of the budget is in `unit`: seconds if the study's `time` is what ends the runs, and otherwise cost.
    """

    def __init__(self, runs: Sequence[Run], time: float | None = None) -> None:
        self.runs = list(runs)
        self.settings = runs[0].settings
        self.name = self.settings.name
        self.runs_by_strategy: dict[str, list[Run]] = {}
        for run in runs:
            self.runs_by_strategy.setdefault(run.strategy, []).append(run)
        ended_by_time = self.settings.budgets[-1] == Budget() or any(run.reason == OUT_OF_TIME for run in runs)
        self.time = time if ended_by_time else None
        self._curves = {run: _time_curve(run) if self.time else (run.curve[0], run.sign * run.curve[1]) for run in runs}

    @property
    def unit(self) -> str:
        if self.time:
            return "seconds"
        if any(run.cost != run.steps for run in self.runs):
            return "declared cost"
        return "trials" if self.settings.max_steps == 1 else "steps"

    @cached_property
    def cut_short(self) -> bool:
        """Whether some run is still under way, or was interrupted."""
        return not all(run.reason for run in self.runs)

    @cached_property
    def horizon(self) -> float:
        """The amount at which the runs are ranked: all of the budget, or the most that every run has reached."""
        reached = [run.seconds if self.time else run.cost for run in self.runs if not run.reason]
        if not self.time:
            return min([*reached, max(run.cost for run in self.runs)])
        # However short the time, a run takes one step. If none of these ended in time, they all count.
        firsts = [float(amounts[0]) for amounts, _ in self._curves.values() if len(amounts)]
        return min([*reached, max(firsts) if firsts and min(firsts) > self.time else self.time])

    @cached_property
    def start(self) -> float:
        """The amount at the first result of any run."""
        return min([self.horizon, *(float(amounts[0]) for amounts, _ in self._curves.values() if len(amounts))])

    def losses_at(self, strategy: str, amounts: Sequence[float] | np.ndarray) -> np.ndarray:
        """The best loss (runs, amounts) that each amount had bought; inf where there was no result yet."""
        return np.array([self._loss_at(run, amounts) for run in self.runs_by_strategy[strategy]])

    def _loss_at(self, run: Run, amounts: Sequence[float] | np.ndarray) -> np.ndarray:
        spent, losses = self._curves[run]
        return np.append(math.inf, losses)[np.searchsorted(spent, np.multiply(amounts, SLACK), side="right")]

    @cached_property
    def final_losses(self) -> dict[str, dict[int, float]]:
        """The best loss at the horizon, by strategy and seed."""
        return {
            name: {run.seed: float(self._loss_at(run, [self.horizon])[0]) for run in runs}
            for name, runs in self.runs_by_strategy.items()
        }

    @cached_property
    def fronts(self) -> dict[Run, np.ndarray]:
        """The losses (trials, goals) on each run's Pareto front at the horizon."""
        cut = {run: _by_time(run, self.horizon) if self.time else _by_cost(run, self.horizon) for run in self.runs}
        return {run: part.losses(part.front) for run, part in cut.items()}

    @cached_property
    def losses(self) -> dict[str, dict[int, float]]:
        """What is ranked and tested, by strategy and seed: `final_losses`, or with several goals, -hypervolume."""
        if not self.settings.other_goals:
            return self.final_losses
        volumes = hypervolumes(self.fronts)
        return {name: {run.seed: -volumes[run] for run in runs} for name, runs in self.runs_by_strategy.items()}

    @cached_property
    def _regret_scale(self) -> tuple[float, float]:
        """The losses that count as regret 0 and 1: the best of any run, and the median of the runs' first results."""
        firsts = [float(losses[0]) for _, losses in self._curves.values() if len(losses)]
        return _least(self.final_losses), median(firsts) if firsts else math.inf

    def regret(self, losses: np.ndarray) -> np.ndarray:
        """Normalised regret of the first goal, from 0 to 1. It is 1 where there is no result."""
        return _regret(losses, *self._regret_scale)

    def final_regrets(self, strategy: str) -> dict[int, float]:
        """The regret of `losses`, by seed. With several goals, it is 1 at a hypervolume of 0."""
        scale = (_least(self.losses), 0.0) if self.settings.other_goals else self._regret_scale
        losses = self.losses[strategy]
        return dict(zip(losses, _regret(np.array(list(losses.values())), *scale).tolist(), strict=True))

    def regret_area(self, run: Run) -> float:
        """The run's mean regret from the amount 0 to the horizon."""
        if not self.horizon:
            return 1.0
        edges = np.concatenate([[0], self._improvements([run]), [self.horizon]])
        return float(self.regret(self._loss_at(run, edges[:-1])) @ np.diff(edges) / self.horizon)

    def amount_to_reach(self, strategy: str, loss: float) -> float | None:
        """The amount at which the strategy's median run first did as well as `loss`."""
        if loss == math.inf:
            return None
        amounts = self._improvements(self.runs_by_strategy[strategy]).tolist()
        first = bisect_left(amounts, True, key=lambda amount: self._median_at(strategy, amount) <= loss)
        return amounts[first] if first < len(amounts) else None

    def _median_at(self, strategy: str, amount: float) -> float:
        return median(self.losses_at(strategy, [amount])[:, 0].tolist())

    def _improvements(self, runs: Sequence[Run]) -> np.ndarray:
        amounts = np.unique(np.concatenate([self._curves[run][0] for run in runs]))
        return amounts[amounts <= self.horizon * SLACK]

    @cached_property
    def crashes(self) -> Counter[str]:
        """How many runs of each strategy ended because the strategy raised an exception."""
        return Counter(run.strategy for run in self.runs if crash_message(run))

    @cached_property
    def centre_wins(self) -> Counter[str]:
        """How many runs of each strategy have the centre of the space as their best configuration."""
        return Counter(run.strategy for run in self.runs if won_with_centre(run))


def crash_message(run: Run) -> str:
    """The exception with which the run's strategy crashed, or an empty string."""
    return run.reason.removeprefix(BROKE) if run.reason.startswith(BROKE) else ""


def won_with_centre(run: Run) -> bool:
    space = run.space
    if not run.best or not run.best.config or not space.dimensions:
        return False
    # A define-by-run trial has only the parameters that it asked for, so each is compared by itself.
    return all(_is_central(space[name], value) for name, value in run.best.config.items() if name in space)


def _is_central(parameter: Any, value: Any) -> bool:
    centre = parameter.decode([0.5] * parameter.dimensions)
    return np.allclose(parameter.encode(value), parameter.encode(centre), rtol=0, atol=1e-12)


def _least(losses: dict[str, dict[int, float]]) -> float:
    return min(loss for by_seed in losses.values() for loss in by_seed.values())


@np.errstate(over="ignore")
def _regret(losses: np.ndarray, best: float, poor: float) -> np.ndarray:
    regrets = np.minimum((losses - best) / (poor - best), 1) if best < poor < math.inf else losses > best
    return np.where(losses < math.inf, regrets, 1.0)


def _step_times(segment: Segment) -> list[float]:
    """The run's wall time at each score. The store has the last one's, and the steps are taken as equally long."""
    steps = max(segment.charged, 1)
    return [segment.clock - segment.seconds * (steps - step) / steps for step in range(1, len(segment.scores) + 1)]


def _time_curve(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The wall time at each improvement, and the best loss from then on."""
    feasible_losses = {trial.number: trial.feasible_loss for trial in run.trials if trial.eligible}
    results: list[tuple[float, float]] = []
    for segment in (segment for segment in run.segments if segment.trial in feasible_losses):
        if not run.scored_by_return:
            results += zip(_step_times(segment), segment.feasible_losses(run.goals), strict=True)
        elif segment.returned is not None:
            results.append((segment.clock, feasible_losses[segment.trial]))
    times, losses = np.array(sorted(results), float).reshape(-1, 2).T
    improved = losses < np.minimum.accumulate(np.append(math.inf, losses))[:-1]
    return run.ending_at_estimate(times[improved], losses[improved])


def _by_time(run: Run, seconds: float) -> Run:
    return _truncated(run, [sum(time <= seconds * SLACK for time in _step_times(part)) for part in run.segments])


def _by_cost(run: Run, cost: float) -> Run:
    if run.cost <= cost * SLACK:
        return run
    steps = []
    for segment in run.segments:
        free = not segment.charged * segment.step_cost
        steps.append(len(segment.scores) if free else max(math.floor(cost / segment.step_cost + 1e-9), 0))
        cost -= segment.charged * segment.step_cost
    return _truncated(run, steps)


def _truncated(run: Run, steps: Sequence[int]) -> Run:
    """Return the run with at most this many steps of each segment."""
    segments = []
    for segment, kept in zip(run.segments, steps, strict=True):
        if kept >= len(segment.scores):
            segments.append(segment)
        elif kept:
            scores = segment.scores[:kept]
            metrics = segment.metrics[:kept]
            segments.append(replace(segment, scores=scores, metrics=metrics, end=None, returned=None))
    return replace(run, segments=segments)
