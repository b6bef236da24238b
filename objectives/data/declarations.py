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
    """A file that can be downloaded.

    Args:
        name: The name to save it under.
        url: Its address.
        sha256: The hash of its content, which is taken after decompressing if `name` ends in `.gz`.

    Example:
        >>> from objectives.data.declarations import Download
        >>> Download("flows.csv", "https://example.org/flows.csv", sha256="0" * 64).name
        'flows.csv'
    """

    name: str
    url: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns of an intrusion data set. Any file that has them is recognised, and cleaned accordingly.

    Args:
        name: The layout's name, for notes.
        signature: A table that has all of these columns is in this layout.
        binary: The label column for a binary task is the first of these that the table has. The others are dropped.
        multiclass: The same, for a multiclass task.
        identifiers: Columns that identify a host, a flow or a time. They are dropped.
        derived: Columns that were computed from the label. They are dropped.
        derived_range: The lowest and highest whole number in such a column. With it, the column is also found
            under another name.
        as_published: Whether the defaults are those of the data set's papers: each distinct row counts once, words
            among numbers are missing, and there are no groups or folds.
        classes: The class of each label. A label is looked up in lower case and without a final dot.
        sums: Features that the one-hot recipe adds, each the sum of two columns.
        header: The column names of a file that has none. The last two, the labels, may be absent.
        first_cells: A regular expression for the start of such a file's rows, with spaces between the cells.

    Example:
        >>> from objectives.data.declarations import Layout, find_layout
        >>> layout = Layout(name="Mine", signature=("bytes", "sensor"), binary=("alarm",), multiclass=("kind",))
        >>> find_layout(["Sensor", "Bytes", "alarm"], [layout]).name
        'Mine'
    """

    name: str
    signature: tuple[str, ...]
    binary: tuple[str, ...]
    multiclass: tuple[str, ...]
    identifiers: tuple[str, ...] = ()
    derived: tuple[str, ...] = ()
    derived_range: tuple[int, int] | None = None
    as_published: bool = False
    classes: Mapping[str, str] = field(default_factory=dict)
    sums: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    header: tuple[str, ...] = ()
    first_cells: str = ""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A data set that `data=NAME` finds, once it is registered in the entry point group `hpo.datasets`.

    Args:
        train: Glob patterns inside the data set's folder. The first that matches gives the training files.
        test: The same, for the test files.
        larger_is_train: Whether the two files' names cannot be trusted. Then the one with more rows, or the only
            one, is for training.
        layouts: The layouts that its files have.
        downloads: The files to download if they are missing.
        source: Which files to get and where, for when they cannot be downloaded.
        load: In place of files, a function that returns a DataFrame or `(x, y)`.

    Example:
        >>> from objectives.data.declarations import Dataset
        >>> from sklearn.datasets import load_iris
        >>> x, y = Dataset(load=lambda: load_iris(return_X_y=True)).load()
        >>> x.shape
        (150, 4)
    """

    train: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    larger_is_train: bool = False
    layouts: tuple[Layout, ...] = ()
    downloads: tuple[Download, ...] = ()
    source: str = ""
    load: Callable[[], Any] | None = None


@cache
def datasets() -> dict[str, Dataset]:
    return {entry.name: entry.load() for entry in entry_points(group="hpo.datasets")}


def layouts() -> list[Layout]:
    return [layout for _, dataset in sorted(datasets().items()) for layout in dataset.layouts]


def find_layout(columns: Sequence[str], known: Sequence[Layout]) -> Layout | None:
    names = Names(columns)
    return next((layout for layout in known if all(map(names.find, layout.signature))), None)


def header_for(row: Sequence[str], known: Sequence[Layout]) -> list[str] | None:
    """The column names of a known layout for a table that has none and starts with `row`."""
    for layout in known:
        fits = len(layout.header) - 2 <= len(row) <= len(layout.header)
        if fits and re.match(layout.first_cells, " ".join(cell.replace(" ", "") for cell in row), re.IGNORECASE):
            return list(layout.header[: len(row)])
    return None
