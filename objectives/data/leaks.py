"""Columns that give the label away, or only tell rows apart."""

import re
from collections.abc import Iterable

import numpy as np

from objectives.data.columns import Column
from objectives.data.labels import is_normal
from objectives.data.names import key

EVIDENCE = 20
"""With fewer rows than this, any column may look like an id or like the label by chance."""

_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")
_FLOW_FIELD = re.compile(
    r"(l4|ipv[46]|ip|tcp|udp)?(src|source|dst|dest|destination)(ip|addr|address|mac|port)(addr|address)?"
    r"|[sd]port|id(orig|resp)[hp]|flowid|timestamp"
)
_ID_NAME = re.compile(r"(?i:(^|[\W_])u{0,2}id|^(row|record)?[\W_]?(id|idx|index|no\.?|nr|number|row|#))$|[a-z]I[dD]$")
_TIME_NAME = re.compile(r"time|date|seen|^ts|^(start|end|first|last)$")
# The years 1990 to 2060 as a spreadsheet's days, and as Unix seconds down to nanoseconds.
_TIME_RANGES = [(32_874, 58_440), *((6.3e8 * unit, 2.9e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]
_LABEL_NAME = re.compile(r"label|class|target|attack|categor|family|verdict|malicious|threat|outcome")
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}(:\d+)?|([0-9a-f]{0,4}:){5,7}[0-9a-f]{0,4}|[0-9a-f:]*::[0-9a-f:]*", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d:\d\d(\.\d+)?)(,?[ T].*)?",
    re.I,
)


def by_name(name: str) -> str | None:
    """Why a column called `name` is no feature in any table, if it is not."""
    if _INDEX.fullmatch(name):
        return "row id"
    return "identifier" if _FLOW_FIELD.fullmatch(key(name)) else None


def by_values(name: str, column: Column, target: str, labelings: Iterable[Column]) -> str | None:
    """Why `column` is no feature, if it is not. `labelings` are the labels as written and as classes."""
    if column.categories is None:
        reason = "timestamp" if _tells_time(name, column.values) else None
        reason = reason or ("row id" if _counts_rows(name, column.values) else None)
    else:
        reason = _identifies(column.categories, len(column.values))
    if reason is None and any(_copies_label(name, column, target, labels) for labels in labelings):
        return "copy of the label"
    return reason


def _tells_time(name: str, values: np.ndarray) -> bool:
    if not _TIME_NAME.search(key(name)):
        return False
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    return any(start <= least <= most <= end for start, end in _TIME_RANGES)


def _counts_rows(name: str, values: np.ndarray) -> bool:
    named = bool(_ID_NAME.search(name))
    head = values[:1000][~np.isnan(values[:1000])]
    if not len(head) or (head % 1).any() or len(np.unique(head)) < len(head) / 4:
        return False
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    if np.count_nonzero(steps == 1) > 0.95 * len(steps) >= EVIDENCE / 2:
        return True
    if named:
        return len(np.unique(values)) > len(values) / 2
    if len(values) < EVIDENCE:
        return False
    dense = np.ptp(values) < 2 * len(values)
    return bool((steps > 0).all() or (steps < 0).all() or (dense and len(np.unique(values)) > 0.98 * len(values)))


def _identifies(categories: tuple[str, ...], rows: int) -> str | None:
    sample = [category for category in categories[:200] if category not in ("", "-")]
    for reason, pattern in (("address", _ADDRESS), ("timestamp", _TIME)):
        if sum(bool(pattern.fullmatch(category)) for category in sample) > 0.8 * len(sample):
            return reason
    return "row id or free text" if len(categories) >= max(EVIDENCE, 0.8 * rows) else None


def _copies_label(name: str, column: Column, target: str, labels: Column) -> bool:
    """Whether `column` is the label in another spelling, or a finer or coarser label.

    A feature may rightly decide the label too, so only an exact one-to-one match is enough by itself.
    A column that is named like a label, or holds its words, needs near agreement in one direction.
    """
    classes = labels.categories or ()
    shares_words = any(
        is_normal(word) or (word in classes and len(word) > 3) for word in (column.categories or ())[:200]
    )
    suspect = shares_words or bool(_LABEL_NAME.search(key(name))) or (len(target) > 2 and key(target) in key(name))
    most = min(1000, len(labels.values) // 5) if suspect else len(classes) + 1
    if len(labels.values) < EVIDENCE or len(classes) < 2:
        return False
    # Most columns are cleared by a sample, which saves sorting them.
    for step in (len(labels.values) // 2000 + 1, 1):
        found, codes = np.unique(column.values[::step], return_inverse=True)
        if len(found) > max(most, len(classes) + 1):
            return False
        pairs = np.bincount(codes * len(classes) + labels.values[::step], minlength=len(found) * len(classes))
        pairs = pairs.reshape(len(found), len(classes))
        missing = np.isnan(found) if column.categories is None else np.array([not column.categories[i] for i in found])
        present = pairs[~missing]
        exact = ((present > 0).sum(0) <= 1).all() and ((present > 0).sum(1) <= 1).all()
        if not exact and not suspect:
            return False
    if exact and len(present) > 1 and present.sum() > pairs.sum() / 2:
        return True
    return suspect and len(found) > 1 and (_explains(pairs) or _explains(pairs.T))


def _explains(pairs: np.ndarray) -> bool:
    """Whether knowing the row of this table of counts removes 98% of the errors in guessing the column."""
    errors = pairs.sum() - pairs.max(axis=1).sum()
    return bool(errors <= 0.02 * (pairs.sum() - pairs.sum(axis=0).max()))
