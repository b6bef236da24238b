"""What the terminal shows before and after a study."""

import sys
from collections import Counter
from pathlib import Path

import rich.table
from rich.box import SIMPLE_HEAD
from rich.console import Console

from hpo.records.command import command_of
from hpo.records.settings import Settings
from hpo.results.caveats import estimate_sentence
from hpo.results.leaderboard import Leaderboard
from hpo.results.power import too_few_seeds
from hpo.results.run import Run, winner
from hpo.results.study import Study
from hpo.results.tables import Table, format_value
from hpo.results.task import Task, won_with_centre
from hpo.store.database import LOCK

MAX_LEADERBOARDS = 5
"""With more objectives than this, one table of their scores is shown instead."""
MAX_NOTES = 5


def heading(settings: Settings) -> None:
    for objective in settings.objectives:
        limits = f"{objective.budgets[-1]}" + (f", at most {settings.time:g} s" if settings.time else "")
        print(f"{objective.name}: {objective.aim}. Budget per run: {limits}.")
        for note in objective.notes:
            print(f"  {note}")
    if warning := too_few_seeds(settings):
        print(warning)
    print(end="", flush=True)


def results(study: Study, folder: Path) -> None:
    summarised = len(study.scores) > MAX_LEADERBOARDS
    for name, task in study.tasks.items():
        lines = _events(study, task)
        if len(study.tasks) > 1 and (lines or not summarised):
            print(f"\n== {name} ==")
        if not summarised:
            if len(task.runs_by_strategy) > 1 or (
                len(task.runs) > 1 and name not in [row["model"] for row in study.models]
            ):
                _show(Leaderboard(row | {"notes": ""} for row in study.leaderboard.of(name)))
            if best := winner(task.runs):
                _winner(best, len(task.runs))
        for line in lines:
            print(format_value(line))
    sections: dict[str, Table] = {"Each objective": study.scores} if summarised else {}
    sections |= {"Across objectives": study.ranks, "Models": study.models}
    if len(study.own_strategies) == 1:
        sections[f"{study.own_strategies[0]} against each rival"] = study.versus(study.own_strategies[0])
    for title, table in sections.items():
        if table:
            print(f"\n== {title} ==")
            _show(table)
    if leader := study.leader():
        print(f"\n{leader.sentence}")
    if study.unfinished:
        print(f"\nRuns still to end: {study.unfinished}.")
    paths = [path for path in folder.iterdir() if path.name not in ("checkpoints", LOCK)]
    files = sorted(f"{path.name}/" if path.is_dir() else path.name for path in paths)
    print(f"\nFiles in {folder}: {', '.join(files)}")
    if command := command_of(study.settings):
        print(f"Repeat with: {command}")


def _events(study: Study, task: Task) -> list[str]:
    """What happened in the runs of one objective, apart from their scores."""
    lines = study.endings(task.name)
    if failures := [trial.reason for run in task.runs if run.failed for trial in run.trials if trial.status != "ok"]:
        lines.append(f"Failed trials: {len(failures)}. The first: {failures[0].strip().splitlines()[-1]}")
    notes = Counter(note for run in task.runs for note in dict.fromkeys(getattr(run, "notes", ())))
    for note, runs in notes.most_common(MAX_NOTES):
        lines.append(f"Note on {runs} of {len(task.runs)} runs: {note}" if len(task.runs) > 1 else f"Note: {note}")
    if len(notes) > MAX_NOTES:
        lines.append(f"There are {len(notes) - MAX_NOTES} more notes. In Python, each run's `notes` has its own.")
    return lines


def _show(rows: Table) -> None:
    (header, *body), numeric = rows.grid(bold="*{}".format)
    table = rich.table.Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, right in zip(header, numeric, strict=True):
        table.add_column(name, justify="right" if right else "left", overflow="fold")
    for cells in body:
        table.add_row(*cells)
    # Users' text stays text, and a log file is not squeezed to a terminal's width.
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print("", table)
    print(*map(format_value, rows.remarks()), sep="\n")


def _winner(run: Run, runs: int) -> None:
    assert run.best
    print(
        f"\nBest {run.settings.metric or 'value'} of {run.objective}: {format_value(run.best.value, 6)} "
        f"({run.strategy}, seed {run.seed}, trial {run.best.number})"
    )
    if sentence := estimate_sentence(run, runs):
        print(f"  {sentence}")
    print("  " + " ".join(f"{name}={format_value(v, 4)}" for name, v in run.best.config.items()))
    if won_with_centre(run):
        print("  That is the centre of the space.")
    if run.goals.count > 1:
        print(f"  Trials on that run's Pareto front: {len(run.front)}. pareto.csv lists them.")
    if numbers := {name: value for name, value in run.test.items() if isinstance(value, int | float)}:
        print(
            "  On the test split: " + ", ".join(f"{name} {format_value(value, 4)}" for name, value in numbers.items())
        )
