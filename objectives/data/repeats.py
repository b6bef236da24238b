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


def unique_rows(first_copy: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the rows that repeat no earlier row and label. `first_copy` is `first_rows` of the features."""
    is_first = first_copy == np.arange(len(first_copy))
    relabelled = np.flatnonzero(labels != labels[first_copy])
    _, index = np.unique(first_copy[relabelled] * (labels.max() + 1) + labels[relabelled], return_index=True)
    is_first[relabelled[index]] = True
    return np.flatnonzero(is_first)


def equal_by_chance(first_copy: np.ndarray, labels: np.ndarray, columns: Iterable[Column]) -> np.ndarray:
    """A mask of the rows that repeat because their features can take few values, as a door's sensor does.

    Copies of one record share its label, so equal rows whose labels differ are evidence of separate records.
    New data will hold these same rows again, so it is no leak to have them on both sides of a split.
    """
    sizes = np.bincount(first_copy, minlength=len(first_copy))
    distinct_rows = np.flatnonzero(sizes)
    mixed = np.zeros(len(first_copy), bool)
    mixed[first_copy[labels != labels[first_copy]]] = True
    if len(first_copy) >= 5 * len(distinct_rows):
        levels = [len(np.unique(column.values[distinct_rows])) for column in columns]
        must_repeat = max(levels) <= FREQUENT and 5 * math.prod(levels) <= len(first_copy)
        if must_repeat or len(distinct_rows) <= 10 or mixed.sum() >= 0.1 * len(distinct_rows):
            return np.ones(len(first_copy), bool)
    return (mixed & (sizes >= FREQUENT))[first_copy]
