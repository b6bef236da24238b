"""The figures that compare strategies: on one objective, and across objectives."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpo.report.figures.axes import Range, labels_param, named_axis, numeric_axis, quantity, range_of
from hpo.report.figures.figure import GREY, INK, SHOWN_STRATEGIES, Figure, Spec, by_strategy
from hpo.report.figures.trials import TRIALS, chosen_ring
from hpo.results.across import Ranks
from hpo.results.task import Task

_MARKERS = 5


def _curve(name: str, place: float, columns: Mapping[str, Any]) -> Spec:
    """One strategy's line. Its markers are staggered by `place`, from 0 to 1, so that they hide no rival's."""
    x = columns["x"]
    marked = np.searchsorted(x, x[0] + (np.arange(_MARKERS) + place) / _MARKERS * (x[-1] - x[0]))
    lists = {
        key: [v if v is not None and math.isfinite(v) else None for v in column] for key, column in columns.items()
    }
    return {"strategy": name, **lists, "marked": np.isin(np.arange(len(x)), marked).astype(int).tolist()}


def _curves(curves: Sequence[Spec], ends: Range, interpolate: str) -> Spec:
    """Layers of bands (`low` to `high`), lines and markers."""
    line = {"interpolate": interpolate, "clip": True}
    # A file may be printed in grey, where only dashes tell crossing lines apart.
    dash = {"expr": "paper === 'white' ? strategies[indexof(pluck(strategies, 'name'), datum.strategy)].dash : null"}
    tooltip = [{"field": "strategy"}, *(quantity(key) | {"format": ".5~r"} for key in "xy")]
    layers = [
        {
            "mark": line | {"type": "line", "strokeDash": dash},
            "encoding": {"stroke": by_strategy(len(curves))["stroke"], "tooltip": tooltip},
        },
        {
            "transform": [{"filter": "datum.marked"}],
            "mark": {"type": "point", "opacity": 1, "clip": True, "size": {"expr": "width > 260 ? 55 : 24"}},
            "encoding": by_strategy(len(curves)),
        },
    ]
    if "low" in curves[0]:
        colour = {"expr": "scale('stroke', datum.strategy)"}
        opacity = {"expr": "min(0.15, 0.4 / length(strategies))"}
        band = line | {"type": "area", "color": colour, "opacity": opacity}
        edges = {"y": quantity("low"), "y2": {"field": "high"}, "detail": {"field": "strategy"}}
        layers.insert(0, {"mark": band, "encoding": edges})
    flatten = {"flatten": [key for key in curves[0] if key != "strategy"]}
    # A renderer works out every dash, even of a line that runs millions of points beyond the axis.
    low, high = ends.shown
    near = (low / 10, high * 10) if ends.log else (2 * low - high, 2 * high - low)
    bounded = {"calculate": f"zoom_y || !isValid(datum.y) ? datum.y : clamp(datum.y, {near[0]}, {near[1]})", "as": "y"}
    return {"data": {"values": list(curves)}, "transform": [SHOWN_STRATEGIES, flatten, bounded], "layer": layers}


def best_so_far(task: Task, styles: list[Spec]) -> Figure:
    sign = task.settings.sign
    score = task.settings.metric or "value"
    amounts = np.linspace(task.start, task.horizon, 120)
    amounts = np.union1d(amounts, task.start + (amounts[1] - task.start) * np.geomspace(0.01, 5, 12))
    if task.unit in ("trials", "steps"):
        amounts = np.unique(amounts.round())
    curves = []
    medians = []
    for place, name in enumerate(task.runs_by_strategy):
        ordered = np.sort(task.losses_at(name, amounts), axis=0)
        quarter = len(ordered) // 4
        low = sign * ordered[quarter]
        middle = sign * np.median(ordered, axis=0)
        high = sign * ordered[-1 - quarter]
        columns = {"x": amounts, "y": middle, "low": low, "high": high}
        curves.append(
            _curve(name, (place + 0.5) / len(task.runs_by_strategy), {key: v.tolist() for key, v in columns.items()})
        )
        medians.append(np.r_[middle, sign * ordered[0, -1]])
    values = np.array(medians)
    # Only the first half of the budget may be beyond the axis. Early results would flatten the differences that matter.
    late = values[:, np.searchsorted(amounts, task.horizon / 2) :]
    ends = range_of(values, sign, needed=late, room=0.5)
    budget = [0, 1.01 * task.horizon or 1]
    height = f"datum.chosen && !zoom_y ? clamp(datum.value, {ends.shown[0]}, {ends.shown[1]}) : datum.value"
    trials = {
        "data": TRIALS,
        "transform": [{"calculate": "datum.spent", "as": "x"}, {"calculate": height, "as": "y"}],
        "layer": [
            {
                "transform": [{"filter": "datum.matches && datum.filtered"}],
                "mark": {"type": "point", "filled": True, "color": INK, "size": 12, "opacity": 0.5, "clip": True},
            },
            chosen_ring(),
        ],
    }
    spec = {
        "encoding": {
            "x": numeric_axis("x", "x", task.unit, Range(budget, budget), task.unit in ("trials", "steps")),
            "y": numeric_axis("y", "y", f"best {score} so far", ends),
        },
        "layer": [_curves(curves, ends, "step-after"), trials],
    }
    seeds = max(map(len, task.runs_by_strategy.values()))
    note = f"Lines are medians of {seeds} seeds, and bands hold {'all' if seeds < 4 else 'the middle half'} of them."
    notes = [note] if seeds > 1 else []
    if any(run.confirmation for run in task.runs):
        notes.append("A run's line follows its best single score, but goes no further than its winner's estimate.")
    return Figure(
        name="best-so-far",
        title="Best so far",
        caption=f"The best {score} that a run had found, against the budget that it had spent.",
        spec=spec,
        note=" ".join(notes),
        wide=True,
        height=320,
        paper_height=160,
        strategies=styles,
        keys=["spent", "value"],
        most=400,
        zoom="xy",
        whole={} if ends.cut is None else {"y": ends.whole},
    )


def critical_difference(ranks: Ranks, styles: list[Spec]) -> Figure:
    rows = [{"place": place, "strategy": row["strategy"], "rank": row["mean_rank"]} for place, row in enumerate(ranks)]
    bars = [
        {"place": len(rows) + place * 0.5, "rank": rows[first]["rank"] - 0.02, "end": rows[last]["rank"] + 0.02}
        for place, (first, last) in enumerate(ranks.groups)
    ]
    height = len(rows) + math.ceil(len(bars) / 2)
    ends = [0.8, len(rows) + 0.2]
    y = named_axis("place", "labels", height, values=list(range(len(rows))), labelOverlap=False, grid=True)
    marker = {key: {"expr": f"styles[datum.place].{key}"} for key in ("stroke", "fill", "shape")}
    style_of = {style["name"]: style for style in styles}
    spec = {
        "data": {"values": rows},
        "params": [
            labels_param("labels", [row["strategy"] for row in rows]),
            {"name": "styles", "value": [style_of[row["strategy"]] for row in rows]},
        ],
        "encoding": {"x": numeric_axis("x", "rank", "mean rank (1 is best)", Range(ends, ends), True), "y": y},
        "layer": [
            {"mark": {"type": "rule", "color": GREY}, "encoding": {"y2": {"datum": height - 0.5}}},
            {
                "data": {"values": bars},
                "mark": {"type": "rule", "color": INK, "strokeWidth": 3, "strokeCap": "round"},
                "encoding": {"x2": {"field": "end"}},
            },
            {
                "mark": {"type": "point", "size": 60, "opacity": 1} | marker,
                "encoding": {"tooltip": [{"field": "strategy"}, quantity("rank") | {"format": ".2f"}]},
            },
        ],
    }
    return Figure(
        name="critical-difference",
        title="Mean ranks",
        caption="Each strategy's place on an objective's leaderboard, averaged over the objectives.",
        spec=spec,
        note="A bar joins strategies that the tests do not tell apart.",
        height=max(24 * height, 120),
        paper_height=13 * height,
    )


def progress(rows: Sequence[Mapping[str, Any]], styles: list[Spec]) -> list[Figure]:
    """Mean rank, regret and targets reached, against the budget."""
    x_key, x_title = ("budget", rows[0]["unit"]) if rows[0]["unit"] else ("budget_share", "share of the budget")
    budget = [0, max(row[x_key] for row in rows)]
    x = numeric_axis("x", "x", x_title, Range(budget, budget))
    rows_by_strategy = {style["name"]: [row for row in rows if row["strategy"] == style["name"]] for style in styles}
    rows_by_strategy = {name: own_rows for name, own_rows in rows_by_strategy.items() if own_rows}
    styles = [style for style in styles if style["name"] in rows_by_strategy]

    def figure(name: str, title: str, caption: str, axis: str, ends: Range, note: str = "", **keys: str) -> Figure:
        curves = []
        for place, (strategy, own_rows) in enumerate(rows_by_strategy.items()):
            columns = {key: [row[source] for row in own_rows] for key, source in ({"x": x_key} | keys).items()}
            if ends.log:  # a regret of 0 has no place on the axis
                columns |= {key: [v if v is None else max(v, ends.shown[0]) for v in columns[key]] for key in keys}
            curves.append(_curve(strategy, (place + 0.5) / len(rows_by_strategy), columns))
        spec = {
            "encoding": {"x": x, "y": numeric_axis("y", "y", axis, ends)},
            "layer": [_curves(curves, ends, "linear")],
        }
        return Figure(name, title, caption, spec, note=note, strategies=styles, zoom="xy")

    places = [0.8, len(rows_by_strategy) + 0.2]
    regrets = [min((row["regret"] for row in rows if row["regret"] > 0), default=1) / 1.5, 1.05]
    return [
        figure(
            "rank-over-budget",
            "Mean rank over the budget",
            "The mean rank, had the runs ended there.",
            "mean rank (1 is best)",
            Range(places, places),
            y="mean_rank",
        ),
        figure(
            "regret",
            "Regret over the budget",
            "How far a run still is from the best result of any run, averaged over seeds and objectives.",
            "mean regret (lower is better)",
            Range(regrets, regrets, log=True),
            note="Bands are 95% intervals." if rows[0]["regret_low"] is not None else "",
            y="regret",
            low="regret_low",
            high="regret_high",
        ),
        figure(
            "targets",
            "Targets reached",
            "Each run has 20 targets, from a regret of 0.63 down to 0.0001. This is the share of them that were met.",
            "share of targets reached",
            Range([0, 1], [0, 1]),
            y="targets_reached",
        ),
    ]
