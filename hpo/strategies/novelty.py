"""Keeps a strategy from repeating a configuration, so that a converged search still spends its budget."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat

import numpy as np

from hpo.contracts import Problem
from searchspaces.space import Config, Key

ATTEMPTS = 200
STEP_SIZES = np.geomspace(0.02, 0.5, 24)
PAPER_PATIENCE = 40
"""Two of the papers' generations: a search that repeats itself for that long has collapsed."""


class Novelty:
    """The configurations proposed so far, pending ones included.

    With `patience`, repeats pass until that many have come in a row, and never after.
    """

    def __init__(self, problem: Problem, patience: int = 0) -> None:
        self._space = problem.space
        self._rng = problem.rng
        self._patience = patience
        self._seen: set[Key] = set()
        self._repeats = 0

    def claim(self, config: Config) -> bool:
        """Record `config`, and say whether it may be proposed. Anything may, once the space is used up."""
        key = self._space.key(config)
        new = key not in self._seen
        self._seen.add(key)
        if self._repeats < self._patience:
            self._repeats = 0 if new else self._repeats + 1
            return True
        return new or len(self._seen) >= self._space.size

    def first(self, points: Iterable[np.ndarray]) -> tuple[np.ndarray, Config]:
        """Claim the first new point, with its configuration. After `ATTEMPTS`, settle for a repeat."""
        for point in islice(points, ATTEMPTS):
            if self.claim(config := self._space.decode(point)):
                break
        return point, config

    def near(self, point: np.ndarray) -> tuple[np.ndarray, Config]:
        """Claim `point` or, if it is a repeat, a new one close to it."""
        return self.first(self._outwards(point))

    def anywhere(self) -> tuple[np.ndarray, Config]:
        """Claim a uniformly drawn new point."""
        return self.first(self._uniform())

    def _outwards(self, point: np.ndarray) -> Iterator[np.ndarray]:
        yield point
        inside = point.clip(0, 1)
        for size in STEP_SIZES:
            yield (inside + self._rng.normal(0, size, len(point))).clip(0, 1)
        yield from self._uniform()

    def _uniform(self) -> Iterator[np.ndarray]:
        return map(self._rng.random, repeat(self._space.dimensions))
