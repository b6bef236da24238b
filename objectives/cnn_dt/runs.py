"""What all the trials of a run share."""

from collections.abc import Callable
from typing import Generic, TypeVar

Shared = TypeVar("Shared")

KEPT_RUNS = 128


class PerRun(Generic[Shared]):
    """The value that `make` gives for the current run's seed, which is 0 until another is chosen."""

    def __init__(self, make: Callable[[int], Shared]) -> None:
        self._make = make
        self._seed = 0
        self._made: dict[int, Shared] = {}

    def choose(self, seed: int) -> None:
        self._seed = seed
        self.current()

    def current(self) -> Shared:
        if self._seed not in self._made:
            if len(self._made) == KEPT_RUNS:
                del self._made[next(iter(self._made))]
            self._made[self._seed] = self._make(self._seed)
        return self._made[self._seed]
