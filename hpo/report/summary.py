"""The sentences that say what a study found."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from hpo.records.ledger import Trial
from hpo.records.settings import ObjectiveSettings, Settings
from hpo.report.figures.catalog import TaskFigures
from hpo.report.trials import TrialTable, shortened, written
from hpo.results.caveats import estimate_sentence
from hpo.results.run import Run, winner
from hpo.results.tables import format_value

_MOST_NAMED = 10
_MOST_NOTES = 3


def _listed(words: Sequence[str], things: str) -> str:
    if len(words) > _MOST_NAMED:
        return f"{', '.join(words[:_MOST_NAMED])} and {len(words) - _MOST_NAMED} more {things}"
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def what_was_run(settings: Settings, objective: str | None = None) -> str:
    """Who searched what, on which data, and with how much. Without `objective`, it is of the whole study."""
    objectives = [settings.objective(objective)] if objective else settings.objectives
    first = objectives[0]
    strategies = [strategy.name for strategy in settings.strategies]
    who = f"The strategy {strategies[0]}" if len(strategies) == 1 else f"{len(strategies)} strategies"
    sentence = f"{who} tuned {first.name if len(objectives) == 1 else f'{len(objectives)} objectives'}"
    if data := list({PurePath(str(o.options["data"])).name: None for o in objectives if o.options.get("data")}):
        sentence += f" on {_listed(data, 'data sets')}"
    if len(objectives) == 1:
        sentence += f" to {first.aim}"
    if len(settings.seeds) > 1:
        sentence += f", with {len(settings.seeds)} seeds each"
    budgets = {str(o.budgets[-1]) for o in objectives} - {"time alone"}
    limits = list(budgets) if len(budgets) == 1 else []
    if settings.time:
        limits.append(f"{settings.time:g} seconds")
    return f"{sentence}. A run's budget is {' or '.join(limits)}." if limits else f"{sentence}."


def what_was_best(figures: TaskFigures) -> str:
    """The best trial and its configuration, or why there is none."""
    table = figures.table
    run = figures.winner
    settings = table.task.settings
    if not table.scored:
        return "Every trial failed, so there is no result." if table.total else "No trial has finished yet."
    if not run or not run.best:
        return f"No trial had {' and '.join(settings.limits)}, so none can be the best."
    if settings.other_goals:
        rows, losses = _front(table)
        trial = table.trials[rows[_most_balanced(losses)]]
        goals = {table.score: trial.value} | {name: trial.metrics[name] for name in settings.other_goals}
        values = _listed([f"{name} {format_value(value)}" for name, value in goals.items()], "goals")
        opening = "One trial is the best on every goal. It"
        if np.ptp(losses, axis=0).any():
            opening = f"No trial is the best on every goal: {len(rows):,} form the Pareto front. The most balanced"
        return f"{opening} has {values}{_training(trial, settings)}"
    trial = run.best
    sentence = f"The best single trial has {table.score} {format_value(trial.value)}"
    if run.confirmation:
        sentence = f"The best configuration has an estimated {table.score} of {format_value(trial.value)}"
    if run.test_value is not None:
        sentence += f" on validation and {format_value(run.test_value)} on test"
    sentence += _training(trial, settings)
    if run.confirmation:
        sentence += f" {estimate_sentence(run, len(table.task.runs))}"
    if len(table.task.runs_by_strategy) > 1:
        sentence += f" It came from {run.strategy}"
        if len(table.task.runs) > len(table.task.runs_by_strategy):
            sentence += "; strategies are ranked over all of their seeds, not by one trial"
        sentence += "."
    return sentence


def _training(trial: Trial, settings: ObjectiveSettings) -> str:
    """The end of a sentence about a trial: the step that it kept, and its configuration."""
    kept = f", kept at step (epoch) {trial.best_step} of the {trial.steps} that it trained"
    return (kept if settings.max_steps != 1 else "") + (f", with {configuration(trial)}." if trial.config else ".")


def configuration(trial: Trial) -> str:
    config = [f"{name}={shortened(written(value, 3), 60)}" for name, value in trial.config.items()]
    return _listed(config, "parameters") if config else ""


def run_notes(runs: Sequence[Run]) -> list[str]:
    """What was unusual in the runs. The notes of the run that holds the best trial stand beside that trial."""
    best = winner(runs)
    lines = [f"{run.strategy}, seed {run.seed}: {note}" for run in runs if run is not best for note in run.notes]
    if len(lines) <= _MOST_NOTES:
        return lines
    return [*lines[:_MOST_NOTES], f"{len(lines) - _MOST_NOTES} more notes are left out."]


def _front(table: TrialTable) -> tuple[list[int], np.ndarray]:
    """The rows of the Pareto front, and their losses (rows, goals)."""
    rows = np.flatnonzero(table.values["front"]).tolist()
    return rows, table.task.runs[0].losses([table.trials[row] for row in rows])


def _most_balanced(losses: np.ndarray) -> int:
    spans = np.ptp(losses, axis=0)
    return int(np.linalg.norm((losses - losses.min(axis=0)) / np.where(spans > 0, spans, 1), axis=1).argmin())


def picks(table: TrialTable) -> dict[int, str]:
    """The rows of the trials that a reader would choose among, and why each is one of them."""
    if not table.winner:
        return {}
    settings = table.task.settings
    if not settings.other_goals:
        return {0: "Best estimate" if table.winner.confirmation else "Best trial"}
    rows, losses = _front(table)
    reasons: dict[int, list[str]] = {}
    for goal, name in enumerate([table.score, *settings.other_goals]):
        reasons.setdefault(rows[losses[:, goal].argmin()], []).append(name)
    found = {row: f"Best {' and '.join(names)}" for row, names in reasons.items()}
    found.setdefault(rows[_most_balanced(losses)], "Most balanced")
    return found
