"""Reading a study of format 1, which is a SQLite file."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from zlib import crc32

from hpo.records.keywords import Rules, settings_in

SIGNATURE = b"SQLite format 3\0"
WHOLE_FILE = "its file"
"""Format 1 has one hash of the code: that of the bytes of the file that defines it."""
_TABLE_MODELS = {"cnn1d", "cnn-dt", "dt-cnn", "hadt", "a3c-ffnn", "a3c-cnn", "tree", "forest", "boosting", "svm"}


def read_entries(path: Path) -> list[list[Any]]:
    """The study as entries of the present format. Raises ValueError if the file is damaged."""
    # Reading a write-ahead log needs side files, which a read-only folder cannot take.
    writable = os.access(path.parent, os.W_OK, effective_ids=os.access in os.supports_effective_ids)
    mode = "mode=rw" if writable or Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
            connection.execute("BEGIN")
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != 1:
                raise ValueError(f"it has the SQLite format version {version}")
            if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise ValueError(verdict)
            ((_, settings),) = _rows(connection, "", "settings")
            summaries = _rows(connection, "objective, strategy, seed,", "runs")
            segments = _rows(connection, "objective, strategy, seed,", "segments ORDER BY number")
    except sqlite3.Error as error:
        raise ValueError(str(error)) from error
    settings["rules"] = {name: settings.pop(name) for name in settings_in(Rules) if name in settings}
    for part in settings["objectives"] + settings["strategies"]:
        part["code"] = {WHOLE_FILE: part["code"]}
    for objective in settings["objectives"]:
        _keep_old_defaults(objective)
    for _, segment in segments:
        segment[-1] = segment[-1].encode(errors="backslashreplace").decode()
    return [
        ["settings", settings],
        *(["summary", *run, summary] for run, summary in summaries),
        *(["segment", *run, 0, segment] for run, segment in segments),
    ]


def _keep_old_defaults(objective: dict[str, Any]) -> None:
    """State the options whose defaults have changed, so that a model on a table gets the rows that it had."""
    name = (objective["spec"] or "").partition(",")[0]
    options = objective["options"]
    if name == "hadt":
        objective["spec"] = objective["spec"].replace(",folds=", ",tree_folds=")
        if "folds" in options:
            options["tree_folds"] = options.pop("folds")
    if name in _TABLE_MODELS:
        objective["options"] = {"duplicates": "drop", "folds": 1} | options


def _rows(connection: sqlite3.Connection, columns: str, table: str) -> list[tuple[list[Any], Any]]:
    rows = connection.execute(f"SELECT {columns} CAST(body AS BLOB), checksum FROM {table}").fetchall()
    if any(crc32(body or b"") != checksum for *_, body, checksum in rows):
        raise ValueError("a row does not match its checksum")
    return [(run, json.loads(body)) for *run, body, _ in rows]
