"""`auto`, and the rows that it is compared with."""

import itertools
import math

import numpy as np
import pytest

import hpo
from hpo.strategies.rungs import rungs

SQUARE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))


def bowl(config):
    return (config["x"] - 0.2) ** 2 + (config["y"] - 0.7) ** 2


class Curve:
    picklable = True

    def __init__(self, config, seed):
        self.config, self.epoch = config, 0

    def step(self):
        self.epoch += 1
        return bowl(self.config) + 1 / self.epoch


@pytest.mark.parametrize("parallel", [1, 4])
def test_auto_is_the_default_and_finds_branins_optimum(parallel):
    run = hpo.optimize("branin", trials=50, parallel=parallel)
    assert (run.strategy, len(run.trials)) == ("auto", 50)
    assert run.best.value < 0.397887 + 0.05


@pytest.mark.parametrize("budget", [{"steps": 150}, {"cost": 150}, {"trials": 5}, {"trials": 25}])
@pytest.mark.parametrize("parallel", [1, 4])
def test_auto_pauses_most_trials_and_finishes_its_favourite(budget, parallel):
    run = hpo.optimize(Curve, SQUARE, max_steps=27, parallel=parallel, **budget)
    assert run.best.steps == 27 and run.steps < 0.7 * 27 * len(run.trials)
    assert bowl(run.best.config) < (0.15 if budget.get("trials") == 5 else 0.02)


def test_auto_prefers_the_cheaper_of_equally_good_configurations():
    class Sized:
        space, max_steps, start = hpo.Space(SQUARE, size=hpo.Float(1, 100, log=True)), 9, Curve

        def cost(self, config):
            return config["size"]

    run = hpo.optimize(Sized(), cost=600)
    assert run.cost / run.steps < 99 / math.log(100) / 3  # a third of the mean cost of a step


def test_auto_takes_the_number_of_steps_from_a_parameter():
    run = hpo.optimize(Curve, hpo.Space(SQUARE, epochs=hpo.Int(3, 30)), max_steps="epochs", steps=200)
    assert run.best.steps > 20 and all(trial.steps <= trial.config["epochs"] for trial in run.trials)


def test_auto_spends_a_long_run_on_new_points():
    run = hpo.optimize("hartmann6", trials=220)
    assert (len(run.trials), run.repeats) == (220, 0) and run.best.value < -3.15


def test_halving_promotes_the_top_third_of_each_rung():
    assert rungs(52) == [2, 6, 17, 52]
    run = hpo.optimize(Curve, SQUARE, strategy="halving,base=ga,population=6", max_steps=9, trials=54)
    by_loss = sorted(run.trials, key=lambda trial: bowl(trial.config))
    assert {trial.steps for trial in run.trials} == {1, 3, 9}
    assert min(trial.steps for trial in by_loss[:18]) >= 3 and run.best.steps == 9


def test_a_grid_is_the_product_of_its_levels():
    space = hpo.Space(x=hpo.Float(0, 1), n=hpo.Int(1, 2), c=hpo.Categorical(list("abcd")))
    run = hpo.optimize(lambda config: 0, space, strategy="grid,levels=3")
    assert sorted(tuple(t.config.values()) for t in run.trials) == list(itertools.product([0, 0.5, 1], [1, 2], "abcd"))
    refined = hpo.optimize(bowl, SQUARE, strategy="grid", trials=10)
    assert {(t.config["x"], t.config["y"]) for t in refined.trials[:9]} == set(itertools.product([0, 0.5, 1], repeat=2))


def test_sobol_points_fill_every_cell():
    run = hpo.optimize(bowl, SQUARE, strategy="sobol", trials=16)
    assert len({(int(4 * t.config["x"]), int(4 * t.config["y"])) for t in run.trials}) == 16


@pytest.mark.parametrize(("strategy", "trials"), [("cmaes", 150), ("gp", 16)])
def test_it_closes_in_on_a_bowl(strategy, trials):
    assert hpo.optimize(bowl, SQUARE, strategy=strategy, trials=trials).best.value < 0.05 / trials


@pytest.mark.parametrize("seed", [1, 2])
def test_auto_spends_at_most_a_third_on_first_rungs_when_luck_makes_every_start_look_promising(seed):
    class Lucky(Curve):
        def __init__(self, config, seed):
            self.config, self.epoch, self.luck = config, 0, np.random.default_rng(seed).normal(0, 0.2)

        def step(self):
            return super().step() + self.luck

    run = hpo.optimize(Lucky, SQUARE, max_steps=100, steps=900, seed=seed)
    assert len(run.trials) <= 900 / 3 / rungs(100)[0] + 1
