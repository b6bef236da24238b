"""Trials touch neither each other nor the record."""

import math
import os
import signal
import subprocess
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from studies import finish, launch, rows
from toys import Curve, Model, bowl, space

import hpo


def test_an_object_among_the_choices_is_copied_for_each_trial():
    def fit(config):
        fitted_before = hasattr(config["model"], "coef_")
        config["model"].set_params(alpha=config["x"]).fit([[0], [1]], [0, 1])
        return float(fitted_before)

    run = hpo.optimize(fit, hpo.Space(space, model=hpo.Categorical([Ridge()])), strategy="random", trials=4)
    assert [trial.value for trial in run.trials] == [0] * 4 and run.best.config["model"].alpha == 1


def test_each_trial_has_its_own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(config, trial):
        assert Path.cwd() == tmp_path
        os.chdir(trial.folder)
        for epoch in range(1, 10):
            trial.report(bowl(config) + 1 / epoch)
            assert Path.cwd() == trial.folder

    assert hpo.optimize(train, space, strategy="halving", max_steps=9, steps=40, parallel=3).failed == 0
    assert Path.cwd() == tmp_path


def test_forked_children_and_process_pools_inside_a_trial_work_and_change_no_result(tmp_path):
    (tmp_path / "pools.py").write_text("""
import multiprocessing, os, sys, hpo
from concurrent.futures import ProcessPoolExecutor
space = hpo.Space(x=hpo.Float(0, 1))
def double(x): return 2 * x
def loss(config):
    if not (child := os.fork()):
        return sys.exit(3) if config["x"] < 0.5 else 99.0
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (3 if config["x"] < 0.5 else 0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork" if __name__ == "__main__" else "spawn")) as pool:
        return pool.submit(double, config["x"]).result()
if __name__ == "__main__":
    for workers in (1, 2):
        run = hpo.optimize(loss, space, strategy="random", trials=6, workers=workers)
        assert [trial.value for trial in run.trials] == [2 * trial.config["x"] for trial in run.trials]
""")
    process = launch("run", "pools.py:loss", "-s", "random", "--trials", 1, "--out", "s", cwd=tmp_path)
    subprocess.run([sys.executable, "pools.py"], cwd=tmp_path, check=True)
    finish(process)
    assert all(float(row["value"]) == 2 * float(row["param_x"]) for row in rows(tmp_path / "s/trials.csv"))


def test_a_ctrl_c_that_the_trial_swallows_is_no_result_and_what_had_finished_is_kept():
    def swallow(config, trial):
        with suppress(KeyboardInterrupt):
            if trial.number == 3:
                signal.raise_signal(signal.SIGINT)
        return 1.0

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as stop:
        hpo.optimize(swallow, space, strategy="random")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(stop.value.study.runs[0].trials) == 3


@pytest.mark.parametrize(
    "value",
    [np.ma.masked, np.ma.masked_array([0.0], [True]), np.timedelta64(-5, "ns"), bytearray(b"-5"), 1j, -(10**400), None],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_is_not_a_real_number_never_wins(value):
    run = hpo.optimize(lambda config, trial: value if trial.number else 1.0, space, strategy="random", trials=2)
    assert [trial.status for trial in run.trials] == ["ok", "failed"]


def test_cuda_is_seeded_for_each_trial(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    run = hpo.optimize(lambda config, trial: seeds[-1] - trial.seed, space, strategy="random", trials=3)
    assert [trial.value for trial in run.trials] == [0, 0, 0]


@pytest.mark.parametrize("picklable", [False, True])
def test_a_trainer_is_pickled_only_if_it_says_so_and_is_freed_at_once(picklable):
    pickled, alive, most_alive = [], weakref.WeakSet(), []

    class Watched(Curve):
        def step(self):
            alive.add(self)
            most_alive.append(len(alive))
            return super().step()

        def __getstate__(self):
            pickled.append(1)
            return vars(self)

    Watched.picklable = picklable
    hpo.optimize(Watched, space, strategy="halving", max_steps=9, steps=60)
    assert (bool(pickled), max(most_alive)) == (picklable, 1)


@pytest.mark.parametrize("picklable", [False, True])
def test_a_trainer_class_is_tested_and_saved_and_a_winner_that_scores_differently_is_named(
    picklable, tmp_path, recwarn
):
    class Unseeded:
        def __init__(self, config, seed):
            pass

        def step(self):
            self.score = np.random.default_rng().random()
            return self.score

        def test(self):
            return self.score

        def save(self, folder):
            (folder / "score.txt").write_text(repr(self.score))

    Unseeded.picklable = picklable
    run = hpo.optimize(Unseeded, space, strategy="halving", max_steps=5, trials=6, out=tmp_path)
    assert [float(path.read_text()) for path in tmp_path.glob("models/*/score.txt")] == [run.test_value]
    assert (run.test_value == run.best.value) == picklable
    assert any("winner was trained again" in str(warning.message) for warning in recwarn) != picklable


@pytest.mark.parametrize("hook", ["prepare", "test"])
@pytest.mark.parametrize("limit", [{"trial_timeout": 0.3}, {"time": 0.3}])
def test_a_time_limit_covers_the_hooks(hook, limit, monkeypatch):
    monkeypatch.setattr("hpo.runner.driver.LEAST_HOOK_SECONDS", 0)
    hanging = type("Hanging", (Model,), {hook: lambda *arguments: time.sleep(600), "start": staticmethod(Curve)})
    expected = (
        pytest.raises(hpo.ObjectiveError, match="past its time")
        if hook == "prepare"
        else pytest.warns(match="past its time")
    )
    with expected:
        hpo.optimize(hanging(), strategy="random", trials=1, **limit)


def test_the_first_failure_is_shown_at_once_and_the_rest_are_counted(capsys, monkeypatch):
    monkeypatch.setattr("hpo.runner.progress.is_interactive", lambda: True)
    shown_by = []

    def flaky(config, trial):
        shown_by.append(capsys.readouterr().err)
        time.sleep(0.25 if trial.number == 3 else 0)
        return math.sqrt(-1) if trial.number in (1, 2) else 1.0

    hpo.optimize(flaky, space, strategy="random", trials=5, progress=True)
    assert ["math domain error" in text for text in shown_by] == [False, False, True, False, False]
    assert "2 failed" in shown_by[4]
