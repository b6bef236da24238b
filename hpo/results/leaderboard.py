"""The ranking of strategies on each objective."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from scipy.special import stdtrit

from hpo.results.run import Run
from hpo.results.tables import Row, Table


def common_cost(runs: Sequence[Run]) -> float:
    """The largest cost that all the runs reached, if time or an interruption cut some short; else infinity."""
    return min((run.cost for run in runs if not run.summary.complete), default=math.inf)


def leaderboard(runs: Sequence[Run]) -> Table:
    """One row per objective and strategy, best first. A run with no successful trial ranks its strategy down."""
    rows = []
    for objective in dict.fromkeys(run.objective for run in runs):
        field = [run for run in runs if run.objective == objective]
        cost, sign = common_cost(field), field[0].settings.sign
        strategies = dict.fromkeys(run.strategy for run in field)
        board = [_row([run for run in field if run.strategy == strategy], cost) for strategy in strategies]
        standings = [(row["failed_runs"] / row["runs"], sign * (row["best_mean"] or 0)) for row in board]
        ranked = [
            {"rank": 1 + sum(o < own for o in standings)} | row for row, own in zip(board, standings, strict=True)
        ]
        rows += sorted(ranked, key=lambda row: row["rank"])
    return Table(rows)


def _row(runs: Sequence[Run], cost: float) -> Row:
    values = [value for run in runs if (value := run.value_at(cost)) is not None]
    tests = [run.test_value for run in runs if run.test_value is not None]
    mean = fmean(values) if values else None
    spread = low = high = None
    if mean is not None and len(values) > 1:
        spread = stdev(values)
        margin = float(stdtrit(len(values) - 1, 0.975)) * spread / math.sqrt(len(values))
        low, high = mean - margin, mean + margin
    return {
        "objective": runs[0].objective,
        "strategy": runs[0].strategy,
        "runs": len(runs),
        "best_mean": mean,
        "best_std": spread,
        "ci_low": low,
        "ci_high": high,
        "test_mean": fmean(tests) if tests else None,
        "trials": fmean(len(run.trials) for run in runs),
        "steps": fmean(run.steps for run in runs),
        "failed": fmean(run.failed for run in runs),
        "seconds": round(fmean(run.seconds for run in runs), 3),
        "cost": fmean(run.cost for run in runs),
        "ranked_at_cost": cost if cost < math.inf else None,
        "failed_runs": len(runs) - len(values),
        "direction": runs[0].direction,
        "notes": " ".join(runs[0].settings.notes),
    }
