"""Rows of plain values, and how they are written out."""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hpo.store.files import replacing
from searchspaces.space import plain

Row = dict[str, Any]

_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])")


class Table(list[Row]):
    """A list of dicts, one per row."""

    @property
    def columns(self) -> list[str]:
        return list({name: None for row in self for name in row})

    def to_csv(self, path: str | Path) -> None:
        """Write UTF-8 CSV. A missing value is an empty cell; text that a spreadsheet would run gains a `'`."""
        columns = self.columns
        with replacing(Path(path)) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(_cells(columns))
            writer.writerows(_cells(map(row.get, columns)) for row in self)


def _cells(values: Iterable[Any]) -> list[Any]:
    return [value if value is None or type(value) in (int, float) else _cell(value) for value in values]


def _cell(value: Any) -> Any:
    value = value if isinstance(value, str) else plain(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else value
