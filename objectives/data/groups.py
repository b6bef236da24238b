"""Detecting ids that repeat and fix the label, such as a patient's. A model would memorize each individual."""

import re
from collections.abc import Mapping

import numpy as np

from objectives.data.columns import Column, row_hashes
from objectives.data.names import is_quantity_name, words_in_name

FEWEST_GROUPS = 3
"""A class needs this many groups to have some on each side of the split."""
MANY_IDS = 100

_OWNER = re.compile(
    r"u{0,2}id|guid|ip|mac|(src|dst|source|dest|destination)(ip|mac|addr)|flowid|serial|imei|mrn"
    r"|(patient|subject|participant|person|user|customer|client|account|member"
    r"|student|speaker|author|driver|device|sensor|machine|host|node|vehicle|session|household|unit)(id|name|no|nr)?"
)
_QUALIFIERS = {"no", "nr", "num", "number", "name", "code", "key", "hash", "addr", "address"}


def is_id_name(name: str) -> bool:
    """Whether `name` is such as patient, device_id or 'Serial No', and not such as device_type."""
    words = [word for word in words_in_name(name) if word not in _QUALIFIERS]
    return bool(_OWNER.fullmatch(words[-1]) or words[0] == "id") if words else "name" in words_in_name(name)


def find_ids(columns: Mapping[str, Column], known: Mapping[str, Column], labels: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that are repeating ids and fix the label, as codes. The best one to split by is first.

    `known` are further columns, which are known to hold ids or addresses.
    """
    found = []
    for name, column in {**columns, **known}.items():
        named = name in known or is_id_name(name)
        codes = _id_codes(name, column, labels, named)
        if codes is not None and (named or _are_individuals(name, codes, columns, labels)):
            found.append(((not named and column.categories is None, codes.max()), name, codes))
    return {name: codes for _, name, codes in sorted(found, key=lambda item: item[0])}


def can_split(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly all rows, and two classes or more, are spread over enough groups to split by."""
    pairs = np.unique(codes.astype(np.int64) * (labels.max() + 1) + labels)
    spread = np.bincount(pairs % (labels.max() + 1)) >= FEWEST_GROUPS
    return bool(spread.sum() > 1 and spread[labels].mean() > 0.95)


def _id_codes(name: str, column: Column, labels: np.ndarray, named: bool) -> np.ndarray | None:
    values = column.values
    step = len(labels) // 5000 + 1
    if column.categories is None and not _may_be_ids(name, values[::step], named):
        return None
    # Words without digits, such as services or countries, are more often a feature than a list of people.
    is_code = column.categories is None or all(re.search(r"\d|^$", word) for word in column.categories[:50])
    fewest = 20 if is_code else MANY_IDS
    if named:
        fewest = 2 * FEWEST_GROUPS
    found, codes = np.unique(values[::step], return_inverse=True)
    if len(found) < fewest or _agreement(codes, labels[::step], default=1) < 0.3:
        return None  # Most columns are cleared by a sample, which saves sorting them.
    if len(found) > 1000 and step > 1:  # Too few rows of each id were in that sample, so take all rows of some ids.
        chosen = values <= found[len(found) // 20]
        if _agreement(np.unique(values[chosen], return_inverse=True)[1], labels[chosen], default=1) < 0.3:
            return None
    found, codes = np.unique(values, return_inverse=True)
    sizes = np.bincount(codes)
    if sizes[sizes > 1].sum() < len(values) / 2 or sizes.max() > len(values) / (2 if named else 4):
        return None
    if _agreement(codes, labels, default=0) < (0.5 if named else 0.7):
        return None
    if column.categories is None and not named:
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


def _may_be_ids(name: str, sample: np.ndarray, named: bool) -> bool:
    """Ids are whole numbers. They are spread evenly, where sizes and counts crowd at their low end."""
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample) or (sample != np.round(sample)).any():
        return False
    least, middle, most = sample[[0, len(sample) // 2, len(sample) * 99 // 100]]
    return named or (not is_quantity_name(name) and bool(middle - least > 0.25 * (most - least)))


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
