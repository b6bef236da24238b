"""Cleaned columns, and the hashes that tell rows and tables apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import xxhash


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for missing; or int32 codes into `categories`, where '' is missing.

    Numbers are float32 only if that loses nothing.
    """

    values: np.ndarray
    categories: tuple[str, ...] | None = None

    def followed_by(self, other: "Column") -> "Column":
        if self.categories is None or other.categories is None:
            return Column(np.concatenate([self.values, other.values]))
        codes = {name: code for code, name in enumerate(dict.fromkeys(self.categories + other.categories))}
        recoded = np.array([codes[name] for name in other.categories], np.int32)[other.values]
        return Column(np.concatenate([self.values, recoded]), tuple(codes))

    def digest(self) -> str:
        """A hash of the values. Numbers count in single precision, as parsers differ in the last digits."""
        if self.categories is None:
            return xxhash.xxh3_128_hexdigest(self.values.astype(np.float32, copy=False).data)
        hashes = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in self.categories], np.uint64)
        return xxhash.xxh3_128_hexdigest(hashes[self.values].data)


def row_hashes(columns: Iterable[Column], rows: int) -> np.ndarray:
    """A uint64 a row, equal for rows whose values are equal."""
    arrays = [column.values.view(f"u{column.values.itemsize}") for column in columns]
    hashes, step = np.ones(rows, np.uint64), 2**14
    for start in range(0, rows, step):  # In blocks that stay in the processor's cache.
        block = hashes[start : start + step]
        for bits in arrays:
            block ^= bits[start : start + step]
            block ^= block >> 32
            block *= 0x9E3779B97F4A7C15
            block ^= block >> 29
    return hashes
