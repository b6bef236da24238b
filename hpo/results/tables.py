"""Rows of plain values, and how they are written out. In every form, users' text stays text."""

import csv
import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from hpo.store.files import replacing
from searchspaces.errors import optional_module
from searchspaces.space import to_json_values

Row = dict[str, Any]

_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = str.maketrans({**{c: "\\" + c for c in "\\`*_[]|$~#!"}, "<": "&lt;", ">": "&gt;", "&": "&amp;"})
_GREEK = {c: unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda") for c in "αβγδεζηθικλμνξπρστυφχψω"}
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: f"$\\{name}$" for c, name in _GREEK.items()}
    | {c.upper(): f"$\\{_GREEK[c].title()}$" for c in "γδθλξπσυφψω"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
NOTEBOOK_ROWS = 30
LONG_TABLE = 20_000
"""From this many rows, Polars spells the numbers of a CSV so much faster that it repays its import."""


def format_value(value: Any, digits: int = 5) -> str:
    """Format a value on one line for people to read, with numbers rounded."""
    if isinstance(value, tuple):
        return f"({', '.join(format_value(item, 3) for item in value)})"
    if not isinstance(value, float):
        return " ".join(_CONTROL.sub(" ", _encodable(str(to_json_values(value)))).split())
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _encodable(text: str) -> str:
    """An error message may quote a file name that was not UTF-8, which Python holds as lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def plural(count: float, noun: str) -> str:
    return f"{count:g} {noun}" + ("" if count == 1 else "s")


@dataclass(frozen=True)
class Marked:
    """A number in a `shown` table, perhaps in bold, perhaps with a note after it."""

    value: float | None
    bold: bool = False
    note: str = ""


class Table(list[Row]):
    """A table of results: a list of dicts, one for each row.

    Example:
        >>> import hpo
        >>> table = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=5).run_table
        >>> len(table), table.columns[:3]
        (12, ['objective', 'strategy', 'seed'])
    """

    def __init__(self, rows: Iterable[Row] = (), remarks: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self._remarks = list(remarks)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self)))

    def without_empty_columns(self) -> "Table":
        kept = [name for name in self.columns if any(row.get(name) is not None for row in self)]
        return Table({name: row.get(name) for name in kept} for row in self)

    def shown(self) -> "Table":
        """The part that is meant for reading."""
        return self

    def remarks(self) -> list[str]:
        """What a reader must know about it."""
        return self._remarks

    def grid(
        self, escape: Callable[[str], str] = str, bold: Callable[[str], str] = str
    ) -> tuple[list[list[str]], list[bool]]:
        """The header and rows of `shown` as text, and which columns hold numbers."""

        def text(value: Any) -> str:
            if not isinstance(value, Marked):
                return "" if value is None else escape(format_value(value))
            figure = bold(text(value.value)) if value.bold else text(value.value)
            return f"{figure} ({escape(value.note)})".strip() if value.note else figure

        table = self.shown()
        columns = table.columns
        rows: list[list[Any]] = [columns, *([row.get(name) for name in columns] for row in table)]
        numeric = [all(isinstance(row.get(name), int | float | Marked | None) for row in table) for name in columns]
        return [list(map(text, row)) for row in rows], numeric

    def to_csv(self, path: str | Path) -> None:
        """Write every column as CSV in UTF-8. A missing value is an empty cell.

        Text that a spreadsheet would run as a formula gains a leading `'`.

        Args:
            path: The file to write.
        """
        columns = {name: _cells([row.get(name) for row in self]) for name in self.columns}
        with replacing(Path(path)) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(map(csv_cell, columns))
            if len(self) < LONG_TABLE:
                writer.writerows(zip(*columns.values(), strict=True))
            else:
                _write_long(columns.values(), file)

    def to_markdown(self, path: str | Path | None = None) -> str:
        """Format the columns that are meant for reading as Markdown, followed by the table's remarks.

        Args:
            path: A file to write the text to.

        Returns:
            The text.
        """
        (header, *rows), numeric = self.grid(lambda text: text.translate(_MARKDOWN), "**{}**".format)
        rule = ["--:" if right else "---" for right in numeric]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return save_text(
            "\n\n".join([table, *(format_value(line).translate(_MARKDOWN) for line in self.remarks())]), path
        )

    def to_latex(self, path: str | Path | None = None) -> str:
        """Format the columns that are meant for reading as a `tabular` that needs no package, followed by the remarks.

        Args:
            path: A file to write the text to.

        Returns:
            The text.
        """
        (header, *rows), numeric = self.grid(_latex, r"\textbf{{{}}}".format)
        lines = [" & ".join(row) + r" \\" for row in (header, *rows)]
        begin = r"\begin{tabular}{" + "".join("r" if right else "l" for right in numeric) + "}"
        table = "\n".join([begin, r"\hline", lines[0], r"\hline", *lines[1:], r"\hline", r"\end{tabular}"])
        return save_text("\n\n".join([table, *(_latex(format_value(line)) for line in self.remarks())]), path)

    def to_html(self) -> str:
        (header, *rows), numeric = self.grid(html.escape, "<b>{}</b>".format)
        styles = [f' style="text-align:{"right" if right else "left"}"' for right in numeric]

        def line(tag: str, cells: list[str]) -> str:
            inner = "".join(f"<{tag}{style}>{text}</{tag}>" for style, text in zip(styles, cells, strict=True))
            return f"<tr>{inner}</tr>"

        body = "".join(line("td", row) for row in rows)
        table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
        return table + "".join(f"<p>{html.escape(format_value(remark))}</p>" for remark in self.remarks())

    def to_pandas(self) -> Any:
        """Convert the table, which needs the extra `pandas`.

        Returns:
            A DataFrame with every column.
        """
        return optional_module("pandas", "pandas").DataFrame(list(self), columns=self.columns)

    def _repr_html_(self) -> str:
        if len(self) <= NOTEBOOK_ROWS or self.remarks():
            return self.to_html()
        return Table(self[:NOTEBOOK_ROWS]).to_html() + f"<p>The first {NOTEBOOK_ROWS} of {len(self):,} rows.</p>"


def _latex(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", text.translate(_LATEX))


def save_text(text: str, path: str | Path | None) -> str:
    if path is not None:
        with replacing(Path(path)) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    return text


def _cells(column: list[Any]) -> list[Any]:
    """A column as floats alone, as small whole numbers alone, or as text. A missing value is None."""
    kinds = set(map(type, column)) - {type(None)}
    if kinds <= {float} or (kinds == {int} and max(map(abs, filter(None, column)), default=0) < 2**63):
        return column
    if kinds == {str}:
        return list(map({text: csv_cell(text) or None for text in set(column)}.get, column))
    return [None if value is None else str(csv_cell(value)) or None for value in column]


def _write_long(columns: Iterable[list[Any]], file: TextIO) -> None:
    import polars as pl

    file.flush()
    pl.DataFrame(list(columns), orient="col").write_csv(file.buffer, include_header=False, line_terminator="\r\n")


def csv_cell(value: Any) -> Any:
    """Convert a value to what a CSV file holds. Text that a spreadsheet would run gains a `'`."""
    value = value if isinstance(value, str) else to_json_values(value)
    if isinstance(value, list | dict):
        return _encodable(json.dumps(value, ensure_ascii=False))
    if not isinstance(value, str):
        return value
    return _encodable("'" + value if _FORMULA.match(value) else value)
