"""How a data set is declared. Declarations are found through the entry point group `hpo.datasets`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from objectives.data.names import Names


@dataclass(frozen=True)
class Download:
    """A pinned file. `sha256` is the hash of its content, uncompressed if `name` ends in `.gz`."""

    name: str
    url: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns of an intrusion data set, by which any file that has them is recognised."""

    name: str
    signature: tuple[str, ...]
    """A table that has all of these columns is in this layout."""
    binary: tuple[str, ...]
    multiclass: tuple[str, ...]
    """The label column for each task: the first of these that the table has. The others are dropped."""
    identifiers: tuple[str, ...] = ()
    derived: tuple[str, ...] = ()
    """Columns that were worked out from the label."""
    derived_range: tuple[int, int] | None = None
    """The whole numbers that such a column holds, by which one more column than the `header`'s features is known."""
    as_published: bool = False
    """Whether the defaults are those of the data set's papers: each distinct row counts once, words among numbers
    are missing, and there are no groups or folds."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """The class of a label, which is looked up in lower case and without a final dot."""
    sums: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Features that the one-hot recipe adds, each the sum of two columns."""
    header: tuple[str, ...] = ()
    """The column names of a file that has none. The last two, the labels, may be absent."""
    first_cells: str = ""
    """A regular expression for the start of such a file's rows, with spaces between the cells."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A named data set: its files, or a function `load` that returns a DataFrame or `(x, y)`."""

    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    """Glob patterns inside the data set's folder. The first that matches gives the files."""
    larger_is_train: bool = False
    """The two files' names cannot be trusted: the one with more rows, or the only one, is for training."""
    layouts: tuple[Layout, ...] = ()
    downloads: tuple[Download, ...] = ()
    source: str = ""
    """Which files to get and where, for when they cannot be downloaded."""
    load: Callable[[], Any] | None = None


@cache
def datasets() -> dict[str, Dataset]:
    return {entry.name: entry.load() for entry in entry_points(group="hpo.datasets")}


def layouts() -> list[Layout]:
    return [layout for _, dataset in sorted(datasets().items()) for layout in dataset.layouts]


def recognise(columns: Sequence[str], known: Sequence[Layout]) -> Layout | None:
    names = Names(columns)
    return next((layout for layout in known if all(map(names.find, layout.signature))), None)


def header_for(row: Sequence[str], known: Sequence[Layout]) -> list[str] | None:
    """The column names of a known layout for a table that has none and starts with `row`."""
    for layout in known:
        fits = len(layout.header) - 2 <= len(row) <= len(layout.header)
        if fits and re.match(layout.first_cells, " ".join(cell.replace(" ", "") for cell in row), re.IGNORECASE):
            return list(layout.header[: len(row)])
    return None
