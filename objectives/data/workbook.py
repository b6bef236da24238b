"""The table in a spreadsheet's workbook."""

import logging
from collections.abc import Collection
from pathlib import Path

import polars as pl

from objectives.data.dialect import SAMPLE_LINES, decimal_mark, find_header
from objectives.data.names import name_key, unique_names
from searchspaces.errors import UsageError


def read_workbook(path: Path, expected: Collection[str]) -> tuple[pl.DataFrame, str, list[str]]:
    """The first sheet with an `expected` column name, or else the first with a table.

    Returns the table, the decimal mark of the numbers that are stored as text, and notes.
    """
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.

    wanted = {name_key(name) for name in expected}
    try:
        book = fastexcel.read_excel(path.read_bytes())
        heads = {}
        for name in book.sheet_names:
            head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SAMPLE_LINES, dtypes="string").to_polars()
            rows = {line: [(cell or "").strip() for cell in row] for line, row in enumerate(head.rows())}
            if head.width > 1 and any(map(any, rows.values())):
                heads[name] = find_header({line: row for line, row in rows.items() if any(row)}, wanted)
        if not heads:
            raise UsageError(f"{path} has no sheet with a table of two or more columns.")
        name = max(heads, key=lambda name: any(name_key(cell) in wanted for cell in heads[name][0] or ()))
        header, start = heads[name]
        table = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        raise UsageError(f"Cannot read {path}: {str(error).splitlines()[0]}. Save it as .xlsx or as CSV.") from error
    table.columns = unique_names(
        [*header, *[""] * table.width][: table.width] if header else map(str, range(table.width))
    )
    table = table.filter(~pl.all_horizontal(pl.all().is_null()))
    text = table.select(pl.col(pl.String)).head(SAMPLE_LINES).fill_null("")
    decimal = decimal_mark(str(path), [list(row) for row in text.rows()], ";")
    return table, decimal, [f"Read only the sheet {name!r} of the workbook."] if len(heads) > 1 else []
