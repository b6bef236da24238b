"""What a column's cells mean: numbers, missing values or categories."""

from collections.abc import Collection

import numpy as np
import polars as pl

from objectives.data.columns import Column, categorical_column
from searchspaces.errors import UsageError

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n"})
"""Missing in any column, in any letter case."""
_NO_NUMBER = r"(?i)^([-.*\u2013\u2014]*|none|nil|missing|#[a-z/0]+[!?])$"
"""Missing in a column of numbers. In a column of words these are values: '-' is a service, and 'none' an answer."""
_LARGEST = float(np.finfo(np.float32).max)


def format_number(number: float) -> str:
    return "" if np.isnan(number) else repr(float(number) + 0.0).removesuffix(".0")


def is_readable(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Object, pl.Binary)


def distinct_cells(cells: pl.Series, missing: Collection[str] = MISSING) -> tuple[pl.Series, np.ndarray]:
    """Return the distinct cells as trimmed text, with '' for missing, and each cell's index among them."""
    if not is_readable(cells):
        raise UsageError(f"Column {cells.name!r} holds lists, bytes or objects. Leave it out with drop.")
    cells = cells.alias("cells")  # Polars takes a name such as ^a$ for a pattern.
    text = (cells.dt.to_string() if cells.dtype.is_temporal() else cells.cast(pl.String)).fill_null("")
    found = text.unique(maintain_order=True)
    codes = text.cast(pl.Enum(found)).to_physical().to_numpy()
    found = found.str.normalize("NFC").str.strip_chars()
    return found.set(found.str.to_lowercase().is_in(list(missing)), ""), codes


def parse_numbers(text: pl.Series, decimal: str) -> np.ndarray:
    """Read `text` as float64, with NaN for what is not a number. `decimal` decides 1,234 and 1.234."""
    plain = text.cast(pl.Float64, strict=False)
    # Most columns need only the cast above. The rest may hold currency signs, thousands separators or true and false.
    doubtful = text.filter(plain.is_null()) if decimal != "," else text
    if not doubtful.str.contains(r"(?i)^[^a-z]*\d|^(true|false)$").any():
        return plain.to_numpy()
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.to_lowercase()
        .replace({"true": "1", "false": "0"})
        .str.replace_all("\u2212", "-", literal=True)
        .str.replace_all(r"^(-?)[$€£¥] ?| ?[$€£¥%]$", "${1}")
        .str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]*\d)-$", "-${1}${2}")
    )
    group = {".": "[, ']", ",": "[. ']", "": "[ ']"}[decimal]
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal or '.,'}]\d+)?$"
    cell = pl.when(cell.str.contains(grouped)).then(cell.str.replace_all(group, "")).otherwise(cell)
    parsed = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return text.to_frame().select(parsed).to_series().to_numpy()


class Cells:
    """Collects one column batch by batch. Whether it is numeric can be decided once all of it is seen."""

    def __init__(self, hexadecimal: bool = True) -> None:
        self._hexadecimal = hexadecimal
        self._count = 0
        self._buffer: np.ndarray = np.empty(0, np.float32)  # Its spare room takes no memory until it is written.
        self._words: dict[str, int] = {}
        self._word_batches: list[tuple[int, np.ndarray]] = []  # First row; codes, -1 at numbers.
        self._word_count = 0

    def reserve(self, rows: int) -> None:
        """Make room for this many more rows."""
        if self._count + rows > len(self._buffer):
            self._reallocate(max(self._count + rows, 2 * len(self._buffer)), self._buffer.dtype)

    def add(self, cells: pl.Series, decimal: str) -> None:
        if cells.dtype == pl.Duration:
            cells = cells.alias("cells").dt.total_seconds(fractional=True)
        if cells.dtype.is_numeric():
            self._append(cells.cast(pl.Float64).to_numpy())
            return
        text, codes = distinct_cells(cells)
        values = parse_numbers(text, decimal)
        if self._hexadecimal and np.isnan(values).any():
            digits = text.str.extract(r"^0[xX]([[:xdigit:]]{1,16})$").str.to_integer(base=16, strict=False)
            values = np.where(np.isnan(values), digits.cast(pl.Float64).to_numpy(), values)
        if (is_word := np.isnan(values)).any():
            known = np.full(len(text), -1, np.int32)
            known[is_word] = [self._words.setdefault(word, len(self._words)) for word in text.filter(is_word)]
            self._word_batches.append((self._count, known[codes]))
            self._word_count += int((is_word & ~text.str.contains(_NO_NUMBER).to_numpy())[codes].sum())
        self._append(values[codes])

    def _append(self, values: np.ndarray) -> None:
        if len(values) and not -_LARGEST <= values.min() <= values.max() <= _LARGEST:
            values = np.where(np.abs(values) <= _LARGEST, values, np.nan)
        self.reserve(len(values))
        end = self._count + len(values)
        stored = np.add(values, 0, out=self._buffer[self._count : end])  # Adding turns -0.0 into 0.0.
        if stored.dtype == np.float32 and not np.isnan(values[stored != values]).all():
            self._reallocate(len(self._buffer), np.dtype(np.float64))
            np.add(values, 0, out=self._buffer[self._count : end])
        self._count = end

    def _reallocate(self, size: int, dtype: np.dtype) -> None:
        numbers = self._numbers
        self._buffer = np.empty(size, dtype)
        self._buffer[: self._count] = numbers

    @property
    def _numbers(self) -> np.ndarray:
        return self._buffer[: self._count]

    def non_numbers(self) -> list[str]:
        """The distinct cells that are not numbers."""
        return [word for word in self._words if word]

    def is_numeric(self) -> bool:
        if not self._word_count:
            return True
        values = self._numbers[~np.isnan(self._numbers)]
        different = len(np.unique(values[:: len(values) // 10_000 + 1]))
        many_numbers = different > 10
        if self._word_count > len(values):
            return (many_numbers and len(self._words) <= 5) or (different > 100 and self._word_count < 9 * len(values))
        # A few numbers beside a frequent word are categories: 2, 3, 4 and '5 or more'.
        return many_numbers or self._word_count < max(5, len(values) / 5)

    def column(self, numeric: bool) -> Column:
        """Return the cells so far."""
        values = self._numbers
        if numeric:
            return Column(values)
        codes = self._word_codes()
        found, which = np.unique(values[codes < 0], return_inverse=True)
        codes[codes < 0] = len(self._words) + which
        return categorical_column(codes, [*self._words, *map(format_number, found)])

    def has_many_words(self) -> bool:
        """Whether the words are too many to be mistakes: five, and one cell in a hundred."""
        return self._word_count >= max(5, self._count / 100)

    def word_column(self) -> Column:
        """The words of a numeric column as categories, with '' in place of every number."""
        return categorical_column(self._word_codes() + 1, ["", *self._words])

    def _word_codes(self) -> np.ndarray:
        codes = np.full(self._count, -1, np.int32)
        for start, batch in self._word_batches:
            codes[start : start + len(batch)] = batch
        return codes
