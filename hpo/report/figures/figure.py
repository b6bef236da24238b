"""What a figure is, and how it looks on a screen and on paper."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Spec = dict[str, Any]

COLUMN_WIDTH = 252
"""3.5 inches in points, the width of a column in a two-column paper."""

INK = "currentColor"
"""The page's text colour, light or dark. It is black in a file."""
BLUE = "#2b7fc3"
ORANGE = "#e0620d"
GREEN = "#009e73"
GREY = "#9aa5b1"

_COLOURS = [BLUE, ORANGE, GREEN, "#cc6fa5", "#c99700", "#45b4d9", "#8a63d2", "#a5683a", "#7d8b99", "#e0365c"]
_DASHES = [[], [5, 2], [1.5, 1.5], [6, 1.5, 1.5, 1.5]]
_SHAPES = [
    "M1,0A1,1 0 1 1 -1,0A1,1 0 1 1 1,0Z",
    "M-.85,-.85H.85V.85H-.85Z",
    "M0,-1.1L1.1,.85H-1.1Z",
    "M0,-1.2L1.1,0L0,1.2L-1.1,0Z",
    "M0,1.1L1.1,-.85H-1.1Z",
    "M-.35,-1.1H.35V-.35H1.1V.35H.35V1.1H-.35V.35H-1.1V-.35H-.35Z",
    "M1.1,0L-.85,1.1V-1.1Z",
    "M-1,-1H1L-1,1H1Z",
    "M-1.1,0L.85,1.1V-1.1Z",
]


@dataclass(frozen=True)
class Figure:
    """A single view. Users' text is only ever data, a title or a param's value, and never part of an expression."""

    name: str
    title: str
    caption: str
    spec: Spec
    subject: str = ""
    """What a saved copy's title says that it is of, such as the objective."""
    note: str = ""
    """What a saved copy must say too, or it would mislead."""
    wide: bool = False
    height: int = 260
    paper_height: int = 150
    strategies: list[Spec] = field(default_factory=list)
    """The styles of the strategies in its legend."""
    keys: list[str] = field(default_factory=list)
    """The columns that it reads from the data set `trials`, if it has one."""
    most: int = 1000
    """How many trials it draws."""
    axes: dict[str, Any] = field(default_factory=dict)
    """The column along `x` and `y`, or those of its `rows`, in which dragging chooses a range."""
    zoom: str = ""
    """The axes that zoom: x, y, both or none."""
    whole: dict[str, list[float]] = field(default_factory=dict)
    """The whole range of each axis that leaves the worst results out at first."""

    def on_screen(self) -> Spec:
        params = [{"name": "strategies", "value": self.strategies}, *self.spec.get("params", [])]
        params += [{"name": f"zoom_{axis}", "value": None} for axis in "xy"]
        params.append({"name": "paper", "value": "white"})
        fitted = {"autosize": {"type": "fit-x", "contains": "padding"}, "height": self.height}
        return self.spec | fitted | {"params": params}

    def on_paper(self) -> Spec:
        """What to lay over `on_screen` for a file one column wide."""
        longest = max((len(style["name"]) for style in self.strategies), default=0)
        legend = {"columns": max(1, min(4, int(220 / (20 + 4.4 * longest)))), "labelLimit": 185}
        title = {
            "text": textwrap.wrap(f"{self.subject}: {self.title}", 46, max_lines=4),
            "subtitle": textwrap.wrap(self.note, 64),
        }
        config = _config(font_size=8, line_width=1, point_size=12)
        config["legend"] |= legend
        config["axisY"] |= {"labelLimit": 90, "titleLimit": max(self.paper_height, 140)}
        config["axisX"] |= {"titleLimit": 200, "labelLimit": 70}
        size = {"width": COLUMN_WIDTH, "height": self.paper_height}
        return size | {"title": title, "background": "white", "config": config}


def _config(font_size: int, line_width: float, point_size: int) -> Spec:
    def text(part: str) -> Spec:
        return {f"{part}FontSize": font_size, f"{part}Color": INK, f"{part}FontWeight": "normal"}

    lines = {"gridColor": GREY, "gridOpacity": 0.25, "domainColor": GREY, "tickColor": GREY, "tickSize": 3}
    return {
        "font": "Liberation Sans, Arial, Helvetica, sans-serif",
        "aria": False,
        "background": None,
        "range": {"ordinal": [INK, "#1c66ad", "#86bce5", "#c3cad1"]},
        "view": {"stroke": None},
        "axis": text("label") | text("title") | lines | {"labelOverlap": True, "labelSeparation": 4},
        "axisX": {"labelFlush": True},
        "axisY": {},
        "legend": text("label")
        | {"title": None, "orient": "bottom", "direction": "horizontal", "offset": 6, "layout": {"anchor": "start"}}
        | {"symbolSize": 4 * font_size + 8, "symbolOpacity": 1, "symbolLimit": 0, "columnPadding": 8},
        "title": {"fontSize": font_size + 1, "subtitleFontSize": font_size, "anchor": "start", "offset": 6},
        "text": {"fontSize": font_size, "color": INK},
        "line": {"strokeWidth": line_width},
        "point": {"size": point_size, "strokeWidth": line_width * 0.7},
    }


def screen_config() -> Spec:
    """The page draws the strategies' legend itself, where it can wrap."""
    config = _config(font_size=12, line_width=1.7, point_size=30)
    config["legend"]["disable"] = True
    config["range"]["ordinal"] = [INK, BLUE, "#45a0e0a0", "#45a0e060"]  # these fade into a dark page too
    config["axisY"] |= {"labelLimit": 130, "titleLimit": 260}
    config["axisX"] |= {"labelLimit": 110, "titleLimit": 300}
    return config


def strategy_styles(names: Sequence[str]) -> list[Spec]:
    """A colour, a marker and a dash for each strategy, by its place in the study. No two of 18 markers are alike."""
    styles = []
    for index, name in enumerate(names):
        colour = _COLOURS[index % len(_COLOURS)]
        fill = "none" if index // len(_SHAPES) % 2 else colour
        shape = _SHAPES[index % len(_SHAPES)]
        dash = _DASHES[index % len(_DASHES)]
        styles.append({"name": name, "stroke": colour, "fill": fill, "shape": shape, "dash": dash})
    return styles


def by_strategy(count: int) -> Spec:
    """Encodings that read the param `strategies`, so that a strategy that is taken out of it leaves the legend too."""
    encodings = {}
    for channel in ("stroke", "fill", "shape"):
        styles = [{"expr": f"pluck(strategies, '{channel}')[{index}]"} for index in range(count)]
        scale = {"domain": {"expr": "pluck(strategies, 'name')"}, "range": styles}
        encodings[channel] = {"field": "strategy", "scale": scale}
    return encodings


SHOWN_STRATEGIES = {"filter": "indexof(pluck(strategies, 'name'), datum.strategy) >= 0"}
