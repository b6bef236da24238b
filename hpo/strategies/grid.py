"""Grid search."""

import math
from collections.abc import Iterator
from random import Random

import numpy as np

from hpo.contracts import Problem, Proposal, Result
from hpo.strategies.novelty import Novelty
from hpo.strategies.options import count
from searchspaces.parameters import Categorical, Parameter, values_of


class Grid:
    """A regular grid, visited in random order, and refined when it has been used up.

    Each axis has `levels` values, ends included: by default as many as the budget covers, and at least 2.
    A category always has all of its values. With `levels` given, the search ends with the grid.
    """

    several_goals = True

    def __init__(self, problem: Problem, levels: int | None = None) -> None:
        self._space = problem.space
        self._rng = problem.rng
        self._novelty = Novelty(problem)
        self._parameters = [p for p in problem.space.values() for _ in range(p.dimensions)]
        self._refines = levels is None
        if levels is None:
            levels = 2
            trials = problem.expected_trials()
            while self._size(levels) < self._size(levels + 1) <= trials:
                levels += 1
        self._points = self._grids(count("levels", levels, 2))

    def _size(self, levels: int) -> int:
        return math.prod(p.size if isinstance(p, Categorical) else int(min(levels, p.size)) for p in self._parameters)

    def _grids(self, levels: int) -> Iterator[np.ndarray]:
        while True:
            axes = [_axis(parameter, levels) for parameter in self._parameters]
            for index in _shuffled(math.prod(map(len, axes)), Random(int(self._rng.integers(2**63)))):
                point = []
                for axis in axes:
                    index, level = divmod(index, len(axis))
                    point.append(axis[level])
                yield np.array(point)
            if not self._refines or self._size(levels) == self._size(levels + 1):
                return
            levels = 2 * levels - 1

    def ask(self) -> Proposal | None:
        configs = map(self._space.decode, self._points)
        return next((Proposal(config) for config in configs if self._novelty.claim(config)), None)

    def tell(self, result: Result) -> None:
        pass

    def adopt(self, result: Result) -> None:
        self._novelty.claim(result.config)


def _axis(parameter: Parameter, levels: int) -> list[float]:
    if isinstance(parameter, Categorical) or parameter.size <= levels:
        return [parameter.encode(value)[0] for value in values_of(parameter)]
    return np.linspace(0, 1, levels).tolist()


def _shuffled(size: int, rng: Random) -> Iterator[int]:
    """Fisher and Yates's shuffle of range(size), done lazily: a grid may have more points than memory."""
    moved: dict[int, int] = {}
    for first in range(size):
        pick = rng.randrange(first, size)
        yield moved.get(pick, pick)
        moved[pick] = moved.pop(first, first)
