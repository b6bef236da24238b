"""A study's SQLite file: one writer, any number of readers, and JSON values only."""

import fcntl
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, fields
from operator import attrgetter
from pathlib import Path
from typing import Any
from zlib import crc32

from hpo.records.ledger import Segment
from hpo.records.settings import RunId, Settings, Summary, as_key
from hpo.store.files import replacing
from searchspaces.errors import Interruption, UsageError

FORMAT = 1
NAME = "study.db"
PUBLISHED = ["runs.csv", "trials.csv", "pareto.csv", "progress.csv", "report.html"]
PUBLISHED += [
    f"{table}.{form}"
    for table in ("leaderboard", "ranks", "scores", "versus", "models")
    for form in ("csv", "md", "tex")
]

_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE settings (body TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE runs (
    objective TEXT, strategy TEXT, seed INTEGER, body TEXT NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (objective, strategy, seed));
CREATE TABLE segments (
    objective TEXT, strategy TEXT, seed INTEGER, number INTEGER, body TEXT NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (objective, strategy, seed, number));
"""
_OF_RUN = "WHERE objective = ? AND strategy = ? AND seed = ?"
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_segment_values = attrgetter(*(field.name for field in fields(Segment)))


class Store:
    """Use as a context manager. Each write is its own transaction, so a kill loses nothing that arrived."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._closing = ExitStack()
        self._unsaved: dict[RunId, dict[int, Segment]] = defaultdict(dict)
        """The segments of a study without a folder, which need not be written out to be read back."""

    @classmethod
    def create(cls, folder: Path | None, settings: Settings) -> "Store":
        """A new study in `folder`, or in memory."""
        store = cls(folder)
        with ExitStack() as on_error, store._explained():
            on_error.push(store)
            if folder is None:
                store._initialise(":memory:", settings)
            else:
                check_vacant(folder)
                folder.mkdir(parents=True, exist_ok=True)
                store._lock(folder)
                check_vacant(folder)
                # The file appears with its settings in it, so a kill leaves a study or nothing.
                with replacing(folder / NAME) as draft:
                    store._initialise(draft, settings)
                    store._connection.close()
                store._connect(folder, "mode=rw")
            on_error.pop_all()
        return store

    @classmethod
    def open(cls, folder: Path, write: bool) -> "Store":
        store = cls(folder)
        with ExitStack() as on_error, store._explained():
            on_error.push(store)
            if not (folder / NAME).is_file():
                raise UsageError(f"{folder} holds no study: it has no {NAME}. Give the folder that --out named.")
            if write:
                store._lock(folder)
            # Reading a write-ahead log needs side files, which a read-only folder cannot take.
            frozen = not os.access(folder, os.W_OK, effective_ids=True) and not (folder / f"{NAME}-wal").exists()
            store._connect(folder, "immutable=1" if frozen and not write else "mode=rw")
            version = store._connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise UsageError(
                    f"{folder / NAME} has format version {version}, and this hpo-arena reads up to {FORMAT}. "
                    "Upgrade hpo-arena."
                )
            if (verdict := store._connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            for table in ("settings", "runs", "segments") if write else ():  # never write to a damaged file
                store._bodies(table)
            on_error.pop_all()
        return store

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def _lock(self, folder: Path) -> None:
        handle = os.open(folder, os.O_RDONLY)
        self._closing.callback(os.close, handle)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Another process is running the study in {folder}. Wait for it, or stop it.") from None
        self._closing.callback(fcntl.flock, handle, fcntl.LOCK_UN)  # forked children share the handle

    def _initialise(self, path: Path | str, settings: Settings) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._closing.callback(self._connection.close)
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA)
        self.put_settings(settings)

    def _connect(self, folder: Path, mode: str) -> None:
        uri = f"{(folder / NAME).resolve().as_uri()}?{mode}"
        self._connection = sqlite3.connect(uri, uri=True, isolation_level=None)
        self._closing.callback(self._connection.close)
        self._connection.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause, problem = getattr(error, "sqlite_errorname", ""), f"Cannot use the study in {self.folder}: {error}."
            if isinstance(error, OSError) or any(word in cause for word in ("FULL", "IOERR", "READONLY", "CANTOPEN")):
                raise Interruption(f"{problem} Check that the disk has room and the folder is writable.") from error
            if "BUSY" in cause:
                raise Interruption(f"{problem} Close the program that is editing {NAME}.") from error
            raise UsageError(
                f"{problem} {NAME} is damaged or is not a study, and was left as it is. Restore it from a copy."
            ) from error

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside it see one moment of a running study."""
        self._connection.execute("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def _put(self, statement: str, *values: Any) -> None:
        body = _to_json(values[-1])
        with self._explained():
            self._connection.execute(statement, (*values[:-1], body, crc32(body.encode())))

    def _bodies(self, source: str, *values: Any) -> list[bytes]:
        with self._explained():
            rows = self._connection.execute(f"SELECT CAST(body AS BLOB), checksum FROM {source}", values).fetchall()
            if any(crc32(body or b"") != checksum for body, checksum in rows):
                raise sqlite3.DatabaseError("a row does not match its checksum")
        return [body for body, _ in rows]

    def _get(self, source: str, *values: Any) -> list[Any]:
        return json.loads(b"[" + b",".join(self._bodies(source, *values)) + b"]")

    def put_settings(self, settings: Settings) -> None:
        self._put("REPLACE INTO settings (rowid, body, checksum) VALUES (1, ?, ?)", asdict(settings))

    def settings(self) -> Settings:
        return Settings.from_json(self._get("settings")[0])

    def put_summary(self, run: RunId, summary: Summary) -> None:
        self._put("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *run, vars(summary))

    def summary(self, run: RunId) -> Summary:
        return next((Summary(**body) for body in self._get(f"runs {_OF_RUN}", *run)), Summary())

    def put_segment(self, run: RunId, segment: Segment) -> None:
        if self.folder is None:
            self._unsaved[run][segment.number] = segment
        else:
            self._put("REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?)", *run, segment.number, _segment_values(segment))

    def segments(self, run: RunId) -> list[Segment]:
        if self.folder is None:
            return list(self._unsaved[run].values())
        segments = [Segment(*values) for values in self._get(f"segments {_OF_RUN}", *run)]
        for segment in segments:
            segment.key = as_key(segment.key)
        return segments


def check_vacant(folder: Path) -> None:
    """Refuse a folder in which a new study would overwrite something."""
    if (folder / NAME).exists():
        raise UsageError(f"{folder} already holds a study. Go on with `hpo resume {folder}`, or choose another folder.")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Choose a folder for the study.")
    for name in (*PUBLISHED, "models", "checkpoints"):
        if (folder / name).exists():
            raise UsageError(f"A study in {folder} would overwrite {folder / name}. Choose another folder.")
