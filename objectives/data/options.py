"""The options that choose a table, its label and its split."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from searchspaces.checks import whole_number
from searchspaces.errors import UsageError, unknown

MOST_FOLDS = 20
CHOICES = {
    "task": (None, "binary", "multiclass"),
    "split": (None, "official", "random", "pooled"),
    "duplicates": (None, "together", "drop", "keep"),
    "selection": ("gentle", "paper"),
}


@dataclass(kw_only=True, eq=False)
class DataOptions:
    """The options that every model on a table takes. `TableObjective` describes each one."""

    data: object = None
    validation_data: object = None
    test_data: object = None
    encoding: str | None = None
    target: object = None
    normal: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    task: Literal["binary", "multiclass"] | None = None
    split: Literal["official", "random", "pooled"] | None = None
    group: str | None = None
    time: str | None = None
    folds: int | None = None
    duplicates: Literal["together", "drop", "keep"] | None = None
    selection: Literal["gentle", "paper"] = "gentle"
    rows: int | None = None
    validation_rows: int | None = None
    split_seed: int | Literal["run"] = 0

    def __post_init__(self) -> None:
        if self.data is None:
            raise UsageError(
                "No data was given. Name a data set or a file: --data nsl-kdd, or data='flows.csv' in Python."
            )
        for option, choices in CHOICES.items():
            if getattr(self, option) not in choices:
                raise unknown(option, getattr(self, option), filter(None, choices))
        if self.split_seed != "run":
            self.split_seed = whole_number("split_seed", self.split_seed, least=0)
        if self.folds is not None:
            self.folds = whole_number("folds", self.folds, 1, MOST_FOLDS)
        if self.validation_data is not None and (self.split == "pooled" or (self.folds or 1) > 1):
            raise UsageError("validation_data cannot be combined with folds or with split=pooled. Leave one out.")
        if self.rows is not None:
            self.rows = whole_number("rows", self.rows, least=2)
        if self.validation_rows is not None:
            self.validation_rows = whole_number("validation_rows", self.validation_rows)
        for option in ("target", "normal", "group", "time"):
            if isinstance(getattr(self, option), Integral):
                setattr(self, option, str(getattr(self, option)))
        self.drop = _names(self.drop)
        self.keep = _names(self.keep)


def _names(names: Any) -> tuple[str, ...]:
    if isinstance(names, str | Integral):
        return (str(names),)
    return () if names is None else tuple(map(str, names))
