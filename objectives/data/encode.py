"""A fitted encoder: plain data that turns cleaned columns into a model's float32 inputs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from objectives.data.columns import Column, category_key

Recipe = Literal["one-hot", "codes", "unit"]
"""Standardised, with categories one-hot or as codes; or in [0, 1], with codes, and -1 for missing."""

BOUND = 1e4
"""Standardised values are clipped here, so that one absurd cell cannot overflow a network."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One input of a model, `(value - center) / scale`. `value` depends on the `kind`:

    - number: `(cell - shift) / unit`, then `sign(v) * log(1 + |v|)` if `log`; `fill` if it is missing
    - flag: 1 if the cell is the one category in `categories`, else 0
    - code: the cell's position in `categories`, which start with the most frequent; -1 if it is not there
    """

    name: str
    kind: Literal["number", "flag", "code"]
    columns: list[str]
    """The column that is read, or two that are added up."""
    categories: list[str] = field(default_factory=list)
    shift: float = 0.0
    unit: float = 1.0
    log: bool = False
    fill: float = 0.0
    center: float = 0.0
    scale: float = 1.0
    skewness: float = 0.0
    """Of the training cells, before any scaling."""

    def cells(self, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
        first, *others = (columns[name].values.take(rows, mode="clip") for name in self.columns)
        return first.astype(np.float64) + others[0] if others else first

    def compress(self, cells: np.ndarray) -> np.ndarray:
        """The float32 `value` of numbers, still with NaN for missing."""
        if self.shift or self.unit != 1:
            cells = np.clip((cells.astype(np.float64) - self.shift) / self.unit, -1e38, 1e38)
        values = cells.astype(np.float32)
        if self.log:
            size = np.abs(values)
            size += 1
            np.copysign(np.log(size, out=size), values, out=values)
        return values

    def expand(self, value: float) -> float:
        """The number whose `value` this is."""
        return (math.copysign(math.expm1(abs(value)), value) if self.log else value) * self.unit + self.shift


@dataclass(frozen=True)
class Encoder:
    recipe: Recipe
    features: list[Feature]
    word_columns: dict[str, str] = field(default_factory=dict)
    """The columns that hold the words of a column of numbers and words, each with that column's name."""
    hexadecimal: bool = True
    """Whether a cell such as 0x1f is a number. For a model of format 1 it is a word."""
    code_page: str | None = None
    """The encoding of the training file, if that was not Unicode."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Encoder":
        features = [Feature(**feature) for feature in saved["features"]]
        return cls(**{"hexadecimal": False, **saved, "features": features})

    def inputs(self) -> dict[str, bool]:
        """The columns that are read, and whether each is numeric."""
        return {name: feature.kind == "number" for feature in self.features for name in feature.columns}

    def transform(self, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
        """The `rows` of `columns` as a C-contiguous float32 array (rows, features)."""
        empty = np.empty((0, len(self.features)), np.float32)
        return np.ascontiguousarray(np.concatenate([empty, *self.blocks(columns, rows)]))

    def blocks(self, columns: Mapping[str, Column], rows: np.ndarray) -> Iterator[np.ndarray]:
        """The same, a few thousand rows at a time and in Fortran order."""
        folded = {name: [*map(category_key, columns[name].categories or ())] for name in self.inputs()}
        lookups = [self.lookup(feature, folded[feature.columns[0]]) for feature in self.features]
        low, high = (0, 1) if self.recipe == "unit" else (-BOUND, BOUND)
        # Not a power of two, at which all features' rows would compete for one part of the cache.
        step = min(2**13, 2**24 // len(self.features)) + 16
        for start in range(0, len(rows), step):
            block_rows = rows[start : start + step]
            block = np.empty((len(self.features), len(block_rows)), np.float32)
            read: list[str] = []
            for out, feature, lookup in zip(block, self.features, lookups, strict=True):
                if feature.columns != read:  # A column's flags follow each other, and share one read.
                    read = feature.columns
                    cells = feature.cells(columns, block_rows)
                    codes = cells if lookup is None else cells.astype(np.intp)
                if lookup is not None:
                    lookup.take(codes, out=out, mode="clip")
                    continue
                with np.errstate(over="ignore"):
                    np.subtract(feature.compress(cells), feature.center, out=out)
                    out /= feature.scale
                if not low <= out.min() <= out.max() <= high:
                    fill = -1 if self.recipe == "unit" else (feature.fill - feature.center) / feature.scale
                    np.clip(out, low, high, out=out)
                    out[np.isnan(out)] = fill
            yield block.T

    def lookup(self, feature: Feature, categories: list[str]) -> np.ndarray | None:
        """The feature's value for each of its column's folded `categories`."""
        if feature.kind == "number":
            return None
        positions = {category_key(category): position for position, category in enumerate(feature.categories)}
        codes = np.array([positions.get(category, -1) for category in categories])
        unscaled = codes + 1 if feature.kind == "flag" else codes  # a flag's one category has the position 0
        values = ((unscaled - feature.center) / feature.scale).astype(np.float32)
        if self.recipe == "unit":
            values[codes < 0] = -1
        return values
