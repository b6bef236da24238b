"""The report, as headless Chromium draws it."""

import os
import shutil
import subprocess
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from studies import TOYS, finish, launch
from toys import Curve

import hpo
from hpo.report.importance import importance

HOSTILE = "</script><img src=x onerror=alert(1)><b>&amp;"


class Page(HTMLParser):
    """The tags and the visible text of a report once its scripts have run."""

    def __init__(self, folder, extra=""):
        super().__init__()
        browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        if not browser:
            pytest.skip("needs Chromium")
        (copy := folder / "copy.html").write_text((folder / "report.html").read_text() + extra)
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom"
        flags += " disable-component-update virtual-time-budget=20000" + " no-sandbox" * (os.geteuid() == 0)
        command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", copy.as_uri()]
        self.tags, self.texts = Counter(), []
        self.feed(subprocess.run(command, capture_output=True, text=True, check=True, timeout=240).stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.update([tag, *(dict(attributes).get("class") or "").split()])

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.texts.append(data.strip())


def test_every_figure_is_drawn_and_users_text_stays_text(tmp_path):
    class Fragile(Curve):
        def step(self):
            if self.config["x"] > 0.9:
                raise RuntimeError(HOSTILE)
            return super().step()

    space = hpo.Space({HOSTILE: hpo.Categorical(["<b>", None])}, x=hpo.Float(0, 1), n=hpo.Int(1, 4), w=hpo.Simplex(3))
    strategies = {HOSTILE: "halving", "random": "random", "ga": "ga"}
    hpo.compare({"a": Fragile, "b": Fragile}, space, strategies=strategies, max_steps=9, seeds=3, out=tmp_path)
    export = """<script>addEventListener("load", async () => {
        const url = await Plotly.toImage(document.querySelector(".plot"), {format: "svg"});
        document.body.append(Object.assign(document.createElement("p"), {textContent: url.slice(0, 18)}))})</script>"""
    page = Page(tmp_path, export)
    titles = ["Best so far", "Parameter importance", "Learning curves", "Weights of w", "Parallel coordinates"]
    assert [page.texts.count(title) for title in ["Critical difference", *titles]] == [1, 2, 2, 2, 2, 2]
    assert page.tags["figure"] == page.tags["js-plotly-plot"] == 11
    assert page.tags["img"] == 0 and page.tags["b"] == 11
    assert page.texts.count(HOSTILE) >= 12 and any(f"RuntimeError: {HOSTILE}" in text for text in page.texts)
    assert "data:image/svg+xml" in page.texts


def test_a_classifiers_report_has_its_test_results_baselines_and_split(data_dir, tmp_path):
    objective = hpo.load_objective("svm", data="nsl-kdd", rows=500, task="multiclass")
    run = hpo.optimize(objective, strategy="random", trials=2, out=tmp_path)
    page = Page(tmp_path)
    assert {"Confusion matrix", "ROC curve", "majority class", "plain tree", "r2l"} <= set(page.texts)
    assert f"{run.test['confusion_matrix'][0][0]:,}" in page.texts and objective.fingerprint in page.texts
    assert run.summary.baselines["majority class"]["accuracy"] == pytest.approx(9711 / 22544)
    assert any("official" in text and "lower" in text for text in page.texts)


def test_a_report_can_be_made_mid_run_and_runs_none_of_the_studys_code(tmp_path):
    (file := tmp_path / "model.py").write_text(TOYS.read_text() + f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")

    def report(run, trial):
        if trial.number == 2:
            (tmp_path / "ran").unlink()
            finish(launch("report", tmp_path / "s"))
            assert "not finished" in (tmp_path / "s/report.html").read_text()

    hpo.optimize(f"{file}:Model", strategy="random", trials=4, out=tmp_path / "s", callback=report)
    assert not (tmp_path / "ran").exists() and "not finished" not in (tmp_path / "s/report.html").read_text()


def test_importance_finds_the_shares_of_an_additive_function():
    space = hpo.Space(a=hpo.Float(0, 1), b=hpo.Categorical([0, 1]), idle=hpo.Float(0, 1))
    rng = np.random.default_rng(0)
    configs = [space.sample(rng) for _ in range(10_000)]
    losses = np.array([config["a"] + config["b"] for config in configs])
    shares = importance(space, np.array([space.encode(config) for config in configs]), losses)
    assert shares == pytest.approx({"a": 0.25, "b": 0.75, "idle": 0}, abs=0.03)
