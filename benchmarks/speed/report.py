"""How long the report takes to write and to open. It needs Chromium on the PATH.

python benchmarks/speed/report.py [small] [long] [suite] [wide]
python benchmarks/speed/report.py picture    # writes docs/report.png

Writing is CPU time, after the study has been read and its tables computed. Opening is wall time in a fresh tab, from
asking for the file until the table of trials and the figures in sight are painted, with the CPU time of the tab's
process beside it. Each is the median of three.
"""

import shutil
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import hpo
from hpo.report.page import write_report
from searchspaces.papers import cnn1d_space

DRAWN = "Promise.all(page.opened().flatMap(section => [...section.figures.values()].map(figure => figure.queue)))"
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"


def cheap(config):
    return config["dropout"] * config["filters"]


def small():
    return hpo.compare(cheap, cnn1d_space(), strategies=["random"], seeds=1, trials=30)


def long():
    return hpo.compare(cheap, cnn1d_space(), strategies=["random"], seeds=1, trials=100_000)


def suite():
    """24 objectives, 10 strategies, 15 seeds and 200 trials. The objectives are copies of one, to save time."""
    strategies = {f"random {number}": "random" for number in range(10)}
    study = hpo.compare(cheap, cnn1d_space(), strategies=strategies, seeds=15, trials=200)
    objectives = [replace(study.settings.objectives[0], name=f"task {number}") for number in range(24)]
    runs = [replace(run, id=run.id._replace(objective=o.name), settings=o) for o in objectives for run in study.runs]
    return replace(study, settings=replace(study.settings, objectives=objectives), runs=runs)


def wide():
    space = hpo.Space({f"p{number}": hpo.Float(0, 1) for number in range(500)})
    return hpo.compare(
        lambda config: 2 * config["p0"] + config["p1"], space, strategies=["random"], seeds=1, trials=1000
    )


def seconds_in(page, action):
    """Wall seconds, and the CPU seconds of the tab's process."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def clocks():
        metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        return np.array([time.perf_counter(), metrics["ProcessTime"]])

    began = clocks()
    action()
    page.wait_for_selector(".plot svg")
    page.evaluate(DRAWN)
    page.evaluate(PAINTED)
    return clocks() - began


def measure(name, browser, path):
    study = globals()[name]()
    for table in ("leaderboard", "models", "ranks", "progress", "scores"):
        getattr(study, table)
    began = time.process_time()
    write_report(study, path)
    writing = time.process_time() - began
    trials = sum(len(run.trials) for run in study.runs)
    openings, searches = [], []
    for _ in range(3):
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        openings.append(seconds_in(page, lambda page=page: page.goto(path.as_uri())))
        page.locator(".explorer").first.scroll_into_view_if_needed()
        box = page.get_by_role("searchbox").first
        seconds_in(page, box.focus)
        searches.append(seconds_in(page, lambda box=box: box.fill("trial>10")))
        page.close()
    print(
        f"{name}: {trials:,} trials, {path.stat().st_size / 1e6:.1f} MB; written in {writing:.2f} s,",
        "opens in {:.2f} s ({:.2f} s of CPU), ".format(*np.median(openings, axis=0))
        + "searches in {:.2f} s ({:.2f})".format(*np.median(searches, axis=0)),
        flush=True,
    )


def picture(browser, path):
    objective = hpo.load_objective("lcbench", task="3945")
    strategies = {"auto": "auto", "halving with tpe": "halving,base=tpe", "halving": "halving", "random": "random"}
    write_report(hpo.compare(objective, strategies=strategies, seeds=10, steps=520), path)
    page = browser.new_page(viewport={"width": 1160, "height": 1030})
    seconds_in(page, lambda: page.goto(path.as_uri()))
    page.screenshot(path=Path(__file__).parents[2] / "docs/report.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        import_module("sklearn.ensemble")  # for the importance; its second or so is not counted
        for part in sys.argv[1:] or ["small", "long", "suite", "wide"]:
            if part == "picture":
                picture(chromium, Path(folder, "report.html"))
            else:
                measure(part, chromium, Path(folder, "report.html"))
