"""What the terminal shows before and after a study."""

import sys
from pathlib import Path

import rich.table
from rich.box import SIMPLE_HEAD
from rich.console import Console

from hpo.records.settings import Settings
from hpo.results.leaderboard import Leaderboard
from hpo.results.run import Run, winner
from hpo.results.study import Study
from hpo.results.tables import Table, number
from hpo.store.command import command_of


def heading(settings: Settings) -> None:
    for objective in settings.objectives:
        limits = f"{objective.budgets[-1]}" + (f", at most {settings.time:g} s" if settings.time else "")
        print(f"{objective.name}: {objective.aim}. Budget per run: {limits}.")
        for note in objective.notes:
            print(f"  {note}")
    print(end="", flush=True)


def results(study: Study, folder: Path) -> None:
    for objective in study.settings.objectives:
        runs = [run for run in study.runs if run.objective == objective.name]
        if len(study.settings.objectives) > 1:
            print(f"\n== {objective.name} ==")
        if len(runs) > 1:
            _show(Leaderboard(row | {"notes": ""} for row in study.leaderboard if row["objective"] == objective.name))
        if best := winner(runs):
            _winner(best)
        for line in study.endings(objective.name):
            print(line)
        failures = [trial.reason for run in runs for trial in run.trials if trial.status != "ok"]
        if failures:
            print(f"Failed trials: {len(failures)}. The first: {failures[0].strip().splitlines()[-1]}")
    if study.ranks:
        print("\n== Across objectives ==")
        _show(study.ranks)
    if study.unfinished:
        print(f"\nRuns still to end: {study.unfinished}.")
    files = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir() if path.name != "checkpoints")
    print(f"\nFiles in {folder}: {', '.join(files)}")
    if command := command_of(study.settings):
        print(f"Repeat with: {command}")


def _show(rows: Table) -> None:
    (header, *body), numeric = rows.grid()
    table = rich.table.Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, right in zip(header, numeric, strict=True):
        table.add_column(name, justify="right" if right else "left", overflow="fold")
    for cells in body:
        table.add_row(*cells)
    # Users' text stays text, and a log file is not squeezed to a terminal's width.
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print("", table)
    print(*rows.remarks(), sep="\n")


def _winner(run: Run) -> None:
    assert run.best
    print(
        f"\nBest {run.settings.metric or 'value'} of {run.objective}: {number(run.best.value, 6)} "
        f"({run.strategy}, seed {run.seed}, trial {run.best.number})"
    )
    print("  " + " ".join(f"{name}={number(v, 4)}" for name, v in run.best.config.items()))
    if run.goals.count > 1:
        print(f"  Trials on that run's Pareto front: {len(run.front)}. pareto.csv lists them.")
    if numbers := {name: value for name, value in run.test.items() if isinstance(value, int | float)}:
        print("  On the test split: " + ", ".join(f"{name} {number(value, 4)}" for name, value in numbers.items()))
