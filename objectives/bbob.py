"""The 24 noiseless BBOB functions (Hansen, Finck, Ros and Auger, 2009), computed by the `ioh` package."""

from functools import lru_cache
from typing import Any

from searchspaces.checks import whole_number
from searchspaces.errors import optional_module
from searchspaces.parameters import Float
from searchspaces.space import Config, Space

FUNCTIONS = range(1, 25)
MAX_DIMENSIONS = 640
MAX_INSTANCE = 100_000


class BBOB:
    """A BBOB function's distance above its minimum. Each instance shifts and rotates the function in its own way."""

    direction = "minimize"
    optimum = 0.0
    score_range = (optimum, None)

    def __init__(self, function: int = 1, instance: int = 1, dimensions: int = 5) -> None:
        self._identity = (
            whole_number("function", function, FUNCTIONS[0], FUNCTIONS[-1]),
            whole_number("instance", instance, 1, MAX_INSTANCE),
            whole_number("dimensions", dimensions, 2, MAX_DIMENSIONS),
        )
        self.space = Space({f"x{number}": Float(-5, 5) for number in range(1, dimensions + 1)})
        name = _problem(*self._identity).meta_data.name
        self.notes = [f"BBOB f{function} ({name}), instance {instance}, in {dimensions} dimensions."]

    def __call__(self, config: Config) -> float:
        problem = _problem(*self._identity)
        return max(problem([config[name] for name in self.space]) - problem.optimum.y, 0.0)


@lru_cache(maxsize=128)
def _problem(function: int, instance: int, dimensions: int) -> Any:
    """Each process builds its own, as an `ioh` problem cannot be pickled."""
    ioh = optional_module("ioh", "suites")
    return ioh.get_problem(function, instance, dimensions, ioh.ProblemClass.BBOB)
