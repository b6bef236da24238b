"""Ids that repeat and fix the label, such as a patient's or a device's. A model would learn who is who."""

import re
from collections.abc import Mapping

import numpy as np

from objectives.data.columns import Column, row_hashes
from objectives.data.names import names_a_quantity, tokens

FEWEST_GROUPS = 3
"""A class needs this many groups to have some on each side of the split."""
MANY_IDS = 100

_OWNER = re.compile(
    r"u{0,2}id|guid|ip|mac|serial|imei|mrn|(patient|subject|participant|person|user|customer|client|account|member"
    r"|student|speaker|author|driver|device|sensor|machine|host|node|vehicle|session|household|unit)(id|name|no|nr)?"
)
_QUALIFIERS = {"no", "nr", "num", "number", "name", "code", "key", "hash", "addr", "address"}


def names_an_id(name: str) -> bool:
    """Whether `name` is such as patient, device_id or 'Serial No', and not such as device_type."""
    words = [word for word in tokens(name) if word not in _QUALIFIERS]
    return bool(_OWNER.fullmatch(words[-1]) or words[0] == "id") if words else "name" in tokens(name)


def find_ids(columns: Mapping[str, Column], labels: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that are repeating ids and fix the label, as codes. The best one to split by is first."""
    found = {name: _id_codes(name, column, labels) for name, column in columns.items()}
    ids = {
        name: codes
        for name, codes in found.items()
        if codes is not None and (names_an_id(name) or _are_individuals(name, codes, columns, labels))
    }
    return dict(sorted(ids.items(), key=lambda item: (not is_plain_id(item[0], columns[item[0]]), item[1].max())))


def is_plain_id(name: str, column: Column) -> bool:
    """Whether a column that `find_ids` gave cannot be a measurement."""
    return names_an_id(name) or column.categories is not None


def can_split(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly all rows, and two classes or more, are spread over enough groups to split by."""
    pairs = np.unique(codes.astype(np.int64) * (labels.max() + 1) + labels)
    spread = np.bincount(pairs % (labels.max() + 1)) >= FEWEST_GROUPS
    return bool(spread.sum() > 1 and spread[labels].mean() > 0.95)


def _id_codes(name: str, column: Column, labels: np.ndarray) -> np.ndarray | None:
    named, values, step = names_an_id(name), column.values, len(labels) // 5000 + 1
    if column.categories is None and not _may_be_ids(name, values[::step]):
        return None
    # Words without digits, such as services or countries, are more often a feature than a list of people.
    is_code = column.categories is None or all(re.search(r"\d|^$", word) for word in column.categories[:50])
    fewest = 2 * FEWEST_GROUPS if named else 20 if is_code else MANY_IDS
    found, codes = np.unique(values[::step], return_inverse=True)
    if len(found) < fewest or _agreement(codes, labels[::step], default=1) < 0.3:
        return None  # Most columns are cleared by a sample, which saves sorting them.
    found, codes = np.unique(values, return_inverse=True)
    sizes = np.bincount(codes)
    if sizes[sizes > 1].sum() < len(values) / 2 or sizes.max() > len(values) / (2 if named else 4):
        return None
    if _agreement(codes, labels, default=0) < (0.5 if named else 0.7):
        return None
    if not is_plain_id(name, column):
        # A measurement may fix the label too, but then values that are next to each other mostly share it.
        label_of = np.empty(len(found), np.int32)
        label_of[codes] = labels
        if np.mean(label_of[1:] != label_of[:-1]) < 0.6 * _disagreement(label_of):
            return None
    return codes


def _are_individuals(name: str, codes: np.ndarray, columns: Mapping[str, Column], labels: np.ndarray) -> bool:
    """Whether codes under a name that says nothing stand for individuals, and not for states or kinds of something.

    They do if the table's rows differ, and the codes are very many or the rows of each are alike in a measurement.
    """
    if len(labels) >= 5 * len(np.unique(row_hashes(columns.values(), len(labels)))):
        return False
    others = (column.values for other, column in columns.items() if other != name and column.categories is None)
    return codes.max() + 1 >= MANY_IDS or any(_spread(values, codes) < _spread(values, labels) / 2 for values in others)


def _spread(values: np.ndarray, codes: np.ndarray) -> float:
    """The mean distance of `values` from the mean of those with the same code."""
    values = np.nan_to_num(values.astype(np.float64))
    means = np.bincount(codes, values) / np.maximum(np.bincount(codes), 1)
    return float(np.abs(values - means[codes]).mean())


def _may_be_ids(name: str, sample: np.ndarray) -> bool:
    """Ids are whole numbers. They are spread evenly, where sizes and counts crowd at their low end."""
    sample = sample[~np.isnan(sample)]
    if not len(sample) or (sample % 1).any():
        return False
    if names_an_id(name):
        return True
    least, middle, most = np.percentile(sample, [0, 50, 99])
    return not names_a_quantity(name) and bool(middle - least > 0.25 * (most - least))


def _agreement(codes: np.ndarray, labels: np.ndarray, default: float) -> float:
    """1 if two rows with the same code always share their label, and 0 if no more often than any two rows do.

    Every code counts once. The result is `default` if too few codes repeat.
    """
    sizes = np.bincount(codes)
    repeated = sizes[codes] > 1
    if np.count_nonzero(sizes > 1) < 5 or not np.ptp(labels[repeated]):
        return default
    codes, labels, width = codes[repeated], labels[repeated], int(labels.max()) + 1
    pairs, counts = np.unique(codes.astype(np.int64) * width + labels, return_counts=True)
    size = sizes[pairs // width]
    differing = (counts / size * (size - counts) / (size - 1)).sum() / np.count_nonzero(sizes > 1)
    shares = np.bincount(pairs % width, counts / size) / np.count_nonzero(sizes > 1)
    return float(1 - differing / (1 - shares @ shares))


def _disagreement(labels: np.ndarray) -> float:
    """The chance that two of `labels`, drawn at random, differ."""
    shares = np.bincount(labels) / len(labels)
    return float(1 - shares @ shares)
