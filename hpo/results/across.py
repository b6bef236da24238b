"""The tables that compare strategies across objectives."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from hpo.results import caveats, estimates, statistics
from hpo.results.estimates import Estimate
from hpo.results.leaderboard import TIE, is_tested, mean_of, places
from hpo.results.suite import Suite
from hpo.results.tables import Marked, Row, Table
from hpo.results.task import Task

TARGETS = np.logspace(-0.2, -4, 20)
"""The normalised regrets that count as targets: five in each factor of ten."""


class Ranks(Table):
    """Each strategy's mean rank across objectives, best first.

    `groups` holds the first and last row of each longest stretch in which no two strategies are proven to differ.
    """

    groups: Sequence[tuple[int, int]] = ()

    def shown(self) -> Table:
        return Table(
            {
                "strategy": row["strategy"],
                "mean rank": round(row["mean_rank"], 2),
                "vs leader": row["vs_leader"] if is_tested(self) else None,
                "IQM regret": float(f"{row['iqm_regret']:.3g}"),
                "95% interval": caveats.interval(Estimate(row["iqm_regret"], row["iqm_low"], row["iqm_high"]), 3),
                **caveats.shown(row),
            }
            for row in self
        ).without_empty_columns()


def ranks(suite: Suite) -> Ranks:
    mean_ranks = dict(zip(suite.strategies, suite.ranks.mean(axis=0).tolist(), strict=True))
    order = sorted(mean_ranks, key=mean_ranks.__getitem__)
    tests = suite.tests(combinations(order, 2))
    friedman_p = suite.friedman()
    rows = []
    for name in order:
        regrets = [task.final_regrets(name) for task in suite.tasks]
        paired = [{seed: of[seed] for seed in seeds} for of, seeds in zip(regrets, suite.seeds.values(), strict=True)]
        iqm = estimates.interquartile_mean(paired)
        to_leader = tests.get((name, order[0]))
        rows.append(
            {
                "strategy": name,
                "mean_rank": mean_ranks[name],
                "objectives": len(suite.tasks),
                "friedman_p": friedman_p,
                "vs_leader": to_leader.verdict if to_leader else "leader",
                "p_leader": to_leader and to_leader.p,
                "iqm_regret": iqm.value,
                "iqm_low": iqm.low,
                "iqm_high": iqm.high,
                **caveats.counts(suite.tasks, name),
            }
        )
    table = Ranks(
        rows,
        [
            f"Friedman's test on {len(suite.tasks)} objectives gives p = {friedman_p:.3g}.",
            TIE if is_tested(rows) else _too_few(suite, statistics.seeds_needed(len(order))),
            "IQM regret is the mean normalised regret of the middle half of all runs. Lower is better.",
            *suite.remarks(),
            *caveats.remarks(suite.tasks),
        ],
    )
    different = [pair for pair, test in tests.items() if test.p is not None and test.p <= statistics.LEVEL]
    table.groups = _groups(order, different)
    return table


def _too_few(suite: Suite, needed: int) -> str:
    return f"Too few {suite.unit} to tell any two strategies apart: that takes at least {needed}."


def _groups(order: Sequence[str], different: Iterable[statistics.Pair]) -> list[tuple[int, int]]:
    apart = [sorted(map(order.index, pair)) for pair in different]
    ends = [min([len(order), *(b for a, b in apart if a >= first)]) - 1 for first in range(len(order))]
    return [(first, last) for first, last in enumerate(ends) if last > first and last not in ends[:first]]


class Versus(Table):
    """One strategy against each of its rivals."""

    def shown(self) -> Table:
        return Table(
            {
                f"{row['strategy']} against": row["rival"],
                "wins": row["wins"],
                "ties": row["ties"],
                "losses": row["losses"],
                "P(improvement)": round(row["probability_of_improvement"], 3),
                "95% interval": f"{row['ci_low']:.3f} to {row['ci_high']:.3f}",
                "p": row["p"] and float(f"{row['p']:.3g}"),
                "verdict": row["verdict"],
            }
            for row in self
        ).without_empty_columns()


def versus(suite: Suite, strategy: str) -> Versus:
    rivals = [name for name in suite.strategies if name != strategy]
    tests = suite.tests((strategy, rival) for rival in rivals)
    rows = []
    for rival in rivals:
        chance = suite.probability_of_improvement(strategy, rival)
        wins, ties, losses = suite.record(strategy, rival)
        rows.append(
            {
                "strategy": strategy,
                "rival": rival,
                "wins": wins,
                "ties": ties,
                "losses": losses,
                "probability_of_improvement": chance.value,
                "ci_low": chance.low,
                "ci_high": chance.high,
                "p": tests[strategy, rival].p,
                "verdict": tests[strategy, rival].verdict,
                **caveats.counts(suite.tasks, strategy),
                **{f"rival_{name}": count for name, count in caveats.counts(suite.tasks, rival).items()},
            }
        )
    counted = "seeds" if len(suite.tasks) == 1 else "objectives"
    remarks = [
        f"Wins, ties and losses count {counted}. P(improvement) is the chance that a run of {strategy} beats a run of "
        "the rival on the same objective."
    ]
    if any(row["p"] is not None for row in rows):
        remarks.append(
            f"p is from Wilcoxon's paired test, with Holm's correction for these pairs alone. It holds if {strategy} "
            "was chosen before the results were seen."
        )
    else:
        remarks.append(_too_few(suite, statistics.samples_needed(len(rivals))))
    return Versus(rows, remarks + suite.remarks() + caveats.remarks(suite.tasks))


class Scores(Table):
    """A row per objective and a column per strategy. Markdown, LaTeX and HTML put the best in bold."""

    marked: Sequence[Row] = ()

    def shown(self) -> Table:
        return Table(self.marked)


def scores(tasks: Sequence[Task], strategies: Sequence[str]) -> Scores:
    own = ("objective", "better", "best", "crashed", "centre")
    columns = {name: f"{name} (strategy)" if name in own else name for name in strategies}
    directions = {task: "higher" if task.settings.other_goals or task.settings.sign < 0 else "lower" for task in tasks}
    mixed = len(set(directions.values())) > 1
    rows = []
    marked = []
    for task, better in directions.items():
        sign = -1 if better == "higher" else 1
        ranks = places(task.losses)
        means = {name: mean_of(sign * loss for loss in task.losses.get(name, {}).values()) for name in strategies}
        best = [name for name, rank in ranks.items() if rank == 1 and means[name] is not None]
        rows.append(
            {"objective": task.name}
            | {columns[name]: mean for name, mean in means.items()}
            | {"better": better, "best": "; ".join(best)}
            | {"crashed": "; ".join(task.crashes), "centre": "; ".join(task.centre_wins)}
        )
        marked.append(
            {"objective": task.name}
            | ({"better": better} if mixed else {})
            | {columns[name]: Marked(mean, name in best, _note(task, name)) for name, mean in means.items()}
        )
    what = "the mean over seeds of the best value"
    if any(task.settings.other_goals for task in tasks):
        what += ", or of the hypervolume where there are several goals"
    if not mixed:
        what += f"; {directions[tasks[0]]} is better"
    remark = f"Each cell is {what}. The best of each row is marked, whether or not its lead is proven."
    table = Scores(rows, [remark, *caveats.remarks(tasks)])
    table.marked = marked
    return table


def _note(task: Task, strategy: str) -> str:
    if task.crashes[strategy]:
        return "crashed"
    if missing := list(task.losses.get(strategy, {}).values()).count(math.inf):
        return f"{missing} with no result"
    return "centre" if task.centre_wins[strategy] else ""


def progress(suite: Suite) -> Table:
    """Mean rank, mean regret and the share of targets reached, for each strategy at points of the budget."""
    budgets = {(task.horizon, task.unit) for task in suite.tasks}
    budget, unit = budgets.pop() if len(budgets) == 1 else (None, None)
    first = min((task.start / task.horizon for task in suite.tasks if task.start), default=1.0)
    shares = np.union1d(np.linspace(first, 1, 50), np.geomspace(first, 1, 30))
    if budget and unit in ("trials", "steps"):
        shares = np.unique(np.rint(shares * budget)) / budget

    mean_ranks = np.zeros((len(suite.strategies), len(shares)))
    regrets = []
    for task, seeds in suite.seeds.items():
        losses = []
        for name in suite.strategies:
            by_seed = dict(zip(task.losses[name], task.losses_at(name, shares * task.horizon), strict=True))
            losses.append(np.array([by_seed[seed] for seed in seeds]))
        mean_ranks += statistics.average_ranks(losses) / len(suite.tasks)
        regrets.append(task.regret(np.array(losses)))  # (strategies, seeds, points)
    reached = np.mean([(regret[..., None] <= TARGETS).mean(axis=(1, 3)) for regret in regrets], axis=0)

    table = Table(remarks=suite.remarks() + caveats.remarks(suite.tasks))
    for index, name in enumerate(suite.strategies):
        counts = caveats.counts(suite.tasks, name)
        for point, share in enumerate(shares.tolist()):
            regret = estimates.mean_regret(
                [
                    dict(zip(seeds, values[index, :, point].tolist(), strict=True))
                    for seeds, values in zip(suite.seeds.values(), regrets, strict=True)
                ]
            )
            table.append(
                {
                    "strategy": name,
                    "budget_share": share,
                    "budget": budget and round(share * budget, 9),
                    "unit": unit,
                    "mean_rank": round(float(mean_ranks[index, point]), 12),
                    "regret": regret.value,
                    "regret_low": regret.low,
                    "regret_high": regret.high,
                    "targets_reached": float(reached[index, point]),
                    **counts,
                }
            )
    return table
