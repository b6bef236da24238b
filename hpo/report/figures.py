"""The report's figures, as plain dicts in Plotly's figure format. Plotly reads markup, so names are escaped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from hpo.records.ledger import Trial
from hpo.results import curves
from hpo.results.leaderboard import Ranks
from hpo.results.run import Run
from hpo.results.statistics import LEVEL
from hpo.results.tables import number
from searchspaces.parameters import Choice, Simplex
from searchspaces.space import Space

COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000 #7b3294 #8c510a #999933 #e7298a #777777".split()  # noqa: SIM905
DASHES = ["solid", "dash", "dot"]
SHADES = ["#c9d3dd", "#7fb2d9", "#0072b2", "#d55e00"]


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    wide: bool = False


def label(value: Any) -> str:
    return escape(number(value, 3), quote=False)


def _axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}, "automargin": True, "zeroline": False, **more}


def _named(names: Sequence[Any], **more: Any) -> dict[str, Any]:
    """An axis with these names at 0, 1, 2 and on."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return ticks | {"automargin": True, "zeroline": False, **more}


def _line(x: Any, y: Any, name: str | None = None, **line: Any) -> dict[str, Any]:
    return {"x": x, "y": y, "mode": "lines", "line": line, "name": label(name or ""), "showlegend": bool(name)}


def _value_axis(title: str, values: np.ndarray) -> dict[str, Any]:
    values = values[np.isfinite(values)]
    return _axis(title, type="log" if len(values) and 0 < 10 * values.min() < values.max() else "linear")


def _bundle(lines: Sequence[tuple[Sequence[Any], Sequence[Any]]]) -> list[dict[str, Any]]:
    """Lines, best first, as four traces: the best one, the top tenth, the top half and the rest."""
    cuts = [0, 1, math.ceil(len(lines) / 10), math.ceil(len(lines) / 2), len(lines)]
    traces: list[dict[str, Any]] = []
    for name, shade, low, high in zip(
        ["best", "top tenth", "top half", "the rest"], SHADES[::-1], cuts, cuts[1:], strict=False
    ):
        if group := lines[low:high]:
            x, y = ([value for line in group for value in (*line[axis], None)] for axis in (0, 1))
            trace = _line(x, y, name, color=shade, width=3 if low == 0 else 1)
            traces.insert(0, trace | {"hoverinfo": "skip", "opacity": 1 if low == 0 else 0.7})
    return traces


def best_so_far(runs: Sequence[Run], strategies: Sequence[str], score: str) -> Figure:
    until, sign = curves.horizon(runs), runs[0].sign
    start = min(curves.improvements(runs, until), default=until)
    costs = np.unique(np.concatenate([np.linspace(start, until, 200), np.geomspace(start or 1, until or 1, 60)]))
    bands, lines, shown = [], [], []
    for index, name in enumerate(strategies):
        if team := [run for run in runs if run.strategy == name]:
            ordered, quarter = np.sort(curves.losses_at(team, costs), axis=0), len(team) // 4
            low, middle, high = sign * ordered[quarter], sign * np.median(ordered, axis=0), sign * ordered[-1 - quarter]
            colour, known = COLOURS[index % len(COLOURS)], np.isfinite(high)
            style = {"color": colour, "dash": DASHES[index // 6 % len(DASHES)], "shape": "hv"}
            lines.append(_line(costs, middle, name, width=2, **style) | {"legendgroup": index})
            outline = np.r_[costs[known], costs[known][::-1]], np.r_[low[known], high[known][::-1]]
            fill = {
                "fill": "toself",
                "fillcolor": colour + ("22" if len(strategies) <= 6 else "0f"),
                "hoverinfo": "skip",
            }
            bands.append(_line(*outline, width=0) | fill | {"legendgroup": index})
            shown.append(np.r_[middle[costs >= until / 10], low[-1], high[-1]])
    values = np.concatenate(shown)
    axis, values = _value_axis(f"best {score} so far", values), values[np.isfinite(values)]
    if len(values) and values.min() < values.max():  # early results would flatten the differences that matter
        ends = (
            np.log10([values.min(), values.max()]) if axis["type"] == "log" else np.array([values.min(), values.max()])
        )
        axis["range"] = ends + np.diff(ends) * [-0.08, 0.08]
    caption = "The median over seeds, and a band over their middle half (all, if under four). Double-click to zoom out."
    unit = "declared cost"
    if all(run.cost == run.steps for run in runs):
        unit = "trials" if runs[0].settings.max_steps == 1 else "steps"
    layout = {"xaxis": _axis(unit), "yaxis": axis, "height": 430, "legend": {"tracegroupgap": 0}}
    return Figure("Best so far", caption, bands + lines, layout, wide=True)


def fronts(runs: Sequence[Run], strategies: Sequence[str], score: str, other: str) -> Figure:
    data, seen = [], []
    for index, name in enumerate(strategies):
        points = [(t.metrics[other], t.value) for run in runs if run.strategy == name for t in run.front]
        x, y = np.array(points[:: len(points) // 1000 + 1], dtype=float).reshape(-1, 2).T
        marker = {"color": COLOURS[index % len(COLOURS)], "symbol": index, "size": 7, "opacity": 0.75}
        data.append({"x": x, "y": y, "mode": "markers", "name": label(name), "marker": marker})
        seen.append((x, y))
    x, y = np.hstack(seen)
    layout = {"xaxis": _value_axis(other, x), "yaxis": _value_axis(score, y)}
    return Figure("Pareto fronts", "The best trade-offs that each run found.", data, layout, wide=True)


def critical_difference(ranks: Ranks) -> Figure:
    means, difference = [row["mean_rank"] for row in ranks], ranks[0]["critical_difference"]
    reach = difference if ranks[0]["friedman_p"] <= LEVEL else math.inf
    ends = [max(j for j, other in enumerate(means) if other - mean <= reach) for mean in means]
    groups = [(first, last) for first, last in enumerate(ends) if last > first and last not in ends[:first]]
    data = [
        _line([mean, mean], [row, len(means) + len(groups)], color="#c9d3dd", width=1) for row, mean in enumerate(means)
    ]
    for row, (first, last) in enumerate(groups, len(means)):
        data.append(_line([means[first] - 0.03, means[last] + 0.03], [row, row], color="#000000", width=4))
    data.append({"x": means, "y": list(range(len(means))), "mode": "markers", "showlegend": False, "name": ""})
    data[-1]["marker"] = {"size": 10, "color": COLOURS[0]}
    layout = {
        "xaxis": _axis("mean rank (1 is best)", range=[0.8, len(means) + 0.2], dtick=1),
        "yaxis": _named([row["strategy"] for row in ranks], autorange="reversed"),
        "height": 120 + 24 * (len(means) + len(groups)),
    }
    caption = f"A black bar joins strategies that cannot be told apart. The critical difference is {difference:.2f}."
    return Figure("Critical difference", caption, data, layout, wide=True)


def importances(shares: Mapping[str, float]) -> Figure:
    names = sorted(shares, key=shares.__getitem__)[-15:]
    bars = {"type": "bar", "orientation": "h", "x": [shares[name] for name in names], "marker": {"color": COLOURS[0]}}
    layout = {"xaxis": _axis("share of variance", tickformat=".0%", rangemode="tozero"), "yaxis": _named(names)}
    caption = "How much of the trials' ranking each parameter explains by itself, among the configurations tried."
    return Figure("Parameter importance", caption, [bars], layout)


def parallel_coordinates(space: Space, trials: Sequence[Trial]) -> Figure:
    """`trials` come best first."""
    names, readers, ends = list[str](), list[Any](), list[dict[float, Any]]()
    for name, p in space.items():
        if isinstance(p, Simplex):
            for index in range(p.weights):
                names.append(f"{name}[{index}]")
                readers.append(lambda config, name=name, index=index: config[name][index] if name in config else None)
                ends.append({0.0: 0, 1.0: 1})
        elif p.dimensions:
            names.append(name)
            readers.append(lambda config, name=name, p=p: p.encode(config[name])[0] if name in config else None)
            values: Sequence[Any] = (
                p.choices if isinstance(p, Choice) and p.size <= 8 else [p.decode([u]) for u in (0, 0.5, 1)]
            )
            ends.append({p.encode(value)[0]: value for value in values})
    lines = [(range(len(names)), [read(trial.config) for read in readers]) for trial in trials]
    marks = [
        {"x": x, "y": y, "text": label(value)[:20], "showarrow": False, "bgcolor": "#ffffffd9", "font": {"size": 11}}
        for x, marked in enumerate(ends)
        for y, value in marked.items()
    ]
    layout = {"xaxis": _named(names, gridcolor="#555"), "yaxis": {"visible": False}, "annotations": marks}
    return Figure(
        "Parallel coordinates", f"One line for each of {len(trials)} trials.", _bundle(lines), layout, wide=True
    )


def learning_curves(trials: Sequence[Trial], score: str) -> Figure:
    """`trials` come best first."""
    lines = []
    for trial in trials:
        steps = np.unique(np.linspace(1, len(trial.scores), 100).round().astype(int))
        lines.append((steps.tolist(), np.take(trial.scores, steps - 1).tolist()))
    axis = _value_axis(score, np.concatenate([scores for _, scores in lines]))
    caption = "Short lines are trials that were paused or ended early."
    return Figure("Learning curves", caption, _bundle(lines), {"xaxis": _axis("step"), "yaxis": axis})


def ternary(name: str, trials: Sequence[Trial], sign: int) -> Figure:
    trials = [trial for trial in trials[::-1] if name in trial.config]
    weights, values = np.array([t.config[name] for t in trials]).reshape(-1, 3), [t.value or 0.0 for t in trials]
    marker: dict[str, Any] = {
        "color": values,
        "colorscale": "Viridis",
        "reversescale": sign > 0,
        "colorbar": {"thickness": 12},
    }
    if values:  # the worst tenth would take most of the colours
        marker["cmin"], marker["cmax"] = sorted([values[len(values) // 10], values[-1]])
    points = {"type": "scatterternary", "mode": "markers", "marker": marker, "text": values, "name": ""}
    axes = {f"{side}axis": {"title": {"text": f"weight {index}"}} for index, side in enumerate("abc")}
    layout = {"ternary": axes, "margin": {"t": 45, "b": 50, "l": 50, "r": 50}}
    data = [points | dict(zip("abc", weights.T, strict=True))]
    return Figure(f"Weights of {name}", "One point per trial; yellow is best.", data, layout)


def confusion(test: Mapping[str, Any]) -> Figure:
    counts = np.array(test["confusion_matrix"])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    cells = {"type": "heatmap", "z": shares, "text": counts, "texttemplate": "%{text:,}", "zmin": 0, "zmax": 1}
    cells |= {"colorscale": [[0, "#f4f7fa"], [1, COLOURS[0]]], "showscale": False, "hoverinfo": "text"}
    layout = {
        "xaxis": _named(test["classes"]) | _axis("predicted"),
        "yaxis": _named(test["classes"], autorange="reversed") | _axis("true"),
        "height": max(340, 150 + 26 * len(counts)),
    }
    return Figure(
        "Confusion matrix", "Test rows, shaded by their share of the true class.", [cells], layout, len(counts) > 8
    )


def roc(tests: Mapping[str, Mapping[str, Any]]) -> Figure:
    known = {name: test["roc_curve"] for name, test in tests.items() if "roc_curve" in test}
    data = [
        _line(curve["false_positive_rate"], curve["true_positive_rate"], name, color=colour, dash=dash)
        for (name, curve), colour, dash in zip(known.items(), COLOURS, DASHES, strict=False)
    ]
    layout = {"xaxis": _axis("false-positive rate"), "yaxis": _axis("true-positive rate")}
    return Figure("ROC curve", "On the test rows.", data, layout)
