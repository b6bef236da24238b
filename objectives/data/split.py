"""Which rows train, validate and test. Copies of a row never fall on both sides, nor do the rows of a group."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from objectives.data.columns import row_hashes
from objectives.data.groups import FEWEST_GROUPS
from objectives.data.options import DataOptions
from objectives.data.repeats import equal_by_chance, first_rows, unique_rows
from objectives.data.table import CleanTable
from searchspaces.errors import UsageError

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1 / (1 - TEST_SHARE)
"""Of the rows that the test split leaves."""
ENOUGH_ROWS = 50
ENOUGH_OF_A_CLASS = 5
"""With fewer validation rows than these, chance picks the winner, so trials are cross-validated."""
DEFAULT_FOLDS = 5
FEWEST_OWN_ROWS = 10
"""In `validation_data`."""

Fold = tuple[np.ndarray, np.ndarray]
"""The numbers of the training rows and of the validation rows."""


@dataclass(frozen=True, kw_only=True)
class Division:
    """Row numbers, each array in ascending order."""

    train: np.ndarray
    """With several folds, the rows of all of them."""
    folds: list[Fold]
    """There is one, unless trials are cross-validated."""
    test: np.ndarray
    kind: str
    duplicates: str
    """What was done with repeated rows. It is "drop" if none had to be kept together."""
    notes: list[str]


def divide(table: CleanTable, options: DataOptions, seed: int) -> Division:
    """Split the table as the options say."""
    labels = table.labels.values
    pooled = options.split == "pooled"
    table.check(pooled)
    pool = len(labels) if pooled else table.training
    own_validation = np.arange(table.training, table.training + table.validation)
    own_test = np.arange(pool + table.validation, len(labels))
    first_copy = first_rows(row_hashes(table.columns.values(), len(labels)))
    duplicates, rows, copies, notes = _handle_duplicates(table, first_copy[:pool], options.duplicates)
    for name, own in (("validation", own_validation), ("test", own_test)):
        if seen := int((first_copy[own] < pool).sum()):
            notes.append(f"The {name} set is scored whole; {seen:,} of its rows also occur in the training data.")
    if 0 < len(own_validation) < FEWEST_OWN_ROWS:
        raise UsageError(
            f"validation_data has {len(own_validation)} rows, so chance would pick the winner. "
            "Add rows, or leave it out to have the training rows cross-validated."
        )

    rng = np.random.default_rng(seed)
    splitter = _Splitter(table, rows, copies, rng, by_size=duplicates == "together" or table.groups is not None)
    rest, test = (rows, own_test) if len(own_test) else splitter.hold_out(rows, TEST_SHARE)
    train, validation = (rest, own_validation) if table.validation else splitter.hold_out(rest, VALIDATION_SHARE)
    count = options.folds or 1
    if not (options.folds or table.validation or table.as_published) and splitter.too_few(validation):
        count = DEFAULT_FOLDS
        notes.append(f"One validation split would be too small to pick a winner, so there are {count} folds.")

    train = _capped(rest if count > 1 else train, labels, options.rows, rng)
    folds = splitter.folds(train, count) if count > 1 else [(train, validation)]
    if cap := options.validation_rows or (options.rows or 0) // 2:
        folds = [(train, held[stratified_sample(labels[held], cap, rng)]) for train, held in folds]
    folds = [(train, held) for train, held in folds if len(held) and len(train) and np.ptp(labels[train])]
    if len(folds) < min(count, 2) or not len(test):
        raise UsageError(splitter.error_message())

    if not len(own_test) and (leaking := len(rows) - len(rest) - len(test)):
        notes.append(f"Left out {leaking:,} test rows that repeat a training row or belong to its group.")
    kind = "pooled" if pooled else splitter.kind
    if len(own_test):
        kind = "official"
    validating = sum(len(held) for _, held in folds)
    if count > 1:
        counts = f"{len(train):,} rows in {len(folds)} folds and {len(test):,} test rows"
    else:
        counts = f"{len(train):,} training, {validating:,} validation and {len(test):,} test rows"
    notes = [f"Split: {kind}, with {counts}.", *notes]
    return Division(train=train, folds=folds, test=test, kind=kind, duplicates=duplicates, notes=notes)


def _handle_duplicates(
    table: CleanTable, first_copy: np.ndarray, option: str | None
) -> tuple[str, np.ndarray, np.ndarray, list[str]]:
    """What is done with repeated rows, the rows that are used, the first copy of each row, and notes."""
    rows = np.arange(len(first_copy))
    labels = table.labels.values[: len(first_copy)]
    if option == "keep":
        note = "duplicates=keep: copies of a row can be on both sides of the split, so the scores leak."
        return "keep", rows, rows, [note]
    if option == "drop" or (option is None and table.as_published):
        kept = unique_rows(first_copy, labels)
        dropped = len(rows) - len(kept)
        notes = [f"Dropped {dropped:,} duplicate rows ({dropped / len(rows):.1%})."] if dropped else []
        return "drop", kept, first_copy, notes
    if np.array_equal(first_copy, rows):
        return "drop", rows, rows, []
    by_chance = equal_by_chance(first_copy, labels, table.columns.values())
    copies = np.where(by_chance, rows, first_copy)
    notes = []
    if count := int((copies != rows).sum()):
        notes.append(f"{count:,} rows repeat an earlier row. They all count, and stay on its side of the split.")
    if by_chance.any():
        notes.append(
            f"{by_chance.sum():,} rows have only {len(np.unique(first_copy[by_chance])):,} different sets of features, "
            "so they are taken for separate records that agree by chance, and are split one by one."
        )
    return "together", rows, copies, notes


def _capped(rows: np.ndarray, labels: np.ndarray, cap: int | None, rng: np.random.Generator) -> np.ndarray:
    if cap is None or not len(rows):
        return rows
    if cap < (classes := len(np.unique(labels[rows]))):
        raise UsageError(f"rows={cap} is too few for {classes} classes. Raise it.")
    return rows[stratified_sample(labels[rows], cap, rng)]


class _Splitter:
    """Holds rows out: the latest if the table has times, and else a stratified draw of whole units.

    A unit is a group, or else a row with its copies. It is known by the number of its first row.
    """

    def __init__(
        self, table: CleanTable, rows: np.ndarray, copies: np.ndarray, rng: np.random.Generator, by_size: bool
    ) -> None:
        self.kind = "random" if table.groups is None else "group"
        if table.times is not None:
            self.kind = "time"
        self._labels = table.labels.values
        self._times = table.times
        self._copies = copies
        self._units = copies if table.groups is None else table.groups
        self._rng = rng
        self._unit_count = len(self._units_of(rows))
        # A unit counts as its rarest class, so that the class is sure of a place in training.
        rarity = np.argsort(np.argsort(np.bincount(self._labels[rows]), kind="stable")).astype(np.int32)
        self._classes = np.full(len(copies), len(rarity), np.int32)
        np.minimum.at(self._classes, self._units[rows], rarity[self._labels[rows]])
        self._strata = self._classes
        if by_size:  # Large units are shared out apart from small ones, so that each side gets its share of rows.
            sizes = np.bincount(self._units[rows], minlength=len(copies))
            ratios = np.maximum(sizes / np.median(sizes[sizes > 0]), 1)
            self._strata = self._classes * 16 + (np.log2(ratios) // 2).astype(np.int32)

    def hold_out(self, rows: np.ndarray, share: float) -> Fold:
        """The rows that stay, and about `share` of them that are held out."""
        if not len(rows):
            return rows, rows
        if self._times is not None:
            earlier = self._before(rows, 1 - share)
            return self._without_leaks(rows[earlier], rows[~earlier])
        units = self._units_of(rows)
        staying = np.zeros(len(self._units), bool)
        staying[units] = stratified_sample(
            self._strata[units], len(units) - max(1, round(share * len(units))), self._rng
        )
        if self.kind == "group":  # Groups may be so few that a class's share of them rounds to none.
            for code in np.flatnonzero(np.bincount(self._classes[units]) >= FEWEST_GROUPS):
                if staying[own := units[self._classes[units] == code]].all():
                    staying[self._rng.choice(own)] = False
        stays = staying[self._units[rows]]
        return self._without_leaks(rows[stays], rows[~stays])

    def folds(self, rows: np.ndarray, count: int) -> list[Fold]:
        """Stratified folds. With times, each fold validates on the rows that follow its training rows."""
        if self._times is not None and len(rows):
            ends = [self._before(rows, part / (count + 1)) for part in range(1, count + 1)]
            periods = pairwise([*ends, np.ones(len(rows), bool)])
            return [self._without_leaks(rows[start], rows[end & ~start]) for start, end in periods]
        units = self._rng.permutation(self._units_of(rows))
        units = units[np.bincount(self._classes[units])[self._classes[units]] > 1]  # A class's only unit always trains.
        if len(units) < count:
            return []
        fold = np.full(len(self._units), -1)
        fold[units[np.argsort(self._strata[units], kind="stable")]] = np.arange(len(units)) % count
        fold = fold[self._units[rows]]
        return [self._without_leaks(rows[fold != number], rows[fold == number]) for number in range(count)]

    def too_few(self, validation: np.ndarray) -> bool:
        """Whether these rows are too few to tell trials apart."""
        second_class = np.sort(np.bincount(self._labels[validation], minlength=2))[-2]
        return len(self._units_of(validation)) < ENOUGH_ROWS or second_class < ENOUGH_OF_A_CLASS

    def error_message(self) -> str:
        if self.kind == "time":
            return (
                "The rows cannot be split by time: the earlier ones have only one class, or the later ones all share "
                "a time, a group or their features with earlier ones. Leave out time or group, or add rows."
            )
        what = "groups" if self.kind == "group" else "different rows"
        return (
            f"There are too few {what} ({self._unit_count:,}) to train on every class and "
            "still hold some out. Add rows, or lower folds if you have set it."
        )

    def _units_of(self, rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.bincount(self._units[rows]))

    def _before(self, rows: np.ndarray, share: float) -> np.ndarray:
        """A mask of the earliest `share` of `rows`, cut at the nearest change of time."""
        assert self._times is not None
        times, counts = np.unique(self._times[rows], return_counts=True)
        distances = np.abs(np.cumsum(counts)[: max(len(times) - 1, 1)] - share * len(rows))
        return self._times[rows] <= times[distances.argmin()]

    def _without_leaks(self, train: np.ndarray, held: np.ndarray) -> Fold:
        """The fold without the held-out rows that have a copy, or a row of their group, in training."""
        if self.kind == "random":  # copies were held out together
            return train, held
        for keys in (self._copies, self._units):
            trained = np.zeros(len(keys), bool)
            trained[keys[train]] = True
            held = held[~trained[keys[held]]]
        return train, held


def stratified_sample(strata: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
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
