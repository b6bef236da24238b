"""From sources to one cleaned table, with notes on everything that was dropped or replaced."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from objectives.data import groups, leaks, times
from objectives.data.cells import Cells, is_readable
from objectives.data.collect import Rows
from objectives.data.columns import Column
from objectives.data.declarations import Layout, find_layout, layouts
from objectives.data.decode import Decoder
from objectives.data.labels import check_target, classify
from objectives.data.locate import Sources
from objectives.data.names import USUAL_TARGETS, Names, short_list, unique_names
from objectives.data.options import DataOptions
from objectives.data.read import SourceTable, open_tables
from objectives.data.repeats import first_rows
from objectives.data.table import CleanTable
from searchspaces.errors import UsageError

_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\W\d_][^\d\s]{0,5}")
_SAMPLE_ROWS = 500
_ID_REASON = "an id that repeats and fixes the label"


def clean(sources: Sources, options: DataOptions) -> CleanTable:
    """Read the sources. Only the training data decides which columns are kept, and what types they have."""
    named = options.target if isinstance(options.target, str) else None
    expected = [named] if named else USUAL_TARGETS
    decoder = Decoder(options.encoding)
    remaining = open_tables(sources.train, [name for name in expected if not name.isdigit()], decoder)
    first = next(remaining)
    cleaner = _Cleaner(first, named, options, decoder)
    cleaner.read_training(chain([first], remaining))
    cleaner.read_held_out(sources.validation)
    validation = cleaner.rows.count - cleaner.training
    cleaner.read_held_out(sources.test)
    return cleaner.table(validation)


class _Cleaner:
    """Decides what each column is for, first by the options and the layout, and then by the training rows."""

    def __init__(self, first: SourceTable, named: str | None, options: DataOptions, decoder: Decoder) -> None:
        self._decoder = decoder
        self._first = first
        self._options = options
        self._layout = find_layout(first.columns, layouts())
        self._as_published = bool(self._layout and self._layout.as_published)
        self._target, self._task = _target(first, self._layout, named, options.task)
        names = Names(first.columns)
        self._kept = {names.require(name, "column to keep") for name in options.keep}
        self._group = options.group and names.require(options.group, "group column")
        time = options.time and names.require(options.time, "time column")
        splitting = dict.fromkeys(filter(None, [self._group, time]), "used to split")
        dropped = _declared_drops(first, self._layout) | splitting
        self._dropped = {name: reason for name, reason in dropped.items() if name not in self._kept}
        self._dropped |= {names.require(name, "column to drop"): "on request" for name in options.drop}
        if self._dropped.pop(self._target, None) in ("on request", "used to split"):
            raise UsageError(f"{self._target!r} is the target, so it cannot be in drop, group or time.")
        features = [name for name in first.columns if name != self._target and name not in self._dropped]
        self.rows = Rows(features, self._target, time, self._layout)
        # Dropping a patient's id does not make that patient's rows differ, so such a column is still looked at.
        ids = [] if self._as_published else [name for name in self._dropped if groups.is_id_name(name)]
        self.rows.ids = {name: [] for name in ([self._group] if self._group else ids)}
        self.training = 0
        self._numeric: dict[str, bool] = {}
        self._word_columns: dict[str, str] = {}
        self._groups: np.ndarray | None = None
        self._notes: list[str] = []

    def read_training(self, tables: Iterable[SourceTable]) -> None:
        rows = self.rows
        rows.read(tables, self._drop_early)
        self.training = rows.count
        self._numeric = {name: cells.is_numeric() for name, cells in rows.cells.items()}
        labels = rows.labels()
        check_target(self._target, labels, self._task)
        classes = classify(labels, rows.count, self._task, self._layout, self._options.normal, self._target).labels
        columns = self._columns(rows.cells)
        candidates = [name for name in columns if name not in self._kept]
        for name in candidates:
            reason = _useless_reason(name, columns) or leaks.reason_to_drop(
                name, columns[name], self._target, (labels, classes)
            )
            if reason := reason or self._add_word_column(name):
                self._dropped[name] = reason
        features = {name: columns[name] for name in candidates if name not in self._dropped}
        if derived := _derived_column(
            features, self._layout or _layout_by_shape(self._first.columns, self._target, columns)
        ):
            self._dropped[derived] = "derived from the label"
        if not self._as_published:
            self._find_group({name: column for name, column in columns.items() if self._may_be_id(name)}, classes)
        self._groups = self._read_groups()
        is_pooled = self._options.split == "pooled"  # Only then are the test file's rows split too.
        splitting = self._group if is_pooled else None
        rows.cells = {
            name: cells for name, cells in rows.cells.items() if name not in self._dropped or name == splitting
        }
        rows.ids = {name: hashes for name, hashes in rows.ids.items() if name == splitting}
        rows.time = rows.time if is_pooled else None

    def read_held_out(self, items: Iterable[Any]) -> None:
        expected = [name for name in [self._target, *self.rows.cells] if not name.isdigit()]
        self.rows.read(open_tables(items, expected, self._decoder))

    def table(self, validation: int) -> CleanTable:
        rows = self.rows
        options = self._options
        columns = self._columns(name for name in rows.cells if name not in self._dropped)
        plain_numbers = [name for name in columns if self._numeric[name] and name not in self._word_columns.values()]
        non_numbers = dict.fromkeys(word for name in plain_numbers for word in rows.cells[name].non_numbers()[:3])
        dropped = {name: self._dropped[name] for name in self._first.columns if name in self._dropped}
        notes = list(
            _cleaning_notes(dropped, rows.skipped, {name: columns[name] for name in plain_numbers}, non_numbers)
        )
        word_columns = {name: source for name, source in self._word_columns.items() if source in columns}
        columns |= {name: rows.cells[source].word_column() for name, source in word_columns.items()}
        if word_columns:
            notes.append(
                f"Numbers and words both occur in {short_list(word_columns.values())}. Each kind is a feature."
            )
        if code_page := self._decoder.code_page:
            notes.append(f"The text is not in UTF-8, and was read as {code_page}. The option encoding names another.")
        classes = classify(rows.labels(), self.training, self._task, self._layout, options.normal, self._target)
        ranks = None
        if options.time:
            ranks = times.time_ranks(options.time, pl.concat(_one_type(rows.times)), self._first.decimal)
        return CleanTable(
            columns=columns,
            labels=classes.labels,
            normal=classes.normal,
            target=self._target,
            header=self._first.columns,
            training=self.training,
            validation=validation,
            groups=self._read_groups() if options.split == "pooled" else self._groups,
            times=ranks,
            word_columns=word_columns,
            code_page=self._decoder.for_new_rows(),
            layout=self._layout,
            dropped=dropped,
            notes=[*classes.notes, *self._notes, *rows.notes, *notes],
        )

    def _columns(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: self.rows.cells[name].column(self._numeric[name]) for name in names}

    def _drop_early(self, batch: pl.DataFrame, decimal: str) -> None:
        """Drops the times and identifiers that the first rows show, since collecting their text would be slow."""
        for name in [name for name in self.rows.cells if name not in self._kept]:
            if not is_readable(batch[name]) or (batch[name].dtype.is_numeric() and not leaks.is_network_id_name(name)):
                continue
            cells = Cells()
            cells.add(batch[name].alias("cells")[:: batch.height // _SAMPLE_ROWS + 1], decimal)
            reason = leaks.identifier_reason(name, cells.column(cells.is_numeric()))
            if reason and (reason == "identifier" or not cells.is_numeric()):
                self._dropped[name] = reason
                del self.rows.cells[name]
                if not self._as_published and not self._group and (reason == "address" or groups.is_id_name(name)):
                    self.rows.ids[name] = []

    def _read_groups(self) -> np.ndarray | None:
        """For each row so far, the number of the first row of its group."""
        if not self._group:
            return None
        if self._group in self.rows.ids:
            return first_rows(self.rows.id_column(self._group).values)
        if self._group in self.rows.cells:
            return first_rows(self.rows.cells[self._group].column(numeric=False).values)
        raise UsageError(f"The group column {self._group!r} is missing from a file, or holds lists or objects.")

    def _add_word_column(self, name: str) -> str | None:
        """Add a feature for the words among a column's numbers, or return a reason to drop the column."""
        cells = self.rows.cells[name]
        if self._as_published or not self._numeric[name] or not cells.has_many_words():
            return None
        words = cells.word_column()
        if reason := leaks.identifier_reason("", words):  # A few dates are numbers that a spreadsheet has changed.
            return reason if np.count_nonzero(words.values) > 0.2 * len(words.values) else None
        self._word_columns[unique_names([*self._first.columns, f"{name} (words)"])[-1]] = name
        return None

    def _may_be_id(self, name: str) -> bool:
        is_likely = groups.is_id_name(name) or self._dropped.get(name) in (None, "address", "row id")
        return is_likely and name not in self._kept

    def _find_group(self, columns: Mapping[str, Column], classes: Column) -> None:
        """Drops the ids that fix the label, and splits by one of them unless the options say how to split."""
        known = {name: self.rows.id_column(name) for name in self.rows.ids if name != self._group}
        ids = groups.find_ids(columns, known, classes.values)
        usable = [name for name, codes in ids.items() if groups.can_split(codes, classes.values)]
        for name in ids:
            if name in usable[:1] or groups.is_id_name(name):
                self._dropped.setdefault(name, _ID_REASON)
        if usable and not self._group and not self._options.time:
            self._group = usable[0]
            self._notes.append(
                f"Rows with the same {self._group} stay on one side of the split, as it fixes their label. "
                "If it is a feature, name it in keep."
            )
        elif not self._group and (ignored := [name for name in ids if name in self._dropped]):
            self._notes.append(
                f"{ignored[0]} fixes the label, and its rows can be on both sides of the split. "
                f"To score on unseen ones, set group={ignored[0]}."
            )


def _one_type(batches: list[pl.Series]) -> list[pl.Series]:
    is_uniform = len({batch.dtype for batch in batches}) == 1
    return batches if is_uniform else [batch.cast(pl.String) for batch in batches]


def _target(table: SourceTable, layout: Layout | None, named: str | None, task: str | None) -> tuple[str, str | None]:
    """The label column, and the task: binary for an intrusion set unless a finer label is named."""
    names = Names(table.columns)
    if named and table.target:
        raise UsageError(f"The labels were given twice: as y in (x, y), and as target={named!r}. Leave one out.")
    target = names.require(named, "target column") if named else table.target
    if layout:
        task = task or ("multiclass" if named and target != names.find(*layout.binary) else "binary")
        target = target or names.find(*(layout.binary if task == "binary" else layout.multiclass))
    else:
        target = target or names.find(*USUAL_TARGETS) or table.usual_target
    if target is None:
        raise UsageError(
            f"Which column of {table.name} is the label? Name it: --set target=NAME, or target= in Python. "
            f"The columns are {short_list(table.columns, 100)}."
        )
    return target, task


def _declared_drops(table: SourceTable, layout: Layout | None) -> dict[str, str]:
    """The columns that the layout says to drop, with the reasons."""
    if not layout:
        return {}
    names = Names(table.columns)
    dropped: dict[str, str] = {}
    for reason, declared in (
        ("identifier", layout.identifiers),
        ("derived from the label", layout.derived),
        ("another label", layout.binary + layout.multiclass),
    ):
        dropped |= dict.fromkeys(filter(None, map(names.find, declared)), reason)
    return dropped


def _layout_by_shape(header: list[str], target: str, columns: Mapping[str, Column]) -> Layout | None:
    """The layout that a table has, judged by its width and its first cells, though its columns have other names."""
    first = [columns[name] for name in header[:4] if name in columns]
    row = " ".join(column.categories[column.values[0]] if column.categories else "0" for column in first)
    alike = (layout for layout in layouts() if len(layout.header) == len(header) and header[-2] == target)
    return next((layout for layout in alike if re.match(layout.first_cells, row, re.IGNORECASE)), None)


def _derived_column(columns: Mapping[str, Column], layout: Layout | None) -> str | None:
    """A column beyond the layout's features whose values are those of its derived column, whatever its name."""
    if not layout or not layout.derived_range or len(columns) <= len(layout.header) - 2:
        return None
    known = Names(layout.header)
    allowed = np.r_[layout.derived_range[0] : layout.derived_range[1] + 1]
    others = (name for name in reversed(list(columns)) if not known.find(name) and columns[name].categories is None)
    return next((name for name in others if np.isin(columns[name].values, allowed).mean() > 0.99), None)


def _useless_reason(name: str, columns: Mapping[str, Column]) -> str | None:
    """Why a column adds nothing, if it does not. Raises if it holds quantities that cannot be read."""
    column = columns[name]
    original = re.sub(r"\.\d+$", "", name)
    if original != name and original in columns and columns[original].digest() == column.digest():
        return f"repeat of {original}"
    if column.categories is None:
        return "empty" if np.isnan(column.values[0]) and np.isnan(column.values).all() else None
    quantities = [word for word in column.categories[:200] if _WITH_UNIT.fullmatch(word)]
    if len(quantities) > max(leaks.MIN_ROWS, 0.9 * len(column.categories[:200])):
        raise UsageError(
            f"Column {name!r} holds numbers with units, such as {quantities[0]!r}. "
            "Remove the units, or name the column in drop, or in keep to read it as categories."
        )
    return None


def _cleaning_notes(
    dropped: Mapping[str, str], skipped: Counter[str], numeric: Mapping[str, Column], non_numbers: Iterable[str]
) -> Iterator[str]:
    for reason in dict.fromkeys(dropped.values()):
        yield f"Dropped {short_list((name for name in dropped if dropped[name] == reason), 12)}: {reason}."
    if skipped:
        yield f"Skipped rows: {', '.join(f'{count:,} {kind}' for kind, count in sorted(skipped.items()))}."
    missing_counts = +Counter(
        {name: int(np.count_nonzero(np.isnan(column.values))) for name, column in numeric.items()}
    )
    if missing_counts:
        examples = short_list((repr(word[:20]) for word in non_numbers), 4)
        yield (
            f"Imputed {missing_counts.total():,} missing or unreadable numbers{examples and f' ({examples})'}: "
            f"{short_list((f'{count:,} in {name}' for name, count in missing_counts.most_common()), 4)}."
        )
