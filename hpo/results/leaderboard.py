"""The ranking of strategies on each objective."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean, mean, median, stdev

import numpy as np

from hpo.results import caveats, estimates, statistics
from hpo.results.estimates import Estimate
from hpo.results.tables import Row, Table
from hpo.results.task import Task

BASELINE = "random"
TIE = "A tie is a difference that Wilcoxon's paired test, with Holm's correction, does not find at 5%."


class Leaderboard(Table):
    """One row per objective and strategy, best first. CSV has every column; other forms have `shown`."""

    def of(self, objective: str) -> "Leaderboard":
        """The rows of one objective."""
        return Leaderboard(row for row in self if row["objective"] == objective)

    def shown(self) -> Table:
        several = len({row["objective"] for row in self}) > 1
        stepwise = any(row["steps"] != row["trials"] for row in self)
        tested = is_tested(self)
        return Table(
            {
                "objective": row["objective"] if several else None,
                "rank": row["rank"],
                "strategy": row["strategy"],
                **shown_scores(row),
                "vs leader": row["vs_leader"] if tested else None,
                "vs random": row["vs_random"] if tested else None,
                **caveats.shown(row),
                "no result": row["failed_runs"] or None,
                "trials": round(row["trials"], 1),
                "steps": round(row["steps"], 1) if stepwise else None,
                "seconds": float(f"{row['seconds']:.3g}"),
            }
            for row in self
        ).without_empty_columns()

    def remarks(self) -> list[str]:
        lines = []
        objectives = dict.fromkeys(row["objective"] for row in self)
        for objective in objectives:
            sentences = [line.strip() for line in _remarks(self.of(objective))]
            lines += [" ".join(sentences)] if len(objectives) > 1 else sentences
        return lines + verdict_remarks(self)


def _remarks(rows: Leaderboard) -> list[str]:
    first = rows[0]
    runs = " to ".join(map(str, sorted({min(row["runs"] for row in rows), max(row["runs"] for row in rows)})))
    better = "higher" if first["direction"] == "maximize" else "lower"
    each = f"{runs} {'run' if runs == '1' else 'runs'} per strategy"
    lines = [f"{first['objective']}: {better} is better; {each}. {first['notes']}"]
    if "hypervolume" in first:
        lines.append("Ranked by hypervolume, where higher is better. The mean is of the first goal.")
    if "runs_without_estimate" in first:
        lines.append("Scores are noisy, so each run is ranked by the estimate of its winner's true score.")
        if lacking := sum(row["runs_without_estimate"] for row in rows):
            lines.append(f"Runs that have no estimate, and count with their best single score: {lacking}.")
    if first["ranked_at_seconds"] is not None:
        lines.append(f"Ranked by what each run had found after {first['ranked_at_seconds']:.4g} s.")
    if first["ranked_at_cost"] is not None:
        reached = f"{first['ranked_at_cost']:.4g}, the most that every run reached"
        lines.append(f"Ranked at cost {reached}; the mean run reached {fmean(row['cost'] for row in rows):.4g}.")
    for row in rows:
        lines += caveats.sentences(row["strategy"], row["runs"], row["crashed_runs"], row["centre_runs"], row["crash"])
    return lines


def is_tested(rows: Iterable[Row]) -> bool:
    return any(row["p_leader"] is not None for row in rows)


def verdict_remarks(rows: Table) -> list[str]:
    """What a reader must know of the column `vs_leader`."""
    lines = []
    if needed := [row["seeds_needed"] for row in rows if row["vs_leader"] == "too few seeds"]:
        lines.append(f"Too few seeds to tell these apart: that takes at least {max(needed)} that both have run.")
    if is_tested(rows):
        lines.append(TIE)
    if any(row["vs_leader"] == "better" for row in rows):
        lines.append("One that is better than the leader wins on most seeds, but a few poor runs spoil its mean.")
    return lines


def shown_scores(row: Row) -> Row:
    return {
        "hypervolume": row.get("hypervolume"),
        "mean": row["best_mean"],
        "95% interval": caveats.interval(Estimate(row["best_mean"], row["ci_low"], row["ci_high"])),
        "test": row["test_mean"],
    }


def places(losses: Mapping[str, Mapping[int, float]]) -> dict[str, int]:
    """Each entrant's rank, best first. Equal entrants share the higher place."""
    behind = statistics.compare_means([np.array(list(by_seed.values())) for by_seed in losses.values()]) > 0
    return dict(sorted(zip(losses, (1 + behind.sum(axis=1)).tolist(), strict=True), key=lambda entry: entry[1]))


def mean_of(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are finite numbers."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    return mean(known) if known else None


def leaderboard(task: Task) -> Leaderboard:
    tests = statistics.pairwise(task.losses, crashed=task.crashes)
    ranks = places(task.losses)
    sign = task.settings.sign
    leader = next(iter(ranks))
    target = median(task.final_losses[BASELINE].values()) if BASELINE in task.final_losses else math.inf
    board = Leaderboard()
    for name, rank in ranks.items():
        runs = task.runs_by_strategy[name]
        values = [sign * loss for loss in task.final_losses[name].values() if loss < math.inf]
        tested = [(run.best.value, run.test_value) for run in runs if run.best and run.test_value is not None]
        best = estimates.mean(values, task.settings.score_range)
        to_leader = tests.get((name, leader))
        to_random = tests.get((name, BASELINE))
        middle = median(task.final_losses[name].values())
        volume = mean_of(-loss for loss in task.losses[name].values())
        lacking = sum(bool(run.best) and not run.confirmation for run in runs)
        board.append(
            {
                "rank": rank,
                "objective": task.name,
                "strategy": name,
                "runs": len(runs),
                "best_mean": best.value,
                "best_std": stdev(values) if len(values) > 1 else None,
                "ci_low": best.low,
                "ci_high": best.high,
                "test_mean": mean_of(test for _, test in tested),
                "trials": fmean(len(run.trials) for run in runs),
                "steps": fmean(run.steps for run in runs),
                "failed": fmean(run.failed for run in runs),
                "seconds": round(fmean(run.seconds for run in runs), 4),
                **({"hypervolume": volume} if task.settings.other_goals else {}),
                "best_median": sign * middle if middle < math.inf else None,
                "vs_leader": to_leader.verdict if to_leader else "leader",
                "p_leader": to_leader and to_leader.p,
                "vs_random": to_random and to_random.verdict,
                "p_random": to_random and to_random.p,
                "cost_to_match_random": task.amount_to_reach(name, target),
                "regret_area": fmean(map(task.regret_area, runs)),
                "test_gap": mean_of(sign * (test - (value or 0)) for value, test in tested),
                "optimizer_seconds": round(fmean(run.optimizer_seconds for run in runs), 4),
                "training_seconds": round(fmean(run.training_seconds for run in runs), 4),
                "cost": fmean(run.cost for run in runs),
                "ranked_at_cost": task.horizon if task.cut_short and not task.time else None,
                "failed_runs": len(runs) - len(values),
                "direction": task.settings.direction,
                "notes": " ".join(task.settings.notes),
                "ranked_at_seconds": task.horizon if task.time else None,
                **caveats.counts([task], name),
                "crash": caveats.first_crash(runs),
                "seeds_needed": statistics.seeds_needed(len(ranks)),
                **({"runs_without_estimate": lacking} if runs[0].noisy else {}),
            }
        )
    return board
