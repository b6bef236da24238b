"""The file that holds a study: a header, then one line of JSON for each entry, with its checksum.

Lines are only ever appended. So the file needs no lock to be read, a copy made at any moment is a whole study up to
that moment, and it asks nothing of the filesystem that a network one lacks.
"""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from time import monotonic
from typing import Any
from zlib import crc32

from hpo.store import format_1
from hpo.store.files import replacing
from searchspaces.errors import UsageError

FORMAT = 2
SYNC_SECONDS = 1.0

_HEADER = b"hpo-arena study, format %d, at least %016d bytes\n"
_HEADER_PATTERN = re.compile(rb"hpo-arena study, format (\d+)(?:, at least (\d+) bytes\n)?")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _line(entry: list[Any]) -> bytes:
    body = _to_json(entry).encode()
    return b"%08x %b\n" % (crc32(body), body)


def read_log(path: Path) -> tuple[list[list[Any]], int | None]:
    """The entries, and the bytes that they fill, or None for an older format. Raises ValueError if it is damaged."""
    content = path.read_bytes()
    if content.startswith(format_1.SIGNATURE):
        return format_1.read_entries(path), None
    if not (header := _HEADER_PATTERN.match(content)):
        raise ValueError("it does not begin as a study does")
    if int(header[1]) > FORMAT:
        raise UsageError(
            f"{path} has format version {int(header[1])}, and this hpo-arena reads up to {FORMAT}. Upgrade hpo-arena."
        )
    # A kill leaves at most a part of one line at the end. A power cut may leave zeros, and anything after them.
    end = content.rfind(b"\n", 0, zero if (zero := content.find(b"\0")) >= 0 else None) + 1
    if end < int(header[2] or 0):
        raise ValueError("a part of it is missing")
    lines = content[header.end() : end].split(b"\n")[:-1]
    bodies = [line[9:] for line in lines]
    if [line[:9] for line in lines] != [b"%08x " % crc32(body) for body in bodies]:
        raise ValueError("a line does not match its checksum")
    return json.loads(b"[" + b",".join(bodies) + b"]"), end


def write_log(path: Path, entries: Iterable[list[Any]]) -> int:
    """Replace the file with these entries, whole or not at all. Returns its size."""
    body = b"".join(map(_line, entries))
    size = len(_HEADER % (FORMAT, 0)) + len(body)
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_HEADER % (FORMAT, size) + body)
        file.flush()
        os.fsync(file.fileno())
    return size


class LogWriter:
    """Appends to a file whose first `size` bytes are whole lines."""

    def __init__(self, path: Path, size: int) -> None:
        self._file = path.open("r+b", buffering=0)
        self._file.truncate(size)
        self._file.seek(size)
        self._size = size
        self._synced_at = monotonic()

    def append(self, entry: list[Any]) -> None:
        line = _line(entry)
        try:
            if self._file.write(line) < len(line):
                raise OSError("only a part of a line could be written")
        except BaseException:
            self._file.truncate(self._size)
            self._file.seek(self._size)
            raise
        self._size += len(line)
        if monotonic() > self._synced_at + SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced_at = monotonic()

    def close(self) -> None:
        """Note the size in the header, so that a file which is cut short later is known to be damaged."""
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())
                self._file.seek(0)
                self._file.write(_HEADER % (FORMAT, self._size))
