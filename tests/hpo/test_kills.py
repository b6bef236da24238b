"""A study survives being killed, and a bad trial costs only itself. All with real processes."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil
import pytest
from studies import TOYS, finish, gone, launch, rows, stored_trials, wait_for
from toys import Greedy, Model, record, scripted, space

import hpo
from hpo.loading import plugins


def test_kills_and_other_worker_counts_leave_the_same_tables(tmp_path):
    settings = ["-s", f"{TOYS}:Greedy", "-s", "halving", "--seeds", 2, "--parallel", 3, "--cost", 100]
    whole = launch("compare", f"{TOYS}:Model", *settings, "--workers", 1, "--out", tmp_path / "whole")
    folder = tmp_path / "killed"
    process = launch("compare", f"{TOYS}:Model", "--set", "delay=0.03", *settings, "--workers", 2, "--out", folder)
    for workers, trials in [(3, 5), (1, 25), (4, 45)]:
        wait_for(lambda trials=trials: stored_trials(folder) >= trials)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        finish(process, -signal.SIGKILL)
        wait_for(lambda children=children: all(gone(child.pid) for child in children))
        process = launch("resume", folder, "--workers", workers)
    finish(process), finish(whole)
    for table in ("trials.csv", "runs.csv", "leaderboard.csv"):
        assert rows(folder / table) == rows(tmp_path / "whole" / table)


class Interrupted(Model):
    """Stands in for a kill at the start of a given trial, and counts the trials that it starts."""

    def __init__(self, *stops):
        super().__init__()
        self.stops, self.started, self.unpicklable = set(stops), Counter(), threading.Lock()

    def start(self, config, seed):
        if len(self.started) in self.stops:
            self.stops.remove(len(self.started))
            raise KeyboardInterrupt
        self.started[seed] += 1
        return super().start(config, seed)


@pytest.mark.parametrize("strategy", plugins.registered("strategies"))
def test_every_strategy_resumes_exactly_and_goes_past_a_raised_budget(strategy, tmp_path):
    settings, model = {"strategy": strategy, "parallel": 3, "trials": 24}, Interrupted(7, 19)
    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(model, out=tmp_path, **settings)
    with pytest.raises(KeyboardInterrupt):
        hpo.resume(tmp_path, model)
    assert record(hpo.resume(tmp_path, model).runs[0]) == record(hpo.optimize(Model(), **settings))
    assert len(hpo.resume(tmp_path, model, trials=30).runs[0].trials) == 30
    assert set(model.started.values()) == {1}


LONG = """
import os, pathlib, subprocess, time, hpo
space, max_steps = hpo.Space(x=hpo.Float(0, 1)), 40
class Long:
    picklable = True
    def __init__(self, config, seed):
        self.epoch = 0
        pathlib.Path("child").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    def step(self):
        self.epoch += 1
        with open("epochs", "a") as log:
            print(self.epoch, file=log)
        time.sleep(0.05 if self.epoch < 30 or os.path.exists("go") else 600)
        return 1 / self.epoch
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_long_trial_goes_on_from_its_checkpoint_and_leaves_no_process(stop, tmp_path):
    (tmp_path / "long.py").write_text(LONG)
    epochs = tmp_path / "epochs"
    process = launch("run", "long.py:Long", "-s", "random", "--trials", 1, "--out", "s", cwd=tmp_path)
    wait_for(lambda: epochs.exists() and "30" in epochs.read_text().split())
    process.send_signal(stop)
    if stop == signal.SIGKILL:
        finish(process, -stop)
    else:
        assert "hpo resume s" in finish(process, 1)
        assert len(rows(tmp_path / "s/trials.csv")) == 1
    wait_for(lambda: gone(int((tmp_path / "child").read_text())))
    (tmp_path / "go").touch()
    finish(launch("resume", tmp_path / "s"))
    assert epochs.read_text().split().count("1") == 1
    assert [(row["steps"], row["value"]) for row in rows(tmp_path / "s/trials.csv")] == [("40", "0.025")]
    assert not (tmp_path / "s/checkpoints").exists()


def test_each_kind_of_bad_trial_costs_only_itself(tmp_path):
    def hang():
        (tmp_path / "child").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock

    def crash_leaving_a_child():
        if os.fork() == 0:
            time.sleep(600)
        os.abort()

    kinds = {
        "ZeroDivisionError": lambda: 1 / 0,
        "Segmentation": lambda: ctypes.string_at(0),
        "out of memory": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "SystemExit: 3": lambda: sys.exit(3),
        "status 4": lambda: os._exit(4),
        "Abort": crash_leaving_a_child,
        "time limit": hang,
        "fine": lambda: 0.5,
    }
    cases = hpo.Space(kind=hpo.Categorical(list(kinds)))
    run = hpo.optimize(lambda config: kinds[config["kind"]](), cases, strategy="random", workers=2, trial_timeout=3)
    assert Counter(trial.status for trial in run.trials) == {"ok": 1, "failed": 6, "timed_out": 1}
    assert all(trial.config["kind"] in trial.reason for trial in run.trials if trial is not run.best)
    assert gone(int((tmp_path / "child").read_text()))


def test_a_leaking_worker_is_replaced():
    def leak(config):
        sys.__dict__.setdefault("hoard", []).append(b"x" * 200 * 2**20)
        return len(sys.hoard)

    run = hpo.optimize(leak, space, strategy="random", trials=6, trial_timeout=120)
    assert [trial.value for trial in run.trials] == [1, 2, 3, 4, 1, 2]


def test_a_timeout_is_replayed_from_the_record(tmp_path):
    def slow_once(config):
        if not (tmp_path / "slept").exists():
            (tmp_path / "slept").touch()
            time.sleep(600)
        return 1.0

    hpo.optimize(slow_once, space, strategy=Greedy, trials=2, trial_timeout=1, out=tmp_path / "s")
    assert [t.status for t in hpo.resume(tmp_path / "s", trials=3).runs[0].trials] == ["timed_out", "ok", "ok"]


def test_a_lost_or_damaged_checkpoint_changes_no_result(tmp_path):
    a, b, c = ({"x": 0.5, "n": n} for n in (1, 2, 3))
    strategy = scripted(*(hpo.Proposal(config, 1) for config in (a, b, c)), hpo.Proposal(a), hpo.Proposal(b))
    hpo.optimize(Model(), strategy=strategy, trials=2, out=tmp_path)
    lost, damaged = tmp_path.glob("checkpoints/*/*.pickle")
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert record(hpo.resume(tmp_path, trials=3).runs[0]) == record(hpo.optimize(Model(), strategy=strategy, trials=3))
