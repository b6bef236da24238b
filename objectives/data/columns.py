"""Cleaned columns, and the hashes that tell rows and tables apart."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash


def category_key(category: str) -> str:
    """Return what the spellings tcp, Tcp and TCP have in common. Codes such as Sh and ShAd stay different."""
    word = unicodedata.normalize("NFKC", category)
    return word.lower() if len(word) > 2 and word in (word.upper(), word.title(), word.capitalize()) else word


def categorical_column(codes: np.ndarray, spellings: Sequence[str]) -> "Column":
    """Make a column of `codes` into `spellings`. All spellings of a category become its first one."""
    first: dict[str, tuple[int, str]] = {}
    recode = np.array([first.setdefault(category_key(name), (len(first), name))[0] for name in spellings], np.int32)
    return Column(recode[codes], tuple(name for _, name in first.values()))


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for missing; or int32 codes into `categories`, where '' is missing.

    Numbers are float32 only if that loses nothing.
    """

    values: np.ndarray
    categories: tuple[str, ...] | None = None

    def digest(self) -> str:
        """A hash of the values. Numbers count in single precision, as parsers differ in the last digits."""
        if self.categories is None:
            return xxhash.xxh3_128_hexdigest(self.values.astype(np.float32, copy=False).data)
        hashes = np.array(
            [xxhash.xxh3_64_intdigest(category_key(name).encode()) for name in self.categories], np.uint64
        )
        return xxhash.xxh3_128_hexdigest(hashes[self.values].data)


def row_hashes(columns: Iterable[Column], rows: int) -> np.ndarray:
    """Return one uint64 for each row. Rows with equal values have equal hashes."""
    arrays = [column.values.view(f"u{column.values.itemsize}") for column in columns]
    hashes = np.ones(rows, np.uint64)
    step = 2**14
    for start in range(0, rows, step):  # In blocks that stay in the processor's cache.
        block = hashes[start : start + step]
        for bits in arrays:
            block ^= bits[start : start + step]
            block ^= block >> 32
            block *= 0x9E3779B97F4A7C15
            block ^= block >> 29
    return hashes
