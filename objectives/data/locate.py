"""From the options `data`, `validation_data` and `test_data` to files, or to tables in memory."""

import os
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from objectives.cache_folder import cache_folder
from objectives.data import limits
from objectives.data.declarations import Dataset, datasets
from objectives.data.fetch import fetch
from objectives.data.names import name_key, short_list
from objectives.data.options import DataOptions
from searchspaces.errors import UsageError

TABLE_SUFFIXES = {".csv", ".tsv", ".arff", ".parquet", ".pq", ".gz", ".bz2", ".xz", ".zip"}
PLAIN_SUFFIXES = {".txt", ".data", ".log", ".labeled"}


@dataclass(frozen=True)
class Sources:
    """Where the rows are. Each item is a `Path` or a table in memory."""

    train: list[Any]
    test: list[Any]
    notes: tuple[str, ...] = ()
    validation: list[Any] = field(default_factory=list)


def locate(options: DataOptions) -> Sources:
    """The rows that the options' split needs, downloaded first if they must and can be."""
    data = options.data
    wants_test = options.split in ("official", "pooled")
    if not isinstance(options.target, str | None):
        if isinstance(data, str | os.PathLike | tuple):
            raise UsageError("target must be a column's name, unless data is a DataFrame or an array.")
        data = (data, options.target)
    sources = _sources(data, wants_test and options.test_data is None)
    if options.test_data is not None:
        if options.split == "random":
            raise UsageError("split=random would ignore test_data. Leave one out, or use split=pooled.")
        sources = _longer_file_trains(Sources(sources.train, _held_out(options.test_data)))
    if wants_test and not sources.test:
        raise UsageError(
            f"split={options.split} needs a training file and a test file, and there is only one. "
            "Add the other, give it as test_data, or use split=random."
        )
    if options.split == "random":
        sources = replace(sources, test=[])
    if options.validation_data is not None:
        sources = replace(sources, validation=_held_out(options.validation_data))
    files = [item for item in sources.train + sources.validation + sources.test if isinstance(item, Path)]
    limits.check("The data", sum(path.stat().st_size for path in files), "bytes")
    return sources


def expand_source(data: Any) -> list[Any]:
    """Return a list of the file `data`, of the tables in the folder `data`, or of the table in memory."""
    if not isinstance(data, str | os.PathLike):
        return [data]
    path = Path(data).expanduser()
    if path.is_file():
        return [path]
    if not path.is_dir():
        names = sorted(datasets())
        nearest = get_close_matches(str(data).lower(), names, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise UsageError(
            f"There is no file, folder or data set {str(data)!r}. {hint}The data sets are {short_list(names, 20)}."
        )
    files = _matching(path, ("*",))
    # Beside CSV files, a .txt is a README, and a workbook is their source or their description.
    for suffixes in (TABLE_SUFFIXES, {".xlsx"}, PLAIN_SUFFIXES):
        if tables := [file for file in files if file.suffix.lower() in suffixes]:
            return tables
    raise UsageError(f"The folder {path} holds no CSV, TSV, ARFF, Parquet or Excel file. Name the file itself.")


def locate_dataset(name: str, dataset: Dataset, wants_test: bool) -> Sources:
    """A data set's files: from `$HPO_DATA_DIR/name`, else from the cache, which downloads fill."""
    if dataset.load:
        return Sources([dataset.load()], [])
    cached = cache_folder() / name
    root = os.environ.get("HPO_DATA_DIR")
    own = Path(root).expanduser() / name if root else cached
    sources = _in_folder(own, dataset)
    if root and sources.train and (sources.test or not wants_test or not dataset.downloads):
        return sources
    stored = _in_folder(cached, dataset)
    if not stored.train or (dataset.test and not stored.test):
        for download in dataset.downloads:
            fetch(download, cached)
        stored = _in_folder(cached, dataset)
    if not stored.train:
        raise UsageError(
            f"{name} is not in {own}, and it cannot be downloaded for you. "
            f"Get {dataset.source or dataset.train[0]} and put the data in that folder, "
            f"or in $HPO_DATA_DIR/{name}, or give its path in place of the name."
        )
    return replace(stored, train=sources.train) if root and sources.train else stored


def _sources(data: Any, wants_test: bool) -> Sources:
    if not isinstance(data, str | os.PathLike):
        return Sources([data], [])
    known = datasets()
    path = Path(data).expanduser()
    for name, dataset in known.items():
        if data == name or (name_key(str(data)) == name_key(name) and path.name == data and not path.exists()):
            return locate_dataset(name, dataset, wants_test)
    for dataset in known.values():
        # A publisher's folder also holds subsets and descriptions, which must not be read as more rows.
        if path.is_dir() and dataset.test and (sources := _in_folder(path, dataset)).train:
            return sources
    return Sources(expand_source(data), [])


def _held_out(data: Any) -> list[Any]:
    """The rows of `test_data` or `validation_data`. A data set gives its test file, or all of it if it has none."""
    sources = _sources(data, wants_test=True)
    return sources.test or sources.train


def _in_folder(folder: Path, dataset: Dataset) -> Sources:
    train, test = _matching(folder, dataset.train), _matching(folder, dataset.test)
    if not dataset.larger_is_train or not test:
        return Sources(train, test)
    if not train:
        return Sources(test, [], (f"Only {test[0].name} is at hand, so there is no official split.",))
    if train[0].name != dataset.train[0]:  # The test file was drawn from these rows.
        return Sources(train, [])
    return _longer_file_trains(Sources(train, test))


def _longer_file_trains(sources: Sources) -> Sources:
    """Exchange the training and test files of a data set whose publisher has swapped their names."""
    names = [item.name if isinstance(item, Path) else None for item in sources.train + sources.test]
    if any(known.larger_is_train and names == [known.train[0], known.test[0]] for known in datasets().values()):
        train, test = (path.read_bytes().count(b"\n") for path in sources.train + sources.test)
        if train < test:
            return Sources(sources.test, sources.train, ("The files' names are swapped: the longer one trains.",))
    return sources


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    for pattern in patterns:
        if files := [path for path in folder.glob(pattern) if path.is_file() and path.name[0] not in ".~"]:
            return sorted(files)
    return []
