import math
import os
import random
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import optuna
import pytest
from studies import finish, launch
from toys import Greedy, bowl, record, space

import hpo
from hpo.loading import plugins
from hpo.testing import check_strategy

EXAMPLE = Path(__file__).parents[2] / "examples/annealing"


class Walk:
    def __init__(self, problem, step=0.1):
        self.problem, self.space, self.rng, self.step = problem, problem.space, problem.rng, step
        self.best, self.loss, self.asked = self.rng.random(self.space.dimensions), math.inf, 0

    def ask(self):
        self.asked += 1
        return hpo.Proposal(self.space.decode(self.best + self.rng.normal(0, self.step, len(self.best))))

    def tell(self, result):
        if result.loss < self.loss:
            self.best, self.loss = self.space.encode(result.config), result.loss


def problems(strategy):
    return {name: problem for name, problem in check_strategy(strategy).items() if problem}


@pytest.mark.parametrize("strategy", [*plugins.registered("strategies"), Walk, Greedy])
def test_sound_strategies_pass_the_check(strategy):
    assert problems(strategy) == {}


@pytest.mark.parametrize(
    ("check", "cause", "ask", "tell"),
    [
        ("valid proposals", "x=9", lambda self: hpo.Proposal(Walk.ask(self).config | {"x": 9}), None),
        ("valid proposals", "repeats", lambda self: hpo.Proposal(self.space.decode(self.best)), None),
        (
            "repeatability",
            "problem.rng",
            lambda s: setattr(s, "step", random.SystemRandom().random()) or Walk.ask(s),
            None,
        ),
        ("replay", "first budget", lambda s: Walk.ask(s) if s.asked < s.problem.expected_trials() else None, None),
        ("failures", "OverflowError", None, lambda self, result: int(result.loss)),
        (
            "tiny budgets",
            "ZeroDivision",
            lambda self: 1 / (self.problem.expected_trials() // 4) and Walk.ask(self),
            None,
        ),
        ("no budget", "AttributeError", lambda self: self.problem.budget.trials and Walk.ask(self), None),
        ("tiny spaces", "IndexError", lambda self: self.best[1] + 1 and Walk.ask(self), None),
    ],
)
def test_a_broken_strategy_fails_with_an_explanation(check, cause, ask, tell):
    assert cause in problems(type("Broken", (Walk,), {"ask": ask or Walk.ask, "tell": tell or Walk.tell}))[check]


def test_an_installed_plugin_works_beside_a_broken_one_and_a_duplicate(tmp_path):
    site, source = tmp_path / "site", shutil.copytree(EXAMPLE, tmp_path / "source")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, source], check=True, capture_output=True)
    (other := site / "other-1.dist-info").mkdir()
    (other / "METADATA").write_text("Name: other\nVersion: 1\n")
    (other / "entry_points.txt").write_text("[hpo.strategies]\nbroken = other:Broken\nsobol = other:Sobol\n")
    (site / "other.py").write_text("raise SystemExit('no GPU')")
    options = {"env": os.environ | {"PYTHONPATH": str(site)}, "cwd": tmp_path}

    listed = " ".join(finish(launch("list", **options)).split())
    assert all(part in listed for part in ("annealing Simulated", "[step=0.3]", "no GPU", "by hpo-arena and other"))
    assert "passed all" in finish(launch("check", "annealing", **options))
    assert "registered twice" in finish(launch("run", "branin", "-s", "sobol", **options), status=2)
    finish(launch("compare", "mixed", "-s", "annealing", "-s", "random", "--out", "s", **options))
    leader = hpo.load_study(tmp_path / "s").leaderboard[0]
    assert (leader["strategy"], leader["vs_random"]) == ("annealing", "better")
    assert len((EXAMPLE / "hpo_annealing.py").read_text().splitlines()) < 40


def test_an_optuna_sampler_is_a_strategy_seeded_by_its_run():
    sampler = partial(optuna.samplers.NSGAIISampler, population_size=4)
    first, second = hpo.compare(bowl, space, strategies=[sampler], seeds=2, trials=12).runs
    named = hpo.optimize(bowl, space, strategy="optuna.samplers:NSGAIISampler,population_size=4", trials=12)
    assert record(named) == record(first) != record(second)
    with pytest.raises(hpo.UsageError, match="sampler's class"):
        hpo.optimize(bowl, space, strategy=optuna.samplers.RandomSampler(0))
