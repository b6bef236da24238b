"""What a run has spent, and what it can still afford."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hpo.contracts import Budget
from searchspaces.objective import DEFAULT_STEP_COST, Objective


class BudgetTracker:
    """A run spends its first budget as it always would, and only then each that the budget was raised to."""

    def __init__(self, budgets: Sequence[Budget], objective: Objective) -> None:
        self.limits, *self._raised = budgets
        self._objective = objective
        self.started = 0
        self.steps = 0
        self.cost = 0.0
        self.trainings = 0.0

    def raise_limits(self) -> bool:
        """Move on to the next budget, if there is one."""
        if not self._raised:
            return False
        self.limits = self._raised.pop(0)
        return True

    @property
    def may_start(self) -> bool:
        return self.started < (self.limits.starts or math.inf)

    @property
    def spent(self) -> bool:
        """Whether not even the cheapest step is left."""
        limits = self.limits
        return (
            self.steps >= (limits.steps or math.inf)
            or (limits.whole and self.trainings > (limits.trials or math.inf) - 1e-6)
            or (limits.cost is not None and (limits.cost - self.cost) / self._cheapest + 1e-9 < 1)
        )

    @cached_property
    def _cheapest(self) -> float:
        """Half the least cost of a step in a sample of the space, which leaves room for cheaper corners."""
        if not self._objective.declares_cost:
            return DEFAULT_STEP_COST
        rng = np.random.default_rng(0)
        space = self._objective.space
        return min(self._objective.cost(space.sample(rng)) for _ in range(32)) / 2

    def affordable(self, step_cost: float, whole_steps: int) -> float:
        """How many more steps can be bought, of a trial whose whole training has `whole_steps`."""
        limits = self.limits
        steps = math.inf if limits.steps is None else limits.steps - self.steps
        if limits.cost is not None:
            steps = min(steps, math.floor((limits.cost - self.cost) / step_cost + 1e-9))
        if limits.whole and limits.trials:
            steps = min(steps, math.floor((limits.trials - self.trainings) * whole_steps + 1e-6))
        return steps

    def charge(self, steps: int, step_cost: float, whole_steps: int) -> None:
        self.steps += steps
        self.cost += steps * step_cost
        self.trainings += steps / whole_steps

    def refund(self, steps: int, step_cost: float) -> None:
        """Give back steps that were not trained. A training that ends early still counts as one."""
        self.steps -= steps
        self.cost -= steps * step_cost
