"""Best-so-far against cost, across the runs of one objective."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from hpo.results.run import Run


def common_cost(runs: Sequence[Run]) -> float:
    """The largest cost that all runs reached, if time or an interruption cut some short; else infinity."""
    return min((run.cost for run in runs if not run.summary.complete), default=math.inf)


def horizon(runs: Sequence[Run]) -> float:
    """The cost up to which the runs can be compared."""
    return min(common_cost(runs), max(run.cost for run in runs))


def losses_at(runs: Sequence[Run], costs: Sequence[float] | np.ndarray) -> np.ndarray:
    """The best loss (runs, costs) that each cost had bought; inf where there was no result yet."""
    rows = []
    for run in runs:
        paid, values = run.curve
        reached = np.searchsorted(paid, np.multiply(costs, 1 + 1e-9), side="right")
        rows.append(np.append(math.inf, run.sign * values)[reached])
    return np.array(rows)


def improvements(runs: Sequence[Run], until: float) -> np.ndarray:
    """Every cost, up to `until`, at which one of the runs improved."""
    costs = np.unique(np.concatenate([run.curve[0] for run in runs]))
    return costs[costs <= until * (1 + 1e-9)]


def cost_to_reach(runs: Sequence[Run], loss: float, until: float) -> float | None:
    """The cost at which the median run first did as well as `loss`."""
    costs = improvements(runs, until)
    first = bisect_left(costs.tolist(), True, key=lambda cost: np.median(losses_at(runs, [cost])) <= loss)
    return float(costs[first]) if first < len(costs) and loss < math.inf else None


def regret_scale(runs: Sequence[Run], until: float) -> tuple[float, float]:
    """The losses that count as regret 0 and 1: the best of any run, and the median of the runs' first results."""
    firsts = [run.sign * run.curve[1][0] for run in runs if len(run.curve[1])]
    return float(losses_at(runs, [until]).min()), float(np.median(firsts)) if firsts else math.inf


def regret_area(run: Run, scale: tuple[float, float], until: float) -> float:
    """The run's mean regret from cost 0 to `until`. Regret is 1 before its first result, and never more."""
    best, poor = scale
    edges = np.concatenate([[0], improvements([run], until), [until]])
    losses = losses_at([run], edges[:-1])[0]
    regrets = np.minimum((losses - best) / (poor - best), 1) if best < poor < math.inf else losses > best
    return float(np.where(losses < math.inf, regrets, 1) @ np.diff(edges) / until) if until else 1.0
