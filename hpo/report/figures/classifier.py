"""The figures of a classifier's results on the test rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hpo.report.figures.axes import Range, labels_param, named_axis, numeric_axis, quantity
from hpo.report.figures.figure import BLUE, GREEN, GREY, ORANGE, Figure

_MOST_COUNTS_SHOWN = 8
_MOST_CLASSES = 100


def confusion(test: Mapping[str, Any]) -> Figure:
    counts = np.array(test["confusion_matrix"])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    size = min(len(counts), _MOST_CLASSES)
    few = size <= _MOST_COUNTS_SHOWN
    cells = [
        {"true": true, "predicted": predicted, "rows": int(counts[true, predicted]), "share": shares[true, predicted]}
        for true in range(size)
        for predicted in range(size)
        if few or counts[true, predicted]
    ]
    squares = {
        "type": "rect",
        "color": BLUE,
        "width": {"expr": f"width / {size} - 1"},
        "height": {"expr": f"height / {size} - 1"},
        "opacity": {"expr": "(datum.rows ? 0.1 : 0.03) + 0.7 * datum.share"},
    }
    tooltip = [{"field": "true class"}, {"field": "predicted as"}, quantity("rows") | {"format": ","}]
    layers = [{"mark": squares, "encoding": {"tooltip": tooltip}}]
    if few:
        layers.append({"mark": {"type": "text"}, "encoding": {"text": quantity("rows") | {"format": ","}}})
    spec = {
        "data": {"values": cells},
        "params": [labels_param("labels", list(map(str, test["classes"])))],
        "transform": [
            {"calculate": "labels[datum['true']]", "as": "true class"},
            {"calculate": "labels[datum.predicted]", "as": "predicted as"},
        ],
        "encoding": {
            "x": named_axis("predicted", "labels", size, "predicted", reverse=False, labelAngle=-45, labelFlush=False),
            "y": named_axis("true", "labels", size, "true"),
        },
        "layer": layers,
    }
    return Figure(
        name="confusion-matrix",
        title="Confusion matrix",
        caption="How many test rows of each true class were given each prediction.",
        spec=spec,
        note="The shade is the share of the true class."
        + (f" Only the first {size} classes are shown." if size < len(counts) else ""),
        wide=not few,
        height=max(240, 16 * size),
        paper_height=max(130, min(10 * size, 260)),
    )


def roc(tests: Mapping[str, Mapping[str, Any]]) -> Figure:
    """`tests` has the best trial first, and then the baselines."""
    curves = []
    own = next(iter(tests.values()))
    for name, test in tests.items():
        if (curve := test.get("roc_curve")) and curve["false_positive_rate"]:
            x, y = curve["false_positive_rate"], curve["true_positive_rate"]
            area = curve.get("area", np.trapezoid(y, x))
            curves.append({"model": f"{name} (area {area:.3f})", "x": x, "y": y, "order": list(range(len(x)))})
    models = [curve["model"] for curve in curves]
    legend = {"columns": 1, "labelLimit": 240, "symbolSize": 300}
    styles = {"stroke": [BLUE, GREY, ORANGE, GREEN], "strokeDash": [[], [1, 2], [6, 3], [6, 2, 1, 2]]}
    encoding = {
        channel: {"field": "model", "scale": {"domain": models, "range": values}, "legend": legend}
        for channel, values in styles.items()
    }
    unit = Range([0, 1.005], [0, 1.005])
    encoding |= {
        "x": numeric_axis("x", "x", "false-positive rate", unit),
        "y": numeric_axis("y", "y", "true-positive rate", unit),
        "order": quantity("order"),
    }
    spec = {
        "data": {"values": curves},
        "transform": [{"flatten": ["x", "y", "order"]}],
        "mark": {"type": "line", "clip": True},
        "encoding": encoding,
    }
    several = len(own["classes"]) > 2
    caption = "The share of positive test rows that are found, against the share of negative ones that raise an alarm. "
    if several:
        caption += (
            "The metric roc_auc is a different thing: the mean area of one curve per class, each against the rest."
        )
    else:
        caption += "The area under it is the metric roc_auc."
    # Studies of format 1 did not store what the curve is of.
    unnamed = (
        "attacks against normal, or else all classes pooled" if several else " against ".join(own["classes"][::-1])
    )
    note = f"The curve is of {own['roc_curve'].get('of', unnamed)}."
    return Figure("roc", "ROC curve", caption, spec, note=note, height=240, paper_height=160, zoom="xy")
