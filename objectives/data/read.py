"""Files and tables in memory, read in batches by Polars.

A batch's columns are numbers where that was quick and certain, and otherwise still text.
"""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from objectives.data import limits
from objectives.data.declarations import Layout, header_for, layouts
from objectives.data.decode import Decoder
from objectives.data.dialect import sniff
from objectives.data.frames import as_frame
from objectives.data.locate import PLAIN_SUFFIXES, TABLE_SUFFIXES
from objectives.data.names import unique_names
from objectives.data.parse import data_rows, lines_with_separators, parse_block, whole_rows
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
    expected_rows: int = 0
    """An estimate, or 0 if there is none."""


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

    return SourceTable(name, columns, batches, target=target and columns[-1], expected_rows=height)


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
    rows = size * first.count(b"\n", 0, 2**20) // 2**20
    limits.check_shape(name, rows // 2, len(columns))  # halved, so that short first rows cannot get a file refused
    body = b"".join(first.split(b"\n", dialect.skip)[dialect.skip :])
    skipped = Counter({"title or comment": dialect.titles})

    def batches(verbatim: Collection[str], keep_empty: bool) -> Iterator[pl.DataFrame]:
        sample = zip(columns, *dialect.rows, strict=True)
        plain = {name for name, *cells in sample if _all_numbers(cells, dialect.decimal or ".")}
        schema = {name: pl.Float64 if name in plain and name not in verbatim else pl.String for name in columns}
        line = dialect.skip + 1
        for block in whole_rows(name, chain([body], blocks), dialect):
            batch = parse_block(name, block, line, dialect, schema)
            line += block.count(b"\n") if dialect.quote.encode() in block else batch.height
            if keep_empty and data_rows(batch, dialect, Counter(), False).height < batch.height:
                # Once parsed, a blank line or a footer looks just like a row of empty cells.
                block = lines_with_separators(block, dialect, skipped)
                batch = parse_block(name, block, line, dialect, schema) if block else batch.clear()
            yield data_rows(batch, dialect, skipped, keep_empty)

    usual_target = columns[-1] if dialect.label_is_last else None
    return SourceTable(
        name, columns, batches, dialect.decimal, usual_target=usual_target, skipped=skipped, expected_rows=rows
    )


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
