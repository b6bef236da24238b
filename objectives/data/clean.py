"""From sources to one cleaned table, with an account of everything that was dropped or replaced."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from objectives.data import leaks, limits
from objectives.data.cache import text_hash
from objectives.data.cells import Cells, words
from objectives.data.columns import Column
from objectives.data.declarations import Layout, layouts, recognise
from objectives.data.labels import classify, tidy
from objectives.data.locate import Sources
from objectives.data.names import USUAL_TARGETS, Names, some
from objectives.data.options import DataOptions
from objectives.data.read import Part, parts
from searchspaces.errors import UsageError

_QUANTITY = re.compile(r"[-+]?\d[\d.,]* ?[^\W\d_][^\d\s]{0,5}")


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    labels: Column
    target: str
    header: list[str]
    """The first file's columns in its own order, dropped ones and the target included."""
    training: int
    """How many rows came from the training data. Those of a separate test file follow them."""
    layout: Layout | None
    dropped: dict[str, str]
    notes: list[str]

    def fingerprint(self, ordered: bool = False) -> str:
        """A hash of the cleaned values, whatever the columns' names and, unless `ordered`, their order."""
        classes = tuple(name.casefold() for name in self.labels.categories or ())
        digests = [column.digest() for column in self.columns.values()]
        digests = digests if ordered else sorted(digests)
        return text_hash(digests, Column(self.labels.values, classes).digest(), self.training)

    def problem(self, pooled: bool) -> str | None:
        """Why nothing can be trained on this table, if that is so."""
        present = np.flatnonzero(np.bincount(self.labels.values[: None if pooled else self.training]))
        if len(present) < 2:
            name = (self.labels.categories or ())[present[0]]
            or_task = " or task=multiclass" if name == "attack" else ""
            return (
                f"The target {self.target!r} has only one class, {name!r}. "
                f"Add rows of another class, or choose another target{or_task}."
            )
        if not self.columns:
            reasons = some(f"{name} ({reason})" for name, reason in self.dropped.items()) or "nothing"
            return f"No column is left to learn from, after dropping {reasons}. The option keep restores one."
        return None


def clean(sources: Sources, options: DataOptions) -> Table:
    """Read the sources. The test file has no say in which columns are kept, or in what they hold."""
    named = options.target if isinstance(options.target, str) else None
    expected = [named] if named else USUAL_TARGETS
    remaining = parts(sources.train, [name for name in expected if not name.isdigit()])
    first = next(remaining)
    layout, names = recognise(first.columns, layouts()), Names(first.columns)
    target, task = _target(first, layout, named, options.task)
    kept = {names.require(name, "column to keep") for name in options.keep}
    dropped = {name: reason for name, reason in _known_drops(first, layout).items() if name not in kept}
    dropped |= {names.require(name, "column to drop"): "on request" for name in options.drop}
    if dropped.pop(target, None) == "on request":
        raise UsageError(f"{target!r} is the target, so it cannot be in drop.")

    rows = _Rows([name for name in first.columns if name != target and name not in dropped], target, layout)
    rows.read(chain([first], remaining))
    training, numeric = rows.count, {name: cells.is_numeric() for name, cells in rows.cells.items()}
    _check_labels(target, rows.labels())
    dropped |= _suspects(rows.columns(numeric), kept, target, rows.labels(), task, layout)
    rows.cells = {name: cells for name, cells in rows.cells.items() if name not in dropped}
    rows.read(parts(sources.test, [name for name in [target, *rows.cells] if not name.isdigit()]))

    columns = rows.columns(numeric)
    strays = dict.fromkeys(word for name in columns if numeric[name] for word in rows.cells[name].strays()[:3])
    labels, merged = classify(rows.labels(), training, task, layout)
    dropped = {name: dropped[name] for name in first.columns if name in dropped}
    notes = [*_account(dropped, rows.skipped, columns, strays), *merged]
    return Table(columns, labels, target, first.columns, training, layout, dropped, notes)


def _target(part: Part, layout: Layout | None, named: str | None, task: str | None) -> tuple[str, str | None]:
    """The label column, and the task: binary for an intrusion set unless a finer label is named."""
    names = Names(part.columns)
    if named and part.target:
        raise UsageError(f"The labels were given twice: as y in (x, y), and as target={named!r}. Leave one out.")
    target = names.require(named, "target column") if named else part.target
    if layout:
        task = task or ("multiclass" if named and target != names.find(*layout.binary) else "binary")
        target = target or names.find(*(layout.binary if task == "binary" else layout.multiclass))
    else:
        target = target or names.find(*USUAL_TARGETS) or part.usual_target
    if target is None:
        raise UsageError(
            f"Which column of {part.name} is the label? Name it: --set target=NAME, or target= in Python. "
            f"The columns are {some(part.columns, 100)}."
        )
    return target, task


def _known_drops(part: Part, layout: Layout | None) -> dict[str, str]:
    """The columns that go by their name alone, with the reasons."""
    dropped = {name: reason for name in part.columns if (reason := leaks.by_name(name))}
    if layout:
        names = Names(part.columns)
        for reason, declared in (
            ("identifier", layout.identifiers),
            ("derived from the label", layout.derived),
            ("another label", layout.binary + layout.multiclass),
        ):
            dropped |= dict.fromkeys(filter(None, map(names.find, declared)), reason)
    return dropped


def find_columns(part: Part, wanted: Iterable[str]) -> dict[str, str]:
    """The part's own spelling of each of the `wanted` names."""
    names = Names(part.columns)
    found = {name: names.find(name) or "" for name in wanted}
    if absent := [repr(name) for name, theirs in found.items() if not theirs]:
        raise UsageError(
            f"Column {some(absent)} is missing from {part.name}, which has {some(part.columns)}. "
            "Every file needs the columns that are trained on."
        )
    return found


class _Rows:
    """Collects the features and labels of the rows that have a label, and counts the others."""

    def __init__(self, features: list[str], target: str, layout: Layout | None):
        self.cells = {name: Cells() for name in features}
        self.count = 0
        self.skipped: Counter[str] = Counter()
        self._target, self._layout = target, layout
        self._classes: Mapping[str, str] | None = None
        if layout:  # A blank means normal among attacks' names, but not in a column of 0 and 1.
            self._classes = layout.classes if Names([target]).find(*layout.multiclass) else {}
        self._spellings = {"": -1}
        self._labels: list[np.ndarray] = []

    def read(self, tables: Iterable[Part]) -> None:
        before, names = self.count, []
        for part in tables:
            label, found = self._label_column(part), find_columns(part, self.cells)
            for batch in part.batches([label], False):
                labelled = self._add_labels(batch[label])
                limits.check_shape(part.name, self.count, len(found))
                batch = batch if labelled.all() else batch.filter(labelled)
                for name, theirs in found.items():
                    self.cells[name].add(batch[theirs], part.decimal)
            self.skipped += part.skipped
            names.append(part.name)
        if names and self.count == before:
            cause = f"no rows with a value in {self._target!r}" if self.skipped["unlabelled"] else "no rows"
            raise UsageError(f"There are {cause} in {some(names, 3)}.")

    def columns(self, numeric: Mapping[str, bool]) -> dict[str, Column]:
        return {name: cells.column(numeric[name]) for name, cells in self.cells.items()}

    def labels(self) -> Column:
        return Column(np.concatenate(self._labels), tuple(self._spellings)[1:])

    def _label_column(self, part: Part) -> str:
        """Files of one layout may name their label differently: 'label' in one, 'class' in the next."""
        layout, target = self._layout, self._target
        aliases = layout.binary if layout and layout.binary == layout.multiclass else ()
        return part.target or Names(part.columns).find(target, *aliases) or find_columns(part, [target])[target]

    def _add_labels(self, cells: pl.Series) -> np.ndarray:
        """Keep the labels, and return which rows have one."""
        text, which = words(cells)
        known = self._spellings
        codes = np.array([known.setdefault(tidy(word, self._classes), len(known) - 1) for word in text], np.int32)
        limits.check(f"The target {self._target!r}", len(known) - 1, "classes", "Choose a column of labels.")
        labelled = (codes >= 0)[which]
        self._labels.append(codes[which][labelled])
        self.count += len(self._labels[-1])
        self.skipped += Counter(unlabelled=len(labelled) - len(self._labels[-1]))
        return labelled


def _suspects(
    columns: Mapping[str, Column], kept: set[str], target: str, labels: Column, task: str | None, layout: Layout | None
) -> dict[str, str]:
    """The columns that go because of what they hold, with the reasons."""
    labelings = (labels, classify(labels, len(labels.values), task, layout)[0])
    reasons = {
        name: _useless(name, columns) or leaks.by_values(name, column, target, labelings)
        for name, column in columns.items()
        if name not in kept
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _check_labels(target: str, labels: Column) -> None:
    found, rows = labels.categories or (), len(labels.values)
    fractions = sum(bool(re.fullmatch(r"-?\d*[.,]\d+", label)) for label in found)
    if len(found) > max(leaks.EVIDENCE, 0.8 * rows) or fractions > leaks.EVIDENCE:
        raise UsageError(
            f"The target {target!r} has {len(found):,} different values in {rows:,} rows ({some(found, 3)}), "
            "so it is a measurement or an id. Choose a column of class labels."
        )


def _useless(name: str, columns: Mapping[str, Column]) -> str | None:
    """Why a column adds nothing, if it does not. Raises if it holds quantities that cannot be read."""
    column, original = columns[name], re.sub(r"\.\d+$", "", name)
    if original != name and original in columns and columns[original].digest() == column.digest():
        return f"repeat of {original}"
    if column.categories is None:
        return "empty" if np.isnan(column.values[0]) and np.isnan(column.values).all() else None
    quantities = [word for word in column.categories[:200] if _QUANTITY.fullmatch(word)]
    if len(quantities) > max(leaks.EVIDENCE, 0.9 * len(column.categories[:200])):
        raise UsageError(
            f"Column {name!r} holds numbers with units, such as {quantities[0]!r}. "
            "Remove the units, or name the column in drop, or in keep to read it as categories."
        )
    return None


def _account(
    dropped: Mapping[str, str], skipped: Counter[str], columns: Mapping[str, Column], strays: Iterable[str]
) -> Iterator[str]:
    for reason in dict.fromkeys(dropped.values()):
        yield f"Dropped {some((name for name in dropped if dropped[name] == reason), 12)}: {reason}."
    if skipped:
        yield f"Skipped rows: {', '.join(f'{count:,} {kind}' for kind, count in sorted(skipped.items()))}."
    numeric = {name: column.values for name, column in columns.items() if column.categories is None}
    gaps = +Counter({name: int(np.count_nonzero(np.isnan(values))) for name, values in numeric.items()})
    if gaps:
        examples = some((repr(word[:20]) for word in strays), 4)
        yield (
            f"Imputed {gaps.total():,} missing or unreadable numbers{examples and f' ({examples})'}: "
            f"{some((f'{count:,} in {name}' for name, count in gaps.most_common()), 4)}."
        )
    if garbled := [name for name, column in columns.items() if "\ufffd" in "".join(column.categories or ())]:
        yield f"Replaced bytes that are not UTF-8 in {some(garbled)}."
