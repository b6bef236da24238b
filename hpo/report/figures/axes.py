"""Which scale and range an axis gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.report.figures.figure import Spec

_TICK_LABEL = (
    "datum.label === '' ? '' : "
    "format(datum.value, datum.value && (abs(datum.value) < 1e-4 || abs(datum.value) >= 1e6) ? '.6~e' : ',.10~r')"
)


@dataclass(frozen=True)
class Range:
    """The ends of an axis: those that it shows at first, and those that hold every value."""

    shown: list[float]
    whole: list[float]
    log: bool = False
    cut: float | None = None
    """The value beyond which worse ones are left out, if any are."""


def range_of(values: np.ndarray, sign: int, needed: np.ndarray | None = None, room: float = 0.25) -> Range:
    """An axis on which the best of `values` can be told apart. With a `sign` of 1 lower is better; with -1, higher.

    Positive values that span a factor of 30 get a log scale, unless higher is better: accuracies would then be
    crowded at the top. The axis leaves out the worst values where the better half would have less than the
    share `room` of it. It always holds the `needed` values.
    """
    values = _drawable(values)
    if not len(values):
        return Range([0, 1], [0, 1])
    log = bool(sign > 0 and 1e-290 < 30 * values.min() < values.max())
    to_scale, from_scale = (np.log, np.exp) if log else (np.asarray, np.asarray)
    losses = sign * to_scale(values)
    best = losses.min()
    limit = best + (np.median(losses) - best) / room
    if log:
        limit = max(limit, best + np.log(1000))
    if needed is not None:
        limit = (sign * to_scale(_drawable(needed))).max(initial=limit)
    whole = padded_range(values.min(), values.max(), log)
    if not best < limit < losses.max():
        return whole
    low, high = sorted(from_scale([sign * best, sign * limit]))
    shown = padded_range(low, high, log).shown
    return Range(shown, whole.shown, log, cut=shown[1] if sign > 0 else shown[0])


def _drawable(values: np.ndarray) -> np.ndarray:
    """The finite values, kept small enough that an axis round them does not overflow."""
    return values[np.isfinite(values)].clip(-1e250, 1e250)


def padded_range(low: float, high: float, log: bool) -> Range:
    """An axis from `low` to `high`, with a margin."""
    to_scale, from_scale = (np.log, np.exp) if log else (np.asarray, np.asarray)
    low, high = to_scale(_drawable(np.array([low, high], float)))
    margin = 0.04 * (high - low) or 0.05 * abs(low) or 1
    ends = from_scale([low - margin, high + margin]).clip(1e-300 if log else None, 1e300).tolist()
    return Range(ends, ends, log)


def numeric_axis(
    channel: str, field: str, title: str | None, ends: Range, whole_numbers: bool = False, **scale: Any
) -> Spec:
    """The encoding of a numeric axis that zooms. Every tick is labelled with its whole value, as 0.4 or 1e-5."""
    scale |= {"domain": ends.shown, "domainRaw": {"expr": f"zoom_{channel}"}, "nice": False}
    scale |= {"type": "log"} if ends.log else {"zero": False}
    axis: Spec = {"title": title, "labelExpr": _TICK_LABEL, "tickCount": 5}
    if whole_numbers:
        axis["labelExpr"] = f"datum.value % 1 ? '' : {_TICK_LABEL}"
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def named_axis(field: str, param: str, count: int, title: str | None = None, **axis: Any) -> Spec:
    """The encoding of an axis whose values 0, 1, 2 and on have the names in the param `param`. The first is on top."""
    scale = {"domain": [-0.5, count - 0.5], "nice": False, "zero": False, "reverse": axis.pop("reverse", True)}
    axis = {"title": title, "values": list(range(count)), "labelExpr": f"{param}[datum.value]", "grid": False} | axis
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def labels_param(param: str, labels: Sequence[str]) -> Spec:
    return {"name": param, "value": list(labels)}


def quantity(field: str) -> Spec:
    return {"field": field, "type": "quantitative"}
