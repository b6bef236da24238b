"""Means and probabilities, each with its 95% interval."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hpo.results.statistics import LEVEL, differences, precision

Bounds = Sequence[float | None]


class Estimate(NamedTuple):
    """The interval's ends are None if there are too few runs for one."""

    value: float | None
    low: float | None = None
    high: float | None = None


def _student(value: float, standard_error: float, runs: int, bounds: Bounds) -> Estimate:
    from scipy.special import stdtrit

    margin = float(stdtrit(runs - 1, 1 - LEVEL / 2) * standard_error)
    lowest = -math.inf if bounds[0] is None else float(bounds[0])
    highest = math.inf if bounds[1] is None else float(bounds[1])
    return Estimate(value, min(max(value - margin, lowest), value), max(min(value + margin, highest), value))


def mean(values: Sequence[float], bounds: Bounds = (None, None)) -> Estimate:
    """The mean, with Student's interval cut to the lowest and highest possible value."""
    if len(values) < 2:
        return Estimate(values[0] if values else None)
    standard_error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return _student(math.fsum(values) / len(values), standard_error, len(values), bounds)


def mean_regret(regrets: Sequence[Mapping[int, float]]) -> Estimate:
    """From each task's regrets by seed, the mean over tasks."""
    value = float(np.mean([math.fsum(task.values()) / len(task) for task in regrets]))
    return _over_seeds(value, regrets)


def interquartile_mean(regrets: Sequence[Mapping[int, float]]) -> Estimate:
    """The mean of the middle half of all runs. Its error follows from the winsorized values (Tukey and McLaughlin)."""
    ordered = sorted(regret for task in regrets for regret in task.values())
    middle = ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4]
    stretch = len(ordered) / len(middle)
    winsorized = [
        {seed: stretch * min(max(regret, middle[0]), middle[-1]) for seed, regret in task.items()} for task in regrets
    ]
    return _over_seeds(math.fsum(middle) / len(middle), winsorized)


def _over_seeds(value: float, tasks: Sequence[Mapping[int, float]]) -> Estimate:
    """A seed's runs on all tasks count as one observation, so the interval holds even if the tasks drew alike."""
    fewest = min(map(len, tasks))
    if fewest < 2:
        return Estimate(value)
    errors: dict[int, float] = {}
    for task in tasks:
        centre, scale = math.fsum(task.values()) / len(task), math.sqrt(len(task) * (len(task) - 1))
        for seed, regret in task.items():
            errors[seed] = errors.get(seed, 0) + (regret - centre) / scale
    return _student(value, math.hypot(*errors.values()) / len(tasks), fewest, (0, 1))


def chance_of_winning(a: np.ndarray, b: np.ndarray) -> float:
    """The chance that a run with one of the losses `a` beats one of `b`. A tie counts half."""
    gaps, _ = differences(a[:, None], b, precision(a, b))
    return float(1 - np.sign(gaps).mean()) / 2


def proportion(value: float, observations: float) -> Estimate:
    """Clopper and Pearson's interval.

    It also holds for `chance_of_winning` with n runs a side, which varies no more than a proportion of n does.
    """
    from scipy.special import betaincinv

    wins, losses = value * observations, (1 - value) * observations
    low = float(betaincinv(wins, losses + 1, LEVEL / 2)) if wins else 0.0
    high = float(betaincinv(wins + 1, losses, 1 - LEVEL / 2)) if losses else 1.0
    return Estimate(value, low, high)
