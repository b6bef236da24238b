"""Pickled trainers of one run, by trial and step.

They only save time: a trial whose checkpoint is gone is trained again up to that step, with the same result.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from hpo.store.files import replacing

TrialStep = tuple[int, int]


class Checkpoints:
    """Files in `folder`, or bytes in memory if there is none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._memory: dict[TrialStep, bytes] = {}
        self.sizes: dict[TrialStep, int] = {}
        self._kept = self._added = 0
        for path in list(folder.glob("*")) if folder else []:
            if match := re.fullmatch(r"(\d+)-(\d+)\.pickle", path.name):
                self.sizes[int(match[1]), int(match[2])] = path.stat().st_size
            elif path.suffix == ".part":
                path.unlink()

    def _path(self, key: TrialStep) -> Path | None:
        return self._folder and self._folder / f"{key[0]}-{key[1]}.pickle"

    def get(self, key: TrialStep) -> bytes | None:
        if key in self.sizes and (path := self._path(key)):
            with contextlib.suppress(FileNotFoundError):
                return path.read_bytes()
        return self._memory.get(key)

    def put(self, key: TrialStep, state: bytes) -> None:
        if path := self._path(key):
            with replacing(path) as draft:
                draft.write_bytes(state)
        else:
            self._memory[key] = state
        self.sizes[key] = len(state)
        self._added += len(state)

    @property
    def grown(self) -> bool:
        """Whether enough was added since `retain` to call it again. That keeps the cost per trial flat."""
        return self._added > self._kept / 10

    def retain(self, needed: Iterable[TrialStep], wanted: Iterable[TrialStep], room: int) -> None:
        """Keep the `needed`, and the first of the `wanted` that fit in `room` bytes. Delete the rest."""
        keep = set(needed)
        for key in wanted:
            if (room := room - self.sizes.get(key, 0)) < 0:
                break
            keep.add(key)
        for key in self.sizes.keys() - keep:
            del self.sizes[key]
            self._memory.pop(key, None)
            if path := self._path(key):
                path.unlink(missing_ok=True)
        self._kept = sum(self.sizes.values())
        self._added = 0
        if self._folder and not self.sizes:
            with contextlib.suppress(OSError):
                self._folder.rmdir()
