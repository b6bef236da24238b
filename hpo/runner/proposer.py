"""One run's strategy, as the referee sees it: seeded, timed, and with its proposals validated."""

import traceback
from collections.abc import Callable
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from hpo.contracts import Budget, Problem, Proposal, Result
from hpo.executors.threads import ThreadLimit
from hpo.loading.registry import StrategySpec
from hpo.records.settings import BROKE, RunId, Settings
from hpo.strategies.earlier import winners
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.randomness import derive_seed, seed_globals
from searchspaces.space import Config, Space


class Proposer:
    """In a comparison, a strategy that raises ends its own run and no other. Then `crash_reason` says why."""

    def __init__(
        self, spec: StrategySpec, objective: Objective, settings: Settings, run: RunId, limit: ThreadLimit
    ) -> None:
        self.name = spec.name
        self.seconds = 0.0
        self.crash_reason = ""
        self.strategy: Any = None
        self._spec = spec
        self._objective = objective
        self._settings = settings
        self._limit = limit
        stream = settings.objective(run.objective).stream
        self._seed_parts = (run.seed, stream) if stream else (run.seed,)
        self._catches_errors = False

    def build(self, space: Space, budget: Budget, segments: int) -> None:
        """Build a fresh strategy. One that follows earlier `segments` draws other numbers than the one before."""
        self.close()
        parts = (*self._seed_parts, segments) if segments else self._seed_parts
        self._global_seeds = count(derive_seed("globals", *parts))
        objective = self._objective
        problem = Problem(
            space=space,
            rng=np.random.default_rng(derive_seed("strategy", *parts)),
            budget=None if budget == Budget() else budget,
            max_steps=objective.max_steps,
            cost=objective.cost,
            parallel=self._settings.parallel,
            goals=objective.goals.count,
            noisy=bool(self._settings.noisy),
            time=(self._settings.first_time or self._settings.time) if budget == Budget() else None,
            limits=len(objective.limits),
            earlier=self._settings.earlier,
            defaults=self._settings.objective(objective.name).defaults,
        )
        self.strategy = self._call(self._spec.build, problem)
        if problem.goals > 1 and self.strategy and not getattr(self.strategy, "several_goals", False):
            raise UsageError(f"{self.name} optimises one goal, and this study has {problem.goals}. Use auto or tpe.")
        self._catches_errors = len(self._settings.strategies) > 1

    def ask(self, validate: Callable[[Proposal], Any]) -> Any:
        """What `validate` makes of the next proposal, or None if there is none."""
        return self._call(self._ask, validate)

    def _ask(self, validate: Callable[[Proposal], Any]) -> Any:
        if (proposal := self.strategy.ask()) is None:
            return None
        try:
            if not isinstance(proposal, Proposal):
                raise UsageError(f"ask() must return hpo.Proposal(config) or None, not {proposal!r}.")
            return validate(proposal)
        except UsageError as error:
            raise UsageError(f"The strategy {self.name} made a bad proposal. {error}") from None

    def tell(self, result: Result) -> None:
        self._call(self.strategy.tell, result)

    @property
    def adopts(self) -> bool:
        return hasattr(self.strategy, "adopt")

    @property
    def stops_early(self) -> bool:
        return getattr(self.strategy, "stops_early", False)

    def earlier_winners(self, space: Space) -> list[Config]:
        """What a strategy that cannot learn from the earlier studies starts from."""
        if getattr(self.strategy, "learns_from_earlier", False):
            return []
        return winners(self._settings.earlier, space)

    def adopt(self, result: Result) -> None:
        self._call(self.strategy.adopt, result)

    @property
    def has_favourites(self) -> bool:
        return hasattr(self.strategy, "favourites")

    def favourites(self) -> list[int]:
        return list(self._call(self.strategy.favourites) or ()) if self.has_favourites else []

    def close(self) -> None:
        strategy = self.strategy
        self.strategy = None
        if hasattr(strategy, "close"):
            strategy.close()

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        if self.crash_reason:
            return None
        self._limit.refresh()
        if getattr(self.strategy, "uses_global_generators", True):
            seed_globals(next(self._global_seeds), cuda=False)
        began = perf_counter()
        try:
            return method(*arguments)
        except Exception as error:
            if not self._catches_errors:
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, UsageError) else f" ({Path(place.filename).name}, line {place.lineno})"
            self.crash_reason = f"{BROKE}{type(error).__name__}: {error}{where}"
            return None
        finally:
            self.seconds += perf_counter() - began
