"""A cleaned table: what reading and cleaning give, and what splitting and encoding take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from objectives.data.cache import text_hash
from objectives.data.columns import Column
from objectives.data.declarations import Layout
from objectives.data.names import short_list
from searchspaces.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class CleanTable:
    """Its rows are those of `data`, then those of `validation_data`, then those of the test file."""

    columns: dict[str, Column]
    labels: Column
    normal: str | None
    """The class that is not an attack, if that is known. It is the first class."""
    target: str
    header: list[str]
    """The first file's columns in its own order, dropped ones and the target included."""
    training: int
    """How many rows came from `data`."""
    validation: int
    """How many rows came from `validation_data`."""
    groups: np.ndarray | None
    """For each row that is to be split, the number of the first row of its group."""
    times: np.ndarray | None
    """A number for each row that is to be split, which grows with the row's time."""
    word_columns: dict[str, str]
    """The columns that hold the words of a column of numbers and words, each with that column's name."""
    code_page: str | None
    """The files' encoding, if that is not Unicode."""
    layout: Layout | None
    dropped: dict[str, str]
    notes: list[str]

    @property
    def as_published(self) -> bool:
        return bool(self.layout and self.layout.as_published)

    def fingerprint(self, ordered: bool = False) -> str:
        """A hash of the cleaned values, whatever the columns' names and, unless `ordered`, their order."""
        classes = tuple(name.casefold() for name in self.labels.categories or ())
        digests = self._digests if ordered else sorted(self._digests)
        return text_hash(digests, Column(self.labels.values, classes).digest(), self.training)

    @cached_property
    def _digests(self) -> list[str]:
        return [column.digest() for column in self.columns.values()]

    def check(self, pooled: bool) -> None:
        """Raise `UsageError` if nothing can be trained on this table."""
        present = np.flatnonzero(np.bincount(self.labels.values[: None if pooled else self.training]))
        if len(present) < 2:
            name = (self.labels.categories or ())[present[0]]
            or_task = " or task=multiclass" if name == "attack" else ""
            raise UsageError(
                f"The target {self.target!r} has only one class, {name!r}. "
                f"Add rows of another class, or choose another target{or_task}."
            )
        if not self.columns:
            reasons = short_list(f"{name} ({reason})" for name, reason in self.dropped.items()) or "nothing"
            raise UsageError(
                f"No column is left to learn from, after dropping {reasons}. The option keep restores one."
            )
