"""A study's settings and results: one writer, and any number of readers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from hpo.records.ledger import Segment
from hpo.records.settings import RunId, Settings, Summary, as_key
from hpo.store.log import LogWriter, read_log, write_log
from searchspaces.errors import Interruption, UsageError

NAME = "study.db"
LOCK = ".lock"
TABLES = ("leaderboard", "ranks", "scores", "versus", "models")
PUBLISHED = ["runs.csv", "trials.csv", "pareto.csv", "progress.csv", "report.html"]
PUBLISHED += [f"{table}.{form}" for table in TABLES for form in ("csv", "md", "tex")]

_SEGMENT_FIELDS = [field.name for field in fields(Segment)]
_SCORES = _SEGMENT_FIELDS.index("scores")
_METRICS = _SEGMENT_FIELDS.index("metrics")
_segment_values = attrgetter(*_SEGMENT_FIELDS)


class Store:
    """Use as a context manager. It holds the study in memory, and with a `folder` writes each change at once."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._settings: Settings
        self._summaries: dict[RunId, Summary] = {}
        self._segments: dict[RunId, dict[int, Segment]] = defaultdict(dict)
        self._steps_written: dict[tuple[RunId, int], int] = {}
        self._size: int | None = None
        self._writer: LogWriter | None = None
        self._closing = ExitStack()

    @classmethod
    def create(cls, folder: Path | None, settings: Settings) -> "Store":
        """A new study in `folder`, or in memory."""
        store = cls(folder)
        store._settings = settings
        if folder:
            with ExitStack() as on_error, store._disk_errors_explained():
                on_error.push(store)
                check_vacant(folder)
                folder.mkdir(parents=True, exist_ok=True)
                store._lock(folder)
                check_vacant(folder)
                store.rewrite(settings, {}, {})
                on_error.pop_all()
        return store

    @classmethod
    def open(cls, folder: Path, write: bool) -> "Store":
        """The study as it is at this moment. One of an older format is converted when it is first written to."""
        store = cls(folder)
        with ExitStack() as on_error, store._disk_errors_explained():
            on_error.push(store)
            if not (folder / NAME).is_file():
                raise UsageError(f"{folder} holds no study: it has no {NAME}. Give the folder that --out named.")
            if write:
                store._lock(folder)
            store._load(folder / NAME)
            on_error.pop_all()
        return store

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._closing, self._disk_errors_explained():
            if self._writer:
                self._writer.close()

    def _lock(self, folder: Path) -> None:
        from filelock import FileLock, Timeout

        try:
            self._closing.enter_context(FileLock(folder / LOCK, blocking=False, thread_local=False))
        except Timeout:
            raise UsageError(f"Another process is running the study in {folder}. Wait for it, or stop it.") from None

    def _load(self, path: Path) -> None:
        try:
            entries, self._size = read_log(path)
            for kind, *entry in entries:
                if kind == "segment":
                    run = RunId(*entry[:3])
                    skipped = entry[3]
                    segment = Segment(*entry[4])
                    segment.key = as_key(segment.key)
                    if skipped:
                        earlier = self._segments[run][segment.number]
                        segment.scores = earlier.scores[:skipped] + segment.scores
                        segment.metrics = earlier.metrics[:skipped] + segment.metrics
                    self._segments[run][segment.number] = segment
                elif kind == "summary":
                    self._summaries[RunId(*entry[:3])] = Summary.from_json(entry[3])
                else:
                    self._settings = Settings.from_json(entry[0])
        except UsageError:
            raise
        except ValueError as error:
            raise UsageError(
                f"Cannot use the study in {self.folder}: {error}. {NAME} is damaged or is not a study, and was left "
                "as it is. Restore it from a copy."
            ) from error

    @contextmanager
    def _disk_errors_explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._interruption(error) from error

    def _interruption(self, error: OSError) -> Interruption:
        return Interruption(
            f"Cannot use the study in {self.folder}: {error}. Check that the disk has room and the folder is writable."
        )

    def _append(self, entry: list[Any]) -> None:
        assert self.folder
        try:
            if self._size is None:
                self.rewrite(self._settings, {}, {})
            self._writer = self._writer or LogWriter(self.folder / NAME, self._size or 0)
            self._writer.append(entry)
        except OSError as error:
            raise self._interruption(error) from error

    def rewrite(
        self, settings: Settings, summaries: Mapping[RunId, Summary], segments: Mapping[RunId, list[Segment]]
    ) -> None:
        """Replace the settings, and all that is stored of these runs, in one step that a kill cannot divide."""
        self._settings = settings
        self._summaries.update(summaries)
        for run, listed in segments.items():
            self._segments[run] = {segment.number: segment for segment in listed}
        if not self.folder:
            return
        entries: list[list[Any]] = [["settings", asdict(settings)]]
        entries += [["summary", *run, asdict(summary)] for run, summary in self._summaries.items()]
        for run, numbered in self._segments.items():
            entries += [["segment", *run, 0, _segment_values(segment)] for segment in numbered.values()]
        with self._disk_errors_explained():
            if self._writer:
                self._writer.close()
                self._writer = None
            self._size = write_log(self.folder / NAME, entries)
            for suffix in ("-wal", "-shm"):  # the side files of format 1
                (self.folder / (NAME + suffix)).unlink(missing_ok=True)

    def put_settings(self, settings: Settings) -> None:
        self._settings = settings
        if self.folder:
            self._append(["settings", asdict(settings)])

    def settings(self) -> Settings:
        return self._settings

    def put_summary(self, run: RunId, summary: Summary) -> None:
        self._summaries[run] = summary
        if self.folder:
            self._append(["summary", *run, asdict(summary)])

    def summary(self, run: RunId) -> Summary:
        return self._summaries.get(run) or Summary()

    def put_segment(self, run: RunId, segment: Segment) -> None:
        """Store a segment or its progress. Only the steps that are new since the last call are written."""
        self._segments[run][segment.number] = segment
        if self.folder:
            values = list(_segment_values(segment))
            skipped = min(self._steps_written.pop((run, segment.number), 0), len(segment.scores))
            values[_SCORES] = segment.scores[skipped:]
            values[_METRICS] = segment.metrics[skipped:]
            self._append(["segment", *run, skipped, values])
            if segment.end is None:
                self._steps_written[run, segment.number] = len(segment.scores)

    def segments(self, run: RunId) -> list[Segment]:
        return list(self._segments[run].values())


def check_vacant(folder: Path) -> None:
    """Refuse a folder in which a new study would overwrite something."""
    if (folder / NAME).exists():
        raise UsageError(
            f"{folder} already holds a study. Go on with resume=True or `hpo resume {folder}`, or choose another."
        )
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Choose a folder for the study.")
    for name in (*PUBLISHED, "models", "checkpoints", "trials"):
        if (folder / name).exists():
            raise UsageError(f"A study in {folder} would overwrite {folder / name}. Choose another folder.")
