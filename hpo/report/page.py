"""Gathers what the report shows, and fills in its templates."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from hpo.records.command import command_of
from hpo.records.ledger import Trial
from hpo.records.settings import RunId
from hpo.report import summary
from hpo.report.figures.catalog import TaskFigures, across_objectives
from hpo.report.figures.figure import Figure, screen_config
from hpo.report.importance import FEWEST_TRIALS
from hpo.report.privacy import redact, redact_command
from hpo.report.terms import terms_in
from hpo.report.trials import TrialTable, shortened, written
from hpo.report.vega import vega_script
from hpo.results.garbage import collection_paused
from hpo.results.run import Run
from hpo.results.study import Study
from hpo.results.tables import Row, Table, format_value, plural
from hpo.store.files import replacing

_MOST_FAILURES = 10
_MOST_TABLE_PARAMETERS = 20
_SCRIPTS = ["trials.js", "figure.js", "table.js", "section.js", "page.js"]
_DETAILS = {
    "strategy": "strategy",
    "best_median": "median",
    "p_leader": "p, vs leader",
    "p_random": "p, vs random",
    "cost_to_match_random": "{unit} to match random",
    "regret_area": "regret area",
    "test_gap": "test gap",
    "failed": "failed trials",
    "optimizer_seconds": "optimizer seconds",
    "training_seconds": "training seconds",
}


@dataclass
class Section:
    """All that the page says of one objective."""

    id: str
    table: TrialTable
    best: str
    picks: dict[int, str]
    board: Table
    details: Table
    figures: dict[str, list[Figure]]
    test_tables: list[Table]
    failures: list[tuple[int, Run, Trial]]
    data: dict[str, Any]


def write_report(study: Study, path: Path) -> None:
    page = render_page(study)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


@collection_paused()
def render_page(study: Study, version: str | None = None) -> str:
    """The whole page. With a `version`, it asks the server that sent it for newer ones."""
    sections = [_section(study, name) for name in study.tasks]
    across = across_objectives(study)
    command = command_of(study.settings)
    templates = _templates()
    pending = Table(_pending_row(run, trial, len(study.settings.objectives) > 1) for run, trial in study.pending)
    body = templates.get_template("body.html").render(
        study=study,
        sections=sections,
        pending=pending.without_empty_columns(),
        across=across,
        command=command and redact_command(command),
        live=bool(version),
    )
    data = {section.id: section.data for section in sections}
    data["across"] = {"figures": _for_page(across)}
    return templates.get_template("page.html").render(
        title=", ".join(objective.name for objective in study.settings.objectives),
        body=Markup(body),
        terms=terms_in(body),
        data={name: _as_json(part) for name, part in data.items()},
        config=_as_json(screen_config()),
        version=version,
        style=Markup(_asset("page.css")),
        vega=Markup(vega_script()),
        script=Markup("\n".join(map(_asset, _SCRIPTS))),
    )


def _asset(name: str) -> str:
    return files("hpo.report").joinpath(name).read_text("utf-8")


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=redact,
    )
    environment.globals.update(
        summary=summary,
        grid=_grid,
        shortened=shortened,
        number=format_value,
        written=written,
        plural=plural,
        fewest=FEWEST_TRIALS,
    )
    return environment


def _grid(table: Table) -> tuple[list[list[Markup]], list[bool]]:
    rows, numeric = table.grid(lambda text: escape(redact(text)), lambda text: f"<b>{text}</b>")
    return [list(map(Markup, row)) for row in rows], numeric


def _as_json(value: Any) -> Markup:
    """JSON that no text in it can end a script element with. An array is in base64, which is quick at both ends."""

    def packed(array: np.ndarray) -> dict[str, str]:
        return {"dtype": array.dtype.name, "base64": base64.b64encode(array.tobytes()).decode()}

    text = json.dumps(redact(value), default=packed, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


def _for_page(figures: Iterable[Figure]) -> dict[str, Any]:
    shared = ("keys", "most", "axes", "zoom", "whole", "subject")
    return {
        figure.name: {"spec": figure.on_screen(), "paper": figure.on_paper()}
        | {name: getattr(figure, name) for name in shared}
        for figure in figures
    }


def _section(study: Study, objective: str) -> Section:
    task = study.tasks[objective]
    names = [strategy.name for strategy in study.settings.strategies]
    figures = TaskFigures(task, names, share=1 / len(study.tasks))
    groups = figures.groups()
    board = study.leaderboard.of(objective)
    leading = {column.key for column in figures.parameters[:_MOST_TABLE_PARAMETERS]}
    data = {
        "figures": _for_page(figure for group in groups.values() for figure in group),
        "trials": figures.table.for_page(),
        "shown": [column.key for column in figures.table.varied if column.key in leading],
        "goals": [figures.table.metric(name).key for name in task.settings.other_goals],
    }
    return Section(
        id=f"objective-{[entry.name for entry in study.settings.objectives].index(objective)}",
        table=figures.table,
        best=summary.what_was_best(figures),
        picks=summary.picks(figures.table),
        board=board,
        details=Table(_details(row, task.unit) for row in board).without_empty_columns(),
        figures=groups,
        test_tables=_test_tables(figures.tests),
        failures=_failures(task.runs),
        data=data,
    )


def _pending_row(run: RunId, trial: Trial, several_objectives: bool) -> Row:
    return {
        "objective": run.objective if several_objectives else None,
        "strategy": run.strategy,
        "seed": run.seed,
        "trial": trial.number,
        "steps": trial.steps or None,
        "best so far": trial.value,
        "configuration": summary.configuration(trial),
    }


def _details(row: Row, unit: str) -> Row:
    cells = {}
    for name, title in _DETAILS.items():
        rounded = isinstance(row[name], float) and name != "best_median"
        cells[title.format(unit=unit)] = float(f"{row[name]:.3g}") if rounded else row[name]
    return cells


def _test_tables(tests: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    if not tests:
        return []
    (_, own), *baselines = tests.items()
    scalars = [name for name, value in own.items() if isinstance(value, int | float)]
    tables = [Table({"test metric": name} | {m: test.get(name) for m, test in tests.items()} for name in scalars)]
    if {"classes", "per_class"} <= own.keys():
        others = {model: test["per_class"] for model, test in baselines if "per_class" in test}
        tables.append(
            Table(
                {"class": name, **measures} | {f"f1 of {model}": table[name]["f1"] for model, table in others.items()}
                for name, measures in own["per_class"].items()
            )
        )
    return tables


def _failures(runs: Sequence[Run]) -> list[tuple[int, Run, Trial]]:
    """The commonest kinds of failure: how often each came, and its first case."""
    counts: Counter[str] = Counter()
    firsts: dict[str, tuple[Run, Trial]] = {}
    for run in runs:
        for trial in run.trials if run.failed else ():
            if trial.status != "ok":
                # One place in the code with one type of error is one kind, whatever its message says.
                place, _, message = trial.reason.strip().rpartition("\n")
                counts[kind := place + message.partition(":")[0]] += 1
                firsts.setdefault(kind, (run, trial))
    return [(count, *firsts[kind]) for kind, count in counts.most_common(_MOST_FAILURES)]
