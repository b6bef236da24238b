"""`auto`, and the rows that it is compared with."""

import itertools
import math
import random
import time

import moocore
import numpy as np
import pytest

import hpo
from hpo.strategies.auto import Auto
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
    assert run.best.steps >= 25 and run.steps < 0.7 * 27 * len(run.trials)
    assert any(trial.finished for trial in run.trials)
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


def tradeoff(config):
    """The front is y = 0.7, where the two goals add up to 1."""
    return {"first": config["x"], "second": 1 - config["x"] + 5 * (config["y"] - 0.7) ** 2}


def hypervolume(trials):
    return moocore.hypervolume([list(tradeoff(trial.config).values()) for trial in trials], ref=[1, 1])


GOALS = {"first": "minimize", "second": "minimize"}


@pytest.mark.parametrize("parallel", [1, 3])
def test_auto_is_the_default_for_several_goals_and_covers_the_front(parallel):
    run = hpo.optimize(tradeoff, SQUARE, goals=GOALS, trials=30, parallel=parallel)
    assert run.strategy == "auto" and hypervolume(run.front) > 0.45  # the whole front has 0.5


def test_auto_stops_trials_early_with_several_goals():
    def train(config):
        for epoch in range(1, 28):
            yield tradeoff(config) | {"first": config["x"] + 1 / epoch}

    run = hpo.optimize(train, SQUARE, goals=GOALS, max_steps=27, steps=500)
    assert sum(not trial.finished for trial in run.trials) > 5 and hypervolume(run.front) > 0.43


def test_auto_finds_an_optimum_on_the_edge_of_a_small_allowed_region():
    def measure(config):
        return {"loss": bowl(config), "distance": math.hypot(config["x"] - 0.9, config["y"] - 0.7)}

    run = hpo.optimize(measure, SQUARE, metric="loss", limits=["distance < 0.1"], trials=30)
    assert run.best.value == pytest.approx(0.6**2, abs=0.015)


def test_auto_ranks_its_favourites_by_estimate_when_scores_are_noisy():
    auto = Auto(hpo.Problem(hpo.Space(x=hpo.Float(0, 1)), np.random.default_rng(0), noisy=True))
    xs = np.linspace(0, 1, 41)
    losses = xs + np.random.default_rng(0).normal(0, 0.2, 41)
    losses[25] = losses.min() - 0.01
    for number, (x, loss) in enumerate(zip(xs, losses, strict=True)):
        auto.adopt(hpo.Result(number, {"x": x}, loss, [loss], cost=1))
    assert xs[auto.favourites()[0]] < 0.3


SIZED = hpo.Space(SQUARE, size=hpo.Float(1, 1000, log=True))


def test_auto_learns_what_is_slow_when_time_is_the_only_limit():
    auto, elapsed, sizes = Auto(hpo.Problem(SIZED, np.random.default_rng(0), time=1000)), 0, []
    while elapsed < 1000 and len(sizes) < 30:
        proposal = auto.ask()
        sizes.append(seconds := proposal.config["size"])
        elapsed += seconds
        loss = bowl(proposal.config)
        told = {"cost": 1, "tag": proposal.tag, "seconds": seconds, "elapsed": elapsed}
        auto.tell(hpo.Result(len(sizes), proposal.config, loss, [loss], **told))
    assert len(sizes) == 30 and np.median(sizes) < 5  # a random trial takes 145 s on average


def sleepy(config):
    time.sleep(config["size"] / 20_000 * random.SystemRandom().random())
    return bowl(config)


def test_measured_seconds_are_replayed_from_the_record(tmp_path):
    def interrupt(run, trial):
        if trial.number >= 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(sleepy, SIZED, time=600, out=tmp_path, callback=interrupt)
    with pytest.raises(KeyboardInterrupt) as stop:
        hpo.resume(tmp_path, sleepy, time=900, callback=interrupt)
    (run,) = stop.value.study.runs
    assert len(run.trials) > 13 and run.notes == []


def test_a_time_limit_beside_a_budget_leaves_the_run_repeatable():
    timed, plain = hpo.optimize(sleepy, SIZED, trials=12, time=600), hpo.optimize(bowl, SIZED, trials=12)
    assert [trial.config for trial in timed.trials] == [trial.config for trial in plain.trials]
