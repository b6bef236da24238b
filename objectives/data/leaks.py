"""Detecting columns that leak the label, or that only identify rows."""

import re
from collections.abc import Iterable

import numpy as np

from objectives.data.clocks import is_time_column, is_time_text
from objectives.data.columns import Column
from objectives.data.names import is_quantity_name, name_key
from objectives.data.normal import is_normal

MIN_ROWS = 20
"""With fewer rows than this, any column may look like an id or like the label by chance."""

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|level_0")
_END = r"(l4|ipv[46]|ip|tcp|udp)?(src|source|dst|dest|destination)"
_PORT_NAME = re.compile(rf"{_END}port|[sd]s?port|id(orig|resp)p")
_HOST_NAME = re.compile(rf"{_END}(ip|addr|address|mac)(addr|address)?|id(orig|resp)h|flowid")
_ID_NAME = re.compile(r"(?i:(^|[\W_])u{0,2}id|^(row|record)?[\W_]?(id|idx|index|no\.?|nr|number|row|#))$|[a-z]I[dD]$")
_LABEL_NAME = re.compile(r"label|class|target|attack|categor|family|verdict|malicious|threat|outcome")
_ADDRESS = re.compile(r"(\d{1,3}\.){3}\d{1,3}(:\d+)?|([0-9a-f]{0,4}:){5,7}[0-9a-f]{0,4}|[0-9a-f:]*::[0-9a-f:]*", re.I)


def is_network_id_name(name: str) -> bool:
    """Whether `name` is that of a port, a host or a flow. The column's values must still confirm it."""
    return bool(_PORT_NAME.fullmatch(name_key(name)) or _HOST_NAME.fullmatch(name_key(name)))


def identifier_reason(name: str, column: Column) -> str | None:
    """Return "identifier", "address" or "timestamp" if `column` is one. A table's first rows are enough."""
    if is_network_id_name(name) and _holds_identifiers(name, column):
        return "identifier"
    if column.categories is None:
        return "timestamp" if is_time_column(name, column.values) else None
    sample = [word for word in column.categories[:200] if not re.fullmatch(r"-?\d*\.?\d*", word)]
    for reason, matches in (("address", _ADDRESS.fullmatch), ("timestamp", is_time_text)):
        if sum(bool(matches(word)) for word in sample) > 0.8 * len(sample):
            return reason
    return None


def reason_to_drop(name: str, column: Column, target: str, labelings: Iterable[Column]) -> str | None:
    """Return why `column` is not a feature, or None. `labelings` are the labels as written and as classes."""
    if reason := identifier_reason(name, column):
        return reason
    if column.categories is None and _is_row_number(name, column.values):
        return "row id"
    if column.categories and len(column.categories) >= max(MIN_ROWS, 0.8 * len(column.values)):
        return "row id or free text"
    if any(_copies_label(name, column, target, labels) for labels in labelings):
        return "copy of the label"
    return None


def _holds_identifiers(name: str, column: Column) -> bool:
    if column.categories is not None:  # Golf is no port, and Rotterdam no address.
        sample = column.categories[:200]
        return 2 * sum(bool(re.search(r"\d", word)) for word in sample) > len(sample)
    values = column.values[~np.isnan(column.values)]
    if not len(values) or (values % 1).any():
        return False
    # Small numbers under the name sport are codes for sports.
    return bool(values.max() > MIN_ROWS) if name_key(name) == "sport" else True


def _is_row_number(name: str, values: np.ndarray) -> bool:
    """Whether `values` number the rows, even with gaps, restarts or a shuffle."""
    head = values[:1000][~np.isnan(values[:1000])]
    if not len(head) or (head % 1).any():
        return False
    if _SAVED_INDEX.fullmatch(name):
        return True
    different = len(np.unique(head)) / len(head)
    named = bool(_ID_NAME.search(name))
    if different < 0.25 or (is_quantity_name(name) and not named):
        return False
    if not named and different < 0.9 and np.mean(np.diff(head) > 0) < 0.9:
        return False  # Most columns are cleared by their first rows.
    values = values[~np.isnan(values)].astype(np.float64)
    steps = np.diff(values)
    if named:
        return len(np.unique(values)) > len(values) / 2 or bool(np.mean(steps > 0) > 0.9)
    if np.count_nonzero(steps == 1) > 0.95 * len(steps) >= MIN_ROWS / 2:
        return True
    if len(values) < MIN_ROWS:
        return False
    span = np.ptp(values) + 1
    is_ordered = max(np.mean(steps > 0), np.mean(steps < 0)) > 0.98
    starts_at_zero = 0 <= values.min() < 10 * span / len(values)
    if is_ordered and ((starts_at_zero and steps.all()) or np.mean(steps == steps[0]) > 0.95):
        return True
    # A measurement would repeat this many values by chance. An index, whatever was filtered from it, repeats none.
    chance_repeats = len(values) + span * np.expm1(-len(values) / span)
    if chance_repeats < (5 if is_ordered else 10) or (not is_ordered and span > 100 * len(values)):
        return False
    return bool(len(values) - len(np.unique(values)) <= 0.1 * chance_repeats)


def _copies_label(name: str, column: Column, target: str, labels: Column) -> bool:
    """Whether `column` is the label in another spelling, or a finer or coarser label.

    A feature may rightly decide the label too, so only an exact one-to-one match is enough by itself.
    A column that is named like a label, or holds its words, needs near agreement in one direction.
    """
    classes = labels.categories or ()
    shares_words = any(
        is_normal(word) or (word in classes and len(word) > 3) for word in (column.categories or ())[:200]
    )
    suspect = (
        shares_words
        or bool(_LABEL_NAME.search(name_key(name)))
        or (len(target) > 2 and name_key(target) in name_key(name))
    )
    most = min(1000, len(labels.values) // 5) if suspect else len(classes) + 1
    if len(labels.values) < MIN_ROWS or len(classes) < 2:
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
