"""Small objectives and strategies for the runner's tests. Also loadable as a file objective."""

import math
import random
import time

import numpy as np

import hpo

space = hpo.Space(x=hpo.Float(0, 1), n=hpo.Int(1, 4))


def bowl(config):
    return (config["x"] - 0.3) ** 2 + config["n"]


class Curve:
    """Noisy from its own generator and from both global ones."""

    picklable = True

    def __init__(self, config, seed):
        self.config, self.rng, self.epoch = config, np.random.default_rng(seed), 0

    def step(self):
        self.epoch += 1
        return bowl(self.config) + 1 / self.epoch + self.rng.random() + random.random() + np.random.random()


class Model:
    """An objective object with uneven costs, failures, divergence, early ends and real delays."""

    space, direction, max_steps = space, "minimize", 6

    def __init__(self, delay: float = 0.0):
        self.delay = delay

    def cost(self, config):
        return 0.5 * config["n"]

    def start(self, config, seed):
        return Fickle(config, seed, self.delay)

    def test(self, trainer):
        return {"epoch": trainer.epoch}

    def save(self, trainer, folder):
        (folder / "epoch.txt").write_text(str(trainer.epoch))


class Fickle(Curve):
    def __init__(self, config, seed, delay):
        super().__init__(config, seed)
        self.delay, self.fate, self.done = delay, seed % 8, False

    def step(self):
        score = super().step()
        time.sleep(self.delay * random.SystemRandom().random())
        if self.fate == 0 and self.epoch == 3:
            raise RuntimeError("broke")
        self.done = self.fate == 1 and self.epoch == 2
        return math.nan if self.fate == 2 and self.epoch == 4 else score


class Greedy:
    """Its proposals depend on the order of its results. It pauses, continues and repeats, on global state."""

    def __init__(self, problem):
        self.space, self.results = problem.space, []

    def ask(self):
        if self.results and random.random() < 0.5:
            past = min(self.results[-3:], key=lambda result: result.loss)
            return hpo.Proposal(trial=past.trial, steps=past.steps + random.randint(0, 3) or 1)
        centre = self.space.encode(self.results[-1].config) if self.results else 0.5
        point = (centre + np.random.normal(0, 0.3, self.space.dimensions)) % 1
        return hpo.Proposal(self.space.decode(point), steps=random.randint(1, 6))

    def tell(self, result):
        self.results.append(result)


def scripted(*proposals, told=None):
    """A strategy that makes these proposals, and appends its results to `told`."""

    class Scripted:
        def __init__(self, problem):
            self.left = iter(proposals)

        def ask(self):
            return next(self.left, None)

        def tell(self, result):
            (told if told is not None else []).append(result)

    return Scripted


def record(run):
    """Everything about a run but its timings."""
    return [(t.number, t.config, t.status, t.scores, t.steps) for t in run.trials], run.repeats, run.test
