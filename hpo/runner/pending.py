"""A run's pending requests, and the order in which their results are told."""

import heapq
import math
from collections import defaultdict
from typing import Any, NamedTuple

from hpo.records.ledger import Segment
from searchspaces.space import Key


class Request(NamedTuple):
    """Train the configuration `key` up to step `last`."""

    key: Key
    last: int
    tag: Any = None
    proposed_by: Any = None
    """The strategy that proposed it. Any other strategy adopts the result instead of being told it."""
    repeat_of: int | None = None
    confirms: bool = False


class PendingQueue:
    """Results leave in the order in which they would finish if time were declared cost, or else as they arrive."""

    def __init__(self, by_arrival: bool) -> None:
        self.running: dict[int, Segment] = {}
        self.requests: dict[int, Request] = {}
        self.followers: dict[int, list[Request]] = defaultdict(list)
        """Requests that wait for an earlier one of the same trial."""
        self.size = 0
        self.clock = 0.0
        self._by_arrival = by_arrival
        self._heap: list[tuple[float, int]] = []
        self._ended: set[int] = set()

    def due(self, cost: float) -> float:
        return math.inf if self._by_arrival else self.clock + cost

    def matches(self, granted: Segment, stored: Segment) -> bool:
        same_steps = (granted.trial, granted.key, granted.last) == (stored.trial, stored.key, stored.last)
        return same_steps and (self._by_arrival or granted.due == stored.due)

    def add(self, request: Request, segment: Segment) -> None:
        self.running[segment.trial] = segment
        self.requests[segment.trial] = request
        self.size += 1
        if not self._by_arrival:
            heapq.heappush(self._heap, (segment.due, segment.trial))

    def end(self, segment: Segment) -> None:
        self.running[segment.trial] = segment
        self._ended.add(segment.trial)
        if self._by_arrival:
            heapq.heappush(self._heap, (segment.due, segment.trial))

    def place_in_order(self, segment: Segment) -> None:
        if self._by_arrival:
            segment.due = max([self.clock, *(due for due, _ in self._heap)]) + 1

    def pop(self) -> tuple[Request, Segment] | None:
        """The next result, if it has arrived."""
        if not self._heap or self._heap[0][1] not in self._ended:
            return None
        due, trial = heapq.heappop(self._heap)
        self._ended.remove(trial)
        self.clock = max(self.clock, due)
        self.size -= 1
        return self.requests.pop(trial), self.running.pop(trial)
