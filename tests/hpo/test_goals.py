"""Conditions, forbidden combinations, several goals, limits, starting points and stopping rules."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from toys import Greedy, Model, bowl, record, scripted, space

import hpo
from hpo.loading import plugins

RULED = (
    hpo.Space(
        solver=hpo.Categorical(["adam", "sgd", "newton"]),
        layers=hpo.Int(1, 4),
        nesterov=hpo.Categorical([False, True]).when(solver="sgd"),
        momentum=hpo.Float(0, 1).when(nesterov=True),
        rate=hpo.Float(0, 1),
    )
    .forbid(solver="newton", layers=[3, 4])
    .forbid(lambda config: config["rate"] * config["layers"] > 3)
)
BOTH = {"error": "minimize", "speed": "maximize"}


def trade(config):
    return {"error": config["x"] + (config["n"] - 1) / 3, "speed": config["x"] ** 0.5}


def walk(*xs, told=None):
    strategy = scripted(*(hpo.Proposal({"x": x, "n": 1}) for x in xs), told=told)
    strategy.several_goals = True
    return strategy


@pytest.mark.parametrize("strategy", plugins.registered("strategies"))
def test_every_strategy_keeps_conditions_and_bans(strategy, tmp_path):
    trials = 8 if strategy == "gp" else 30
    run = hpo.optimize(
        lambda c: -c["rate"] * c["layers"] - c.get("momentum", 0), RULED, strategy=strategy, trials=trials
    )
    assert len(run.trials) == trials
    for config in (trial.config for trial in run.trials):
        assert ("nesterov" in config, "momentum" in config) == (config["solver"] == "sgd", bool(config.get("nesterov")))
        assert config["rate"] * config["layers"] <= 3 and not (config["solver"] == "newton" and config["layers"] > 2)


def test_a_ruled_space_is_counted_sampled_evenly_and_stored(tmp_path):
    small = hpo.Space(a=hpo.Int(0, 2), b=hpo.Int(0, 2).when(a=[1, 2])).forbid(a=2, b=0)
    run = hpo.optimize(lambda config: config["a"], small, strategy="tpe", out=tmp_path)
    assert (small.size, len(run.trials), run.reason) == (6, 6, "every configuration has been tried")
    assert record(hpo.load_study(tmp_path).runs[0]) == record(run)
    rng, square = np.random.default_rng(0), hpo.Space(a=hpo.Int(0, 2), b=hpo.Int(0, 2)).forbid(a=2, b=[0, 1])
    counts = Counter(tuple(square.sample(rng).values()) for _ in range(3000))
    assert len(counts) == 7 and stats.chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: hpo.Space(b=hpo.Int(0, 1).when(a=1), a=hpo.Int(0, 1)), "earlier parameter"),
        (lambda: hpo.Space(a=hpo.Int(0, 1), b=hpo.Int(0, 1).when(a=2)), "a=2 is not in"),
        (lambda: space.forbid(x=0.5), "continuous"),
        (lambda: hpo.Space(a=hpo.Int(0, 1)).forbid(a=[0, 1]), "were forbidden"),
        (lambda: hpo.optimize(trade, space, goals=BOTH, strategy="ga"), "ga optimises one goal"),
        (lambda: hpo.optimize(trade, space, goals=BOTH, strategy="halving,base=pso"), "one goal"),
        (lambda: hpo.optimize(trade, space, metric="error", limits=["sped > 1"]), "Did you mean 'speed'"),
        (lambda: hpo.optimize(trade, space, metric="error", limits=["speed = 1"]), "Write a limit as"),
        (lambda: hpo.optimize(bowl, space, start={"x": 7}), "starting point is not in the space"),
    ],
)
def test_a_mistake_is_named(build, cause):
    with pytest.raises(hpo.UsageError, match=cause):
        build()


@pytest.mark.parametrize("strategy", ["nsga2", "tpe"])
def test_the_front_is_every_undominated_trial_and_beats_random_search(strategy):
    wide = hpo.Space(space, y=hpo.Float(0, 1), z=hpo.Float(0, 1))

    def harder(config):
        return trade(config) | {"error": trade(config)["error"] + config["y"] + config["z"]}

    study = hpo.compare(harder, wide, goals=BOTH, strategies=[strategy, "random"], seeds=3, trials=80)
    assert study.leaderboard[0]["strategy"] == strategy
    points = [(t.value, -t.metrics["speed"], t.number) for t in study.runs[0].trials]
    undominated = [p for p in points if not any(q[:2] != p[:2] and q[0] <= p[0] and q[1] <= p[1] for q in points)]
    assert sorted(t.number for t in study.runs[0].front) == sorted(p[2] for p in undominated)


def test_hypervolume_on_a_worked_case():
    strategies = {"ends": walk(0, 1), "middle": walk(0.25)}
    board = hpo.compare(trade, space, goals=BOTH, strategies=strategies, seeds=1).leaderboard
    volumes = {"middle": (1.1 - 0.25) * (1.1 - 0.5) / 1.21, "ends": (1.21 - 1) / 1.21}
    assert {row["strategy"]: row["hypervolume"] for row in board} == pytest.approx(volumes)
    assert board[0]["strategy"] == "middle"


def test_halving_stops_trials_early_with_two_goals_and_keeps_both_ends_of_the_front():
    run = hpo.optimize(Model(), goals={"cost": "minimize"}, strategy="halving,base=nsga2", trials=40)
    assert run.steps < 0.6 * 6 * 40 and max(trial.steps for trial in run.front) == 6

    class Trading:
        picklable = True

        def __init__(self, config, seed):
            self.config = config

        def step(self):
            return trade(self.config)

    run = hpo.optimize(Trading, space, max_steps=9, goals=BOTH, strategy="halving", trials=60)
    assert all(trial.steps > 1 for trial in run.front)


def test_only_a_step_within_the_limits_may_win_and_be_tested():
    class Overfits:
        def __init__(self, config, seed):
            self.x, self.epoch = config["x"], 0

        def step(self):
            self.epoch += 1
            self.metrics = {"alarms": self.x * self.epoch / 100}
            return -self.x * self.epoch

    told, model = [], type("M", (Model,), {"start": Overfits})()
    run = hpo.optimize(model, strategy=walk(1, 0.3, 0.1, told=told), limits="alarms < 1%")
    assert (run.best.number, run.best.value, run.test) == (1, pytest.approx(-0.9), {"epoch": 3})
    assert [trial.eligible for trial in run.trials] == [False, True, True]
    assert told[1].losses[3] > -1.2
    with pytest.warns(UserWarning, match="no winner"):
        assert hpo.optimize(model, strategy=walk(1), limits=["alarms < 0"]).best is None


@pytest.mark.parametrize("strategy", ["auto", "tpe", "ga", "pso", "cmaes", "halving,base=ga"])
def test_starting_points_come_first_and_guide_the_search(strategy):
    wide = hpo.Space({f"x{i}": hpo.Float(0, 1) for i in range(8)})

    def far(config):
        return sum(abs(value - 0.1) for value in config.values())

    start = dict.fromkeys(wide, 0.15)
    guided, alone = (hpo.optimize(far, wide, strategy=strategy, trials=25, start=s, parallel=2) for s in (start, None))
    assert guided.trials[0].config == start and len(guided.trials) == 25
    assert np.mean([t.value for t in guided.trials[1:]]) < np.mean([t.value for t in alone.trials[1:]])


def test_an_earlier_studys_best_is_a_starting_point_that_survives_resume(tmp_path):
    objects = hpo.Space(space, pick=hpo.Categorical([min, max]))
    earlier = hpo.optimize(bowl, objects, strategy="random", trials=9, out=tmp_path / "a")
    hpo.optimize(bowl, objects, strategy=Greedy, start=[tmp_path / "a", {"n": 2}], trials=1, out=tmp_path / "b")
    configs = [trial.config for trial in hpo.resume(tmp_path / "b", trials=5).runs[0].trials]
    assert configs[:2] == [earlier.best.config, {"x": 0.5, "n": 2, "pick": max}] and len(configs) == 5


def test_a_run_stops_at_its_target_or_on_a_plateau_and_calls_back_for_each_trial():
    seen, xs = [], (0.9, 0.5, 0.7, 0.4, 0.6, 0.8, 0.1)
    run = hpo.optimize(
        lambda c: c["x"], space, strategy=walk(*xs), plateau=2, callback=lambda r, t: seen.append(t.value)
    )
    assert (seen, run.reason) == (list(xs[:6]), "no gain in 2 trials")
    run = hpo.optimize(lambda c: -c["x"], space, strategy=walk(*xs), target=-0.5, direction="maximize")
    assert (len(run.trials), run.reason) == (2, "target reached")


def test_further_goals_never_displace_the_objectives_own_score():
    class Sized:
        def __init__(self, config, seed):
            self.metrics = {"size": config["x"], "delay": config["n"]}

        def step(self):
            return 1 - self.metrics["size"]

    run = hpo.optimize(Sized, space, max_steps=1, goals={"size": "minimize"}, strategy=walk(0.25, 0.75))
    assert [trial.value for trial in run.front] == [0.25, 0.75]
    with pytest.raises(hpo.UsageError, match="name of its own"):
        hpo.optimize(Sized, space, max_steps=1, goals={"size": "minimize", "delay": "minimize"}, strategy="tpe")
