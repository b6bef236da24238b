"""The rules of one run, as a state machine with no clock, workers or files in it."""

import heapq
import math
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from hpo.contracts import Budget, Problem, Proposal, Result
from hpo.executors.threads import ThreadLimit
from hpo.records.ledger import Ledger, Segment, Trial
from hpo.records.settings import BROKE, RunId
from hpo.runner.plan import Plan
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.randomness import derive_seed, seed_globals
from searchspaces.space import Key

PATIENCE = 200
"""Repeats in a row that end a run. A nearly exhausted space gets more, as new points are rare in it."""
FIRST_TRIALS = 10

_START = object()


class _Request(NamedTuple):
    """A checked proposal."""

    key: Key
    last: int
    tag: Any


class _Pending(NamedTuple):
    due: float
    trial: int
    order: int
    request: _Request
    segment: Segment | None  # None: it waits for an earlier proposal of the same trial


class Referee:
    """Asks a strategy for proposals, grants them steps within the budget, and tells it the results.

    What it asks and tells depends only on the seed and on the results, never on when they arrive.
    """

    def __init__(self, plan: Plan, run: RunId, limit: ThreadLimit) -> None:
        objective = next(objective for objective in plan.objectives if objective.name == run.objective)
        contender = next(contender for contender in plan.contenders if contender.name == run.strategy)
        stored, seed, parallel = plan.settings.objective(run.objective), run.seed, plan.settings.parallel
        self.objective, self.name, self.parallel, self._limit = objective, contender.name, parallel, limit
        self._priced = objective.hook("cost") is not None
        self.ledger = Ledger(objective.space, objective.judge)
        self.listener: Callable[[Trial], object] | None = None
        self.budget, *self._raised = stored.budgets
        self._target, self._plateau, self._improved_at = plan.settings.target, plan.settings.plateau, 0
        self.steps, self.cost = 0, 0.0  # spent, or granted to pending segments
        self.repeats, self.seconds, self.reason = 0, 0.0, ""
        self.running: dict[int, Segment] = {}
        self.paused: set[int] = set()
        self._keys: list[Key] = []
        self._numbers: dict[Key, int] = {}
        self._pending: list[_Pending] = []
        # What goes before anything that the strategy says next: starting points, and what the budget refused.
        self._held = deque(_Request(key, self._whole(key), _START) for key in stored.starts)
        self.works: bool | None = None
        """Whether one of the first `FIRST_TRIALS` trials had a score; None until that is known."""
        self._breakdown, self._contained = "", False
        self._starts_left = len(stored.starts)
        self._clock, self._streak, self._closed, self._has_news = 0.0, 0, False, True
        self._order, self._segments, self._calls = count(), count(), count(derive_seed("globals", seed))
        rng = np.random.default_rng(derive_seed("strategy", seed))
        budget = None if self.budget == Budget() else self.budget
        problem = Problem(
            objective.space, rng, budget, objective.max_steps, objective.cost, parallel, objective.judge.count
        )
        self._strategy = self._call(contender.build, problem)
        self._contained = len(plan.contenders) > 1
        if problem.goals > 1 and not getattr(self._strategy, "several_goals", False):
            raise UsageError(f"{self.name} optimises one goal, and this study has {problem.goals}. Use nsga2 or tpe.")

    def advance(self) -> Iterator[Segment]:
        """Tell each result that is due, and yield each segment newly granted. The caller fills those in.

        When the run is over, `reason` says why.
        """
        while not self.reason:
            if self._has_news:
                self._has_news = False
                yield from self._fill()
            if self._pending:
                head = self._pending[0]
                if head.segment and head.segment.end is None:
                    return
                heapq.heappop(self._pending)
                self._clock = head.due
                if head.segment:
                    self._settle(head.request, head.segment)
                else:
                    yield from self._place(head.request)
            elif self._raised:
                self.budget, self._closed = self._raised.pop(0), False
            else:
                self.reason = self._obstacle() or ("budget spent" if self._held else "the strategy is done")
            self._has_news = True

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """In a comparison, a strategy that breaks ends its own run and no other."""
        if self._breakdown:
            return None
        self._limit.refresh()
        seed_globals(next(self._calls))
        began = perf_counter()
        try:
            return method(*arguments)
        except Exception as error:
            if not self._contained:
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if isinstance(error, UsageError) else f" ({Path(place.filename).name}, line {place.lineno})"
            self._breakdown = f"{BROKE}{type(error).__name__}: {error}{where}"
            return None
        finally:
            self.seconds += perf_counter() - began

    def _obstacle(self) -> str:
        """Why the strategy cannot be asked now, if it cannot."""
        size, started = self.objective.space.size, len(self._keys)
        if stop := self._stop():
            return stop
        if self._closed or self._affordable(0) < 1 or (started == self.budget.trials and not self.paused):
            return "budget spent"
        if started >= size and not self.paused:
            return "every configuration has been tried"
        if self._streak >= PATIENCE + 20 * started / max(size - started, 1):
            return f"the strategy only repeats itself ({self._streak} times in a row)"
        return ""

    def _stop(self) -> str:
        if self._breakdown:
            return self._breakdown
        if self._target is not None and self.ledger.to_beat <= self.objective.sign * self._target:
            return "target reached"
        if self._plateau and len(self.ledger.trials) - self._improved_at >= self._plateau:
            return f"no gain in {self._plateau} trials"
        return ""

    def _affordable(self, step_cost: float) -> float:
        """How many more steps the budget pays for."""
        steps = math.inf if self.budget.steps is None else self.budget.steps - self.steps
        if self.budget.cost is None:
            return steps
        left = self.budget.cost - self.cost
        if left <= self.budget.cost * 1e-12:
            return 0
        return min(steps, math.floor(left / step_cost + 1e-9)) if step_cost else steps

    def _fill(self) -> Iterator[Segment]:
        for _ in range(len(self._held)):
            if len(self._pending) < self.parallel and not self._closed and not self._stop():
                yield from self._place(self._held.popleft())
        if self._starts_left:
            return
        held = len(self._held)
        while len(self._pending) < self.parallel and len(self._held) == held and not self._obstacle():
            if (request := self._call(self._ask)) is None:
                return
            yield from self._place(request)

    def _ask(self) -> _Request | None:
        if (proposal := self._strategy.ask()) is None:
            return None
        try:
            if not isinstance(proposal, Proposal):
                raise UsageError(f"ask() must return hpo.Proposal(config) or None, not {proposal!r}.")
            if proposal.trial is None:
                space, config = self.objective.space, proposal.config
                key = space.key(space.settle(config) if isinstance(config, dict) else config)  # type: ignore[arg-type]
            elif proposal.trial in range(len(self._keys)):
                key = self._keys[proposal.trial]
            else:
                raise UsageError(f"There is no trial {proposal.trial!r} to continue.")
            steps = None if proposal.steps is None else whole_number("steps", proposal.steps)
        except UsageError as error:
            raise UsageError(f"The strategy {self.name} made a bad proposal. {error}") from None
        whole = self._whole(key)
        return _Request(key, min(steps or whole, whole), proposal.tag)

    def _whole(self, key: Key) -> int:
        steps = self.objective.max_steps
        return steps if isinstance(steps, int) else self.objective.steps(self.objective.space.config(key))

    def _place(self, request: _Request) -> Iterator[Segment]:
        """Answer a request from the record, grant it steps, or make it wait."""
        number = self._numbers.get(request.key, len(self._keys))
        trial = self.ledger.trials.get(number)
        if number in self.running:
            heapq.heappush(self._pending, _Pending(self.running[number].due, number, next(self._order), request, None))
            return
        if trial and (trial.ended or trial.steps >= request.last):
            self.repeats += 1
            self._streak += 1
            self._tell(request, trial, None)
            return
        if not trial and number == self.budget.trials:
            self._held.append(request)
            return
        first = trial.steps if trial else 0
        step_cost = self.objective.cost(self.objective.space.config(request.key)) if self._priced else 1.0
        granted = int(min(request.last - first, self._affordable(step_cost)))
        self._closed |= granted < request.last - first
        if granted < 1:
            self._held.append(request)
            return
        if not trial:
            self._numbers[request.key] = number
            self._keys.append(request.key)
        self.steps += granted
        self.cost += granted * step_cost
        due = self._clock + granted * step_cost
        segment = Segment(next(self._segments), number, request.key, first, first + granted, step_cost, due)
        self.running[number] = segment
        self.paused.discard(number)
        heapq.heappush(self._pending, _Pending(due, number, next(self._order), request, segment))
        yield segment

    def _settle(self, request: _Request, segment: Segment) -> None:
        del self.running[segment.trial]
        if unused := segment.last - segment.first - segment.charged:
            self.steps -= unused
            self.cost -= unused * segment.step_cost
            self._closed = False
        to_beat, trial = self.ledger.to_beat, self.ledger.add(segment)
        if self.ledger.to_beat < to_beat:
            self._improved_at = len(self.ledger.trials)
        if self.works is None and (trial.status == "ok" or len(self.ledger.trials) == FIRST_TRIALS):
            self.works = trial.status == "ok"
        if self.listener:
            self.listener(copy(trial))
        if not trial.ended and trial.steps < self.objective.steps(trial.config):
            self.paused.add(trial.number)
        self._streak = 0
        self._tell(request, trial, segment)

    def _tell(self, request: _Request, trial: Trial, segment: Segment | None) -> None:
        # A repeat that asks for fewer steps than were trained learns only what those steps showed.
        by_step = list(map(self.ledger.goals.penalised, trial.scores[: request.last], trial.step_metrics))
        losses = tuple([step[0] for step in by_step])
        best = min(by_step) if trial.status == "ok" else (math.inf,) * self.ledger.goals.count
        result = Result(
            trial.number,
            dict(trial.config),
            loss=best[0],
            losses=losses,
            status=trial.status,
            finished=trial.number not in self.paused,
            repeat=segment is None,
            cost=segment.charged * segment.step_cost if segment else 0.0,
            metrics=dict(trial.step_metrics[len(losses) - 1]) if losses else {},
            observation=trial.observation and tuple(trial.observation),
            tag=None if request.tag is _START else request.tag,
            goal_losses=best,
        )
        if request.tag is not _START:
            self._call(self._strategy.tell, result)
            return
        self._starts_left -= 1
        if adopt := getattr(self._strategy, "adopt", None):
            self._call(adopt, result)
