"""Figures without a browser, and what goes into them."""

import json
import re
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import Curve, bowl, space

import hpo
from hpo.cli import figures
from hpo.report.figures.axes import range_of
from hpo.report.importance import importance
from hpo.report.privacy import redact, redact_command
from hpo.report.trials import TrialTable
from hpo.results.task import Task


def texts(plot):
    svg = ElementTree.fromstring(plot._repr_svg_())
    return ["".join(text.itertext()) for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def shares(function, space, trials=500, strategy="random"):
    table = TrialTable(Task([hpo.optimize(function, space, strategy=strategy, trials=trials)]))
    names = {column.key: column.name for column in table.varied}
    return {names[key]: share for key, share in importance(table).items()}


def test_importance_finds_the_shares_of_an_additive_function():
    space = hpo.Space(rate=hpo.Float(1e-4, 1, log=True), b=hpo.Categorical([0, 1]), idle=hpo.Float(0, 1))
    # The variances are 1/12 and 1/4.
    found = shares(lambda config: np.log10(config["rate"]) / 4 + config["b"], space)
    assert found == pytest.approx({"rate": 0.25, "b": 0.75, "idle": 0}, abs=0.04)


def test_importance_splits_an_interaction_and_gives_a_switch_its_due():
    space = hpo.Space(
        a=hpo.Float(-1, 1), b=hpo.Float(-1, 1), on=hpo.Categorical([0, 1]), idle=hpo.Float(0, 1).when(on=1)
    )
    assert shares(lambda config: config["on"], space) == pytest.approx({"a": 0, "b": 0, "on": 1, "idle": 0}, abs=0.01)
    found = shares(lambda config: (config["a"] + 1) * (config["b"] + 1), space)
    assert found == pytest.approx({"a": 0.5, "b": 0.5, "on": 0, "idle": 0}, abs=0.07)


def test_importance_finds_two_parameters_among_hundreds_and_nothing_in_noise():
    space = hpo.Space({f"p{number}": hpo.Float(0, 1) for number in range(500)})
    found = shares(lambda config: 2 * config["p7"] + config["p300"], space, trials=150)
    assert list(found)[:2] == ["p7", "p300"]
    noise = np.random.default_rng(0)
    assert sum(shares(lambda config: noise.random(), hpo.Space(x=hpo.Float(0, 1)), trials=200).values()) < 0.05


def test_accuracy_gets_a_linear_axis_on_which_the_best_are_apart():
    accuracies = np.r_[np.linspace(0.97, 0.99, 70), np.linspace(0.01, 0.5, 30)]
    ends = range_of(accuracies, -1)
    assert not ends.log and 0.9 < ends.shown[0] < 0.97 and ends.whole[0] < 0.01


@given(st.lists(st.floats(-1e30, 1e30), min_size=1), st.sampled_from([1, -1]))
def test_an_axis_always_holds_the_better_half(values, sign):
    ends = range_of(np.array(values), sign)
    better = sorted(values, key=lambda value: sign * value)[: (len(values) + 1) // 2]
    assert ends.shown[0] <= min(better) and max(better) <= ends.shown[1]
    assert np.isfinite(ends.whole).all() and (ends.whole[0] > 0 or not ends.log)


def test_log_ticks_are_whole_numbers():
    run = hpo.optimize(lambda config: 1, hpo.Space(rate=hpo.Float(0.2, 3, log=True)), strategy="random", trials=3)
    assert {"0.2", "0.3", "1", "2"} <= set(texts(run.plot("parameter-rate")))


def test_a_studys_plots_show_in_a_notebook_and_name_what_there_is():
    study = hpo.compare({"a": bowl, "b\x1b<&": bowl}, space, strategies=["random", "sobol"], trials=4, seeds=2)
    assert {"2 objectives: Mean ranks", "random", "sobol"} <= set(texts(study.plot()))
    assert "b\\x1b<&: Best so far" in texts(study.plot(objective="b\x1b<&"))
    assert study.plots()._repr_html_().count("<img") == 4
    drawn = study.runs[0].plot("history").spec["datasets"]["trials"]
    assert sorted(datum["value"] for datum in drawn) == sorted(trial.value for trial in study.runs[0].trials)
    with pytest.raises(hpo.UsageError, match="Name one with objective="):
        study.plot("history")
    with pytest.raises(hpo.UsageError, match="Did you mean 'history'"):
        study.plot("histroy", "a")


def test_figures_are_written_one_column_wide_inside_the_folder(tmp_path):
    hpo.compare({"../a": Curve}, space, strategies=["random"], max_steps=3, trials=4, seeds=2, out=tmp_path / "s")
    figures.main([str(tmp_path / "s"), "--format", "svg", "--out", str(tmp_path / "out")])
    names = ["best-so-far", "history", "learning-curves", "parallel-coordinates", "parameter-n", "parameter-x"]
    assert sorted(path.stem for path in tmp_path.rglob("*.svg")) == names
    for path in (tmp_path / "out").iterdir():
        svg = path.read_text()
        assert (
            'width="252pt"' in svg and "../a: " in svg and set(re.findall(r'font-size="(\w+)"', svg)) == {"8px", "9px"}
        )
    plot = hpo.load_study(tmp_path / "s").plot()
    plot.save(tmp_path / "a.pdf")
    plot.save(tmp_path / "a.png")
    assert re.search(rb"/MediaBox ?\[0 0 252 ", (tmp_path / "a.pdf").read_bytes())
    assert int.from_bytes((tmp_path / "a.png").read_bytes()[16:20]) == 3.5 * 300


@pytest.mark.parametrize(
    "text, published",
    [
        ('File "/home/ann/work/a.py", line 3', 'File "~/work/a.py", line 3'),
        ("/Users/ann.lee/x and C:\\Users\\Ann Lee\\x", "~/x and ~\\x"),
        ("{'api_key': 'abc'} PASSWORD=made-up", "{'api_key': '<secret>'} PASSWORD=<secret>"),
        ("GET /v1?access_token=made-up&n=1, Bearer made.up.1", "GET /v1?access_token=<secret>&n=1, Bearer <secret>"),
        ("postgres://ann:made-up@db/x", "postgres://ann:<secret>@db/x"),
        ("Incorrect key sk-" + "A1" * 12, "Incorrect key <secret>"),
        ("caf\udce9", "caf\\udce9"),
        *(
            (text, text)
            for text in ("/data/home/x /rooted", "max_tokens=4096, tokenizer=word", "task-specific-layers-2")
        ),
    ],
)
def test_published_text_has_no_home_folder_and_no_secret(text, published):
    assert redact({"reason": [text]}) == {"reason": [published]}


def test_a_command_without_its_home_folder_still_names_the_same_files():
    home = Path.home()
    command = redact_command(f"printf '%s\\n' {home}/a.py:f '{home}/my data.csv' x={home}")
    printed = subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    assert str(home) not in command and printed.splitlines() == [f"{home}/a.py:f", f"{home}/my data.csv", f"x={home}"]


UNIT = hpo.Space(x=hpo.Float(0, 1))
TWO_GOALS = {"goals": {"a": "maximize", "cost": "minimize"}}
ODD_STUDIES = {
    "one trial": (lambda c: 0, UNIT, {"trials": 1}),
    "constants": (lambda c: 1, hpo.Space(x=hpo.Float(1, 1), w=hpo.Simplex(1), c=hpo.Categorical(["a"])), {}),
    "huge": (lambda c: (c["x"] - 0.5) * 1.7e308 * 2, UNIT, {"trials": 50}),
    "tiny": (lambda c: 10 ** (-320 * c["x"]), UNIT, {}),
    "wide": (lambda c: 1, hpo.Space(x=hpo.Float(1e-300, 1e300, log=True), c=hpo.Ordinal(range(500))), {}),
    "no finite metric": (lambda c: {"a": c["x"], "b": np.inf, "c": np.nan}, UNIT, {"metric": "a"}),
    "one best on both": (lambda c: {"a": c["x"]}, UNIT, TWO_GOALS),
    "none within the limits": (lambda c: {"a": c["x"]}, UNIT, TWO_GOALS | {"limits": ["a > 2"]}),
    "never used": (lambda c: 1, hpo.Space(x=hpo.Int(0, 10**9), y=hpo.Simplex(3).when(x=0)), {}),
    "by time": (lambda c: c["x"], UNIT, {"trials": None, "time": 0.005}),
}


@pytest.mark.filterwarnings("ignore:.*has no winner", "error::RuntimeWarning:hpo.report")
@pytest.mark.parametrize("name", ODD_STUDIES)
def test_an_odd_study_has_a_report_whose_figures_are_valid(name, tmp_path):
    function, space, settings = ODD_STUDIES[name]
    run = hpo.optimize(function, space, strategy="random", out=tmp_path, **{"trials": 5} | settings)
    plots = run.plots()
    assert "history" in plots and (tmp_path / "report.html").exists()
    for plot in plots.values():
        json.dumps(plot.spec, allow_nan=False)
