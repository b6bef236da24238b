"""Content hashes, and a bounded cache of entries that appear whole or not at all."""

import contextlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import xxhash

from objectives.cache_folder import cache_folder
from searchspaces.errors import UsageError

logger = logging.getLogger("hpo.data")

DEFAULT_GIGABYTES = 10
MOST_ENTRIES = 500
_ABANDONED_SECONDS = 24 * 3600
"""A scratch folder as old as this was left by a process that was killed."""


def file_hash(path: Path) -> str:
    digest = xxhash.xxh3_128()
    try:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()


def text_hash(*values: object) -> str:
    """A hash of plain values, by their `repr`."""
    return xxhash.xxh3_128_hexdigest(repr(values).encode())


def cached_folder(key: str, write: Callable[[Path], None]) -> Path:
    """Return the folder that is cached under `key`. If there is none, `write` fills a new one first."""
    folder = cache_folder() / "prepared" / key
    most_bytes = _most_bytes()
    if folder.is_dir():
        with contextlib.suppress(OSError):  # The cache may be read-only.
            os.utime(folder)
        logger.debug("Using the prepared table in %s.", folder)
        return folder
    logger.info("Preparing the table, to be cached in %s.", folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            draft = Path(scratch, key)
            draft.mkdir()
            write(draft)
            draft.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # Otherwise another process got there first, with the same content.
            raise UsageError(
                f"Cannot write to the cache in {folder.parent}: {error.strerror}. "
                "Set HPO_CACHE_DIR to a writable folder with free space."
            ) from error
    _evict(folder, most_bytes)
    return folder


def _most_bytes() -> float:
    given = os.environ.get("HPO_CACHE_GB") or DEFAULT_GIGABYTES
    with contextlib.suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e9
    raise UsageError(f"HPO_CACHE_GB must be a number of gigabytes, not {given!r}.")


def _evict(newest: Path, most_bytes: float) -> None:
    """Deletes the least recently used entries beyond the bounds. A process that has one open keeps its arrays."""
    entries = []
    for folder in newest.parent.iterdir():
        with contextlib.suppress(OSError):  # Another process may be deleting it.
            used = folder.stat().st_mtime
            if not folder.name.startswith("."):
                entries.append((folder == newest, used, sum(file.stat().st_size for file in folder.iterdir()), folder))
            elif used < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(folder)
    total = 0
    for count, (is_newest, _, size, folder) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if not is_newest and (total > most_bytes or count > MOST_ENTRIES):
            # It is moved first, so that nobody finds half an entry. Windows refuses to move one that is in use.
            with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
                folder.rename(Path(scratch, folder.name))
                logger.info("Removed %s from the cache, which is full.", folder)
