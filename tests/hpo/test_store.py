"""Whatever goes wrong with a study's folder gets a clear message and loses nothing."""

import itertools
import os
import resource
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from studies import TOYS, finish, launch, rows, stored_trials
from toys import Greedy, Model, bowl, record, space

import hpo
from hpo.executors import host
from hpo.report.publish import publish
from hpo.runner import checkpointing


@pytest.fixture
def folder(tmp_path):
    hpo.optimize("branin", strategy="random", trials=200, out=tmp_path / "s")
    return tmp_path / "s"


def test_a_full_disk_stops_the_study_and_it_resumes_whole(folder, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65_000, 65_000))

    printed = finish(launch("resume", folder, "--trials", 400, preexec_fn=limit_file_size), status=2)
    assert "disk has room" in printed and "hpo resume" in printed and "Traceback" not in printed
    assert 200 < stored_trials(folder) < 400
    hpo.resume(folder)
    hpo.optimize("branin", strategy="random", trials=400, out=tmp_path / "whole")
    assert rows(folder / "trials.csv") == rows(tmp_path / "whole/trials.csv")


@contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_study_can_be_read_but_not_resumed(folder):
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(folder / "study.db", name)
        Path(name).chmod(0o555)
        with unprivileged():
            assert stored_trials(name) == 200
            with pytest.raises(hpo.UsageError, match="writable"):
                hpo.resume(name, trials=300)


def test_a_second_writer_is_refused_and_a_reader_sees_each_result_and_what_is_pending(tmp_path):
    seen = []

    def spy(config):
        with pytest.raises(hpo.UsageError, match="Another process"):
            hpo.resume(tmp_path)
        seen.append((stored_trials(tmp_path), [trial.config for _, trial in hpo.load_study(tmp_path).pending]))
        time.sleep(0.06)
        return bowl(config)

    run = hpo.optimize(spy, space, strategy="random", trials=4, out=tmp_path)
    assert seen == [(trial.number, [trial.config]) for trial in run.trials]


def test_a_copy_of_the_file_alone_made_at_any_moment_is_a_study_that_resumes(tmp_path):
    copies = []
    whole = hpo.optimize(
        Model(),
        strategy="halving",
        steps=60,
        parallel=2,
        out=tmp_path / "s",
        callback=lambda run, trial: copies.append((tmp_path / "s/study.db").read_bytes()),
    )
    cuts = np.random.default_rng(0).integers(len(copies[0]), len(copies[-1]), 6)
    for number, content in enumerate([*(copies[-1][:cut] for cut in cuts), copies[3] + bytes(4096) + b"junk\n"]):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "study.db").write_bytes(content)
        assert stored_trials(folder) > 0
        assert record(hpo.resume(folder, Model()).runs[0]) == record(whole)


def test_a_long_trial_is_stored_in_space_that_grows_with_its_steps_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "perf_counter", itertools.count().__next__)  # so that it reports after every step
    run = hpo.optimize(
        lambda c: (yield from range(400)), space, strategy="random", max_steps=400, trials=1, out=tmp_path
    )
    assert hpo.load_study(tmp_path).runs[0].best.scores == run.best.scores == list(range(400))
    assert 400 * 50 < (tmp_path / "study.db").stat().st_size < 400 * 300


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:20000] + bytes(5000) + data[25000:],
        lambda data: data.replace(b",0,1,1.0,77.0,", b",0,1,1.0,78.0,"),
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(folder, damage):
    path = folder / "study.db"
    path.write_bytes(damaged := damage(path.read_bytes()))
    tables = (folder / "trials.csv").read_bytes()
    with pytest.raises(hpo.UsageError, match="damaged"):
        hpo.resume(folder, trials=300)
    assert (path.read_bytes(), (folder / "trials.csv").read_bytes()) == (damaged, tables)


def test_a_newer_format_is_refused(folder):
    (folder / "study.db").write_bytes((folder / "study.db").read_bytes().replace(b"format 2", b"format 99", 1))
    with pytest.raises(hpo.UsageError, match="format version 99"):
        hpo.load_study(folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("hpo.Int(1, 4)", "hpo.Int(5, 9)", "the space of Model has changed.* n=. is not in"),
        ('"minimize"', '"maximize"', "the direction of Model"),
        ("- 0.3", "- 0.4", "bowl in model.py"),
    ],
)
def test_resuming_after_the_file_changed_says_what_changed(tmp_path, old, new, cause):
    file = tmp_path / "model.py"
    file.write_text(TOYS.read_text())
    hpo.optimize(f"{file}:Model", strategy="random", trials=3, out=tmp_path / "s")
    file.write_text(TOYS.read_text().replace(old, new))
    with pytest.raises(hpo.UsageError, match=cause):
        hpo.resume(tmp_path / "s", trials=5)
    file.write_text(TOYS.read_text())
    assert len(hpo.resume(tmp_path / "s").runs[0].trials) == 3


def test_resuming_after_the_data_changed_says_so(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("a,b,label\n" + "".join(f"{i * 7 % 31}.5,{i * 5 % 13},{'xy'[i % 3 > 0]}\n" for i in range(90)))
    hpo.optimize(
        hpo.load_objective("tree", data=table, target="label"), strategy="random", trials=2, out=tmp_path / "s"
    )
    table.write_text(table.read_text().replace("7.5", "7.25"))
    with pytest.raises(hpo.UsageError, match="the data of tree"):
        hpo.resume(tmp_path / "s", trials=3)


def test_a_strategy_that_does_not_replay_goes_on_from_the_record_and_the_run_says_so(tmp_path):
    class Unseeded(Greedy):
        def ask(self):
            return hpo.Proposal({"x": int.from_bytes(os.urandom(4)) / 2**32, "n": 1 + len(self.results) % 4})

        adopt = Greedy.tell

    before = hpo.optimize(bowl, space, strategy=Unseeded, trials=5, out=tmp_path)
    after = hpo.resume(tmp_path, trials=9).runs[0]
    assert record(after)[0][:5] == record(before)[0]
    assert [trial.config["n"] for trial in after.trials] == [1, 2, 3, 4, 1, 2, 3, 4, 1]
    assert "took over after 5 trials" in hpo.load_study(tmp_path).runs[0].notes[0]


@pytest.mark.parametrize(("budget", "cause"), [({"trials": 5}, "already 200 trials"), ({"steps": 9}, "no limit on")])
def test_a_budget_can_only_be_raised(folder, budget, cause):
    with pytest.raises(hpo.UsageError, match=cause):
        hpo.resume(folder, **budget)


def test_checkpoints_stay_within_their_room_at_no_cost_to_results(tmp_path, monkeypatch):
    used = []

    class Measuring(Model):
        def start(self, config, seed):
            used.append(sum(path.stat().st_size for path in tmp_path.glob("checkpoints/*/*")))
            return super().start(config, seed)

    roomy = hpo.optimize(Model(), strategy=Greedy, trials=80)
    monkeypatch.setattr(checkpointing, "ROOM", 40_000)
    monkeypatch.setattr(checkpointing, "ROOM_WHEN_OVER", 0)
    assert record(hpo.optimize(Measuring(), strategy=Greedy, trials=80, out=tmp_path)) == record(roomy)
    assert 30_000 < max(used) < 100_000
    assert not list(tmp_path.glob("checkpoints/*/*"))


def test_a_study_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text())
    study = hpo.load_study(tmp_path)
    publish(study, tmp_path)
    (run,) = study.runs
    assert [(t.config, t.status, t.scores) for t in run.trials] == [
        ({"mix": (0.25, 0.75), "act": "relu"}, "ok", [3.0, 1.0, 2.0]),
        ({"mix": (0.5, 0.5), "act": "tanh", "gain": 2}, "failed", []),
    ]
    assert (run.best.value, run.best.metrics["size"], run.test_value, run.repeats) == (1.0, 7.0, 0.5, 1)


@pytest.mark.filterwarnings("ignore:Resuming under other versions")
def test_an_interrupted_study_of_format_1_resumes_and_keeps_every_result(tmp_path):
    with closing(sqlite3.connect(tmp_path / "study.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-1-interrupted.sql").read_text())
    stored = (tmp_path / "study.db").read_bytes()
    before = [record(run)[0] for run in hpo.load_study(tmp_path).runs]
    assert list(map(len, before)) == [6, 4] and (tmp_path / "study.db").read_bytes() == stored
    hpo.resume(tmp_path, trials=8)
    after = [record(run)[0] for run in hpo.load_study(tmp_path).runs]
    assert list(map(len, after)) == [8, 8] and [after[0][:6], after[1][:4]] == before
