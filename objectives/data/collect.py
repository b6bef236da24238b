"""Collects the cells and labels of a table's files, batch by batch."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import polars as pl

from objectives.data import limits
from objectives.data.cells import MISSING, Cells, distinct_cells, is_readable
from objectives.data.columns import Column
from objectives.data.declarations import Layout
from objectives.data.labels import MAYBE_MISSING, NOT_CLASSES, is_missing, normalize_label
from objectives.data.names import Names, short_list
from objectives.data.read import SourceTable
from searchspaces.errors import UsageError

_TOTAL = re.compile(r"\s*((grand )?totals?|sum(me)?|gesamt|итого|всего)\W*", re.IGNORECASE)


def find_columns(table: SourceTable, wanted: Iterable[str]) -> dict[str, str]:
    """Return the table's own spelling of each of the `wanted` names."""
    names = Names(table.columns)
    found = {name: names.find(name) or "" for name in wanted}
    if absent := [repr(name) for name, spelling in found.items() if not spelling]:
        raise UsageError(
            f"Column {short_list(absent)} is missing from {table.name}, which has {short_list(table.columns)}. "
            "Every file needs the columns that are trained on."
        )
    return found


def _hashes(cells: pl.Series) -> np.ndarray:
    text = cells.alias("cells").cast(pl.String).str.strip_chars().str.strip_suffix(".0")
    return (text.hash().to_numpy() >> 12).astype(np.float64)


class Rows:
    """Collects the rows that have a label, and counts the others."""

    def __init__(self, features: Iterable[str], target: str, time: str | None, layout: Layout | None):
        self.cells = {name: Cells() for name in features}
        self.ids: dict[str, list[np.ndarray]] = {}
        """Columns of which only hashes are kept, which is much quicker. One that a file lacks is removed."""
        self.time = time
        self.times: list[pl.Series] = []
        """The cells of the column `time`, as they were read."""
        self.count = 0
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []
        self._target = target
        self._layout = layout
        self._classes: Mapping[str, str] | None = None
        if layout:  # A blank means normal among attacks' names, but not in a column of 0 and 1.
            self._classes = layout.classes if Names([target]).find(*layout.multiclass) else {}
        self._spellings = {"": -1}
        self._labels: list[np.ndarray] = []

    def read(
        self, tables: Iterable[SourceTable], on_first_batch: Callable[[pl.DataFrame, str], None] | None = None
    ) -> None:
        """Adds the tables' rows.

        `on_first_batch` is called with the first batch and its decimal mark, before that batch is added. It may
        change `cells` and `ids`.
        """
        before = self.count
        names: list[str] = []
        for table in tables:
            label = self._label_column(table)
            found = find_columns(table, [*self.cells, *filter(None, [self.time])])
            table_names = Names(table.columns)
            for cells in self.cells.values():
                cells.reserve(round(1.2 * table.expected_rows))
            for batch in table.batches([label, *filter(None, map(table_names.find, self.ids))], False):
                batch = self._without_totals(batch, label)
                labelled = self._add_labels(batch[label])
                limits.check_shape(table.name, self.count, len(found))
                batch = batch if labelled.all() else batch.filter(labelled)
                if on_first_batch and not names and batch.height:
                    on_first_batch(batch, table.decimal)
                    on_first_batch = None
                for name, cells in self.cells.items():
                    cells.add(batch[found[name]], table.decimal)
                for name in list(self.ids):
                    if (own := table_names.find(name)) and is_readable(batch[own]):
                        self.ids[name].append(_hashes(batch[own]))
                    else:
                        del self.ids[name]
                if self.time:
                    self.times.append(batch[found[self.time]])
            self.skipped += table.skipped
            self.notes += [note for note in table.notes if note not in self.notes]
            names.append(table.name)
        if names and self.count == before:
            cause = f"no rows with a value in {self._target!r}" if self.skipped["unlabelled"] else "no rows"
            raise UsageError(f"There are {cause} in {short_list(names, 3)}.")

    def labels(self) -> Column:
        return Column(np.concatenate(self._labels), tuple(name for name, code in self._spellings.items() if code >= 0))

    def id_column(self, name: str) -> Column:
        """A column of `ids`, as numbers that are equal where its cells are."""
        return Column(np.concatenate(self.ids[name]))

    def _label_column(self, table: SourceTable) -> str:
        """Files of one layout may name their label differently: 'label' in one, 'class' in the next."""
        layout = self._layout
        target = self._target
        aliases = layout.binary if layout and layout.binary == layout.multiclass else ()
        return table.target or Names(table.columns).find(target, *aliases) or find_columns(table, [target])[target]

    def _without_totals(self, batch: pl.DataFrame, label: str) -> pl.DataFrame:
        """`batch` without a last row of totals, whose sum of the labels would be a class."""
        if batch.is_empty() or not re.fullmatch(r"[-\d.,]+", str(batch[label][-1])):
            return batch
        first = batch.to_series(0).alias("cells")
        if not _TOTAL.fullmatch(str(first[-1])) or (first == first[-1]).sum() > 1:
            return batch
        self.skipped["totals"] += 1
        return batch.head(-1)

    def _add_labels(self, cells: pl.Series) -> np.ndarray:
        """Keep the labels, and return which rows have one."""
        text, which = distinct_cells(cells, MISSING if self._layout else MISSING - MAYBE_MISSING)
        names = [normalize_label(word, self._classes) for word in text]
        known = self._spellings
        counts = Counter(dict.fromkeys(known, 0))
        for name, count in zip(names, np.bincount(which, minlength=len(names)), strict=True):
            counts[name] += count
        del counts[""]
        classes = max(known.values()) + 1
        for name in dict.fromkeys(name for name in names if name not in known):
            is_gap = name.lower() in MAYBE_MISSING and is_missing(name, counts)
            if is_gap:
                known[name] = -1
            else:
                known[name] = classes
                classes += 1
        limits.check(f"The target {self._target!r}", classes, "classes", NOT_CLASSES)
        codes = np.array([known[name] for name in names], np.int32)
        labelled = (codes >= 0)[which]
        self._labels.append(codes[which][labelled])
        self.count += len(self._labels[-1])
        self.skipped += Counter(unlabelled=len(labelled) - len(self._labels[-1]))
        return labelled
