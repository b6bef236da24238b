"""The ranking of strategies on each objective, and across objectives."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median, stdev

import numpy as np

from hpo.results import curves, statistics
from hpo.results.pareto import hypervolumes
from hpo.results.run import Run
from hpo.results.tables import Row, Table, number

BASELINE = "random"


class Leaderboard(Table):
    """One row per objective and strategy, best first. CSV has every column; other forms have `shown`."""

    def shown(self) -> Table:
        several = len({row["objective"] for row in self}) > 1
        return Table(
            {
                "objective": row["objective"] if several else None,
                "rank": row["rank"],
                "strategy": row["strategy"],
                "hypervolume": row.get("hypervolume"),
                "mean": row["best_mean"],
                "95% interval": None
                if row["ci_low"] is None
                else f"{number(row['ci_low'])} to {number(row['ci_high'])}",
                "test": row["test_mean"],
                "vs leader": row["vs_leader"] if _can_tell(self) else None,
                "vs random": row["vs_random"] if _can_tell(self) else None,
                "no result": row["failed_runs"] or None,
                "trials": round(row["trials"], 1),
                "steps": round(row["steps"], 1) if any(r["steps"] != r["trials"] for r in self) else None,
                "seconds": float(f"{row['seconds']:.3g}"),
            }
            for row in self
        ).without_empty_columns()

    def remarks(self) -> list[str]:
        lines = []
        for objective in dict.fromkeys(row["objective"] for row in self):
            rows = [row for row in self if row["objective"] == objective]
            first, needed = rows[0], statistics.seeds_needed(len(rows))
            runs = " to ".join(map(str, sorted({min(r["runs"] for r in rows), max(r["runs"] for r in rows)})))
            better = "higher" if first["direction"] == "maximize" else "lower"
            lines.append(
                f"{objective}: {better} is better; {runs} run{'s' * (runs != '1')} per strategy. {first['notes']}"
            )
            if "hypervolume" in first:
                lines.append("Ranked by hypervolume, where higher is better. The mean is of the first goal.")
            if first["ranked_at_cost"] is not None:
                reached = f"{first['ranked_at_cost']:.4g}, the most that every run reached"
                lines.append(f"Ranked at cost {reached}; the mean run reached {fmean(r['cost'] for r in rows):.4g}.")
        if any(row["vs_leader"] == "too few seeds" for row in self):
            lines.append(f"Too few seeds to tell these strategies apart: that takes at least {needed}.")
        if _can_tell(self):
            lines.append(
                "A tie is a difference that Wilcoxon's paired test, with Holm's correction, does not find at 5%."
            )
        return [line.strip() for line in lines]


def _can_tell(rows: Iterable[Row]) -> bool:
    return any(row["p_leader"] is not None for row in rows)


def leaderboard(runs: Sequence[Run]) -> Leaderboard:
    objectives = dict.fromkeys(run.objective for run in runs)
    return Leaderboard(row for name in objectives for row in _board([run for run in runs if run.objective == name]))


def _board(field: Sequence[Run]) -> list[Row]:
    until, cut = curves.horizon(field), curves.common_cost(field)
    teams = {name: [run for run in field if run.strategy == name] for name in dict.fromkeys(r.strategy for r in field)}
    finals = {name: curves.losses_at(runs, [until])[:, 0].tolist() for name, runs in teams.items()}
    volumes = dict(zip(field, hypervolumes(field, until), strict=True)) if field[0].goals.count > 1 else {}
    ranked = {name: [-(volumes[r] or -math.inf) for r in runs] for name, runs in teams.items()} if volumes else finals
    tests = statistics.pairwise(
        {name: {run.seed: loss for run, loss in zip(teams[name], ranked[name], strict=True)} for name in teams}
    )
    # Runs with no result come first in the order, so that failing cannot improve a mean.
    standings = {
        name: (losses.count(math.inf) / len(losses), _mean(loss for loss in losses if loss < math.inf) or 0)
        for name, losses in ranked.items()
    }
    order, scale, rows = sorted(teams, key=standings.__getitem__), curves.regret_scale(field, until), []
    for name in order:
        runs, sign = teams[name], field[0].sign
        values = [sign * loss for loss in finals[name] if loss < math.inf]
        tested = [(run.best.value, run.test_value) for run in runs if run.best and run.test_value is not None]
        low, high = statistics.interval(values)
        to_leader, to_random = tests.get((name, order[0])), tests.get((name, BASELINE))
        middle, target = median(finals[name]), median(finals.get(BASELINE, [math.inf]))
        rows.append(
            {
                "rank": 1 + sum(other < standings[name] for other in standings.values()),
                "objective": runs[0].objective,
                "strategy": name,
                "runs": len(runs),
                "best_mean": _mean(values),
                "best_std": stdev(values) if len(values) > 1 else None,
                "ci_low": low,
                "ci_high": high,
                "test_mean": _mean(test for _, test in tested),
                "trials": fmean(len(run.trials) for run in runs),
                "steps": fmean(run.steps for run in runs),
                "failed": fmean(run.failed for run in runs),
                "seconds": round(fmean(run.seconds for run in runs), 4),
                **({"hypervolume": -standings[name][1] or None} if volumes else {}),
                "best_median": sign * middle if middle < math.inf else None,
                "vs_leader": to_leader.verdict if to_leader else "leader",
                "p_leader": to_leader and to_leader.p,
                "vs_random": to_random and to_random.verdict,
                "p_random": to_random and to_random.p,
                "cost_to_match_random": curves.cost_to_reach(runs, target, until),
                "regret_area": fmean(curves.regret_area(run, scale, until) for run in runs),
                "test_gap": _mean(sign * (test - (value or 0)) for value, test in tested),
                "optimizer_seconds": round(fmean(run.optimizer_seconds for run in runs), 4),
                "training_seconds": round(fmean(run.training_seconds for run in runs), 4),
                "cost": fmean(run.cost for run in runs),
                "ranked_at_cost": cut if cut < math.inf else None,
                "failed_runs": len(runs) - len(values),
                "direction": runs[0].direction,
                "notes": " ".join(runs[0].settings.notes),
            }
        )
    return rows


def _mean(values: Iterable[float]) -> float | None:
    return fmean(listed) if (listed := list(values)) else None


class Ranks(Table):
    """Each strategy's mean rank across objectives, best first."""

    def shown(self) -> Table:
        return Table({"strategy": row["strategy"], "mean rank": round(row["mean_rank"], 2)} for row in self)

    def remarks(self) -> list[str]:
        if not self:
            return []
        count, p, difference = (self[0][name] for name in ("objectives", "friedman_p", "critical_difference"))
        finding = f"Mean ranks more than {difference:.2f} apart differ (Nemenyi, 5%)."
        if p > statistics.LEVEL or self[-1]["mean_rank"] - self[0]["mean_rank"] <= difference:
            finding = f"They do not tell any two strategies apart: the critical difference is {difference:.2f}."
        return [f"Friedman's test over {count} objectives gives p = {p:.3g}. {finding}"]


def ranks(board: Leaderboard) -> Ranks:
    """Empty unless at least two strategies have results on each of at least two objectives."""
    places = {(row["objective"], row["strategy"]): row["rank"] for row in board}
    strategies = list(dict.fromkeys(strategy for _, strategy in places))
    objectives = [name for name in dict(places.keys()) if all((name, strategy) in places for strategy in strategies)]
    if len(objectives) < 2 or len(strategies) < 2:
        return Ranks()
    means, p, difference = statistics.friedman(np.array([[places[o, s] for s in strategies] for o in objectives]))
    shared = {"objectives": len(objectives), "friedman_p": p, "critical_difference": difference}
    rows = [
        {"strategy": name, "mean_rank": mean} | shared for name, mean in zip(strategies, means.tolist(), strict=True)
    ]
    return Ranks(sorted(rows, key=lambda row: row["mean_rank"]))
