"""From a label column's cells to classes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from objectives.data.columns import Column
from objectives.data.declarations import Layout
from objectives.data.names import is_quantity_name, short_list
from objectives.data.normal import is_normal, normal_by_name, normal_by_share
from searchspaces.errors import UsageError, unknown

MAYBE_MISSING = frozenset({"na", "n/a", "null", "nat"})
"""Spellings of a missing value that can also name a class."""
NOT_CLASSES = "The built-in models predict classes. To predict a number, tune a regressor with hpo.SearchCV."
MOST_NUMBERS = 20
"""A target with more different numbers than this may be a measurement."""


@dataclass(frozen=True)
class Classes:
    labels: Column
    normal: str | None
    """The class that is not an attack, if that is known. It is the first class."""
    notes: list[str]


def normalize_label(label: str, classes: Mapping[str, str] | None) -> str:
    """Return the standard spelling of `label`, or '' for no label. `classes` are those of a layout, if any."""
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(label.split()))
    if classes is None:
        return label
    # CIC-IDS2017 has a Windows-1252 dash in three labels, and every copy garbles it in its own way.
    label = re.sub(r" [^\w&]{1,3} | ï¿\S+ ", " - ", label).removesuffix(".")
    return classes.get(label.lower(), "" if label == "-" else label)


def is_missing(label: str, counts: Mapping[str, int]) -> bool:
    """Whether `label`, one of `MAYBE_MISSING`, stands for no label. `counts` are the rows of every label.

    Among numbers, or beside a complete pair such as yes and no, it does. Among codes such as EU it is a class,
    and among other words it is one if it is too frequent for a gap.
    """
    others = [name for name in counts if name.lower() not in MAYBE_MISSING]
    if all(map(_is_number, others)):
        return True
    is_code = len(label) == 2 and all(len(name) <= 2 or (name.isupper() and len(name) <= 5) for name in others)
    if len(others) == 2 and normal_by_name(others, "", both=True):
        return True
    return not is_code and counts[label] < 0.05 * sum(counts.values())


def check_target(target: str, labels: Column, task: str | None) -> None:
    """Refuse labels that are measurements or ids. With task=multiclass, whole numbers count as classes."""
    found = labels.categories or ()
    rows = len(labels.values)
    values = np.sort([float(label.replace(",", ".")) for label in found if _is_number(label)])
    is_certain = len(found) > max(MOST_NUMBERS, 0.8 * rows) or np.count_nonzero(values % 1) > MOST_NUMBERS
    if is_quantity_name(target):
        is_likely = len(values) > MOST_NUMBERS / 2
    else:
        is_likely = len(values) > MOST_NUMBERS and not _numbered_classes(target, values, np.bincount(labels.values))
    if is_certain or (is_likely and task != "multiclass"):
        override = "" if is_certain else " If these numbers do name classes, set task=multiclass."
        raise UsageError(
            f"The target {target!r} has {len(found):,} different values in {rows:,} rows ({short_list(found, 3)}), "
            f"so it is a measurement or an id. {NOT_CLASSES}{override}"
        )


def _numbered_classes(target: str, values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the sorted `values` count up from 0 or 1, and have a label's name or about equal `counts`."""
    if values[0] not in (0, 1) or (np.diff(values) != 1).any():
        return False
    rare, common = np.quantile(counts, [0.1, 0.9])
    is_even = rare >= (0.5 if len(values) <= 50 else 0.9) * common
    return bool(is_even or re.search(r"label|class|categor", target, re.IGNORECASE))


def classify(
    labels: Column, training: int, task: str | None, layout: Layout | None, given: str | None, target: str
) -> Classes:
    """The classes of `labels`: the normal one first, and the others sorted. `given` is the option `normal`.

    Only the first `training` rows decide how a class is spelled, and which is the normal one.
    """
    spellings = labels.categories or ()
    counts = Counter(dict(zip(spellings, np.bincount(labels.values[:training], minlength=len(spellings)), strict=True)))
    most_common_spelling: dict[str, str] = {}
    # 'Normal', 'normal' and 'normal.' are one class; 'a' and 'A', or 'Aa' and 'aa', are two.
    names = {
        name: most_common_spelling.setdefault(_label_key(name) if len(name) > 2 else name, name)
        for name, _ in counts.most_common()
    }
    merged = [f"{name!r} as {to!r}" for name, to in names.items() if name != to]
    notes = [f"Read the labels {short_list(merged)}."] if merged else []
    seen: Counter[str] = Counter()
    for name, count in (+counts).items():
        seen[names[name]] += int(count)

    # In an intrusion set, 1 is an attack; which of 0, 1, 2... is normal cannot be told.
    has_flag_labels = bool(layout) and {name for name in seen if name.isdigit()} <= {"0", "1"}
    normal, why = _normal(seen, given, target, layout)
    if has_flag_labels and not normal:
        normal = next((name for name in seen if name.lower() in ("0", "false")), None)
    renamed = task == "binary" and bool(
        has_flag_labels or (normal and (is_normal(normal) or len(most_common_spelling) > 2))
    )
    if renamed:
        harmless = {normal} if given else {normal, *filter(is_normal, names.values())}
        names = {name: "normal" if to in harmless else "attack" for name, to in names.items()}
    elif task == "binary" and len(seen) > 2:
        raise UsageError(
            f"task=binary needs two classes or a normal one, but there are {len(seen)}: {short_list(sorted(seen))}. "
            "Name the class that is not an attack with normal=NAME, or use task=multiclass."
        )
    if normal and (given or not layout):
        notes.append(f"The normal class is {normal!r}, {why}. Every other class counts as an attack.")
    elif not normal and len(seen) == 2 and not renamed:
        notes.append("Neither class is known to be normal. For a detection rate, name one with the option normal.")
    normal = normal and names[normal]
    classes = sorted(set(names.values()), key=lambda name: (name != normal, class_order(name)))
    codes = np.array([classes.index(names[name]) for name in spellings], np.int32)
    return Classes(Column(codes[labels.values], tuple(classes)), normal, notes)


def class_order(name: str) -> tuple[bool, float, str, str]:
    number = float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else np.inf
    return not is_normal(name), number, name.casefold(), name


def _normal(seen: Counter[str], given: str | None, target: str, layout: Layout | None) -> tuple[str | None, str]:
    """The class that is not an attack, and how that is known."""
    if given is not None:
        wanted = normalize_label(given, None)
        matches = [name for name in seen if _label_key(name) == _label_key(wanted)]
        if not matches:
            raise unknown("normal class", given, seen)
        return wanted if wanted in seen else matches[0], "as the option normal says"
    if named := normal_by_name(sorted(seen, key=class_order), target):
        return named, "by the names"
    if not layout and (largest := normal_by_share(seen)):
        return largest, f"as it has {seen[largest] / seen.total():.0%} of the rows (the option normal names another)"
    return None, ""


def _label_key(name: str) -> str:
    return name.casefold().removesuffix(".")


def _is_number(label: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+|\d*[.,]\d+)", label))
