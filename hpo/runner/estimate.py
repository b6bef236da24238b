"""How long a study is expected to take, from short probes of its objectives and strategies."""

import math
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from statistics import fmean
from time import perf_counter

import numpy as np

from hpo.contracts import mean_training
from hpo.executors.threads import ThreadLimit
from hpo.records.settings import RunId
from hpo.results.tables import plural
from hpo.runner.plan import Plan
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.open_space import OpenSpace
from searchspaces.randomness import preserved_globals
from searchspaces.training import Trainings

OBJECTIVE_SECONDS = 4.0
"""About how long all objectives together are probed."""
STRATEGY_SECONDS = 1.5
"""About how long each strategy is probed."""
RUNNER_SECONDS = 4e-4
"""The runner's own time for a trial that goes to a worker and is stored."""


@dataclass(frozen=True)
class TimeEstimate:
    runs: int
    workers: int
    training: float
    strategies: float
    seconds: float

    def __str__(self) -> str:
        return (
            f"Expected time: about {_text(self.seconds)}, for {plural(self.runs, 'run')} on "
            f"{plural(self.workers, 'worker')}. Training takes {_text(self.training)} of one worker, and the "
            f"strategies take {_text(self.strategies)}. Nothing was stored."
        )


def _text(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 90 else str(timedelta(seconds=round(seconds)))


def estimate(plan: Plan, workers: int) -> TimeEstimate:
    settings = plan.settings
    training = 0.0
    strategy_seconds = 0.0
    with preserved_globals(), ThreadLimit(settings.threads) as limit:
        trainings = [_whole_trainings(plan, objective) for objective in plan.objectives]
        first = plan.objectives[0].name
        per_trial = [
            _seconds_per_trial(plan, RunId(first, strategy.name, settings.seeds[0]), trainings[0], limit)
            for strategy in plan.strategies
        ]
        for objective, count in zip(plan.objectives, trainings, strict=True):
            limit.refresh()
            each = _seconds_per_training(objective, OBJECTIVE_SECONDS / len(plan.objectives))
            for own in per_trial:
                by_time = (settings.time or math.inf) / max(each / min(workers, settings.parallel), own)
                training += len(settings.seeds) * min(count, by_time) * each
                strategy_seconds += len(settings.seeds) * min(count, by_time) * own
    # Strategies run in the study's process, beside the workers only where other trials are pending meanwhile.
    at_once = min(workers, len(plan.runs) * settings.parallel)
    seconds = max(training / at_once, strategy_seconds, (training + strategy_seconds) / at_once)
    return TimeEstimate(
        runs=len(plan.runs), workers=workers, training=training, strategies=strategy_seconds, seconds=seconds
    )


def _whole_trainings(plan: Plan, objective: Objective) -> float:
    budget = plan.settings.objective(objective.name).budgets[-1]
    steps, cost = mean_training(objective)
    limits = [budget.trials, budget.steps and budget.steps / steps, budget.cost and budget.cost / cost]
    size = objective.space.size if objective.space else math.inf
    return min([size, *(amount for amount in limits if amount)])


def _seconds_per_training(objective: Objective, seconds: float) -> float:
    """From the first steps of a few random configurations, scaled by their declared costs."""
    rng = np.random.default_rng(0)
    trainings = Trainings(objective)
    space = objective.space
    configs = [{"": number} if isinstance(space, OpenSpace) else space.sample(rng) for number in range(50)]
    if objective.declares_cost:  # from the middle of the costs outwards
        ranked = sorted(configs, key=objective.cost)
        configs = [ranked[index] for index in sorted(range(50), key=lambda index: abs(index - 20))]
    trainings.prepare(0)
    rates: list[float] = []
    began = perf_counter()
    for config in configs:
        with suppress(Exception), closing(trainings.run(space.key(config), 0)) as steps:  # type: ignore[type-var]
            times = [perf_counter(), *(perf_counter() for _ in islice(steps, 3))]
            rates.append(float(np.diff(times)[-1]) / objective.cost(config))
        if len(rates) > 1 and perf_counter() - began > seconds:
            break
    if not rates:
        raise UsageError(f"{objective.name} failed on every configuration that was tried. Run it to see why.")
    return fmean(rates[1:] or rates) * mean_training(objective)[1]  # the first loads libraries


def _seconds_per_trial(plan: Plan, run: RunId, trials: float, limit: ThreadLimit) -> float:
    """The strategy's own time for the budget of one whole training, when it is told made-up scores."""
    if not plan.objectives[0].space:  # it is only known once trials have run
        return RUNNER_SECONDS
    referee = replace(plan, known=()).referee(run, limit)
    rng = np.random.default_rng(0)
    goals = referee.ledger.goals
    marks = [(0.0, referee.proposer.seconds)]
    while referee.proposer.seconds < marks[0][1] + STRATEGY_SECONDS and marks[-1][0] < min(trials, 300):
        if not (granted := referee.advance()):
            break
        for segment in granted:
            segment.scores = rng.random(segment.last - segment.first).tolist()
            segment.metrics = [{name: rng.random() for name in goals.required_metrics} for _ in segment.scores]
            segment.end = "reached"
            referee.receive(segment)
        marks.append((referee.budget.trainings, referee.proposer.seconds))
    referee.proposer.close()
    trainings_then, seconds_then = marks[len(marks) // 2]
    trainings, seconds = marks[-1]
    return RUNNER_SECONDS + (seconds - seconds_then) / max(trainings - trainings_then, 1)
