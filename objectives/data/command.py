"""Inspect a table, or download a data set."""

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from searchspaces.errors import UsageError, unknown

if TYPE_CHECKING:
    from objectives.data.options import DataOptions


def main(argv: list[str], read_options: Callable[..., dict[str, Any]]) -> None:
    """Inspect a table, or download a data set."""
    parser = argparse.ArgumentParser(prog="hpo data", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    inspecting = actions.add_parser("inspect", help="show what a table holds once it is cleaned")
    inspecting.add_argument("data", metavar="NAME|PATH", help="a data set's name, a file or a folder")
    inspecting.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a data option, such as target=label"
    )
    inspecting.add_argument("--json", action="store_true", help="print JSON")
    fetching = actions.add_parser("fetch", help="download a data set, or say where to get it")
    fetching.add_argument("name", metavar="NAME")
    arguments = parser.parse_args(argv)
    if arguments.action == "fetch":
        print(_fetch(arguments.name))
        return
    from objectives.data.options import DataOptions

    options = read_options(DataOptions, [*arguments.set, f"data={arguments.data}"], "hpo data inspect")
    summary = inspect(DataOptions(**options))
    print(json.dumps(summary, indent=2) if arguments.json else _describe(summary))


def inspect(options: "DataOptions") -> dict[str, Any]:
    """What a table holds once it is cleaned. Counts include duplicates and a separate test file."""
    import numpy as np

    from objectives.data.clean import clean
    from objectives.data.columns import row_hashes
    from objectives.data.locate import locate
    from objectives.data.repeats import first_rows, unique_rows
    from objectives.data.split import divide

    sources = locate(options)
    table = clean(sources, options)
    labels = table.labels.values
    hashes = row_hashes(table.columns.values(), len(labels))
    duplicates = len(labels) - len(unique_rows(first_rows(hashes), labels))
    try:
        split = divide(table, options, 0 if options.split_seed == "run" else options.split_seed).notes
    except UsageError as error:
        split = [str(error)]
    return {
        "layout": table.layout and table.layout.name,
        "target": table.target,
        "rows": len(labels),
        "test_file_rows": len(labels) - table.training - table.validation,
        "duplicate_rows": duplicates,
        "duplicate_share": duplicates / len(labels),
        "features": len(table.columns),
        "categorical": [name for name, column in table.columns.items() if column.categories],
        "classes": dict(zip(table.labels.categories or (), np.bincount(labels).tolist(), strict=True)),
        "normal": table.normal,
        "dropped": table.dropped,
        "fingerprint": table.fingerprint(),
        "notes": [*sources.notes, *split, *table.notes],
    }


def _describe(summary: dict[str, Any]) -> str:
    from objectives.data.names import short_list

    rows = summary["rows"]
    in_test = summary["test_file_rows"]
    categorical = summary["categorical"]
    width = max(map(len, summary["classes"]))
    lines = [
        f"Layout       {summary['layout'] or 'your own table'}",
        f"Rows         {rows:,}" + (f", of which {in_test:,} are in the test file" if in_test else ""),
        f"Duplicates   {summary['duplicate_rows']:,} rows ({summary['duplicate_share']:.1%})",
        f"Features     {summary['features']:,}" + (f"; categorical: {short_list(categorical)}" if categorical else ""),
        f"Fingerprint  {summary['fingerprint']}",
        f"Target       {summary['target']}",
        *(f"  {name:{width}} {count:11,} {count / rows:7.1%}" for name, count in summary["classes"].items()),
        "",
        *summary["notes"],
    ]
    # A file's own text must not reach the terminal as control codes.
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)


def _fetch(name: str) -> str:
    from objectives.data.declarations import datasets
    from objectives.data.locate import locate_dataset

    known = datasets()
    if name not in known:
        raise unknown("data set", name, known)
    if known[name].load:
        return f"{name} needs no download."
    sources = locate_dataset(name, known[name], wants_test=True)
    return "\n".join([f"{name} is ready:", *(f"  {path}" for path in sources.train + sources.test), *sources.notes])
