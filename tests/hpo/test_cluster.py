"""A real Dask scheduler and two workers on loopback, each in a folder of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from distributed import Client
from studies import TOYS, finish, launch, rows, stored_trials, wait_for
from toys import record

import hpo

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    processes = []

    def start(*words):
        command = [sys.executable, "-m", "dask", *map(str, words), "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        settings = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        folder = tmp_path_factory.mktemp("dask")
        processes.append(
            subprocess.Popen(command, cwd=folder, env=settings, start_new_session=True, stderr=subprocess.DEVNULL)
        )

    card = tmp_path_factory.mktemp("dask") / "scheduler.json"
    try:
        start("scheduler", "--port", 0, "--scheduler-file", card)
        start("worker", "--scheduler-file", card, "--nthreads", 1)
        start("worker", "--scheduler-file", card, "--nthreads", 2)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        with Client(json.loads(card.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def leftovers(client):
    def count(dask_worker):
        return sum(name.startswith("hpo-") for name in dask_worker.plugins) + len(psutil.Process().children())

    with suppress(OSError):
        return sum(client.run(count).values())


def test_a_lost_worker_changes_no_result_and_no_file_is_shared(client, tmp_path):
    (home := tmp_path / "home").mkdir()
    shutil.copy(TOYS, home / "neighbour.py")
    (home / "model.py").write_text("import neighbour\nclass Model(neighbour.Model): pass\n")
    settings = ["compare", home / "model.py:Model", "-s", "halving", "--seeds", 2, "--parallel", 3, "--cost", 100]
    finish(launch(*settings, "--out", tmp_path / "local"))
    folder = tmp_path / "remote"
    process = launch(*settings, "--set", "delay=0.1", "--cluster", client.scheduler.address, "--out", folder)
    wait_for(lambda: stored_trials(folder) >= 3)
    shutil.rmtree(home)  # the worker that replaces the killed one cannot have read it
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    finish(process)
    for table in ("trials.csv", "runs.csv"):
        assert rows(folder / table) == rows(tmp_path / "local" / table)
    assert len(list(folder.glob("models/*/epoch.txt"))) == 2
    wait_for(lambda: leftovers(client) == 0)


def test_data_travels_and_a_trial_that_kills_dask_workers_fails_alone(client, tmp_path):
    np.save(tmp_path / "data.npy", np.arange(6.0))
    data = np.load(tmp_path / "data.npy", mmap_mode="r")
    (tmp_path / "data.npy").unlink()

    def loss(config):
        return os.kill(os.getppid(), signal.SIGKILL) if config["n"] == 2 else data[config["n"]]

    run = hpo.optimize(loss, hpo.Space(n=hpo.Int(0, 5)), strategy="random", parallel=3, cluster=client)
    assert {trial.config["n"]: trial.value for trial in run.trials} == {0: 0, 1: 1, 2: None, 3: 3, 4: 4, 5: 5}


def test_a_killed_study_leaves_nothing_on_the_cluster(client, tmp_path):
    client.wait_for_workers(2, timeout=120)
    address = client.scheduler.address
    process = launch("run", f"{TOYS}:Model,delay=600", "-s", "random", "--cluster", address, "--out", tmp_path)
    wait_for(lambda: (leftovers(client) or 0) > 2)
    process.kill()
    process.communicate()
    wait_for(lambda: leftovers(client) == 0)


def test_a_loop_waits_on_its_worker_and_is_never_trained_twice(client, tmp_path):
    client.wait_for_workers(2, timeout=120)

    def train(config, trial):
        for epoch in range(1, 10):
            print(epoch)
            trial.report(config["x"] + 1 / epoch)

    settings = {
        "space": hpo.Space(x=hpo.Float(0, 1)),
        "strategy": "halving",
        "max_steps": 9,
        "steps": 40,
        "parallel": 3,
    }
    run = hpo.optimize(train, cluster=client, out=tmp_path, **settings)
    assert record(run) == record(hpo.optimize(train, **settings))
    assert all(len((trial.folder / "log.txt").read_text().split()) == trial.steps for trial in run.trials)
