"""What the terminal shows before and after a study."""

from collections import Counter
from pathlib import Path
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from hpo.results.run import Run
from hpo.results.study import Study
from hpo.store.command import command_of
from hpo.store.settings import Settings


def _console() -> Console:
    # Users' text stays text, and a log file is not squeezed to a terminal's width.
    console = Console(markup=False, emoji=False, highlight=False)
    return console if console.is_terminal else Console(markup=False, emoji=False, highlight=False, width=200)


def _number(value: Any, digits: int = 5) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(_number(item, 3) for item in value)})"
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def heading(settings: Settings) -> None:
    for objective in settings.objectives:
        limits = f"{objective.budgets[-1]}" + (f", at most {settings.time:g} s" if settings.time else "")
        print(f"{objective.name}: {objective.direction} {objective.metric or 'its value'}. Budget per run: {limits}.")
        for note in objective.notes:
            print(f"  {note}")
    print(end="", flush=True)


def results(study: Study, folder: Path) -> None:
    for objective in study.settings.objectives:
        runs = [run for run in study.runs if run.objective == objective.name]
        if len(runs) > 1:
            _board([row for row in study.leaderboard if row["objective"] == objective.name])
        scored = [(objective.sign * run.best.value, run) for run in runs if run.best and run.best.value is not None]
        if scored:
            _winner(min(scored, key=lambda pair: pair[0])[1])
        for reason, times in Counter(run.reason for run in runs if run.reason != "budget spent").items():
            print(f"{times} of {len(runs)} runs ended: {reason or 'unfinished'}.")
        failures = [trial.reason for run in runs for trial in run.trials if trial.status != "ok"]
        if failures:
            print(f"{len(failures)} trials failed. The first: {failures[0].strip().splitlines()[-1]}")
    files = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir() if path.name != "checkpoints")
    print(f"\nFiles in {folder}: {', '.join(files)}")
    if command := command_of(study.settings):
        print(f"Repeat with: {command}")


def _board(rows: list[dict[str, Any]]) -> None:
    first = rows[0]
    better = "higher" if first["direction"] == "maximize" else "lower"
    print(f"\n{first['objective']}: mean of {first['runs']} runs; {better} is better ({first['direction']})")
    if first["ranked_at_cost"] is not None:
        print(f"Ranked at cost {first['ranked_at_cost']:g}, the most that every run reached.")
    cells = [
        {
            "rank": _number(row["rank"]),
            "strategy": row["strategy"],
            "best": _number(row["best_mean"]),
            "95% interval": f"{_number(row['ci_low'])} to {_number(row['ci_high'])}" * (row["ci_low"] is not None),
            "test": _number(row["test_mean"]) * (row["test_mean"] is not None),
            **{name: _number(row[name], 3) for name in ("trials", "steps", "failed", "seconds")},
        }
        for row in rows
    ]
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        table.add_column(name, justify="left" if name == "strategy" else "right", overflow="fold")
    for row in cells:
        table.add_row(*(row[name] for name in columns))
    _console().print(table)


def _winner(run: Run) -> None:
    assert run.best
    print(
        f"\nBest {run.settings.metric or 'value'} of {run.objective}: {_number(run.best.value, 6)} "
        f"({run.strategy}, seed {run.seed}, trial {run.best.number} of {len(run.trials)})"
    )
    print("  " + " ".join(f"{name}={_number(v, 4) if v is not None else v}" for name, v in run.best.config.items()))
    if numbers := {name: value for name, value in run.test.items() if isinstance(value, int | float)}:
        print("  On the test split: " + ", ".join(f"{name} {_number(value, 4)}" for name, value in numbers.items()))
