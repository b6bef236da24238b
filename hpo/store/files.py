"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from searchspaces.errors import Interruption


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
