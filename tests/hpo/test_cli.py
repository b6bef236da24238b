import json
import shlex
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from scipy import stats
from studies import TOYS, rows

from hpo import Categorical, Float, Int, Ordinal, Space, UsageError
from hpo.cli import listing
from hpo.cli.main import main
from hpo.cli.toml_files import read_space


@pytest.fixture
def hpo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)

    def call(line, status=0):
        with warnings.catch_warnings():
            assert main(shlex.split(line)) == status
        return "".join(capsys.readouterr())

    return call


def test_compare_writes_three_tables_that_agree(hpo):
    printed = hpo(f"compare {TOYS}:bowl -s random -s {TOYS}:Greedy --seeds 4 --trials 9 --out s")
    board, runs, trials = (rows(f"s/{name}.csv") for name in ("leaderboard", "runs", "trials"))
    assert "minimize" in printed and (len(board), len(runs), len(trials)) == (2, 8, 72)
    for row in board:
        own = [trial for trial in trials if trial["strategy"] == row["strategy"]]
        bests = [min(float(trial["value"]) for trial in own if trial["seed"] == seed) for seed in "0123"]
        assert [float(run["best_value"]) for run in runs if run["strategy"] == row["strategy"]] == bests
        interval = stats.ttest_1samp(bests, 0).confidence_interval()
        assert (float(row["ci_low"]), float(row["ci_high"])) == pytest.approx(tuple(interval))
    assert float(board[0]["best_mean"]) < float(board[1]["best_mean"])


def test_the_printed_command_repeats_the_run_on_other_workers(hpo):
    printed = hpo(f"run {TOYS}:Model --set delay=0.001 -s {TOYS}:Greedy --steps 40 --seed 3 --workers 2")
    command = printed.partition("Repeat with: hpo ")[2].splitlines()[0]
    assert "--parallel 6" in command
    hpo(f"{command} --workers 1")
    assert rows("runs/Model-1/trials.csv") == rows("runs/Model-2/trials.csv")


def test_out_never_overwrites_a_study_and_resume_raises_its_budget(hpo):
    hpo("run branin -s random --trials 5 --out a --workers 1")
    assert "hpo resume a" in hpo("run branin -s random --trials 5 --out a", status=2)
    hpo("resume a --trials 8 --workers 1")
    hpo("run branin -s random --trials 8 --out b --workers 1")
    assert rows("a/trials.csv") == rows("b/trials.csv")


def test_a_users_objectives_file_loads_and_its_shadow_is_explained(hpo):
    Path("objectives.py").write_text(
        "import hpo\nspace = hpo.Space(c=hpo.Categorical(['=1+1', -2]))\ndirection = 'maximize'\n"
        "def score(config):\n    return -1.5\n"
    )
    assert "maximize" in hpo("run objectives.py:score -s random --out s --workers 1")
    assert {(row["param_c"], row["value"]) for row in rows("s/trials.csv")} == {("'=1+1", "-1.5"), ("-2", "-1.5")}
    script = "import hpo; hpo.load_objective('branin')"
    assert (
        "objectives.py shadows" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_an_objective_that_always_fails_shows_its_traceback(hpo):
    Path("bad.py").write_text("import hpo\nspace = hpo.Space(x=hpo.Float(0, 1))\nloss = lambda c: c['y']\n")
    assert 'bad.py", line 3' in hpo("run bad.py:loss -s random --workers 1", status=1)


def test_list_shows_names_and_options(hpo):
    first = hpo("list")
    assert all(word in first for word in ("ga-paper", "population", "cnn1d", "max_epochs=100", "nsl-kdd"))
    assert "Broken" not in first and hpo("list") == first


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compar branin", "Did you mean 'compare'"),
        ("run cnn1 -s random", "Did you mean 'cnn1d'"),
        ("run cnn1d -s random --set row=3", "Did you mean 'rows'"),
        ("run cnn1d -s random --data absent.csv", "absent.csv"),
        ("compare branin mixed -s random --set rows=3", "option 'rows'"),
        ("compare branin", "-s random"),
        ("compare branin -s random -s random", "twice"),
        ("run absent.py:loss", "absent.py"),
        (f"run {TOYS}:bowel", "Did you mean 'bowl'"),
        ("run branin --trials many", "--trials"),
        ("resume nowhere", "holds no study"),
    ],
)
def test_a_mistake_gets_status_2_and_one_message(hpo, line, cause):
    printed = hpo(line, status=2)
    assert cause in printed and printed.count("\n") == 1
    assert not Path("runs").exists()


STUDY = 'objectives = ["rosenbrock"]\nstrategies = ["random", "ga"]\nseeds = 3\ntrials = 6\n[set]\ndimensions = 3\n'


@pytest.mark.parametrize("text", [STUDY, "\ufeff" + STUDY.replace("\n", "\r\n").replace("seeds", "Seeds")])
def test_a_study_file_equals_its_flags_and_a_study_can_grow_to_the_same(hpo, text):
    Path("plans").mkdir()
    Path("plans/study.toml").write_bytes(text.encode())
    hpo("compare plans/study.toml --out whole --workers 1")
    hpo("compare rosenbrock --set dimensions=3 -s random --seeds 2 --trials 6 --out grown --workers 1")
    before = Path("grown/trials.csv").read_text().splitlines()
    assert "Did you mean" in hpo("resume grown -s ga,populaton=3", status=2)
    assert "from 2" in hpo("resume grown -s ga,population=0", status=2)
    hpo("resume grown -s ga --seeds 3 --workers 1")
    assert rows("grown/trials.csv") == rows("whole/trials.csv")
    assert Path("grown/trials.csv").read_text().splitlines()[: len(before)] == before  # the same timings too


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("trials", "trails", "'trails'. Did you mean 'trials'"),
        ("seeds = 3", "seeds = 3.5", "'seeds' must be a whole number"),
        ("trials = 6", "trials = 0", "trials must be"),
        ("dimensions", "dimension", "Did you mean 'dimensions'"),
        ('objectives = ["rosenbrock"]', "", "needs the key 'objectives'"),
        ("seeds = 3", "seeds = ", "line 3"),
    ],
)
def test_a_mistake_in_a_study_file_names_the_key(hpo, old, new, cause):
    Path("study.toml").write_text(STUDY.replace(old, new))
    assert cause in hpo("compare study.toml", status=2)


def test_goals_limits_and_starts_are_in_the_printed_command(hpo):
    flags = """--goal cost=minimize --limit 'cost<1.9' --start '{"n": 2}' --trials 12"""
    printed = hpo(f"run {TOYS}:Model {flags} --workers 1")
    hpo(printed.partition("Repeat with: hpo ")[2].splitlines()[0] + " --workers 1")
    assert rows("runs/Model-1/pareto.csv") == rows("runs/Model-2/pareto.csv")
    assert rows("runs/Model-1/trials.csv")[0]["param_n"] == "2"


def test_the_packaged_descriptions_are_those_of_the_built_ins():
    assert json.loads(listing.BUILT_IN.read_text()) == listing.describe_built_ins(), "run python -m hpo.cli.listing"


def test_a_space_in_toml_is_the_space_in_python(tmp_path):
    (tmp_path / "space.toml").write_text("""
[space]
rate = {low = 1e-4, high = 1, log = true}
units = {low = 16, high = 64, step = 16}
solver = ["adam", "sgd"]
momentum = {Type = "Float", low = 0, high = 1, when = {solver = "sgd"}}
size = {type = "ordinal", choices = [1, 2, 4]}
""")
    assert read_space(tmp_path / "space.toml") == Space(
        rate=Float(1e-4, 1, log=True),
        units=Int(16, 64, step=16),
        solver=Categorical(["adam", "sgd"]),
        momentum=Float(0, 1).when(solver="sgd"),
        size=Ordinal([1, 2, 4]),
    )


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{low = 0, high = 1}", "Add type"),
        ("{low = 1, hihg = 4}", "Did you mean 'high'"),
        ("{low = 1}", "low and high"),
    ],
)
def test_a_mistake_in_a_space_names_the_parameter(entry, cause, tmp_path):
    (tmp_path / "space.toml").write_text(f"dropout = {entry}")
    with pytest.raises(UsageError, match=f"'dropout'.*{cause}"):
        read_space(tmp_path / "space.toml")
