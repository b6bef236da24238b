"""Checks that a strategy keeps the rules, for pytest and for `hpo check`."""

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
        self.loss = _loss(config)
        self.epoch = 0

    def step(self) -> float:
        self.epoch += 1
        return self.loss + 1 / self.epoch


@contextmanager
def _explained(situation: str) -> Iterator[None]:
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
    """A base class of tests for a strategy. Subclass it in a file that pytest collects, and set `strategy`.

    Each test raises an `AssertionError` that explains what is wrong.

    Attributes:
        strategy: The strategy's class or name.

    Example:
        >>> import hpo.testing
        >>> class TestSobol(hpo.testing.StrategyTests):
        ...     strategy = "sobol"
        >>> TestSobol().test_repeatability()
    """

    strategy: Any

    def _run(self, objective: Any = _loss, space: Space = _SPACE, strategy: Any = None, **settings: Any) -> Run:
        settings = {"trials": _TRIALS, "progress": False} | settings
        return optimize(objective, space, strategy=strategy or self.strategy, **settings)

    def test_valid_proposals(self) -> None:
        """It proposes valid, new configurations for every type of parameter."""
        with _explained("On a space with every type of parameter"):
            run = self._run()
            _require("repeats" not in run.reason, f"it ended after {len(run.trials)} trials, as {run.reason}.")

    def test_repeatability(self) -> None:
        """It proposes the same trials when it is run twice with one seed."""
        with _explained("Run twice with one seed"):
            _require(
                _configs(self._run(seed=1)) == _configs(self._run(seed=1)),
                "it proposed different trials. Draw only from problem.rng, and keep no state on the class.",
            )

    def test_replay(self) -> None:
        """It can be resumed, and goes on past its first budget."""
        with _explained("Resumed with a raised budget"), TemporaryDirectory() as folder:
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
        """It works with several stepwise trials pending at once."""
        with _explained("With 4 trials pending at once, each of several steps"):
            self._run(_Training, max_steps=9, parallel=4, trials=None, steps=100)

    def test_failures(self) -> None:
        """It goes on after failed trials, and when all scores are equal."""
        calls = iter(range(10**6))
        cases: dict[str, Callable[[Config], float]] = {
            "When its first 8 trials failed (their loss is inf)": lambda c: _loss(c) if next(calls) >= 8 else math.nan,
            "When a part of the space failed (its loss is inf)": lambda c: _loss(c) if c["x"] < 0.4 else math.inf,
            "When all trials scored the same": lambda config: 1.0,
        }
        with _explained("With no failures"):
            usual = len(self._run(trials=12).trials)
        for situation, objective in cases.items():
            with _explained(situation):
                try:
                    run = self._run(objective)
                except ObjectiveError:
                    raise AssertionError("it never left the failing trials behind.") from None
                _require(len(run.trials) >= usual, f"it ended after {len(run.trials)} trials, as {run.reason}.")

    def test_tiny_budgets(self) -> None:
        """It works with a budget of only a few trials or steps."""
        for trials in (1, 2, 3):
            with _explained(f"With a budget of {trials} trials"):
                self._run(trials=trials)
        with _explained("With a budget of 2 steps"):
            self._run(_Training, max_steps=9, trials=None, steps=2)

    def test_no_budget(self) -> None:
        """It works when only time limits the run."""
        spec = load_strategy(self.strategy)

        def unaware(problem: Problem) -> Strategy:
            return spec.build(replace(problem, budget=None))

        with _explained("With only a time limit (problem.budget is None)"):
            self._run(strategy=StrategySpec(spec.name, unaware), trials=12)

    def test_tiny_spaces(self) -> None:
        """It works on a space with few configurations, or only one."""
        for space in (Space(n=Int(3, 3)), Space(n=Categorical([1, 2])), Space(n=Int(0, 4)), Space(n=Float(0, 1))):
            with _explained(f"On {space}, which has {space.dimensions} dimensions"):
                self._run(lambda config: config["n"], space, trials=12, parallel=2)


def check_strategy(strategy: Any) -> dict[str, str]:
    """Run all of `StrategyTests` on a strategy, as `hpo check` does.

    Args:
        strategy: The strategy's class or name.

    Returns:
        For each check's name, what is wrong. The text is empty if the check passed.

    Example:
        >>> import hpo.testing
        >>> any(hpo.testing.check_strategy("random").values())
        False
    """
    tests = StrategyTests()
    tests.strategy = load_strategy(strategy)
    findings = {}
    for name in vars(StrategyTests):
        if name.startswith("test_"):
            title = name.removeprefix("test_").replace("_", " ")
            findings[title] = ""
            try:
                getattr(tests, name)()
            except AssertionError as error:
                findings[title] = str(error)
    return findings
