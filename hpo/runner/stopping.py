"""What ends a run before its budget does."""

from hpo.records.ledger import Ledger
from hpo.records.settings import Settings

MAX_REPEATS = 200
"""Repeats in a row that end a run. A nearly exhausted space gets more, as new points are rare in it."""
MAX_REFUSALS = 50
"""Proposals in a row that the budget cannot pay for, after which it counts as spent."""


class StoppingRules:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._ledger = ledger
        self._target = settings.target
        self._plateau = settings.plateau
        self.improved_at = 0
        self.repeats_in_a_row = 0
        self.refusals_in_a_row = 0
        self.total_refusals = 0

    def goal_met(self) -> str:
        if self._target is not None and self._ledger.to_beat <= self._ledger.goals.sign * self._target:
            return "target reached"
        if self._plateau and len(self._ledger.trials) - self.improved_at >= self._plateau:
            return f"no gain in {self._plateau} trials"
        return ""

    def stuck(self, tried: int, size: float) -> str:
        """Why the strategy should be asked no more, after `tried` configurations of a space of this `size`."""
        if self.repeats_in_a_row >= MAX_REPEATS + 20 * tried / max(size - tried, 1):
            return f"the strategy only repeats itself ({self.repeats_in_a_row} times in a row)"
        return ""
