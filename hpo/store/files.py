"""The names inside a study's folder, and writing a file whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from searchspaces.errors import Interruption


def folder_name(run: tuple[str, str, int]) -> str:
    """A safe and distinct file name for a run, such as `cnn1d-tpe-0`."""
    from searchspaces.randomness import derive_seed  # loads NumPy, which `hpo list` does without

    name = "-".join(map(str, run))
    safe = re.sub(r"[^a-z0-9-]", "_", name.lower())[:80]
    return name if safe == name else f"{safe}-{derive_seed(*run):08x}"


def trial_folder_name(number: int, seed: int) -> str:
    """The seed keeps apart two configurations that had one number, before and after a run was taken over."""
    return f"{number}-{seed:08x}"


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)


def read_files(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft's path, and moves the draft over `path` once it is written."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Interruption(f"Cannot write {path}: {error.strerror}. What was stored before is intact.") from error
