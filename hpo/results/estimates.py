"""Means and probabilities, each with its 95% interval."""

import math
import statistics
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hpo.results.statistics import LEVEL, precision


class Estimate(NamedTuple):
    """The interval's ends are None if there are too few runs for one."""

    value: float | None
    low: float | None = None
    high: float | None = None


def _margin(standard_error: float, runs: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(runs - 1, 1 - LEVEL / 2)) * standard_error


def mean(
    values: Sequence[float], bounds: Sequence[float | None] = (None, None), groups: Sequence[Sequence[float]] = ()
) -> Estimate:
    """The mean, with Student's interval cut to the lowest and highest possible value.

    With `groups`, the standard deviation is their pooled one, rather than that of `values`.
    """
    groups = [group for group in groups or [values] if len(group) > 1]
    if not groups:
        return Estimate(values[0] if values else None)
    value = statistics.mean(values)  # `fmean` overflows if the largest float is used as a penalty
    freedom = sum(len(group) - 1 for group in groups)
    deviation = math.hypot(*(statistics.stdev(group) * math.sqrt((len(group) - 1) / freedom) for group in groups))
    margin = _margin(deviation / math.sqrt(len(values)), freedom + 1)
    lowest = -math.inf if bounds[0] is None else min(float(bounds[0]), value)
    highest = math.inf if bounds[1] is None else max(float(bounds[1]), value)
    return Estimate(value, max(value - margin, lowest), min(value + margin, highest))


def mean_regret(regrets: Sequence[Mapping[int, float]]) -> Estimate:
    """From each task's regrets by seed, the mean over tasks."""
    value = fmean(fmean(task.values()) for task in regrets)
    return _over_seeds(value, regrets)


def interquartile_mean(regrets: Sequence[Mapping[int, float]]) -> Estimate:
    """The mean of the middle half of all runs. Its error follows from the winsorized values (Tukey and McLaughlin)."""
    ordered = sorted(regret for task in regrets for regret in task.values())
    middle = ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4]
    stretch = len(ordered) / len(middle)
    winsorized = [
        {seed: stretch * min(max(regret, middle[0]), middle[-1]) for seed, regret in task.items()} for task in regrets
    ]
    return _over_seeds(fmean(middle), winsorized)


def _over_seeds(value: float, tasks: Sequence[Mapping[int, float]]) -> Estimate:
    """A seed's runs on all tasks count as one observation, so the interval holds even if the tasks drew alike.

    Regrets are skewed near 0 and 1, so Student's interval is taken on the logit scale.
    """
    from scipy.special import expit, logit

    fewest = min(map(len, tasks))
    if fewest < 2:
        return Estimate(value)
    if not 0 < value < 1:
        return Estimate(value, value, value)
    errors: dict[int, float] = {}
    for task in tasks:
        centre = fmean(task.values())
        scale = math.sqrt(len(task) * (len(task) - 1))
        for seed, regret in task.items():
            errors[seed] = errors.get(seed, 0) + (regret - centre) / scale
    margin = _margin(math.hypot(*errors.values()) / len(tasks), fewest) / (value * (1 - value))
    low, high = expit(logit(value) + np.array([-margin, margin])).tolist()
    return Estimate(value, min(low, value), max(high, value))


@np.errstate(over="ignore")
def chance_of_winning(a: np.ndarray, b: np.ndarray) -> float:
    """The chance that a run with one of the losses `a` beats one of `b`. A tie counts half."""
    error = np.where(np.isfinite(a), abs(a), 0) * precision(a, b)
    ordered = np.sort(b)
    ahead = np.searchsorted(ordered, a - error)
    ahead_or_equal = np.searchsorted(ordered, a + error, side="right")
    return 1 - int((ahead + ahead_or_equal).sum()) / (2 * len(a) * len(b))


def proportion(value: float, observations: float) -> Estimate:
    """Clopper and Pearson's interval.

    It also holds for `chance_of_winning` with n runs a side, which varies no more than a proportion of n does.
    """
    from scipy.special import betaincinv

    wins, losses = value * observations, (1 - value) * observations
    low = float(betaincinv(wins, losses + 1, LEVEL / 2)) if wins else 0.0
    high = float(betaincinv(wins + 1, losses, 1 - LEVEL / 2)) if losses else 1.0
    return Estimate(value, low, high)
