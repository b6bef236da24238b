"""Which rows train, validate and test. Rows with equal features never fall on both sides."""

from dataclasses import dataclass

import numpy as np

from objectives.data.options import DataOptions
from searchspaces.errors import UsageError

SHARES = {"test": 0.2, "validation": 0.1}


@dataclass(frozen=True)
class Division:
    """Row numbers, each array in ascending order."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    kind: str
    notes: list[str]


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


def divide(hashes: np.ndarray, labels: np.ndarray, training: int, options: DataOptions) -> Division:
    """Split rows by their features' `hashes`. Those after the first `training` are the official test set."""
    official = training < len(labels) and options.split != "pooled"
    pool = training if official else len(labels)
    rng = np.random.default_rng(options.split_seed)
    twins, notes = first_rows(hashes), []
    if options.duplicates == "keep":
        rows = groups = np.arange(pool)
        notes.append("duplicates=keep: copies of a row can be on both sides of the split, so the scores leak.")
    else:
        rows = originals(twins[:pool], labels[:pool])
        groups = twins[rows]
        if len(rows) < pool:
            notes.append(f"Dropped {pool - len(rows):,} duplicate rows ({1 - len(rows) / pool:.1%}).")

    # A group counts as its rarest class, so that the class is sure of a place in training.
    rarity = np.argsort(np.argsort(np.bincount(labels[rows]), kind="stable")).astype(np.int32)
    strata = np.full(pool, len(rarity), np.int32)
    np.minimum.at(strata, groups, rarity[labels[rows]])
    leaders = rows[groups == rows]
    side = np.zeros(pool, np.int8)
    for code, name in ((2, "test"), (1, "validation"))[official:]:
        share = SHARES[name] / (1 if name == "test" else 1 - SHARES["test"])
        staying = sample(strata[leaders], len(leaders) - max(1, round(share * len(leaders))), rng)
        side[leaders[~staying]] = code
        leaders = leaders[staying]
    train, validation, test = (rows[side[groups] == code] for code in range(3))
    if official:
        test = np.arange(training, len(labels))
        if seen := int((twins[training:] < training).sum()):
            notes.append(f"The test set is scored whole; {seen:,} of its rows also occur in the training data.")
    if not len(validation) or not len(test):
        raise UsageError(
            f"There are too few different rows ({len(rows):,}) to train on every class and "
            "still hold some out. Add rows."
        )

    if options.rows and options.rows < (classes := len(np.unique(labels[train]))):
        raise UsageError(f"rows={options.rows} is too few for {classes} classes. Raise it.")
    if options.rows:
        train = train[sample(labels[train], options.rows, rng)]
    if cap := options.validation_rows or (options.rows or 0) // 2:
        validation = validation[sample(labels[validation], cap, rng)]
    kind = "official" if official else "pooled" if training < len(labels) else "random"
    counts = f"{len(train):,} training, {len(validation):,} validation and {len(test):,} test rows"
    return Division(train, validation, test, kind, [f"Split: {kind}, with {counts}.", *notes])


def sample(strata: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of `size` random rows in the strata's proportions; more if that would leave a stratum out."""
    counts = np.bincount(strata)
    if size >= len(strata):
        return np.ones(len(strata), bool)
    exact = counts * size / len(strata)
    quota = np.maximum(exact.astype(int), counts > 0)
    while quota.sum() < size:
        quota[np.argmax(np.where(quota < counts, exact - quota, -np.inf))] += 1
    while quota.sum() > size and quota.max() > 1:
        quota[np.argmax(np.where(quota > 1, quota - exact, -np.inf))] -= 1
    members = np.split(np.argsort(strata.astype(np.int16), kind="stable"), np.cumsum(counts)[:-1])
    chosen = np.zeros(len(strata), bool)
    for rows, count in zip(members, quota, strict=True):
        chosen[rng.choice(rows, count, replace=False, shuffle=False)] = True
    return chosen
