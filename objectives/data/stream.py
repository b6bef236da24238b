"""Reading new rows for a fitted encoder: all of them, in order, and in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from objectives.data.cells import Cells
from objectives.data.collect import find_columns
from objectives.data.columns import Column, category_key
from objectives.data.decode import LOSSY, Decoder
from objectives.data.encode import Encoder
from objectives.data.locate import expand_source
from objectives.data.read import SourceTable, open_tables
from searchspaces.errors import UsageError

# The limits of one batch, once it is encoded.
MOST_ROWS = 2**15
MOST_CELLS = 2**22


def batches(
    encoder: Encoder,
    data: Any,
    header: Sequence[str],
    target: str,
    remarks: Counter[str],
    encoding: str | None = None,
) -> Iterator[tuple[dict[str, Column], np.ndarray]]:
    """Arguments for `encoder.transform`, from a file, folder, DataFrame or array.

    Columns may come in any order, and those that the encoder does not read are ignored. Columns without names
    are those of the training table's `header`, with or without its `target`. `remarks` counts the lines that are
    skipped, and the cells that say nothing to the model. `encoding` is that of a text file, if it is known.
    """
    numeric = encoder.inputs()
    step = max(1, min(MOST_ROWS, MOST_CELLS // len(encoder.features)))
    sources = {name: encoder.word_columns.get(name, name) for name in numeric}
    known = _categories(encoder)
    if encoding is None and not encoder.hexadecimal and "\ufffd" in str(encoder.to_dict()):
        encoding = LOSSY  # This model of format 1 knows its categories as they were garbled in training.
    decoder = Decoder(encoding, encoder.code_page)
    for table in open_tables(expand_source(data), [name for name in sources.values() if not name.isdigit()], decoder):
        own = dict(zip(_names(table, header, target), table.columns, strict=False))
        found = find_columns(replace(table, columns=list(own)), sources.values())
        for batch in table.batches((), True):
            if batch.is_empty():
                continue
            cells = {source: Cells(encoder.hexadecimal) for source in found}
            for source, spelling in found.items():
                cells[source].add(batch[own[spelling]], table.decimal)
            columns = {}
            for name, source in sources.items():
                column = cells[source].column(numeric[name]) if name == source else cells[source].word_column()
                if name in known and column.categories is not None:
                    new = np.array([category_key(category) not in known[name] for category in column.categories])
                    remarks[f"of an unknown category in {name}"] += int(new[column.values].sum())
                elif numeric[name] and name not in encoder.word_columns.values():
                    remarks[f"missing or unreadable in {name}"] += int(np.isnan(column.values).sum())
                columns[name] = column
            for start in range(0, batch.height, step):
                yield columns, np.arange(start, min(start + step, batch.height))
        remarks.update({f"skipped as {kind}": count for kind, count in table.skipped.items()})


def _categories(encoder: Encoder) -> dict[str, set[str]]:
    """The training rows' categories, for each column of which the encoder has them all."""
    known: dict[str, set[str]] = defaultdict(set)
    shares: dict[str, float] = defaultdict(float)
    for feature in encoder.features:
        known[feature.columns[0]].update(map(category_key, feature.categories))
        shares[feature.columns[0]] += feature.center if feature.kind == "flag" else 1
    return {name: categories for name, categories in known.items() if shares[name] > 1 - 1e-9}


def _names(table: SourceTable, header: Sequence[str], target: str) -> Sequence[str]:
    given = [name for name in table.columns if name != table.target]
    if given != [str(position) for position in range(len(given))]:
        return table.columns
    for names in (header, [name for name in header if name != target]):
        if len(names) == len(given):
            return given if set(header) - {target} <= set(given) else names
    if all(name.isdigit() for name in header if name != target):
        missing = f" Column {str(len(given))!r} is missing." if len(given) < len(header) else ""
    else:
        missing = " Add a header row."
    raise UsageError(
        f"There are {len(given)} columns without names in {table.name}, and the training table had "
        f"{len(header) - 1} and the label.{missing}"
    )
