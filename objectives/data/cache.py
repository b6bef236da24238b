"""Content hashes, and cache entries that appear whole or not at all."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import xxhash

from searchspaces.cache import cache_folder
from searchspaces.errors import UsageError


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


def entry(key: str, write: Callable[[Path], None]) -> Path:
    """The folder cached under `key`, which `write` fills first if there is none."""
    folder = cache_folder() / "prepared" / key
    if folder.is_dir():
        return folder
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
    return folder
