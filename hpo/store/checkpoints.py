"""Pickled trainers of one run, by trial and step.

They only save time: a trial whose checkpoint is gone is trained again up to that step, with the same result.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from hpo.store.files import replacing

Mark = tuple[int, int]


class Checkpoints:
    """Files in `folder`, or bytes in memory if there is none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._memory: dict[Mark, bytes] = {}
        self.sizes: dict[Mark, int] = {}
        self._kept = self._added = 0
        for path in list(folder.glob("*")) if folder else []:
            if match := re.fullmatch(r"(\d+)-(\d+)\.pickle", path.name):
                self.sizes[int(match[1]), int(match[2])] = path.stat().st_size
            elif path.suffix == ".part":
                path.unlink()

    def _path(self, mark: Mark) -> Path | None:
        return self._folder and self._folder / f"{mark[0]}-{mark[1]}.pickle"

    def get(self, mark: Mark) -> bytes | None:
        if mark in self.sizes and (path := self._path(mark)):
            with contextlib.suppress(FileNotFoundError):
                return path.read_bytes()
        return self._memory.get(mark)

    def put(self, mark: Mark, state: bytes) -> None:
        if path := self._path(mark):
            with replacing(path) as draft:
                draft.write_bytes(state)
        else:
            self._memory[mark] = state
        self.sizes[mark] = len(state)
        self._added += len(state)

    @property
    def grown(self) -> bool:
        """Whether enough was added since `retain` to call it again. That keeps the cost per trial flat."""
        return self._added > self._kept / 10

    def retain(self, needed: Iterable[Mark], wanted: Iterable[Mark], room: int) -> None:
        """Keep the `needed`, and the first of the `wanted` that fit in `room` bytes. Delete the rest."""
        keep = set(needed)
        for mark in wanted:
            if (room := room - self.sizes.get(mark, 0)) < 0:
                break
            keep.add(mark)
        for mark in self.sizes.keys() - keep:
            del self.sizes[mark]
            self._memory.pop(mark, None)
            if path := self._path(mark):
                path.unlink(missing_ok=True)
        self._kept, self._added = sum(self.sizes.values()), 0
        if self._folder and not self.sizes:
            with contextlib.suppress(OSError):
                self._folder.rmdir()
