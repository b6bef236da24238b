"""Files and tables in memory, read in batches by Polars.

A batch's columns are numbers where that was quick and certain, and otherwise still text.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from objectives.data import limits
from objectives.data.declarations import Layout, header_for, layouts
from objectives.data.decode import Decoder
from objectives.data.dialect import Dialect, sniff
from objectives.data.locate import PLAIN_SUFFIXES, TABLE_SUFFIXES
from objectives.data.names import unique_names
from objectives.data.workbook import read_workbook
from searchspaces.errors import UsageError

BLOCK_BYTES = 2**23
BATCH_CELLS = 2**21
_DECOMPRESS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# IoT-23 adds its labels to Zeek's logs with three spaces in place of a tab, and tables made from them keep that.
_SPACED_FIELDS = re.compile(rb"(?m)^#fields(\t).*\S   \S|([,;\t])tunnel_parents   label")
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class SourceTable:
    """One file, or one table in memory. Its batches must be read before the next table is opened."""

    name: str
    columns: list[str]
    batches: Callable[[Collection[str], bool], Iterator[pl.DataFrame]]
    """Takes the columns that must stay as they are written, and whether to keep rows whose cells are all empty."""
    decimal: str = "."
    target: str | None = None
    """The column that holds `y`, in a pair `(x, y)`."""
    usual_target: str | None = None
    """The column that the format keeps for the label."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that hold no data, by kind; complete once the batches have been read."""
    notes: list[str] = field(default_factory=list)


def open_tables(
    items: Iterable[Any], expected: Collection[str] = (), decoder: Decoder | None = None
) -> Iterator[SourceTable]:
    """The tables in `items`: paths, DataFrames, arrays or `(x, y)`.

    `expected` names mark a header row.
    """
    known = layouts()
    decoder = decoder or Decoder()
    expected = [*expected, *(name for layout in known for name in layout.signature)]
    for item in items:
        if not isinstance(item, Path):
            frame = as_frame(item)
            target = frame.columns[-1] if isinstance(item, tuple) else None
            yield _open_typed("the table", frame.lazy(), known, target)
            continue
        try:
            yield from _open_file(item, expected, known, decoder)
        except _DAMAGED as error:
            raise _damaged(str(item), error) from error


def as_frame(table: Any) -> pl.DataFrame:
    """A pandas or Polars DataFrame, a mapping of columns, a 2-D array or `(x, y)`, as a Polars DataFrame."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        if not table.collect_schema():
            raise UsageError("The table has no columns and no rows.")
        return table.lazy().collect()
    if isinstance(table, tuple) and len(table) == 2:
        x, y = as_frame(table[0]), np.asarray(table[1])
        if y.shape not in ((x.height,), (x.height, 1)):
            raise UsageError(f"There are {x.height:,} rows, but labels of shape {y.shape}. Give one a row.")
        return x.with_columns(_series(unique_names([*x.columns, "target"])[-1], y.ravel()))
    if hasattr(table, "items"):
        names = [str(name) for name, _ in table.items()]
        columns = [values for _, values in table.items()]
    else:
        array = table.toarray() if hasattr(table, "toarray") else table
        array = array if isinstance(array, np.ndarray) else np.array(array, dtype=object)
        columns = list(array.T) if array.ndim == 2 else []
        names = [str(position) for position in range(len(columns))]
    shapes = {np.shape(column) for column in columns}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise UsageError(
            f"This {type(table).__name__} is not a table of rows and columns. "
            "Give a data set's name, a path, a DataFrame, a 2-D array or a pair (x, y)."
        )
    limits.check_shape("The table", len(columns[0]), len(columns))
    return pl.DataFrame([_series(name, values) for name, values in zip(unique_names(names), columns, strict=True)])


def _series(name: str, values: Any) -> pl.Series:
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return pl.Series(name, array)
    if array.dtype.kind == "m":
        return pl.Series(name, array / np.timedelta64(1, "s"))
    cells = array.astype(str) if array.dtype.kind in "SM" else array
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _open_file(
    path: Path, expected: Collection[str], known: Sequence[Layout], decoder: Decoder
) -> Iterator[SourceTable]:
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith(b"PAR1"):
        yield _open_typed(str(path), pl.scan_parquet(path, glob=False), known)
    elif magic.startswith(b"\xd0\xcf\x11\xe0"):
        yield _open_workbook(path, expected, known)
    elif magic.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = sorted(name for name in archive.namelist() if not Path(name).name.startswith("."))
            is_workbook = "[Content_Types].xml" in members or "META-INF/manifest.xml" in members
            tables = [name for name in members if is_workbook or Path(name).suffix.lower() in TABLE_SUFFIXES]
            tables = tables or [name for name in members if Path(name).suffix.lower() in {"", *PLAIN_SUFFIXES}]
            if not tables:
                raise UsageError(f"{path} holds no text table. Unpack it, and name the file.")
            limits.check(str(path), sum(archive.getinfo(name).file_size for name in tables), "bytes")
            if is_workbook:
                yield _open_workbook(path, expected, known)
                return
            for name in tables:
                with archive.open(name) as member:
                    yield _open_text(f"{name} in {path}", member, 0, expected, known, decoder)
    else:
        decompress = next((how for start, how in _DECOMPRESS.items() if magic.startswith(start)), None)
        with (decompress or open)(path, "rb") as stream:
            yield _open_text(str(path), stream, 0 if decompress else path.stat().st_size, expected, known, decoder)


def _open_workbook(path: Path, expected: Collection[str], known: Sequence[Layout]) -> SourceTable:
    table, decimal, notes = read_workbook(path, expected)
    return replace(_open_typed(str(path), table.lazy(), known), decimal=decimal, notes=notes)


def _damaged(name: str, error: Exception) -> UsageError:
    return UsageError(f"Cannot read {name}: {str(error).splitlines()[0]}. Get or save the file again.")


def _column_names(header: Sequence[str] | None, rows: Sequence[Sequence[str]], known: Sequence[Layout]) -> list[str]:
    """Column names. Where there are none, or only pandas' numbers, a known layout's are tried."""
    width = len(header or rows[0])
    numbers = [str(position) for position in range(width)]
    index = [""] if header and unique_names(header) == ["Unnamed: 0", *numbers[:-1]] else []
    if header is None or index or list(header) == numbers:
        for row in rows[:5]:
            spare = [] if any(row[-1] for row in rows) else [""]  # A separator ends each line.
            if names := header_for(row[len(index) : width - len(spare)], known):
                return unique_names(index + names + spare)
    return unique_names(header or numbers)


def _open_typed(name: str, table: pl.LazyFrame, known: Sequence[Layout], target: str | None = None) -> SourceTable:
    head = table.head(5).collect()
    height = table.select(pl.len()).collect().item()
    limits.check_shape(name, height, head.width)
    columns = _column_names(head.columns, [[str(cell) for cell in row] for row in head.rows()], known)
    table = table.rename(dict(zip(head.columns, columns, strict=True)))

    def batches(verbatim: Collection[str], keep_empty: bool) -> Iterator[pl.DataFrame]:
        step = max(BATCH_CELLS // head.width, 1024)
        try:
            for start in range(0, height, step):  # Polars' own batches read far ahead, and so hold most of a file.
                yield table.slice(start, step).collect()
        except _DAMAGED as error:
            raise _damaged(name, error) from error

    return SourceTable(name, columns, batches, target=target and columns[-1])


def _open_text(
    name: str, stream: IO[bytes], size: int, expected: Collection[str], known: Sequence[Layout], decoder: Decoder
) -> SourceTable:
    blocks = _blocks(name, stream, decoder)
    first = next(blocks, b"").removeprefix(b"\xef\xbb\xbf")
    if first.count(b"\0", 0, 1024) > 2 or first.startswith(b"\x28\xb5\x2f\xfd"):
        raise UsageError(
            f"{name} is not text, Parquet, a workbook, or a gzip, bzip2, xz or zip file. "
            "Save it as CSV in UTF-8, or give its encoding with the option encoding."
        )
    dialect = sniff(name, first.decode(errors="replace"), expected)
    columns = _column_names(dialect.header, dialect.rows, known)
    # The estimate of the rows is halved, so that short first rows cannot get a file refused.
    limits.check_shape(name, size * first.count(b"\n", 0, 2**20) // 2**21, len(columns))
    body = b"".join(first.split(b"\n", dialect.skip)[dialect.skip :])
    skipped = Counter({"title or comment": dialect.titles})

    def batches(verbatim: Collection[str], keep_empty: bool) -> Iterator[pl.DataFrame]:
        sample = zip(columns, *dialect.rows, strict=True)
        plain = {name for name, *cells in sample if _all_numbers(cells, dialect.decimal or ".")}
        schema = {name: pl.Float64 if name in plain and name not in verbatim else pl.String for name in columns}
        line = dialect.skip + 1
        for block in _whole_rows(name, chain([body], blocks), dialect):
            batch = _parse(name, block, line, dialect, schema)
            line += block.count(b"\n") if dialect.quote.encode() in block else batch.height
            if keep_empty and _only_data(batch, dialect, Counter(), False).height < batch.height:
                # Once parsed, a blank line or a footer looks just like a row of empty cells.
                block = _with_separators(block, dialect, skipped)
                batch = _parse(name, block, line, dialect, schema) if block else batch.clear()
            yield _only_data(batch, dialect, skipped, keep_empty)

    usual_target = columns[-1] if dialect.label_is_last else None
    return SourceTable(name, columns, batches, dialect.decimal, usual_target=usual_target, skipped=skipped)


def _all_numbers(cells: list[str], decimal: str) -> bool:
    pointed = pl.Series([cell.replace(decimal, ".") for cell in cells if cell], dtype=pl.String)
    return not pointed.cast(pl.Float64, strict=False).has_nulls()


def _blocks(name: str, stream: IO[bytes], decoder: Decoder) -> Iterator[bytes]:
    """The stream in blocks of whole lines of UTF-8."""
    separator = None
    try:
        for number, block in enumerate(decoder.blocks(name, stream, BLOCK_BYTES)):
            if not number and (spaced := _SPACED_FIELDS.search(block, 0, 2**14)):
                separator = spaced[1] or spaced[2]
            yield block.replace(b"   ", separator) if separator else block
    except _DAMAGED as error:
        raise _damaged(name, error) from error


def _whole_rows(name: str, blocks: Iterable[bytes], dialect: Dialect) -> Iterator[bytes]:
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


def _parse(name: str, block: bytes, line: int, dialect: Dialect, schema: Mapping[str, Any]) -> pl.DataFrame:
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


def _with_separators(block: bytes, dialect: Dialect, skipped: Counter[str]) -> bytes:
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


def _only_data(batch: pl.DataFrame, dialect: Dialect, skipped: Counter[str], keep_empty: bool) -> pl.DataFrame:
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
