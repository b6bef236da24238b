"""How a text table is written, judged by its first lines: separator, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from statistics import median_high

from objectives.data.cells import MISSING
from objectives.data.names import name_key
from searchspaces.errors import UsageError

SAMPLE_LINES = 200
_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
# Numbers that can be read in one way only, unlike 1,234 and 1.234.
_MARK = r"[-+]?((0?|\d{{4,}}){0}\d+|\d+{0}(\d\d?|\d{{4,}})|\d+({1}\d{{3}})+{0}\d+|\d+({1}\d{{3}}){{2}})"
_PROVES_DECIMAL_MARK = {",": re.compile(_MARK.format(",", r"\.")), ".": re.compile(_MARK.format(r"\.", ","))}


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    decimal: str
    header: list[str] | None
    rows: list[list[str]]
    """The first rows of data, all as wide as the table."""
    skip: int
    """Lines before the first row of data."""
    titles: int = 0
    """How many of them are neither blank nor the header."""
    comment: str | None = None
    label_is_last: bool = False


def sniff(name: str, head: str, expected: Collection[str]) -> Dialect:
    """The dialect of a file that starts with `head`. A row with an `expected` name is its header."""
    if re.match(r"(\s*%.*\n)*\s*@relation\b", head, re.IGNORECASE):
        return _arff(name, head)
    lines = [line + "\n" for line in head.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]]
    regularity = {separator: _regularity(lines, separator) for separator in "\t;|,"}
    if max(regularity.values()) < 0.1:
        regularity[" "] = _regularity(lines, " ")
    separator = max(regularity, key=regularity.__getitem__)
    rows = _rows(lines, separator)
    if not rows:
        raise UsageError(f"{name} has no rows.")
    if not regularity[separator] or re.match(r"\s*(\{\s*\"|\[\s*[{\[]|<[?!a-z])", head):
        raise UsageError(f"{name} is not a table of two or more columns. Use CSV, TSV, ARFF or Parquet.")
    header, start = find_header(rows, {name_key(name) for name in expected})
    data = [row for line, row in rows.items() if line >= start]
    width = _usual_width(data or [header or []])
    if header and len(header) == width - 1 and any(row[-1] for row in data if len(row) == width):
        header = ["", *header]  # R gives the column of row names no header cell.
    width = max(width, len(header or ()))
    return Dialect(
        separator,
        '"',
        decimal_mark(name, data, separator),
        _pad_or_cut(header, width) if header else None,
        [_pad_or_cut(row, width) for row in data],
        skip=start,
        titles=sum(line < start for line in rows) - bool(header),
        comment="#" if any(line.startswith("#fields") for line in lines) else None,
    )


def _rows(lines: list[str], separator: str, quote: str = '"') -> dict[int, list[str]]:
    """The rows that are not blank, by the index of the line on which each starts."""
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=separator != " ")
    rows = {}
    line = 0
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows[line] = cells
            line = reader.line_num
    except csv.Error:  # A cell of over 128 kB: most likely this is not the separator.
        pass
    return rows


def _usual_width(rows: Collection[list[str]]) -> int:
    counts = Counter(len(row) for row in rows)
    return max(counts, key=lambda width: (width > 1, counts[width], width), default=0)


def _regularity(lines: list[str], separator: str) -> float:
    """The share of rows that `separator` cuts into one same number of cells, two or more."""
    if not any(separator in line for line in lines):
        return 0
    rows = _rows(lines, separator).values()
    width = _usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _pad_or_cut(row: list[str], width: int) -> list[str]:
    return row[:width] + [""] * (width - len(row))


def find_header(rows: dict[int, list[str]], expected: set[str]) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the line at which the data starts."""
    width = _usual_width(rows.values())
    filled = {line: sum(map(bool, row)) for line, row in rows.items()}
    enough = 0.6 * median_high(filled[line] for line, row in rows.items() if len(row) == width)
    wide = {line: row for line, row in rows.items() if len(row) >= max(width - 1, 2)}
    full = [line for line in wide if filled[line] >= enough]
    if zeek := next((row for row in rows.values() if row[0] == "#fields"), None):
        return zeek[1:], next((line for line, row in rows.items() if row[0][:1] != "#"), SAMPLE_LINES)
    columns = list(zip(*(_pad_or_cut(rows[line], width) for line in full[-20:]), strict=True))
    numeric = [i for i, cells in enumerate(columns) if 2 * sum(map(_is_number, cells)) >= len(cells)]

    def is_words(row: list[str]) -> bool:
        cells = [row[i] for i in numeric if i < len(row) and row[i].strip("-").casefold() not in MISSING]
        return 2 * sum(map(_is_number, cells)) < len(cells)

    def has_number(row: list[str]) -> bool:
        return any(_is_number(row[i]) for i in numeric if i < len(row))

    def is_named(row: list[str]) -> bool:
        return any(
            name_key(cell) in expected and all(other == row for other in wide.values() if other[i : i + 1] == [cell])
            for i, cell in enumerate(row)
        )

    at = next((line for line in full[:20] if is_named(rows[line])), None)
    if at is None:
        at = full[0]
        numbered = [cell for cell in rows[at] if cell][: width - 1] == [str(i) for i in range(width - 1)]
        if numeric and not is_words(rows[at]) and not (numbered and width > 2):
            return None, next(line for line, row in wide.items() if line == at or filled[line] > 2 or has_number(row))
    # A row of units may follow the header. One stray word in the only numeric column is not such a row.
    units = takewhile(lambda line: len(numeric) > 2 and is_words(rows[line]), (line for line in rows if line > at))
    last = max(units, default=at)
    return rows[at], last + 1 + "".join(rows[last]).count("\n")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def decimal_mark(name: str, rows: list[list[str]], separator: str) -> str:
    """Return the decimal mark, which decides whether 1,234 is near one or above a thousand. '' allows either."""
    cells = {cell for row in rows for cell in row if "," in cell or "." in cell}
    if separator != ";" and not any("," in cell for cell in cells):
        return "." if separator == "," or any(map(_is_number, cells)) else ""
    votes = {mark: sum(bool(proof.fullmatch(cell)) for cell in cells) for mark, proof in _PROVES_DECIMAL_MARK.items()}
    if votes[","] != votes["."]:
        return max(votes, key=votes.__getitem__)
    if separator == ",":
        return "."
    for column in zip_longest(*rows, fillvalue=""):
        marked = [cell for cell in column if re.fullmatch(r"[-+]?\d{1,3}[.,]\d{3}", cell)]
        if marked and any(cell.isdigit() for cell in column):
            raise UsageError(
                f"In {name}, {marked[0]} could be a fraction or a number above a thousand. "
                "Save the file with decimal points, commas between cells and no thousands separators."
            )
        if marked:
            return marked[0][-4]
    return ""


def _arff(name: str, head: str) -> Dialect:
    parts = re.split(r"(?im)^[ \t]*@data[ \t]*\r?$\n?", head, maxsplit=1)
    if len(parts) < 2:
        raise UsageError(f"{name} has no rows: its @data line is missing.")
    declared = re.findall(r"""(?im)^\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)""", parts[0])
    lines = [line for line in parts[1].split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line[:1] != "%"]
    if any(line.lstrip().startswith("{") for line in lines):
        raise UsageError(f"{name} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
    quote = '"' if re.search(r'(?m)(^|,)\s*"', "\n".join(lines)) else "'"
    separator = max(",\t", key=lambda separator: _regularity(lines, separator))
    rows = [_pad_or_cut(row, len(declared)) for row in _rows(lines, separator, quote).values()]
    header = [attribute.strip("'\"") for attribute in declared]
    return Dialect(separator, quote, ".", header, rows, skip=parts[0].count("\n") + 1, comment="%", label_is_last=True)
