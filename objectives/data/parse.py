"""From blocks of delimited text to batches of rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from objectives.data import limits
from objectives.data.dialect import Dialect
from searchspaces.errors import UsageError


def whole_rows(name: str, blocks: Iterable[bytes], dialect: Dialect) -> Iterator[bytes]:
    """`blocks`, joined where one ends inside a quoted cell."""
    held = b""
    for block in blocks:
        held += block
        if _has_quoted_cell(held, dialect) and held.count(dialect.quote.encode()) % 2:
            held, block = _cut_at_last_row(held, dialect)
            limits.check(name, len(held), "bytes in one row", "Look for a quote that is never closed.")
        else:
            held, block = b"", held
        if block:
            yield block
    if held:
        yield held


def _cut_at_last_row(block: bytes, dialect: Dialect) -> tuple[bytes, bytes]:
    """The unfinished last row of `block`, and the rows before it."""
    end = len(block)
    quotes = 1
    while end and quotes % 2:
        start = block.rfind(b"\n", 0, end - 1) + 1
        quotes += block.count(dialect.quote.encode(), start, end)
        end = start
    return block[end:], block[:end]


def _has_quoted_cell(block: bytes, dialect: Dialect) -> bool:
    """Whether some cell starts with a quote, which one inside a cell, as in 5" disk, does not."""
    quote = dialect.quote.encode()
    starts = (b"\n", dialect.separator.encode(), dialect.separator.encode() + b" ")
    return quote in block and (block.startswith(quote) or any(start + quote in block for start in starts))


def parse_block(name: str, block: bytes, line: int, dialect: Dialect, schema: Mapping[str, Any]) -> pl.DataFrame:
    quoted = _has_quoted_cell(block, dialect)
    padded = quoted and f"{dialect.separator} {dialect.quote}".encode() in block
    attempts = [schema, dict.fromkeys(schema, pl.String)]
    if dialect.decimal == "," and (b"." in block or dialect.separator == ","):
        del attempts[0]  # Polars would take a point between thousands for a decimal mark.
    for types in () if padded else attempts:
        try:
            return pl.read_csv(
                block,
                has_header=False,
                schema=types,
                separator=dialect.separator,
                quote_char=dialect.quote if quoted else None,
                decimal_comma=dialect.decimal == "," and types is schema,
                comment_prefix=dialect.comment,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            continue
    return _parse_irregular(name, block, line, dialect, list(schema))


def _parse_irregular(name: str, block: bytes, line: int, dialect: Dialect, columns: list[str]) -> pl.DataFrame:
    """Rows that Polars does not take (stray quotes, spare separators), or the line that is at fault."""
    text = io.StringIO(block.decode(errors="replace"), newline="")
    reader = csv.reader(text, delimiter=dialect.separator, quotechar=dialect.quote, skipinitialspace=True, strict=True)
    rows = []
    start = line
    try:
        for row in reader:
            if not (dialect.comment and row and row[0].startswith(dialect.comment)):
                if any(cell.strip() for cell in row[len(columns) :]):
                    raise csv.Error(f"it has {len(row)} cells, and the table has {len(columns)} columns")
                rows.append([cell or None for cell in row[: len(columns)]] + [None] * (len(columns) - len(row)))
            start = line + reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"Cannot read line {start:,} of {name}: {error}. Check that line's separators and quotes."
        ) from error
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")


def lines_with_separators(block: bytes, dialect: Dialect, skipped: Counter[str]) -> bytes:
    """`block` without the lines that hold no separator."""
    quote, separator = (re.escape(mark.encode()) for mark in (dialect.quote, dialect.separator))
    cell = (
        rb"(?<![^%s\n ])(?:%s[^%s]*%s)+" % (separator, quote, quote, quote)
        if _has_quoted_cell(block, dialect)
        else b"(?!)"
    )

    def sift(match: re.Match[bytes]) -> bytes:
        if match[1] and match[1].strip():
            skipped["title or comment"] += 1
        return match[2] or b""

    return re.sub(rb"(?m)^((?:%s|[^%s\n])*+\n)|((?:%s|[^%s\n]++|.)*+\n)" % (cell, separator, cell, quote), sift, block)


def data_rows(batch: pl.DataFrame, dialect: Dialect, skipped: Counter[str], keep_empty: bool) -> pl.DataFrame:
    """`batch` without blank rows, remarks and further copies of the header."""
    if any(cells.dtype == pl.Float64 and not cells.has_nulls() for cells in batch[:, 1:]):
        return batch
    texts = [pl.nth(i).cast(pl.String).str.strip_chars().fill_null("") for i in range(batch.width)]
    alone = pl.all_horizontal(not keep_empty, *(text == "" for text in texts[1:]))
    is_remark = texts[0].str.starts_with("#") if batch.width < 3 else texts[0].cast(pl.Float64, strict=False).is_null()
    header = zip(texts, dialect.header or (), strict=False)
    kinds = batch.select(
        pl.when(alone & (texts[0] == ""))
        .then(pl.lit("blank"))
        .when((alone & is_remark) | (texts[0].str.starts_with("# ") & (texts[-1] == "")))
        .then(pl.lit("title or comment"))
        .when(pl.all_horizontal(bool(dialect.header), *(t.str.strip_prefix("\ufeff") == cell for t, cell in header)))
        .then(pl.lit("repeated header"))
    ).to_series()
    skipped.update(dict(kinds.drop_nulls().value_counts().rows()))
    return batch.filter(kinds.is_null())
