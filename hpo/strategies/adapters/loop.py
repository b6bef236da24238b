"""A library that owns its loop as a strategy.

The library runs in a greenlet: each call of `evaluate` suspends it, with its whole stack, until the runner has the
result. It all happens in the runner's thread, so it is as repeatable as any other strategy.
"""

import inspect
import math
import sys
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial, update_wrapper
from pickle import PicklingError
from threading import get_ident
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import ArrayLike

from hpo.contracts import Problem, Proposal, Result, Strategy
from searchspaces.checks import number
from searchspaces.errors import UsageError
from searchspaces.randomness import global_state, restore_globals
from searchspaces.space import Config, Key

MAX_REPEATS = 100
"""A search that repeats itself this many times in a row has converged, and is started again."""

Loss = float | np.ndarray


def loop_strategy(
    search: Callable[..., object], *, failure_loss: float = math.inf, several_goals: bool = False
) -> Callable[..., Strategy]:
    """Make a strategy of a function that runs a whole search, such as a call of another library's optimizer.

    Args:
        search: Called as `search(evaluate, problem, **options)`. `evaluate(point)` takes a point of the unit cube,
            or a configuration, and returns its loss: lower is better, and a failure's is infinite. Given the rows of
            a matrix, it returns an array of losses, and those trials may run in parallel. The search is stopped
            when the budget is spent. It must take its random numbers, or its seed, from `problem.rng`.
        failure_loss: What `evaluate` returns for a failure, for a library that cannot compute with infinity.
        several_goals: Whether the search can take an array of losses, one for each goal, in place of a number.

    Returns:
        A strategy, whose options are the further keyword arguments of `search`.

    Example:
        >>> import hpo
        >>> from scipy.optimize import differential_evolution
        >>> def search(evaluate, problem):
        ...     differential_evolution(evaluate, [(0, 1)] * problem.space.dimensions, rng=problem.rng)
        >>> len(hpo.optimize("branin", strategy=hpo.loop_strategy(search), trials=40).trials)
        40
    """
    return LoopStrategyFactory(search, number("failure_loss", failure_loss, -math.inf, math.inf), several_goals)


class LoopStrategyFactory:
    """Builds each run's strategy. It has the name and the options of `search`, as a strategy's class has its own.

    It is a class and not a closure, so that a stored study holds the user's code and none of ours.
    """

    def __init__(self, search: Callable[..., object], failure_loss: float, several_goals: bool) -> None:
        try:
            signature = inspect.signature(search)
            signature.bind_partial("evaluate", "problem")
        except TypeError:
            raise UsageError(f"loop_strategy needs a function search(evaluate, problem), not {search!r}.") from None
        self.__name__ = type(search).__name__  # for a callable object, which has neither
        self.__annotations__ = {}
        update_wrapper(self, search.func if isinstance(search, partial) else search, updated=())
        self.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
        self._search = search
        self._failure_loss = failure_loss
        self._several_goals = several_goals

    def __call__(self, problem: Problem, /, **options: Any) -> Strategy:
        return LoopStrategy(problem, partial(self._search, **options), self._failure_loss, self._several_goals)


class Evaluate:
    """The `evaluate` that a search is given."""

    def __init__(
        self, problem: Problem, run_trials: Callable[[dict[int, Config]], dict[int, Result]], failure_loss: float
    ) -> None:
        self._run_trials = run_trials
        self._failure_loss = failure_loss if problem.goals == 1 else np.full(problem.goals, failure_loss)
        self._space = problem.space
        self._goals = problem.goals
        self._thread = get_ident()
        self._adopted: dict[Key, Result] = {}
        self._answered_locally = 0  # points in a row that were answered without the runner
        self.calls = 0

    @property
    def adopted(self) -> list[tuple[np.ndarray, Loss]]:
        """The points and losses of the starting points or of an adopted record, best first, without failures."""
        results = sorted(self._adopted.values(), key=lambda result: result.loss)
        return [(self._space.encode(one.config), self._loss(one)) for one in results if one.loss < math.inf]

    def adopt(self, result: Result) -> None:
        self._adopted[self._space.key(result.config)] = result

    def __call__(self, point: ArrayLike | Config) -> Loss:
        if get_ident() != self._thread:
            raise UsageError("Call evaluate from the search's own thread. For parallel trials, give it a matrix.")
        if isinstance(point, Mapping) or np.ndim(point) < 2:
            return self._losses([point])[0]
        return np.array(self._losses(list(np.asarray(point))))

    def __reduce__(self) -> Any:
        raise PicklingError("Call evaluate from the search's own process. For parallel trials, give it a matrix.")

    def __deepcopy__(self, memo: object) -> "Evaluate":
        return self

    def _losses(self, points: list[Any]) -> list[Loss]:
        self.calls += len(points)
        losses = [self._known_loss(point) for point in points]
        wanted = {index: self._config(point) for index, point in enumerate(points) if losses[index] is None}
        results = self._run_trials(wanted) if wanted else {}
        self._answered_locally = 0 if wanted else self._answered_locally + len(points)
        return [self._loss(results[index]) if loss is None else loss for index, loss in enumerate(losses)]

    def _known_loss(self, point: Any) -> Loss | None:
        """The loss of an adopted point, or of one that is not a number, as follows an infinite gradient.

        So a search can retrace a long record, which the runner would take for a search that only repeats itself.
        """
        if self._answered_locally > MAX_REPEATS + 10 * len(self._adopted):
            return None
        if not isinstance(point, Mapping) and np.isnan(np.asarray(point, dtype=float)).any():
            return self._failure_loss
        result = self._adopted.get(self._space.key(self._config(point))) if self._adopted else None
        return None if result is None else self._loss(result)

    def _config(self, point: Any) -> Config:
        if isinstance(point, Mapping):
            return self._space.repair(dict(point))
        return self._space.decode(np.atleast_1d(point))

    def _loss(self, result: Result) -> Loss:
        if math.isinf(result.loss):
            return self._failure_loss
        return result.loss if self._goals == 1 else np.array(result.goal_losses)


class LoopStrategy:
    """Proposes the points that `search` evaluates."""

    def __init__(
        self, problem: Problem, search: Callable[[Evaluate, Problem], object], failure_loss: float, several_goals: bool
    ) -> None:
        self.several_goals = several_goals
        self._problem = problem
        self._search = search
        self._evaluate = Evaluate(problem, self._suspend, failure_loss)
        self._runner = getcurrent()
        self._loop = self._suspended = greenlet(self._run)
        self._waiting: deque[Proposal] = deque()
        self._pending = 0
        self._results: dict[int, Result] = {}
        self._repeats = 0

    def ask(self) -> Proposal | None:
        if not self._waiting and not self._pending:
            self._waiting.extend(Proposal(config, tag=index) for index, config in self._advance().items())
        if not self._waiting:
            return None
        self._pending += 1
        return self._waiting.popleft()

    def tell(self, result: Result) -> None:
        self._pending -= 1
        self._results[result.tag] = result
        self._repeats = self._repeats + 1 if result.repeat else 0

    def adopt(self, result: Result) -> None:
        self._evaluate.adopt(result)

    def close(self) -> None:
        """Unwind the search, so that its `finally` blocks run and its memory is freed."""
        if self._loop:  # started, and not finished
            self._runner = self._loop.parent = getcurrent()
            self._loop.throw()

    def _advance(self) -> dict[int, Config]:
        """Let the search run until it evaluates again. There are no configurations once it has returned."""
        if self._repeats >= MAX_REPEATS:
            self.close()
            self._loop = self._suspended = greenlet(self._run)
            self._repeats = 0
        if self._loop.dead:
            return {}
        results = self._results
        self._results = {}
        self._runner = self._loop.parent = getcurrent()
        return self._suspended.switch(results) or {}

    def _suspend(self, configs: dict[int, Config]) -> dict[int, Result]:
        """Hand configurations to `_advance` and wait for their results, keeping the search's state from the trials."""
        self._suspended = getcurrent()  # the search may have greenlets of its own
        random_state = global_state()
        torch = sys.modules.get("torch")
        # Gradients are switched off for a whole thread, and a trial that runs in this one needs them.
        with torch.inference_mode(False) if torch else nullcontext():
            results = self._runner.switch(configs)
        restore_globals(random_state)
        return results

    def _run(self, _: object) -> None:
        if not self._problem.space.dimensions:  # libraries refuse a problem with no variables
            self._evaluate([])
            return
        # A search that was sized to the budget is called again, in case the budget has been raised.
        planned = self._problem.expected_trials()
        while True:
            self._evaluate.calls = 0
            self._search(self._evaluate, self._problem)
            if self._evaluate.calls < planned:
                return
