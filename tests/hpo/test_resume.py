"""A study goes on after its code, its space, its machine or its luck has changed."""

import os
import shutil
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import numpy as np
import pytest
from studies import finish, launch
from toys import Curve, Model, bowl, record, space

import hpo
from hpo.loading import plugins
from hpo.loading.code import SourceFile
from hpo.loading.fingerprint import changed_parts, fingerprint
from hpo.runner import kept_code

TUNE = """
import hpo
from helper import penalty
SETTINGS = {"shift": 1}
def unrelated(): return 1
def load():
    global DATA
    DATA = []
load()
for row in range(3):
    DATA.append(row)
class Scaler:
    def apply(self, x): return 2 * x
def loss(config):
    import lazy
    run = Scaler().apply(config["x"])
    return run + SETTINGS["shift"] + penalty() + lazy.ZERO + sum(DATA)
space = hpo.Space(x=hpo.Float(0, 1))
run = 50
"""
HELPER = "def inner(): return 0\ndef penalty(): return inner()\ndef unused(): return 0\n"


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("tune.py", "def loss(config):", 'def loss(\n    config,  # a comment\n):\n    """A docstring."""\n', []),
        ("tune.py", "run = 50", "run = 80", []),
        ("tune.py", "return 1\n", "return 2\n", []),
        ("tune.py", "Float(0, 1)", "Float(0, 2)", []),
        ("helper.py", "unused(): return 0", "unused(): return 1", []),
        ("tune.py", "return run +", "return run -", ["loss in tune.py"]),
        ("tune.py", '"shift": 1', '"shift": 2', ["SETTINGS in tune.py"]),
        ("tune.py", "2 * x", "3 * x", ["Scaler in tune.py"]),
        ("helper.py", "inner(): return 0", "inner(): return 1", ["inner in helper.py"]),
        ("tune.py", "range(3)", "range(4)", ["DATA in tune.py"]),
        ("tune.py", "DATA = []", "DATA = [1]", ["load in tune.py"]),
        ("lazy.py", "0", "1", ["ZERO in lazy.py"]),
    ],
)
def test_a_real_change_in_any_of_the_users_code_is_named_and_no_other(file, old, new, changed, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    for name, text in {"tune.py": TUNE, "helper.py": HELPER, "lazy.py": "ZERO = 0\n"}.items():
        (tmp_path / name).write_text(text)
    loss = SourceFile.read(tmp_path / "tune.py").load().loss
    before = fingerprint(loss)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    try:
        assert changed_parts(before, fingerprint(loss)) == changed
    finally:
        del sys.modules["helper"]


@pytest.fixture
def notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
    return lambda cell: exec(textwrap.dedent(cell), vars(module)) or module


@pytest.mark.parametrize("edit", ["OFFSET = [0]", "def f(config): return config['x']"])
def test_a_fixed_notebook_cell_is_noticed_and_then_used(edit, notebook, tmp_path):
    main = notebook("OFFSET, log = [100], []\ndef f(config): return log.append(1) or config['x'] + OFFSET[0]")
    hpo.optimize(main.f, space, strategy="random", trials=2, out=tmp_path)
    notebook("def f(config):  # the same\n    return log.append(1) or config['x'] + OFFSET[0]")
    hpo.resume(tmp_path, trials=3)
    notebook(edit)
    with pytest.raises(hpo.UsageError, match=r"(OFFSET|f) in the notebook.*accept_changes"):
        hpo.resume(tmp_path, trials=4)
    run = hpo.resume(tmp_path, trials=4, accept_changes=True).runs[0]
    assert [trial.value > 100 for trial in run.trials] == [True, True, True, False]
    assert "kept across a change" in hpo.resume(tmp_path, trials=5).runs[0].settings.notes[0]


def test_one_script_starts_and_continues_a_study_and_its_old_code_never_runs(tmp_path):
    script = (
        "import hpo\ndef f(config): return config['x'] + 100\n"
        "hpo.optimize(f, hpo.Space(x=hpo.Float(0, 1)), strategy='random', trials=2, out='s', resume=True)\n"
    )
    (tmp_path / "tune.py").write_text(script)
    subprocess.run([sys.executable, "tune.py"], cwd=tmp_path, check=True)
    assert len(hpo.resume(tmp_path / "s", trials=3).runs[0].trials) == 3
    (tmp_path / "tune.py").write_text(script.replace("+ 100", "").replace("trials=2", "trials=4, accept_changes=True"))
    with pytest.raises(hpo.UsageError, match="only the old code of f"):
        hpo.resume(tmp_path / "s", trials=4, accept_changes=True)
    subprocess.run([sys.executable, "tune.py"], cwd=tmp_path, check=True)
    assert [trial.value > 100 for trial in hpo.load_study(tmp_path / "s").runs[0].trials] == [True, True, True, False]


def test_another_pythons_pickles_are_never_loaded(tmp_path, monkeypatch):
    hpo.optimize(Model(), strategy="halving", steps=30, out=tmp_path)
    whole = record(hpo.resume(shutil.copytree(tmp_path, tmp_path / "copy"), steps=60).runs[0])
    monkeypatch.setattr(kept_code, "PYTHON", "3.99")
    monkeypatch.setattr("hpo.executors.pickling.Checkpointer.load_checkpoint", lambda *_: None)
    with pytest.raises(hpo.UsageError, match="does not hold the code"):
        hpo.resume(tmp_path, steps=60)
    old = set(tmp_path.glob("checkpoints/*/*"))
    assert record(hpo.resume(tmp_path, Model(), steps=30).runs[0])[0] and old and not any(map(Path.exists, old))
    assert record(hpo.resume(tmp_path, Model(), steps=60).runs[0]) == whole


@pytest.mark.parametrize("strategy", plugins.registered("strategies"))
def test_every_strategy_goes_on_in_a_wider_space_and_keeps_every_result(strategy, tmp_path):
    trained = []

    def loss(config):
        trained.append(config)
        return bowl(config) + len(config["act"])

    narrow = hpo.Space(space, act=hpo.Categorical(["relu", "tanh"]))
    wider = hpo.Space(x=hpo.Float(-1, 1), n=hpo.Int(0, 4), act=hpo.Categorical(["a", "tanh", "relu"]))
    before = hpo.optimize(loss, narrow, strategy=strategy, trials=6, parallel=2, out=tmp_path)
    after = hpo.resume(tmp_path, loss, wider, trials=9).runs[0]
    assert record(after)[0][:6] == record(before)[0] and [trial.config for trial in after.trials] == trained
    assert len(trained) == 9 and after.notes == [
        "A fresh strategy took over after 6 trials, because the space was changed."
    ]


def test_a_paused_trial_keeps_its_seed_when_its_choice_moves(tmp_path):
    def alone(config):
        only = hpo.Space(x=hpo.Categorical([0.1, 0.9]), n=hpo.Int(1, 4))
        return hpo.optimize(Curve, only, start=config, trials=1, max_steps=9, strategy="random").best.scores

    hpo.optimize(
        Curve,
        hpo.Space(x=hpo.Categorical([0.1, 0.9]), n=hpo.Int(1, 4)),
        strategy="halving",
        max_steps=9,
        steps=4,
        out=tmp_path,
    )
    shutil.rmtree(next(tmp_path.glob("checkpoints/*/")))
    wider = hpo.Space(x=hpo.Categorical([0.5, 0.9, 0.1]), n=hpo.Int(1, 4))
    first = hpo.resume(tmp_path, space=wider, steps=200).runs[0].trials[0]
    assert first.steps == 9 and first.scores == alone(first.config)


@pytest.mark.filterwarnings("ignore:.*trials of .* failed")
@pytest.mark.parametrize("budget", [{"trials": 12}, {"steps": 36}])
def test_the_trials_that_an_outage_failed_are_run_again(budget, tmp_path):
    def train(config, trial):
        for epoch in (1, 2, 3):
            if trial.number > 1 and epoch == 3 and not (tmp_path / "up").exists():
                raise OSError("down")
            trial.report(bowl(config) / epoch)

    before = hpo.optimize(train, space, strategy="random", max_steps=3, out=tmp_path / "s", **budget)
    (tmp_path / "up").touch()
    assert (before.failed, hpo.resume(tmp_path / "s").runs[0].failed) == (10, 10)
    after = hpo.resume(tmp_path / "s", retry_failed=True).runs[0]
    assert [(t.number, t.config, t.value) for t in after.trials] == [
        (t.number, t.config, bowl(t.config) / 3) for t in before.trials
    ]


def test_known_results_are_free_and_are_learnt_from(tmp_path):
    rng, trained = np.random.default_rng(0), []
    known = [(config, bowl(config)) for config in (space.sample(rng) for _ in range(20))]
    keywords = dict(known=known, out=tmp_path, resume=True)

    def loss(config):
        trained.append(config)
        return bowl(config)

    hpo.optimize(loss, space, trials=2, **keywords)
    run = hpo.optimize(loss, space, trials=3, **keywords)
    assert (len(run.trials), len(trained), run.steps) == (23, 3, 3) and run.best.value < 1.001
    assert [(trial.config, trial.value) for trial in run.trials[:20]] == known


def test_more_time_and_more_workers_are_used(tmp_path):
    before = hpo.optimize(Model(delay=0.01), strategy="random", time=0.05, out=tmp_path)
    assert hpo.resume(tmp_path, workers=2).settings.parallel == 1
    study = hpo.resume(tmp_path, time=0.5, workers=2)
    assert study.settings.parallel == 6 and len(study.runs[0].trials) > len(before.trials) + 1


def test_a_stored_winner_that_is_a_dict_or_a_function_is_a_start(tmp_path):
    objects = hpo.Space(f=hpo.Categorical([lambda x: x, lambda x: -x]), d=hpo.Categorical([{1: (5,)}, {1: (2,)}]))
    hpo.optimize(lambda config: config["f"](config["d"][1][0]), objects, out=tmp_path)
    wider = hpo.Space(objects, d=hpo.Categorical([{1: (0,)}, {1: (2,)}, {1: (5,)}]))
    assert hpo.optimize(lambda config: config["f"](config["d"][1][0]), wider, start=tmp_path, trials=1).best.value == -5


def holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_secret_option_is_never_stored_and_is_asked_for_again(tmp_path):
    (tmp_path / "tune.py").write_text(
        "import hpo\nspace = hpo.Space(x=hpo.Float(0, 1))\n"
        "def loss(config, trial, api_key='', url='', max_tokens=0):\n"
        "    assert api_key == 'MADE-UP-' + '1' and url.endswith('UP-2@host')\n"
        "    name = b'caf\\xe9'.decode(errors='surrogateescape')\n"
        "    if trial.number == 1: raise ValueError(f'{api_key} refused by {url} for {name}')\n"
        "    return 1.0\n"
    )
    words = ["tune.py:loss,url=db://me:MADE-UP-2@host", "--set", "api_key=MADE-UP-1", "--set", "max_tokens=7"]
    printed = finish(
        launch(
            "run",
            *words,
            "-s",
            "random",
            "--trials",
            3,
            "--out",
            "s",
            cwd=tmp_path,
            env=os.environ | {"PWD": str(tmp_path)},
        )
    )
    assert "MADE-UP" not in printed and "max_tokens=7" in printed
    with pytest.raises(hpo.UsageError, match="looks like a secret"):
        hpo.resume(tmp_path / "s", trials=4)
    options = {"api_key": "MADE-UP-1", "url": "db://me:MADE-UP-2@host"}
    assert hpo.resume(tmp_path / "s", trials=4, options=options).runs[0].failed == 1
    assert f'File "{tmp_path}' in hpo.load_study(tmp_path / "s").runs[0].trials[1].reason
    assert not holding(tmp_path / "s", "MADE-UP") and "report.html" in holding(tmp_path / "s", "refused by")


@pytest.mark.parametrize("name", ["API_TOKEN", "FROM_ENVIRONMENT"])
def test_code_that_holds_a_secret_or_much_data_is_not_pickled(name, notebook, tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "SERVICE_PASSWORD", "MADE-UP-1" if name == "FROM_ENVIRONMENT" else "other")
    main = notebook(
        f"import numpy\n{name}, DATA = 'MADE-UP-1', numpy.ones(2**22)\n"
        f"f = lambda c: len({name})\ndef g(c): return DATA[0]"
    )
    hpo.optimize(main.f, space, strategy="random", trials=1, out=tmp_path / "f")
    hpo.optimize(main.g, space, strategy="random", trials=1, out=tmp_path / "g")
    assert (
        not holding(tmp_path, "MADE-UP")
        and sum(path.stat().st_size for path in tmp_path.glob("g/checkpoints/*")) < 10**4
    )
    assert len(hpo.resume(tmp_path / "g", trials=2).runs[0].trials) == 2


def test_a_script_that_states_other_limits_is_refused(tmp_path):
    keywords = dict(strategy="random", trials=2, out=tmp_path, resume=True)
    hpo.optimize(bowl, space, limits=["value < 9"], **keywords)
    with pytest.raises(hpo.UsageError, match="the limits of bowl changed"):
        hpo.optimize(bowl, space, limits=["value < 8"], **keywords)
