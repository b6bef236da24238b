"""From a label column's cells to classes."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from objectives.data.columns import Column
from objectives.data.declarations import Layout
from objectives.data.names import some
from searchspaces.errors import UsageError

NORMAL = ("normal", "benign")


def tidy(label: str, classes: Mapping[str, str] | None) -> str:
    """One spelling of `label`; '' if the row has no label. `classes` are a layout's, if there is one."""
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(label.split()))
    if classes is None:
        return label
    # CIC-IDS2017 has a Windows-1252 dash in three labels, and every copy garbles it in its own way.
    label = re.sub(r" [^\w&]{1,3} | ï¿\S+ ", " - ", label).removesuffix(".")
    return classes.get(label.lower(), "" if label == "-" else label)


def is_normal(name: str) -> bool:
    return name.lower().removesuffix(".") in NORMAL


def classify(labels: Column, training: int, task: str | None, layout: Layout | None) -> tuple[Column, list[str]]:
    """The classes of `labels`, normal first and then sorted, with notes on what was merged.

    Only the first `training` rows decide how a class is spelled.
    """
    spellings = labels.categories or ()
    counts = Counter(dict(zip(spellings, np.bincount(labels.values[:training], minlength=len(spellings)), strict=True)))
    usual: dict[str, str] = {}
    # 'Normal', 'normal' and 'normal.' are one class; 'a' and 'A', or 'Aa' and 'aa', are two.
    names = {
        name: usual.setdefault(name.casefold().removesuffix(".") if len(name) > 2 else name, name)
        for name, _ in counts.most_common()
    }
    merged = [f"{name!r} as {to!r}" for name, to in names.items() if name != to]
    seen = {to for name, to in names.items() if counts[name]}
    if task == "binary":
        # In an intrusion set, 1 is an attack; which of 0, 1, 2... is normal cannot be told.
        flags = layout and {name for name in seen if name.isdigit()} <= {"0", "1"}
        if flags or any(map(is_normal, seen)):
            negative = ("0", "false") if flags else ()
            names = {name: "normal" if is_normal(name) or name.lower() in negative else "attack" for name in names}
        elif len(seen) > 2:
            raise UsageError(
                f"task=binary needs two classes, or one called normal or benign, but there are {len(seen)}: "
                f"{some(sorted(seen))}. Use task=multiclass."
            )
    classes = sorted(set(names.values()), key=_order)
    codes = np.array([classes.index(names[name]) for name in spellings], np.int32)
    return Column(codes[labels.values], tuple(classes)), [f"Read the labels {some(merged)}."] * bool(merged)


def _order(name: str) -> tuple[bool, float, str, str]:
    number = float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else np.inf
    return not is_normal(name), number, name.casefold(), name
