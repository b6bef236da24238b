"""Chooses what the report shows, and fills in its template."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hpo.records.ledger import Trial
from hpo.records.settings import ObjectiveSettings
from hpo.report import figures
from hpo.report.importance import importance
from hpo.results.leaderboard import Leaderboard
from hpo.results.run import Run, winner
from hpo.results.study import Study
from hpo.results.tables import Table
from hpo.store.command import command_of
from hpo.store.files import replacing
from searchspaces.parameters import Simplex

MAX_LINES, MAX_POINTS, MAX_FAILURES = 200, 3000, 10
_DETAILS = {
    "strategy": "strategy",
    "best_median": "median",
    "p_leader": "p, vs leader",
    "p_random": "p, vs random",
    "cost_to_match_random": "cost to match random",
    "regret_area": "regret area",
    "test_gap": "test gap",
    "failed": "failed trials",
    "optimizer_seconds": "optimizer seconds",
    "training_seconds": "training seconds",
}


@dataclass
class Section:
    """All that the page says of one objective."""

    objective: ObjectiveSettings
    board: Table
    details: Table
    winner: Run | None
    failures: list[tuple[int, Run, Trial]]
    search: list[figures.Figure] = field(default_factory=list)
    test: list[figures.Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def write_report(study: Study, path: Path) -> None:
    sections = [_section(study, o) for o in study.settings.objectives if any(r.objective == o.name for r in study.runs)]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_function"] = _dumps
    page = environment.from_string(files("hpo.report").joinpath("page.html").read_text("utf-8")).render(
        study=study,
        sections=sections,
        across=figures.critical_difference(study.ranks) if study.ranks else None,
        unfinished=study.unfinished,
        command=command_of(study.settings),
        plotly=files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8"),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _dumps(value: Any, **options: Any) -> str:
    """The page reads this as JavaScript, where NaN and Infinity are values that Plotly leaves out."""
    return json.dumps(value, default=lambda array: array.tolist(), separators=(",", ":"))


def _thinned(trials: Sequence[Trial], most: int) -> list[Trial]:
    """Evenly spaced in rank, with the best."""
    return [trials[index] for index in np.linspace(0, len(trials) - 1, min(most, len(trials))).astype(int)]


def _section(study: Study, objective: ObjectiveSettings) -> Section:
    runs = [run for run in study.runs if run.objective == objective.name]
    board = Leaderboard(row for row in study.leaderboard if row["objective"] == objective.name)
    details = Table({title: _rounded(name, row[name]) for name, title in _DETAILS.items()} for row in board)
    section = Section(objective, board, details.without_empty_columns(), winner(runs), _failures(runs))
    if not section.winner:
        return section

    space, sign, score = runs[0].space, runs[0].sign, objective.metric or "value"
    trials = sorted(
        (t for run in runs for t in run.trials if t.value is not None), key=lambda t: (t.merit, sign * (t.value or 0))
    )
    points, lines = _thinned(trials, MAX_POINTS), _thinned(trials, MAX_LINES)
    strategies = [row["strategy"] for row in board]
    section.search += [figures.fronts(runs, strategies, score, other) for other in objective.other_goals]
    section.search.append(figures.best_so_far(runs, strategies, score))
    losses = np.array([trial.value for trial in points], dtype=float) * sign
    if shares := importance(space, np.array([space.encode(trial.config) for trial in points]), losses):
        section.search.append(figures.importances(shares))
    if any(len(trial.scores) > 1 for trial in lines):
        section.search.append(figures.learning_curves(lines, score))
    section.search += [figures.ternary(name, points, sign) for name, p in space.items() if p == Simplex(3)]
    if space.dimensions > 1:
        section.search.append(figures.parallel_coordinates(space, lines))

    if section.winner.test:
        baselines = next((run.summary.baselines for run in runs if run.summary.baselines), {})
        _add_test(section, {"winner": section.winner.test, **baselines})
    return section


def _rounded(name: str, value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) and name != "best_median" else value


def _add_test(section: Section, tests: Mapping[str, Mapping[str, Any]]) -> None:
    own = tests["winner"]
    scalars = [name for name, value in own.items() if isinstance(value, int | float)]
    section.tables.append(Table({"test metric": name} | {m: t.get(name) for m, t in tests.items()} for name in scalars))
    if {"classes", "confusion_matrix", "per_class", "roc_curve"} <= own.keys():
        section.test += [figures.confusion(own), figures.roc(tests)]
        others = {name: test["per_class"] for name, test in tests.items() if name != "winner" and "per_class" in test}
        section.tables.append(
            Table(
                {"class": name, **measures} | {f"f1 of {model}": table[name]["f1"] for model, table in others.items()}
                for name, measures in own["per_class"].items()
            )
        )


def _failures(runs: Sequence[Run]) -> list[tuple[int, Run, Trial]]:
    """The commonest kinds of failure: how often each came, and its first case."""
    counts, firsts = Counter[str](), dict[str, tuple[Run, Trial]]()
    for run in runs:
        for trial in run.trials:
            if trial.status != "ok":
                # One place in the code with one type of error is one kind, whatever its message says.
                place, _, message = trial.reason.strip().rpartition("\n")
                counts[kind := place + message.partition(":")[0]] += 1
                firsts.setdefault(kind, (run, trial))
    return [(count, *firsts[kind]) for kind, count in counts.most_common(MAX_FAILURES)]
