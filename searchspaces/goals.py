"""What counts as good: the score's direction, further goals, and limits on metrics."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from searchspaces.errors import UsageError

SIGNS = {"minimize": 1, "maximize": -1}
STEP_COST = "cost"
"""The metric that is the declared cost of one step, unless the objective reports its own."""

_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIMIT = re.compile(r"\s*(.+?)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*")

Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Limit:
    metric: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Limit":
        if not (match := _LIMIT.fullmatch(str(text))):
            raise UsageError(f"Write a limit as 'false_positive_rate < 0.01' or 'recall >= 95%', not {text!r}.")
        return cls(match[1], match[2], float(match[3]) / (100 if match[4] else 1))

    def holds(self, metrics: Metrics) -> bool:
        return _TESTS[self.sign](metrics[self.metric], self.bound)

    def excess(self, metrics: Metrics) -> float:
        """How far the metric is beyond the bound. It is above 0 exactly where the limit does not hold."""
        distance = abs(metrics[self.metric] - self.bound)
        return -distance if self.holds(metrics) else distance or math.ulp(self.bound)


class Goals:
    """`others` maps further metrics to their directions. Only a step within all `limits` may win."""

    def __init__(self, direction: str, others: Mapping[str, str], limits: Sequence[str]) -> None:
        self.sign = SIGNS[direction]
        self.limits = [Limit.parse(text) for text in limits]
        self._others = {name: SIGNS[other] for name, other in others.items()}
        self.count = 1 + len(others)
        self.required_metrics = [*others, *(limit.metric for limit in self.limits)]
        """The metrics that each step must have."""

    def feasible_loss(self, score: float, metrics: Metrics) -> float:
        """Return the loss by which winners are chosen. It is inf outside the limits."""
        return math.inf if self.limits and not all(limit.holds(metrics) for limit in self.limits) else self.sign * score

    def losses(self, score: float, metrics: Metrics) -> tuple[float, ...]:
        """One per goal, lower being better."""
        return self.sign * score, *(sign * metrics[name] for name, sign in self._others.items())

    def outcome(self, score: float, metrics: Metrics) -> tuple[float, ...]:
        """The losses, followed by each limit's excess."""
        return *self.losses(score, metrics), *(limit.excess(metrics) for limit in self.limits)

    def penalised(self, score: float, metrics: Metrics) -> tuple[float, ...]:
        """The losses that a strategy is told. Outside the limits they are worse the further out, to lead it back."""
        if not self.required_metrics:
            return (self.sign * score,)
        broken = [limit for limit in self.limits if not limit.holds(metrics)]
        penalty = sum(0.1 + math.log1p(abs(metrics[b.metric] - b.bound) / (abs(b.bound) or 1)) for b in broken)
        return tuple(loss + penalty * max(abs(loss), 1) for loss in self.losses(score, metrics))
