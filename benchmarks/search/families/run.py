"""One tuner's search of one task, in the form that every tuner is given."""

from math import inf
from time import process_time
from zlib import crc32

import numpy as np


class Run:
    """A tuner calls `evaluate` until the run is `over`. It minimises the metrics in `goals`, within `limits`.

    A subclass has `measure(config)`, which returns the metrics, adds to `spent` and notes the run's score.
    """

    goals = ("loss",)
    timed = False
    """Whether `budget` and `spent` count seconds. If not, they count trials."""

    def __init__(self, task, seed, budget):
        self.task = task
        self.space = task.space
        self.seed = crc32(f"{task.name} {seed}".encode()) // 2  # so that runs on different tasks are independent
        self.rng = np.random.default_rng([self.seed, 1])
        self.budget = budget
        self.spent = 0
        self.limits = {}
        self.curve = {}
        """The score from each amount spent onwards."""
        self.suggestions = 0
        self.measuring_seconds = 0.0
        self._known = {}

    @property
    def over(self):
        return self.spent >= self.budget

    def evaluate(self, config):
        """Without noise or a clock, a repeat is free, as it is for us. A run gets as many of those as it has trials."""
        began = process_time()
        key = self.space.key(config)
        free = not (self.task.noisy or self.timed) and self.suggestions - self.spent < self.budget
        if key not in self._known or not free:
            self._known[key] = self.measure(config)
        self.suggestions += 1
        self.measuring_seconds += process_time() - began
        return dict(self._known[key])

    def note(self, score, at=None):
        if score != next(reversed(self.curve.values()), inf):
            self.curve[self.spent if at is None else at] = score
