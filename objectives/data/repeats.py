"""Rows with equal features: copies of one record, or separate records that agree by chance."""

import math
from collections.abc import Iterable

import numpy as np

from objectives.data.columns import Column

FREQUENT = 20
"""This many equal rows with different labels are separate records, whatever the rest of the table is like."""


def first_rows(hashes: np.ndarray) -> np.ndarray:
    """For each row, the number of the first row with the same hash."""
    order = np.argsort(hashes)
    starts = np.flatnonzero(np.r_[True, hashes[order[1:]] != hashes[order[:-1]]])
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    return first


def originals(twins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows that repeat no earlier row. `twins` is `first_rows` of the features."""
    is_first = twins == np.arange(len(twins))
    relabelled = np.flatnonzero(labels != labels[twins])
    _, index = np.unique(twins[relabelled] * (labels.max() + 1) + labels[relabelled], return_index=True)
    is_first[relabelled[index]] = True
    return np.flatnonzero(is_first)


def equal_by_chance(twins: np.ndarray, labels: np.ndarray, columns: Iterable[Column]) -> np.ndarray:
    """A mask of the rows that repeat because their features can take few values, as a door's sensor does.

    Copies of one record share its label, so equal rows whose labels differ are evidence of separate records.
    New data will hold these same rows again, so it is no leak to have them on both sides of a split.
    """
    sizes = np.bincount(twins, minlength=len(twins))
    distinct = np.flatnonzero(sizes)
    mixed = np.zeros(len(twins), bool)
    mixed[twins[labels != labels[twins]]] = True
    if len(twins) >= 5 * len(distinct):
        levels = [len(np.unique(column.values[distinct])) for column in columns]
        must_repeat = max(levels) <= FREQUENT and 5 * math.prod(levels) <= len(twins)
        if must_repeat or len(distinct) <= 10 or mixed.sum() >= 0.1 * len(distinct):
            return np.ones(len(twins), bool)
    return (mixed & (sizes >= FREQUENT))[twins]
