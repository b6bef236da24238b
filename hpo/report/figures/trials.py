"""The figures in which each mark is a trial. Their data set `trials` comes from the table, as its reader filters it.

A record has the figure's `keys`, and `row` (its rank), `strategy`, `matches` (the filter) and `chosen`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpo.report.figures.axes import Range, labels_param, named_axis, numeric_axis, padded_range, quantity, range_of
from hpo.report.figures.figure import BLUE, GREY, INK, ORANGE, Figure, Spec, by_strategy
from hpo.report.trials import TrialColumn, TrialTable
from hpo.results.tables import format_value

TRIALS = {"name": "trials"}
MOST_LINES = 100
_STANDINGS = ["best trial", "best tenth", "better half", "the rest"]
_AT_EDGE = {"expr": "!zoom_y"}


def chosen_ring() -> Spec:
    mark = {"type": "point", "size": 220, "stroke": INK, "strokeWidth": 2.2, "opacity": 1, "clip": True}
    return {"transform": [{"filter": "datum.chosen"}], "mark": mark}


def _points(table: TrialTable, encoding: Spec, **mark: object) -> list[Spec]:
    """Layers for the trials that the filter leaves out, those outside the limits, the others, and the chosen one."""
    cross = {"type": "point", "shape": "M-1,-1L1,1M-1,1L1,-1", "color": GREY, "opacity": 1, "clip": True}
    faint = {"type": "point", "filled": True, "color": GREY, "opacity": 0.2, "clip": True}
    return [
        {"transform": [{"filter": "!datum.matches"}], "mark": faint},
        {"transform": [{"filter": f"datum.matches && datum.row >= {table.eligible}"}], "mark": cross},
        {
            "transform": [{"filter": f"datum.matches && datum.row < {table.eligible}"}],
            "mark": {"type": "point", "opacity": 0.7, "clip": True} | mark,
            "encoding": encoding,
        },
        chosen_ring(),
    ]


def _limits_note(table: TrialTable) -> str:
    return " Crosses are outside the limits." if table.eligible < table.scored else ""


def _standing(table: TrialTable) -> Spec:
    tenth = math.ceil(table.scored / 10)
    half = math.ceil(table.scored / 2)
    place = (
        f"datum.row >= {table.eligible} ? 3 : datum.row < 1 ? 0 : datum.row < {tenth} ? 1 : datum.row < {half} ? 2 : 3"
    )
    return {"calculate": f"{_STANDINGS}[{place}]", "as": "standing"}


def _by_standing(channel: str, **scale: object) -> Spec:
    """Its colours are the look's `ordinal` range."""
    legend = {"columnPadding": 5}
    return {
        channel: {"field": "standing", "type": "ordinal", "scale": {"domain": _STANDINGS} | scale, "legend": legend}
    }


def _lines(table: TrialTable, order: str) -> list[Spec]:
    """As `_points`, with a line for each trial. Better trials are stronger and thicker, and are drawn on top."""
    each = {"detail": {"field": "row"}, "order": quantity(order)}
    line = {"type": "line", "clip": True, "strokeJoin": "round"}
    widths = [2.4, 1.2, 0.8, 0.7] if table.scored > 30 else [2.4, 1.8, 1.5, 1.5]
    width = {"expr": f"{widths}[indexof({_STANDINGS}, datum.standing)]"}
    return [
        {
            "transform": [{"filter": "!datum.matches"}],
            "mark": line | {"color": GREY, "opacity": 0.15, "size": 0.7},
            "encoding": each,
        },
        {
            "transform": [{"filter": "datum.matches"}],
            "mark": line | {"size": width},
            "encoding": each | _by_standing("stroke"),
        },
        {
            "transform": [{"filter": "datum.chosen"}],
            "mark": line | {"color": ORANGE, "size": 3},
            "encoding": each,
        },
    ]


def _score_range(table: TrialTable) -> Range:
    return range_of(table.values["value"], table.sign)


def _score_figure(table: TrialTable, figure: Figure) -> Figure:
    """`figure` with the score on its y axis."""
    ends = _score_range(table)
    y = numeric_axis("y", "value", table.score, ends, clamp=_AT_EDGE)
    edge = "" if ends.cut is None else f"Trials worse than {format_value(ends.cut, 4)} are drawn at the edge."
    # Points at the edge are shown whole, unless the reader has zoomed.
    layers = [
        layer | {"mark": layer["mark"] | {"clip": {"expr": "zoom_x || zoom_y"}}} for layer in figure.spec["layer"]
    ]
    return replace(
        figure,
        spec=figure.spec | {"data": TRIALS, "layer": layers, "encoding": figure.spec["encoding"] | {"y": y}},
        note=(edge + _limits_note(table)).strip(),
        keys=[*figure.keys, "value"],
        axes=figure.axes | {"y": "value"},
        whole={} if ends.cut is None else {"y": ends.whole},
    )


def history(table: TrialTable, styles: list[Spec]) -> Figure:
    x = numeric_axis(
        "x", "number", "trial", padded_range(0, table.values["number"].max(), log=False), whole_numbers=True
    )
    spec = {"encoding": {"x": x}, "layer": _points(table, by_strategy(len(styles)))}
    caption = "Each trial's score, in the order in which its run started it."
    figure = Figure("history", "Trials in order", caption, spec, keys=["number"], axes={"x": "number"}, zoom="xy")
    return _score_figure(table, replace(figure, strategies=styles))


def against_parameter(table: TrialTable, column: TrialColumn) -> Figure:
    spec: Spec = {"layer": _points(table, {}, filled=True, color=BLUE, opacity=0.65)}
    if column.labels:
        angle = -35 if sum(min(len(label), 16) + 2 for label in column.labels) > 36 else 0
        x = named_axis(
            "x", "labels", len(column.labels), column.name, reverse=False, labelAngle=angle, labelFlush=False
        )
        spread = {"calculate": f"datum.{column.key} + (datum.row * 0.618 % 1 - 0.5) / 2", "as": "x"}
        used = {"filter": f"isValid(datum.{column.key})"}
        spec |= {"params": [labels_param("labels", column.labels)], "transform": [used, spread]}
    else:
        x = numeric_axis("x", column.key, column.name, padded_range(column.low, column.high, column.log), column.whole)
    figure = Figure(
        name=f"parameter-{column.name}",
        title=column.name,
        caption="",
        spec=spec | {"encoding": {"x": x}},
        height=170,
        paper_height=130,
        keys=[column.key],
        most=600,
        axes={"x": column.key},
        zoom="y" if column.labels else "xy",
    )
    return _score_figure(table, figure)


def pareto(table: TrialTable, first: TrialColumn, second: TrialColumn, styles: list[Spec]) -> Figure:
    """`first` is on the y axis."""
    directions = {table.score: table.task.settings.direction} | table.task.settings.other_goals
    on_front = table.values["front"] > 0
    encoding = {}
    whole = {}
    for channel, column in (("x", second), ("y", first)):
        values = table.values[column.key]
        lower = directions[column.name] == "minimize"
        ends = range_of(values, 1 if lower else -1, needed=values[on_front])
        title = f"{column.name} ({'lower' if lower else 'higher'} is better)"
        encoding[channel] = numeric_axis(channel, column.key, title, ends)
        if ends.cut is not None:
            whole[channel] = ends.whole
    front = {"filter": "datum.front"}
    ring = {"type": "point", "size": {"expr": "width > 260 ? 110 : 50"}, "stroke": INK, "opacity": 0.8, "clip": True}
    layers = _points(table, by_strategy(len(styles)))
    layers.insert(-1, {"transform": [front], "mark": ring | {"strokeWidth": 0.8}})
    if len(directions) == 2:
        steps = "step-after" if directions[second.name] == "minimize" else "step-before"
        line = {"type": "line", "interpolate": steps, "color": INK, "strokeWidth": 0.8, "clip": True}
        layers.insert(0, {"transform": [front], "mark": line})
    beyond = " The worst trials are beyond the axes." if whole else ""
    caption = "No trial of any run beats a trial of the front on every goal."
    if len(directions) > 2:
        caption += " A trial may be on it for a goal that this figure does not show."
    return Figure(
        name=f"pareto-{first.name}-{second.name}",
        title=f"Pareto front: {first.name} and {second.name}",
        caption=caption,
        spec={"data": TRIALS, "encoding": encoding, "layer": layers},
        note=f"Rings mark the overall front.{_limits_note(table)}{beyond}",
        wide=len(directions) == 2,
        height=320,
        paper_height=180,
        strategies=styles,
        keys=[first.key, second.key, "front"],
        axes={"x": second.key, "y": first.key},
        zoom="xy",
        whole=whole,
    )


def learning_curves(table: TrialTable) -> Figure:
    scores = table.curves["scores"]
    last = int(table.curves["steps"].max())
    ends = range_of(scores, table.sign, needed=table.values["value"][: math.ceil(table.scored / 2)])
    x = numeric_axis("x", "step", "step", Range([1, last], [1, last]), whole_numbers=True)
    kept = {"type": "point", "filled": True, "opacity": 1, "clip": True}
    dots = {
        "transform": [{"filter": "datum.step === datum.best_step && (datum.matches || datum.chosen)"}],
        "mark": kept | {"size": {"expr": "datum.chosen ? 90 : 9"}, "color": INK},
    }
    spec = {
        "data": TRIALS,
        "transform": [_standing(table), {"flatten": ["step", "score"]}],
        "encoding": {"x": x, "y": numeric_axis("y", "score", table.score, ends)},
        "layer": [*_lines(table, "step"), dots],
    }
    return Figure(
        name="learning-curves",
        title="Learning curves",
        caption="A short line is a trial that was stopped early. Dragging chooses trials by their dots.",
        spec=spec,
        note="A dot is the step that a trial kept."
        + ("" if ends.cut is None else " Worse scores are beyond the axis."),
        keys=["curve", "best_step"],
        most=MOST_LINES,
        axes={"x": "best_step", "y": "value"},
        zoom="xy",
        whole={} if ends.cut is None else {"y": ends.whole},
    )


def parallel_coordinates(table: TrialTable, parameters: Sequence[TrialColumn]) -> Figure:
    """The axes are rows, so that long names and narrow windows fit."""
    ends = _score_range(table)
    columns = [TrialColumn("value", table.score, ends.shown[0], ends.shown[1], log=ends.log), *parameters]
    unused = -0.12
    ticks: list[Spec] = []
    for place, column in enumerate(columns):
        ticks += [{"axis": place, "x": x, "text": text} for x, text in _ticks(column)]
        if np.isnan(table.values[column.key][: table.scored]).any():
            ticks.append({"axis": place, "x": unused, "text": "unused"})
    places = ", ".join(f"isValid(datum.{column.key}) ? {_position(column)} : {unused}" for column in columns)
    transform = [
        _standing(table),
        {"calculate": f"[{places}]", "as": "x"},
        {"calculate": f"sequence({len(columns)})", "as": "axis"},
        {"flatten": ["x", "axis"]},
    ]
    left = min(tick["x"] for tick in ticks) - 0.06
    x = quantity("x") | {"scale": {"domain": [min(left, -0.06), 1.06], "nice": False}, "axis": None}
    y = named_axis("axis", "labels", len(columns), grid=True, gridOpacity=0.8, domain=False, ticks=False)
    label = {"type": "text", "dy": -6, "limit": {"expr": "width / 4"}}
    halo = label | {"stroke": {"expr": "paper"}, "strokeWidth": 3, "strokeJoin": "round"}
    spec = {
        "params": [labels_param("labels", [column.name for column in columns])],
        "encoding": {"x": x, "y": y},
        "layer": [
            {"data": TRIALS, "transform": transform, "layer": _lines(table, "axis")},
            *(
                {"data": {"values": ticks}, "mark": mark, "encoding": {"text": {"field": "text"}}}
                for mark in (halo, label)
            ),
        ],
    }
    return Figure(
        name="parallel-coordinates",
        title="Parallel coordinates",
        caption="Each line is a trial, and crosses each row at its value. Drag along a row to choose a range.",
        spec=spec,
        note="" if ends.cut is None else f"Scores worse than {format_value(ends.cut, 4)} are drawn at the edge.",
        wide=True,
        height=44 * len(columns),
        paper_height=24 * len(columns),
        keys=[column.key for column in columns],
        most=MOST_LINES,
        axes={"rows": [vars(column) for column in columns]},
    )


def _position(column: TrialColumn) -> str:
    """`TrialColumn.unit` as an expression."""
    stretch = "log" if column.log else ""
    low, high, value = (f"{stretch}({term})" for term in (column.low, column.high, f"datum.{column.key}"))
    return f"clamp(({value} - {low}) / ({high} - {low}), 0, 1)"


def _ticks(column: TrialColumn) -> list[tuple[float, str]]:
    if column.labels:
        values = np.unique(np.linspace(0, len(column.labels) - 1, 5).round())
        texts = [column.labels[int(value)] for value in values]
    else:
        values = (np.geomspace if column.log else np.linspace)(column.low, column.high, 3)
        values = np.unique(values.round()) if column.whole else values
        digits = next((n for n in range(3, 12) if len({format_value(value, n) for value in values.tolist()}) == 3), 3)
        texts = [format_value(value, digits) for value in values.tolist()]
    return list(zip(column.unit(values).tolist(), texts, strict=True))


def ternary(table: TrialTable, name: str) -> Figure:
    first, second, third = weights = table.parameters[name]
    corners = [
        {"x": x, "y": y, "order": order, "text": column.name, "dy": dy}
        for order, (x, y, dy, column) in enumerate([(0, 0, -0.08, first), (1, 0, -0.08, second), (0.5, 1, 0.07, third)])
    ]
    transform = [
        {"filter": f"isValid(datum.{first.key})"},
        _standing(table),
        {"calculate": f"datum.{second.key} + datum.{third.key} / 2", "as": "x"},
        {"calculate": f"datum.{third.key}", "as": "y"},
    ]
    sizes = (15e-4, 6e-4, 3e-4, 1.5e-4)
    styles = _by_standing("fill") | _by_standing("size", range=[{"expr": f"{k} * height * height"} for k in sizes])
    outline = {"type": "line", "interpolate": "linear-closed", "color": GREY, "strokeWidth": 1}
    # The triangle keeps its shape at any width.
    half_width = {"expr": "[0.5 - max(0.62, 0.55 * width / height), 0.5 + max(0.62, 0.55 * width / height)]"}
    spec = {
        "encoding": {
            "x": quantity("x") | {"scale": {"domain": half_width, "nice": False, "zero": False}, "axis": None},
            "y": quantity("y") | {"scale": {"domain": [-0.14, 1.13], "nice": False}, "axis": None},
        },
        "layer": [
            {"data": {"values": corners}, "mark": outline, "encoding": {"order": quantity("order")}},
            {
                "data": {"values": corners},
                "transform": [{"calculate": "datum.y + datum.dy", "as": "y"}],
                "mark": {"type": "text", "limit": 110},
                "encoding": {"text": {"field": "text"}},
            },
            {"data": TRIALS, "transform": transform, "layer": _points(table, styles, filled=True, opacity=0.9)},
        ],
    }
    caption = "Each point is a trial. The nearer it is to a corner, the larger that weight."
    keys = [column.key for column in weights]
    return Figure(f"weights-{name}", f"Weights of {name}", caption, spec, paper_height=180, keys=keys, most=600)


def importances(shares: Sequence[tuple[str, float]], total: float, score: str) -> Figure:
    rows = [{"place": place, "share": share} for place, (_, share) in enumerate(shares)]
    x = quantity("share") | {"axis": {"title": "share of variance", "format": ".0%", "tickCount": 5}}
    x["scale"] = {"domain": [0, max(1.2 * shares[0][1], 0.1)], "nice": False}
    bars = {"type": "bar", "orient": "horizontal", "color": BLUE, "size": {"expr": f"0.65 * height / {len(rows)}"}}
    label = {"text": quantity("share") | {"format": ".1%"}}
    spec = {
        "data": {"values": rows},
        "params": [labels_param("labels", [name for name, _ in shares])],
        "encoding": {"x": x, "y": named_axis("place", "labels", len(rows), labelOverlap=False)},
        "layer": [{"mark": bars}, {"mark": {"type": "text", "align": "left", "dx": 3}, "encoding": label}],
    }
    return Figure(
        name="importance",
        title="Parameter importance",
        caption=f"How much of the variation in {score} among these trials a random forest puts down to each "
        "parameter. An effect that needs two parameters is split between them.",
        spec=spec,
        note=f"Together the parameters explain {total:.0%}.",
        height=max(24 * len(rows), 60),
        paper_height=max(13 * len(rows), 30),
    )
