"""The rules of one run, as a state machine with no clock, workers or files in it."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from numbers import Integral
from typing import Any

from hpo.contracts import Proposal, Result
from hpo.records.ledger import Ledger, Segment, Trial
from hpo.records.settings import OUT_OF_TIME, Adoption, Settings
from hpo.runner.budget import BudgetTracker
from hpo.runner.domain import FixedDomain, OpenDomain
from hpo.runner.pending import PendingQueue, Request
from hpo.runner.proposer import Proposer
from hpo.runner.race import Race, search_budget
from hpo.runner.stopping import MAX_REFUSALS, StoppingRules
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.open_space import OpenSpace
from searchspaces.space import Key

SPENT = "budget spent"
REFUSED = -1
"""Stands for the number of a trial that the budget could not pay for."""


class Referee:
    """Asks a strategy for proposals, grants them steps within the budget, and tells it the results.

    What it asks and tells depends only on the seed and on the results, never on when they arrive, unless the study
    asks for the order of arrival. When the run is over, `reason` says why.

    A noisy run spends each budget in two parts: the strategy's search, and then the repeats that a `Race` plans.
    """

    def __init__(
        self,
        objective: Objective,
        proposer: Proposer,
        settings: Settings,
        adoption: Adoption | None = None,
        record: Iterable[Segment] = (),
    ) -> None:
        """With an `adoption`, the strategy begins from the segments of `record` that it names."""
        stored = settings.objective(objective.name)
        self.objective = objective
        self.proposer = proposer
        first_budget = min(adoption.budget, len(stored.budgets) - 1) if adoption else 0  # a merged study may have fewer
        budgets = stored.budgets[first_budget:]
        if settings.noisy:
            budgets = [part for budget in budgets for part in (search_budget(budget, objective), budget)]
        self.budget = BudgetTracker(budgets, objective)
        self.ledger = Ledger(objective.space, objective.goals, objective.max_steps)
        self.queue = PendingQueue(settings.order == "arrival")
        self.waiting: set[int] = set()
        """The trials without a checkpoint that the strategy may still continue."""
        self.listener: Callable[[Trial], object] | None = None
        self.repeats = 0
        self.reason = ""
        self._rules = StoppingRules(settings, self.ledger)
        self._race = Race(objective, self.ledger, self.budget, settings.time) if settings.noisy else None
        self._search_ended = ""
        """Why the search of a noisy run ended, while its race is on."""
        self._round: deque[Request] = deque()
        self._parallel = settings.parallel
        space = objective.space
        self._domain = OpenDomain(space) if isinstance(space, OpenSpace) else FixedDomain(space)
        self._latest_segments: dict[int, Segment] = {}
        self._trial_of_key: dict[Key, int] = {}
        self._unfinished: set[int] = set()
        self._granted: list[Segment] = []
        self._trial_numbers = count()
        self._segment_count = 0
        self._last_refused: Key | None = None
        self._queued_first = deque(Request(key, self.objective.steps_for_key(key)) for key in stored.starts)
        """What goes before anything that the strategy says next: starting points, and a trial that may not start."""
        if adoption:
            self._adopt_record(adoption, record)
        self._renew_strategy()
        self._request_more()

    def _adopt_record(self, adoption: Adoption, record: Iterable[Segment]) -> None:
        adopted = [segment for segment in record if segment.number < adoption.segments]
        for segment in sorted(adopted, key=lambda segment: (segment.number in adoption.unfinished, segment.order)):
            if segment.trial not in self._latest_segments and segment.end != "given":
                self.budget.started += 1
            self._latest_segments[segment.trial] = segment
            if segment.repeat_of is None:
                self._trial_of_key[segment.key] = segment.trial
            if segment.end != "given":
                self.budget.charge(
                    segment.last - segment.first, segment.step_cost, self.objective.steps_for_key(segment.key)
                )
            if segment.number in adoption.unfinished:
                self.queue.add(Request(segment.key, segment.last), segment)
                self._granted.append(segment)
            else:
                self._record_segment(segment)
                self.queue.clock = max(self.queue.clock, segment.due)
        self.waiting.clear()
        self._trial_of_key |= {key: number for number, key, _ in adoption.retries}
        self._queued_first = deque(request for request in self._queued_first if request.key not in self._trial_of_key)
        self._queued_first += [Request(key, last) for _, key, last in adoption.retries]
        self._trial_numbers = count(max([*self._trial_of_key.values(), *self._latest_segments], default=-1) + 1)
        self._segment_count = adoption.segments

    def _renew_strategy(self) -> None:
        """Build a fresh strategy, which adopts the results so far."""
        self._queued_first = deque(request for request in self._queued_first if request.proposed_by is None)
        self._rules.repeats_in_a_row = -len(self.ledger.trials)  # a strategy that cannot adopt may well repeat them all
        self._rules.refusals_in_a_row = self._rules.total_refusals = 0
        if self._domain.known:
            self.proposer.build(self._domain.space, self.budget.limits, self._segment_count)
            self._hold_earlier_winners()
        if self.proposer.adopts:
            to_come = {*self.queue.running, *(self._trial_of_key.get(request.key) for request in self._queued_first)}
            for number, trial in sorted(self.ledger.trials.items()):
                if number not in to_come and (trial.repeat_of is None or self.proposer.has_favourites):
                    self.proposer.adopt(self._result(trial, len(trial.scores), cost=trial.cost))

    def _hold_earlier_winners(self) -> None:
        placed = {*self._trial_of_key, *(request.key for request in self._queued_first)}
        keys = dict.fromkeys(map(self._domain.key, self.proposer.earlier_winners(self._domain.space)))
        self._queued_first += [Request(key, self.objective.steps_for_key(key)) for key in keys if key not in placed]

    def receive(self, segment: Segment) -> None:
        """Take a granted segment that has ended."""
        self.queue.end(segment)

    def advance(self) -> list[Segment]:
        """Tell each result that is due. Returns the segments that were granted since the last call."""
        while not self.reason:
            if self.queue.size:
                if not (ended := self.queue.pop()):
                    break
                self._tell_result(*ended)
            elif self._race and not self._search_ended:
                self._search_ended = self._end_reason()
                self.budget.raise_limits()
            elif self._race and (repeats := self._race.next_round(self.proposer.favourites)):
                for original, steps, confirms in repeats:
                    key = self._domain.repeat_key(self._latest_segments[original])
                    self._round.append(Request(key, steps, repeat_of=original, confirms=confirms))
            elif self.budget.raise_limits():
                self._search_ended = ""
                if self._rules.total_refusals and self.proposer.adopts:  # what it was refused is affordable again
                    self._renew_strategy()
                self._rules.refusals_in_a_row = 0
            else:
                self.reason = self._search_ended or self._end_reason()
                self.waiting.clear()
                self.proposer.close()
                break
            self._request_more()
        granted = self._granted
        self._granted = []
        return granted

    def _end_reason(self) -> str:
        return self._reason_not_to_ask() or (SPENT if self._queued_first else "the strategy is done")

    def _reason_not_to_ask(self) -> str:
        """Why the strategy cannot be asked now, if it cannot."""
        if stop := self.proposer.crash_reason or self._rules.goal_met():
            return stop
        if (
            self.budget.spent
            or self._rules.refusals_in_a_row >= MAX_REFUSALS
            or not (self.budget.may_start or self._unfinished)
        ):
            return SPENT
        if self._race and self._race.needs_remaining_time(self.queue.size):
            return OUT_OF_TIME
        size = self._domain.space.size if self._domain.known else math.inf
        tried = len(self._latest_segments) - len(self.ledger.repeats)
        if tried >= size and not self._unfinished:
            return "every configuration has been tried"
        return self._rules.stuck(tried, size)

    def _request_more(self) -> None:
        """Place requests until `parallel` are pending. A waiting trial that none of them continues is stopped."""
        queue = self.queue
        for _ in range(len(self._queued_first)):
            if queue.size < self._parallel and not self.budget.spent and not self._rules.goal_met():
                request = self._queued_first.popleft()
                if self._search_ended and request.proposed_by is not None:
                    self._queued_first.append(request)  # the rest of the budget is not the strategy's
                else:
                    self._handle_request(request)
        if self._search_ended:
            while self._round and queue.size < self._parallel:
                self._grant(self._round.popleft(), -1, None)
        elif isinstance(self._domain, OpenDomain) and not self._domain.known:
            # The first step of a trial reveals the space. Trials of one step may as well all begin together.
            while (
                queue.size < (self._parallel if self.objective.max_steps == 1 else 1) and not self._reason_not_to_ask()
            ):
                self._handle_request(Request(self._domain.blank_key(len(self._latest_segments)), 1))
        elif self._is_adopting():
            return  # a strategy adopts all that it did not propose before it is first asked
        else:
            held = len(self._queued_first)
            while queue.size < self._parallel and len(self._queued_first) == held and not self._reason_not_to_ask():
                if (request := self.proposer.ask(self._validate)) is None:
                    break
                self._handle_request(request)
        self.waiting.clear()

    def _is_adopting(self) -> bool:
        """Whether a result that the strategy did not ask for is still to come. Such requests are the oldest."""
        oldest = next(iter(self.queue.requests.values()), None) or next(iter(self._queued_first), None)
        return oldest is not None and oldest.proposed_by is not self.proposer.strategy

    def _validate(self, proposal: Proposal) -> Request:
        if proposal.trial is None:
            key = self._domain.key(proposal.config)  # type: ignore[arg-type]
        elif isinstance(proposal.trial, Integral) and proposal.trial in self._latest_segments:
            key = self._latest_segments[proposal.trial].key
        elif proposal.trial == REFUSED and self._last_refused:
            key = self._last_refused
        else:
            raise UsageError(f"There is no trial {proposal.trial!r} to continue.")
        last = self.objective.steps_for_key(key)
        if proposal.steps is not None:
            last = min(whole_number("steps", proposal.steps), last)
        return Request(key, last, proposal.tag, self.proposer.strategy)

    def _handle_request(self, request: Request) -> None:
        """Answer a request from the record, grant it steps, or make it wait."""
        number = self._trial_of_key.get(request.key, -1)
        trial = self.ledger.trials.get(number)
        if number in self.queue.running:
            self.queue.followers[number].append(request)
            self.queue.size += 1
        elif trial and (trial.ended or trial.steps >= request.last):
            self.repeats += 1
            self._rules.repeats_in_a_row += 1
            # A repeat that asks for fewer steps than were trained learns only what those steps showed.
            self._answer(request, self._result(trial, request.last, repeat=True, tag=request.tag))
        elif not trial and not self.budget.may_start:
            self._queued_first.append(request)
        else:
            self._grant(request, number, trial)

    def _grant(self, request: Request, number: int, trial: Trial | None) -> None:
        first = trial.steps if trial else 0
        step_cost = self.objective.cost_for_key(request.key)
        whole = self.objective.steps_for_key(request.key)
        steps = int(min(request.last - first, self.budget.affordable(step_cost, whole)))
        if steps < 1:
            self._refuse(request, trial)
            return
        if number < 0:
            number = next(self._trial_numbers)
        if request.repeat_of is None:
            self._trial_of_key[request.key] = number
        if not trial:
            self.budget.started += 1
        self.budget.charge(steps, step_cost, whole)
        segment = Segment(
            number=self._segment_count,
            trial=number,
            key=request.key,
            first=first,
            last=first + steps,
            step_cost=step_cost,
            due=self.queue.due(steps * step_cost),
            seed=self._latest_segments[number].seed if trial else None,
            repeat_of=request.repeat_of,
            confirms=request.confirms,
        )
        self._segment_count += 1
        self._latest_segments[number] = segment
        self._rules.refusals_in_a_row = 0
        self._unfinished.discard(number)
        self.waiting.discard(number)
        self.queue.add(request, segment)
        self._granted.append(segment)

    def _refuse(self, request: Request, trial: Trial | None) -> None:
        """The strategy is told that what the budget cannot pay for has failed, so it looks for something cheaper."""
        self._rules.refusals_in_a_row += 1
        self._rules.total_refusals += 1
        if trial:
            so_far = self._result(trial, request.last, repeat=True)
            result = replace(so_far, finished=True, waiting=False, stopped=False)
        else:
            config = self._domain.config(request.key, None)
            losses = (math.inf,) * self.ledger.goals.count
            self._last_refused = request.key
            result = Result(REFUSED, config, math.inf, status="failed", repeat=True, goal_losses=losses)
        if request.proposed_by is not None:
            self._answer(request, replace(result, tag=request.tag))

    def _record_segment(self, segment: Segment) -> bool:
        """Enter a segment that has ended. Returns whether the space has grown."""
        if segment.end != "given" and (unused := segment.last - segment.first - segment.charged):
            self.budget.refund(unused, segment.step_cost)
        to_beat = self.ledger.to_beat
        trial = self.ledger.add(segment)
        self._latest_segments[trial.number] = segment
        if self.ledger.to_beat < to_beat:
            self._rules.improved_at = len(self.ledger.trials)
        if self._race:
            self._race.note(segment)
        if trial.ended or trial.finished or trial.repeat_of is not None:
            self._unfinished.discard(trial.number)
        else:
            self._unfinished.add(trial.number)
            if not segment.checkpointed:
                self.waiting.add(trial.number)
        return self._domain.learn(segment)

    def _tell_result(self, request: Request, segment: Segment) -> None:
        was_known = self._domain.known
        grown = self._record_segment(segment)
        trial = self.ledger.trials[segment.trial]
        self._rules.repeats_in_a_row = 0
        if self.listener:
            self.listener(trial)
        if grown:
            self._renew_strategy()
        elif self._domain.known and (trial.repeat_of is None or self.proposer.has_favourites):
            cost = segment.charged * segment.step_cost if request.proposed_by is self.proposer.strategy else trial.cost
            self._answer(request, self._result(trial, request.last, cost=cost, tag=request.tag))
        if not was_known and trial.number in self._unfinished and not self.proposer.stops_early:
            # The trial that revealed the space has had one step. It gets the rest, as from this strategy.
            self._handle_request(Request(segment.key, self.objective.steps_for_key(segment.key)))
            self._renew_strategy()
        for follower in self.queue.followers.pop(segment.trial, ()):
            self._request_more()
            self.queue.size -= 1
            self._handle_request(follower)

    def _answer(self, request: Request, result: Result) -> None:
        if request.proposed_by is not None and request.proposed_by is self.proposer.strategy:
            self.proposer.tell(result)
        elif self.proposer.adopts and not result.repeat:
            self.proposer.adopt(replace(result, tag=None))

    def _result(self, trial: Trial, steps: int, cost: float = 0.0, repeat: bool = False, tag: Any = None) -> Result:
        goals = self.ledger.goals
        segment = self._latest_segments[trial.number]
        scores = trial.scores[:steps]
        by_step = list(map(goals.penalised, scores, trial.step_metrics))
        if trial.value is None:
            best = (math.inf,) * goals.count
        elif self.ledger.scored_by_return and trial.number in self.ledger.returned:
            best = goals.penalised(trial.value, trial.metrics)
        else:
            best = min(by_step)
        unfinished = trial.number in self._unfinished
        waiting = trial.number in self.waiting
        return Result(
            trial.number,
            self._domain.config(segment.key, trial),
            loss=best[0],
            losses=tuple([step[0] for step in by_step]),
            status=trial.status,
            finished=not unfinished,
            repeat=repeat,
            cost=cost,
            metrics=dict(trial.step_metrics[len(by_step) - 1]) if by_step else {},
            observation=trial.observation and tuple(trial.observation),
            tag=tag,
            goal_losses=best,
            waiting=waiting,
            stopped=unfinished and not waiting and not segment.checkpointed,
            seconds=trial.seconds,
            elapsed=segment.clock,
            outcomes=tuple(map(goals.outcome, scores, trial.step_metrics)) if goals.required_metrics else (),
        )
