"""The report and the dashboard, as a reader uses them in Chromium."""

import ast
import http.client
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from studies import TOYS, finish, launch, rows

import hpo
from hpo.report import trials
from hpo.report.dashboard import Dashboard
from hpo.report.page import write_report

pytestmark = pytest.mark.xdist_group("report")
expect.set_options(timeout=60_000)

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;'\"\\"
SPACE = hpo.Space(
    {MARKUP: hpo.Categorical(["<b>", None, (1,), float("inf")])},
    x=hpo.Float(0, 1),
    rate=hpo.Float(1e-8, 1, log=True),
    n=hpo.Int(1, 4),
    only=hpo.Ordinal([1.0, True]).when(n=2),
    w=hpo.Simplex(3),
)


class Learner:
    def __init__(self, config, seed):
        self.config = config
        self.epoch = 0

    def step(self):
        self.epoch += 1
        if self.config["x"] > 0.9:
            raise RuntimeError(f"{MARKUP} {Path.home()}/a.csv api_key=MADE-UP-123")
        return 0.98 - 0.1 * self.config["x"] ** 2 - 0.01 * (self.epoch - 3) ** 2 - 0.9 * (self.config["rate"] > 0.1)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def visit(browser):
    """Opens a report or an address. The test fails if the page logs anything, or asks for anything else."""
    problems, pages = [], []

    def visit(place, **options):
        address = place if isinstance(place, str) else (place / "report.html").as_uri()
        options = {"viewport": {"width": 1200, "height": 900}} | options
        pages.append(page := browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    strategies = {MARKUP: "ga", "random": "random"}
    folder = tmp_path_factory.mktemp("study")
    return hpo.compare(
        {"net": Learner},
        SPACE,
        strategies=strategies,
        max_steps=4,
        trials=20,
        seeds=2,
        direction="maximize",
        out=folder,
    )


def every_trial(study):
    return [trial for run in study.runs for trial in run.trials]


def figure(page, name, section="objective-0"):
    found = page.locator(f'#{section} figure[data-key="{name}"]')
    found.evaluate("element => element.scrollIntoView({block: 'start'})")
    found.locator(".plot svg").wait_for()
    return found


def inside(found, expression):
    """The value of a JavaScript expression of the figure's Vega `view`, once it is up to date."""
    return found.evaluate(f"""async element => {{
        const figure = page.sections.get(element.closest(".explored")).figures.get(element);
        figure.inSight = true;
        await figure.refresh();
        const view = figure.view;
        return {expression};
    }}""")


def pixel(found, x, y):
    point = f"new DOMPoint(view.scale('x')({x}), view.scale('y')({y}))"
    place = inside(found, f"{point}.matrixTransform(element.querySelector('.role-frame').getScreenCTM()).toJSON()")
    return place["x"], place["y"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def copied(page, button):
    button.click()
    expect(page.get_by_role("button", name="Copied").first).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def draw_all(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("figure").count() == page.locator("figure .plot svg").count()


def test_every_figure_is_drawn_and_users_text_stays_text(study, visit):
    page = visit(study.folder)
    draw_all(page)
    titles = ["Best so far", "Trials in order", "Learning curves", "Parameter importance", "Weights of w"]
    assert {*titles, "Parallel coordinates", MARKUP, "x", "rate"} < set(page.locator("figcaption b").all_inner_texts())
    assert page.locator("img").count() == 0
    assert MARKUP in page.locator(".legend").first.inner_text()
    assert f"RuntimeError: {MARKUP} ~/a.csv api_key=<secret>" in page.inner_text("#objective-0-failures")
    text = (study.folder / "report.html").read_text()
    assert "MADE-UP" not in text and f"{Path.home()}/" not in text


def test_the_opening_names_the_leader_and_the_best_trial_with_its_epoch(study, visit):
    best = max((trial for trial in every_trial(study) if trial.value), key=lambda trial: trial.value)
    opening = " ".join(visit(study.folder).locator(".opening").all_inner_texts())
    assert f"{study.leaderboard[0]['strategy']} leads on net, but the lead is not proven" in opening
    assert f"{best.value:.5g}, kept at step (epoch) 3 of the 4" in opening and f"x={best.config['x']:.3g}" in opening


def test_a_trial_or_a_range_chosen_in_one_place_shows_in_all(study, visit):
    page = visit(study.folder)
    scored = sorted((t for t in study.runs[-1].trials if t.value), key=lambda trial: trial.value)
    trial = scored[-3]
    page.get_by_role("searchbox").fill("strategy=random seed=1")
    panel = figure(page, "parameter-x")
    page.mouse.move(*pixel(panel, trial.config["x"], trial.value))
    expect(page.get_by_role("tooltip")).to_contain_text(f"Trial {trial.number} of random, seed 1")
    page.mouse.click(*pixel(panel, trial.config["x"], trial.value))
    expect(page.locator("tr[aria-selected=true] td").first).to_have_text(str(trial.number))
    for name in ("best-so-far", "history", "learning-curves", "weights-w", "parallel-coordinates"):
        assert inside(figure(page, name), "view.data('trials').filter(datum => datum.chosen).length") == 1
    curve = inside(figure(page, "learning-curves"), "view.data('trials').find(datum => datum.chosen).score")
    assert curve == trial.scores

    page.get_by_role("searchbox").fill("")
    panel = figure(page, "parameter-x")
    drag(page, pixel(panel, 0.25, 0.95), pixel(panel, 0.625, 0.95))
    count = sum(0.25 <= trial.config["x"] <= 0.625 for trial in every_trial(study))
    expect(page.get_by_role("status")).to_contain_text(f"of {count} that match")
    assert inside(figure(page, "history"), "view.data('trials').filter(datum => datum.matches).length") == count
    lines = figure(page, "parallel-coordinates")
    row = inside(lines, "view.signal('labels').indexOf('rate')")
    drag(page, pixel(lines, 0.5, row), pixel(lines, 1.03, row))
    count = sum(0.25 <= t.config["x"] <= 0.625 and t.config["rate"] > 1e-4 for t in every_trial(study))
    expect(page.get_by_role("status")).to_contain_text(f"of {count} that match")


def test_the_table_sorts_and_searches_and_copies_exact_configurations(study, visit):
    page = visit(study.folder)
    page.locator(".explorer th").get_by_role("button", name="rate", exact=True).click()
    page.locator(".explorer tbody tr").first.click()
    trial = min(every_trial(study), key=lambda trial: trial.config["rate"])
    sources = page.evaluate("""() => {
        const {trials} = page.opened()[0];
        return [...Array(trials.count).keys()].map(row => [trials.source(row, "python"), trials.source(row, "json")]);
    }""")
    assert sorted(repr(eval(python)) for python, _ in sources) == sorted(repr(t.config) for t in every_trial(study))
    assert all(
        json.loads(text, parse_constant=ast.literal_eval).keys() == eval(python).keys() for python, text in sources
    )
    assert eval(copied(page, page.locator(".chosen").get_by_role("button", name="Copy Python"))) == trial.config

    page.get_by_role("searchbox").fill("runtimeerror")
    expect(page.get_by_role("status")).to_contain_text(f"of {sum(run.failed for run in study.runs)} that match")
    page.locator(".explorer tbody tr").first.click()
    assert "Traceback" in page.inner_text(".chosen pre")


def test_a_saved_figure_names_its_objective_and_leaves_hidden_strategies_out(study, visit):
    page = visit(study.folder, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 25, 31)"
    curves = figure(page, "best-so-far")
    curves.get_by_role("button", name="random").click()
    with page.expect_download() as download:
        curves.get_by_role("button", name="Save SVG").click()
    svg = Path(download.value.path()).read_text()
    assert 'width="252pt"' in svg and min(map(int, re.findall(r'font-size="(\d+)px"', svg))) == 8
    assert ">net: Best so far<" in svg and "onerror" in svg and "random" not in svg and "<img" not in svg


def test_three_goals_and_eighteen_long_names_fit_a_phone(tmp_path, visit):
    def goals(config):
        return {"error": config["x"], "latency": abs(config["x"] - 0.4), "size": round(config["y"] / 2)}

    strategies = {f"strategy {number} " + "long" * 20: "random" for number in range(18)}
    space = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))
    aims = {"error": "minimize", "latency": "minimize", "size": "maximize"}
    study = hpo.compare({"o" * 90: goals}, space, strategies=strategies, goals=aims, trials=2, seeds=2, out=tmp_path)
    page = visit(tmp_path, viewport={"width": 380, "height": 700}, has_touch=True)
    front = figure(page, "pareto-error-latency")
    assert inside(front, "view.width()") > 260 and page.evaluate("document.documentElement.scrollWidth") == 380
    markers = front.locator(".legend path").evaluate_all(
        "all => all.map(p => p.getAttribute('d') + (p.getAttribute('fill') == 'none'))"
    )
    assert len(set(markers)) == 18

    losses = [(t.config["x"], t.metrics["latency"], -t.metrics["size"]) for t in every_trial(study)]
    best = [a for a in losses if not any(b != a and all(x <= y for x, y in zip(b, a, strict=True)) for b in losses)]
    marked = inside(front, "view.data('trials').filter(datum => datum.front).map(datum => datum.value)")
    assert sorted(marked) == sorted(error for error, _, _ in best) and len(best) < len(losses)
    assert f"latency {min(latency for _, latency, _ in losses):.5g}" in page.inner_text(".picks")

    before, deadline = page.evaluate("scrollY"), time.monotonic() + 20
    touch = page.context.new_cdp_session(page)
    for kind, heights in (("Start", [380]), ("Move", [340]), ("Move", [280]), ("Move", [220]), ("End", [])):
        touch.send(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [{"x": 200, "y": y} for y in heights]}
        )
    while page.evaluate("new Promise(requestAnimationFrame).then(() => scrollY)") == before:
        assert time.monotonic() < deadline
    assert inside(front, "view.signal('zoom_y')") is None


def test_several_objectives_open_with_the_views_across_them_and_the_command_repeats_the_leaderboard(tmp_path, visit):
    line = "compare branin rosenbrock -s random -s ga,population=4 --seeds 2 --trials 6 --workers 1 --out"
    finish(launch(*line.split(), tmp_path / "first"))
    page = visit(tmp_path / "first")
    assert page.locator("h2").all_inner_texts()[:3] == ["Across objectives", "branin", "rosenbrock"]
    assert page.locator("nav a").all_inner_texts()[1:3] == ["branin", "rosenbrock"]
    places = [("regret", "across"), ("best-so-far", "objective-0"), ("best-so-far", "objective-1")]
    assert len({inside(figure(page, *place), "view.scale('stroke')('random')") for place in places}) == 1
    assert {"regret", "mean rank", "seed"} < set(page.locator("dt").all_inner_texts())
    command = copied(page, page.get_by_role("button", name="Copy the command"))
    finish(launch(*shlex.split(command)[1:], "--workers", 1, "--out", tmp_path / "again"))
    assert rows(tmp_path / "again/leaderboard.csv") == rows(tmp_path / "first/leaderboard.csv")


def test_a_study_in_which_every_trial_failed_shows_why(tmp_path, visit):
    with pytest.raises(RuntimeError):
        hpo.optimize(lambda config: 1 / 0, SPACE, strategy="random", trials=3, out=tmp_path)
    study = hpo.load_study(tmp_path)
    study.runs[0].trials[0].reason += " caf\udce9.csv"
    write_report(study, tmp_path / "report.html")
    page = visit(tmp_path)
    assert "Every trial failed" in page.inner_text("header")
    page.locator(".explorer tbody tr").first.click()
    assert "ZeroDivisionError" in page.inner_text(".chosen") and "caf\\udce9.csv" in page.inner_text(".chosen")


def test_a_study_too_large_for_a_page_keeps_its_best_trials_and_says_so(study, tmp_path, visit, monkeypatch):
    monkeypatch.setattr(trials, "MOST_TRIALS", 10)
    monkeypatch.setattr(trials, "MOST_CURVE_POINTS", 10)
    write_report(study, tmp_path / "report.html")
    page = visit(tmp_path)
    assert re.search(r"holds [23]\d of the 80 trials", page.inner_text("#objective-0-trials"))
    best = max(run.best.value for run in study.runs)
    curve = inside(figure(page, "learning-curves"), "view.data('trials').find(datum => !datum.row)")
    assert curve["step"] == [1, 3, 4] and curve["score"][1] == best


def test_a_classifiers_report_has_its_test_results_baselines_and_split(data_dir, tmp_path, visit):
    objective = hpo.load_objective("tree", data="nsl-kdd", rows=500, task="multiclass")
    run = hpo.optimize(objective, strategy="random", trials=2, out=tmp_path)
    page = visit(tmp_path)
    assert f"{run.test['confusion_matrix'][0][0]:,}" in figure(page, "confusion-matrix").inner_text()
    curve = figure(page, "roc").inner_text()
    assert "majority class (area 0.500)" in curve and "roc_auc is a different thing" in curve
    text = page.inner_text("main")
    assert "on nsl-kdd" in text and "r2l" in text and "official" in text and objective.fingerprint in text
    assert run.summary.baselines["majority class"]["accuracy"] == pytest.approx(9711 / 22544)


def test_a_report_can_be_made_mid_run_and_runs_none_of_the_studys_code(tmp_path):
    (file := tmp_path / "model.py").write_text(TOYS.read_text() + f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")

    def report(run, trial):
        if trial.number == 2:
            (tmp_path / "ran").unlink()
            finish(launch("report", tmp_path / "s"))
            Dashboard(tmp_path / "s", 0).server_close()
            assert "not finished" in (tmp_path / "s/report.html").read_text()

    hpo.optimize(f"{file}:Model", strategy="random", trials=4, out=tmp_path / "s", callback=report)
    assert not (tmp_path / "ran").exists() and "not finished" not in (tmp_path / "s/report.html").read_text()


def test_a_small_studys_report_loads_no_heavy_library(study, tmp_path):
    code = f"""import sys, hpo
hpo.optimize(lambda c: c["x"], hpo.Space(x=hpo.Float(0, 1)), strategy="random", trials=30, out={str(tmp_path)!r})
print({{"altair", "pandas", "scipy", "sklearn", "vl_convert"}} & sys.modules.keys())"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@contextmanager
def serving(folder):
    with Dashboard(folder, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_the_dashboard_follows_a_study_and_keeps_the_readers_zoom_and_choice(tmp_path, visit):
    search = hpo.Search(hpo.Space(x=hpo.Float(0, 1)), strategy="random", trials=8, out=tmp_path)

    def run_trials(count):
        for _ in range(count):
            trial = search.ask()
            search.tell(trial, 1 + trial.config["x"])

    with search, serving(tmp_path) as port:
        page = visit(f"http://127.0.0.1:{port}/")
        assert "No trial has finished yet" in page.inner_text("header")
        first = search.ask()
        expect(page.locator("#pending")).to_contain_text(f"x={first.config['x']:.3g}")
        search.tell(first, 3)
        run_trials(3)
        expect(page.get_by_role("status")).to_contain_text("of 4 trials")
        expect(page.locator("#pending")).to_have_count(0)
        page.locator(".explorer tbody tr").first.click()
        chosen = page.inner_text(".chosen b")
        history = figure(page, "history")
        history.get_by_role("button", name="Zoom").click()
        height = inside(history, "view.scale('y').invert(50)")
        drag(page, pixel(history, 1, height), pixel(history, 2, height))
        run_trials(3)
        expect(page.get_by_role("status")).to_contain_text("of 7 trials")
        assert inside(history, "view.data('trials').length") == 7
        assert inside(history, "view.scale('x').domain()") == pytest.approx([1, 2], abs=0.02)
        assert page.inner_text(".chosen b") == chosen
        page.close()


def test_the_dashboard_serves_one_page_to_loopback_names_and_changes_nothing(study):
    def status(path="/", host="localhost", method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, headers={"Host": f"{host}:{port}"})
        with connection.getresponse() as response:
            return response.status

    before = {path: path.read_bytes() for path in study.folder.rglob("*") if path.is_file()}
    with serving(study.folder) as port:
        assert [status(), status(host="127.0.0.1")] == [200, 200]
        assert [status(host="example.invalid"), status(host="localhost.example.invalid")] == [403, 403]
        assert [status("/study.db"), status("/report.html"), status("/../trials.csv")] == [404, 404, 404]
        assert status(method="POST") == 501
        with pytest.raises(hpo.UsageError, match="Choose another with --port"):
            Dashboard(study.folder, port)
    assert before == {path: path.read_bytes() for path in study.folder.rglob("*") if path.is_file()}
