"""A study as an Optuna storage, which optuna-dashboard opens."""

import sqlite3
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState, create_trial
from sqlalchemy import URL

from hpo.records.ledger import Trial
from hpo.results.run import Run
from hpo.store.files import replacing
from searchspaces.distributions import distributions, to_params
from searchspaces.errors import UsageError
from searchspaces.objective import whole_steps
from searchspaces.space import to_json_values


def to_optuna(runs: list[Run], path: Path) -> None:
    """Write a new SQLite file, with a study per run. A trial left paused or outside the limits shows as pruned."""
    if path.exists():
        raise UsageError(f"{path} exists. Remove it, or choose another name.")
    with replacing(path) as draft:
        url = URL.create("sqlite", database=str(draft)).render_as_string()
        # The draft is thrown away on any failure, so its thousands of commits need not each reach the disk.
        storage = optuna.storages.RDBStorage(url, engine_kwargs={"creator": lambda: _unsynced(draft)})
        for run in runs:
            directions: list[Any] = [run.direction, *run.settings.other_goals.values()]
            name = f"{run.objective} {run.strategy} seed {run.seed}"
            study = optuna.create_study(storage=storage, study_name=name, directions=directions)
            study.add_trials(_trials(run))
        storage.engine.dispose()


def _unsynced(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")
    return connection


def _trials(run: Run) -> list[optuna.trial.FrozenTrial]:
    all_distributions = distributions(run.space, ordered=False)
    trials = []
    for trial in run.trials:
        params = to_params(run.space, trial.config, ordered=False)
        has_steps = whole_steps(run.settings.max_steps, trial.config) > 1
        values = None
        if trial.value is not None:
            values = [trial.value, *(trial.metrics[goal] for goal in run.settings.other_goals)]
        attributes = trial.notes | {"config": to_json_values(trial.config)}
        if trial.repeat_of is not None:
            attributes["repeat_of"] = trial.repeat_of
        if trial.reason:
            attributes["reason"] = trial.reason
        trials.append(
            create_trial(
                state=_state(trial),
                values=values,
                params=params,
                distributions={name: all_distributions[name] for name in params},
                intermediate_values=dict(enumerate(trial.scores, 1)) if has_steps else {},
                user_attrs=attributes,
            )
        )
    return trials


def _state(trial: Trial) -> TrialState:
    if trial.status != "ok":
        return TrialState.FAIL
    return TrialState.COMPLETE if trial.finished and trial.eligible else TrialState.PRUNED
