"""The end of a noisy run: its best configurations are repeated, to choose the winner and then to measure it.

The choice is by successive halving. Each round is planned from the record, so a race goes on from any point.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

from hpo.contracts import Budget, mean_training
from hpo.records.ledger import Ledger, Segment
from hpo.results.repeats import Repeats
from hpo.runner.budget import BudgetTracker
from searchspaces.objective import Objective

SHARE = 0.15
"""The part of the budget that is kept for repeats."""
FEWEST_CONFIRMATIONS = 3
CONFIRMING_SHARE = 0.25
"""The part of a long race that measures the winner."""
MOST_TIMED_REPEATS = 500
"""A race that only time limits ends after this many repeats."""
TRAININGS_IN_A_ROW = 3
"""However many workers there are, a round needs the time for itself, for the confirmation, and some to spare."""


class Repeat(NamedTuple):
    original: int
    steps: int
    confirms: bool


def reserve(trainings: float) -> int:
    """How many of this many whole trainings are kept for repeats. A small budget gives up about a quarter."""
    if trainings < 2:
        return 0
    return max(math.ceil(SHARE * trainings - 1e-9), min(FEWEST_CONFIRMATIONS, int(trainings // 4)))


def search_budget(budget: Budget, objective: Objective) -> Budget:
    """What is left of `budget` for the strategy."""
    steps, cost = mean_training(objective)
    return replace(
        budget,
        trials=budget.trials and budget.trials - reserve(budget.trials),
        steps=budget.steps and budget.steps - math.ceil(steps * reserve(budget.steps / steps)),
        cost=budget.cost and budget.cost - cost * reserve(budget.cost / cost),
    )


class Race:
    """Plans the repeats of one run. It takes the time from the record, so that a replay plans the same."""

    def __init__(self, objective: Objective, ledger: Ledger, budget: BudgetTracker, time: float | None) -> None:
        self._objective = objective
        self._ledger = ledger
        self._budget = budget
        self._time = time
        self._clock = 0.0
        self._training_seconds = 0.0
        self._last_of_search = -1

    def note(self, segment: Segment) -> None:
        """Take a segment that has ended."""
        self._clock = max(self._clock, segment.clock)
        self._training_seconds += segment.seconds
        if segment.repeat_of is None:
            self._last_of_search = max(self._last_of_search, segment.number)

    def needs_remaining_time(self, pending: int) -> bool:
        """Whether the search must end now, so that its `pending` trials and the race end in time."""
        if not (self._time and self._clock and (best := self._ledger.best)):
            return False
        expected_trainings = self._budget.trainings * self._time / self._clock
        in_a_row = max((reserve(expected_trainings) + pending + 1) * self._pace, TRAININGS_IN_A_ROW)
        needed = in_a_row * self._seconds(best.number, self._whole(best.number))
        return self._time - self._clock <= min(max(needed, SHARE * self._time), self._time / 2)

    def next_round(self, favourites: Callable[[], Sequence[int]]) -> list[Repeat]:
        """The repeats to run once all earlier ones have ended. There are none when the race is over."""
        repeats = Repeats(self._ledger)
        past = [segment for segment in repeats.segments if segment.number > self._last_of_search]
        if past and past[-1].confirms and past[-1].repeat_of is not None:
            return self._confirm(past[-1].repeat_of, past[-1].last, len(past))
        contenders = self._survivors(repeats, past) if past else self._entrants(repeats, favourites())
        if not contenders:
            return []
        if not past:
            del contenders[max(1, math.isqrt(4 * self._for_racing(contenders[:1], 0))) :]
        while len(contenders) > max(1, self._for_racing(contenders, len(past))):
            contenders.pop()
        if len(contenders) == 1:
            return self._confirm(contenders[0], self._best_step(repeats, contenders[0]), len(past))
        rounds = math.ceil(math.log2(len(contenders)))
        copies = max(1, self._for_racing(contenders, len(past)) // (rounds * len(contenders)))
        return [Repeat(original, self._whole(original), confirms=False) for original in contenders] * copies

    def _entrants(self, repeats: Repeats, favourites: Sequence[int]) -> list[int]:
        """Every configuration that may win. The winner of an earlier race leads them.

        The best scores and the strategy's `favourites` take turns, because a model may smooth a narrow optimum away.
        """
        trials = self._ledger.trials
        numbers = self._ledger.returned if self._ledger.scored_by_return else trials
        eligible = {trials[number].original for number in numbers if trials[number].eligible}
        favoured = dict.fromkeys(trials[number].original for number in favourites if number in trials)
        in_turn = chain.from_iterable(zip_longest(repeats.ranked(sorted(eligible)), favoured))
        entrants = [original for original in in_turn if original in eligible]
        earlier = repeats.confirmation()
        return list(dict.fromkeys([earlier.original, *entrants] if earlier else entrants))

    def _survivors(self, repeats: Repeats, past: Sequence[Segment]) -> list[int]:
        """The better half of the last round, whose members are those that were repeated most."""
        counts = Counter(self._ledger.trials[segment.trial].original for segment in past)
        last_round = [original for original, count in counts.items() if count == max(counts.values())]
        return repeats.ranked(last_round)[: math.ceil(len(last_round) / 2)]

    def _for_racing(self, contenders: Sequence[int], done: int) -> int:
        """How many more repeats of these may go to the choice among them."""
        slowest = max(self._seconds(original, self._whole(original)) for original in contenders)
        if self._time and self._time - self._clock < TRAININGS_IN_A_ROW * slowest:
            return 0
        left = min(self._affordable(original, self._whole(original), done) for original in contenders)
        return max(0, left - max(FEWEST_CONFIRMATIONS, int(CONFIRMING_SHARE * (left + done))))

    def _confirm(self, original: int, step: int, done: int) -> list[Repeat]:
        return [Repeat(original, step, confirms=True)] * self._affordable(original, step, done)

    def _best_step(self, repeats: Repeats, original: int) -> int:
        """Where the mean curve is best. If that is its last step so far, a whole training is taken to be best."""
        curve = repeats.mean_curve(original)
        return self._whole(original) if curve[-1] == min(curve) else curve.index(min(curve)) + 1

    def _affordable(self, original: int, steps: int, done: int) -> int:
        """How many trials of this many steps are left. While there is time, one is always worth trying."""
        budget = self._budget
        step_cost = self._objective.cost(self._ledger.trials[original].config)
        counts = [budget.affordable(step_cost, self._whole(original)) / steps]
        if budget.limits.starts:
            counts.append(budget.limits.starts - budget.started)
        if budget.limits == Budget():
            counts.append(MOST_TIMED_REPEATS - done)
        if self._time and (seconds := self._seconds(original, steps)):
            counts.append(max(1, (self._time - self._clock) / (seconds * self._pace)))
        return max(0, int(min(counts)))

    def _whole(self, number: int) -> int:
        return self._objective.steps(self._ledger.trials[number].config)

    def _seconds(self, number: int, steps: int) -> float:
        """How long this many steps of a trial's configuration take."""
        trial = self._ledger.trials[number]
        return trial.seconds * steps / max(trial.steps, 1)

    @property
    def _pace(self) -> float:
        """The run's seconds for each second of training so far. Workers lower it, and a slow strategy raises it."""
        return self._clock / self._training_seconds if self._clock and self._training_seconds else 1.0
