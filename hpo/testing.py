"""Checks for a strategy, behind `hpo check`. For pytest:

class TestWalk(hpo.testing.StrategyTests):
    strategy = Walk
"""

import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from hpo.api import optimize, resume
from hpo.contracts import Problem, Strategy
from hpo.loading.registry import StrategySpec, load_strategy
from hpo.results.run import Run
from hpo.runner.scheduler import ObjectiveError
from searchspaces.errors import UsageError
from searchspaces.parameters import Categorical, Float, Int, Ordinal, Simplex
from searchspaces.space import Config, Space

_SPACE = Space(
    x=Float(-1, 1),
    rate=Float(1e-4, 1, log=True),
    layers=Int(1, 5),
    units=Ordinal([16, 32, 64]),
    act=Categorical(["relu", "tanh", None]),
    mix=Simplex(3),
    fixed=Int(7, 7),
)
_TRIALS = 20


def _loss(config: Config) -> float:
    return (config["x"] - 0.4) ** 2 + config["rate"] + config["layers"] / 10 + config["mix"][0] + bool(config["act"])


class _Training:
    def __init__(self, config: Config, seed: int) -> None:
        self.loss, self.epoch = _loss(config), 0

    def step(self) -> float:
        self.epoch += 1
        return self.loss + 1 / self.epoch


@contextmanager
def _trying(situation: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, AssertionError) as error:
        raise AssertionError(f"{situation}: {error}") from None
    except Exception as error:
        lines = "".join(traceback.format_exception(error, limit=-2)).strip()
        raise AssertionError(f"{situation}, it raised an error.\n{lines}") from None


def _require(condition: object, explanation: str) -> None:
    if not condition:
        raise AssertionError(explanation)


def _configs(run: Run) -> list[tuple[Config, int]]:
    return [(trial.config, trial.steps) for trial in run.trials]


class StrategyTests:
    """Set `strategy` to a class or a name. Each method raises an `AssertionError` that explains what is wrong."""

    strategy: Any

    def _run(self, objective: Any = _loss, space: Space = _SPACE, strategy: Any = None, **settings: Any) -> Run:
        settings = {"trials": _TRIALS, "progress": False} | settings
        return optimize(objective, space, strategy=strategy or self.strategy, **settings)

    def test_valid_proposals(self) -> None:
        with _trying("On a space with every type of parameter"):
            run = self._run()
            _require("repeats" not in run.reason, f"it ended after {len(run.trials)} trials, as {run.reason}.")

    def test_repeatability(self) -> None:
        with _trying("Run twice with one seed"):
            _require(
                _configs(self._run(seed=1)) == _configs(self._run(seed=1)),
                "it proposed different trials. Draw only from problem.rng, and keep no state on the class.",
            )

    def test_replay(self) -> None:
        with _trying("Resumed with a raised budget"), TemporaryDirectory() as folder:
            before = self._run(trials=12, parallel=2, out=folder)
            after = resume(folder, trials=_TRIALS, progress=False).runs[0]
            _require(
                not after.summary.adoptions,
                "it did not repeat its proposals. Draw only from problem.rng, and keep no state on the class.",
            )
            _require(
                len(after.trials) > len(before.trials) or len(before.trials) < 12,
                "it stopped at its first budget. problem.budget is a hint: go on proposing past it.",
            )

    def test_pending_trials(self) -> None:
        with _trying("With 4 trials pending at once, each of several steps"):
            self._run(_Training, max_steps=9, parallel=4, trials=None, steps=100)

    def test_failures(self) -> None:
        calls = iter(range(10**6))
        cases: dict[str, Callable[[Config], float]] = {
            "When its first 8 trials failed (their loss is inf)": lambda c: _loss(c) if next(calls) >= 8 else math.nan,
            "When a part of the space failed (its loss is inf)": lambda c: _loss(c) if c["x"] < 0.4 else math.inf,
            "When all trials scored the same": lambda config: 1.0,
        }
        with _trying("With no failures"):
            usual = len(self._run(trials=12).trials)
        for situation, objective in cases.items():
            with _trying(situation):
                try:
                    run = self._run(objective)
                except ObjectiveError:
                    raise AssertionError("it never left the failing trials behind.") from None
                _require(len(run.trials) >= usual, f"it ended after {len(run.trials)} trials, as {run.reason}.")

    def test_tiny_budgets(self) -> None:
        for trials in (1, 2, 3):
            with _trying(f"With a budget of {trials} trials"):
                self._run(trials=trials)
        with _trying("With a budget of 2 steps"):
            self._run(_Training, max_steps=9, trials=None, steps=2)

    def test_no_budget(self) -> None:
        spec = load_strategy(self.strategy)

        def unaware(problem: Problem) -> Strategy:
            return spec.build(replace(problem, budget=None))

        with _trying("With only a time limit (problem.budget is None)"):
            self._run(strategy=StrategySpec(spec.name, unaware), trials=12)

    def test_tiny_spaces(self) -> None:
        for space in (Space(n=Int(3, 3)), Space(n=Categorical([1, 2])), Space(n=Int(0, 4)), Space(n=Float(0, 1))):
            with _trying(f"On {space}, which has {space.dimensions} dimensions"):
                self._run(lambda config: config["n"], space, trials=12, parallel=2)


def check_strategy(strategy: Any) -> dict[str, str]:
    """Each check's name, and what is wrong: empty text if nothing is."""
    tests, findings = StrategyTests(), {}
    tests.strategy = load_strategy(strategy)
    for name in (name for name in vars(StrategyTests) if name.startswith("test_")):
        findings[title := name.removeprefix("test_").replace("_", " ")] = ""
        try:
            getattr(tests, name)()
        except AssertionError as error:
            findings[title] = str(error)
    return findings
