"""A study as an Optuna storage, which optuna-dashboard opens."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import distribution_to_json
from optuna.trial import TrialState
from sqlalchemy import URL

from hpo.records.ledger import Trial
from hpo.results.run import Run
from hpo.store.files import replacing
from searchspaces.distributions import distributions, to_params
from searchspaces.errors import UsageError
from searchspaces.objective import whole_steps
from searchspaces.space import to_json_values

# Optuna creates the tables. Its `add_trials` would take 10 ms for each trial, and 1 ms more for each step.
_TRIAL = "INSERT INTO trials (study_id, number, state, datetime_start, datetime_complete) VALUES (?, ?, ?, ?, ?)"
_PARAMETER = "INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json) VALUES (?, ?, ?, ?)"
_VALUE = "INSERT INTO trial_values (trial_id, objective, value, value_type) VALUES (?, ?, ?, 'FINITE')"
_STEP = """INSERT INTO trial_intermediate_values (trial_id, step, intermediate_value, intermediate_value_type)
    VALUES (?, ?, ?, 'FINITE')"""
_ATTRIBUTE = "INSERT INTO trial_user_attributes (trial_id, key, value_json) VALUES (?, ?, ?)"


def to_optuna(runs: list[Run], path: Path) -> None:
    """Write a new SQLite file, with a study per run. A trial left paused or outside the limits shows as pruned."""
    if path.exists():
        raise UsageError(f"{path} exists. Remove it, or choose another name.")
    with replacing(path) as draft:
        url = URL.create("sqlite", database=str(draft)).render_as_string()
        storage = optuna.storages.RDBStorage(url, engine_kwargs={"creator": lambda: _unsynced(draft)})
        study_ids = [_create_study(storage, run) for run in runs]
        storage.engine.dispose()
        with closing(sqlite3.connect(draft)) as connection, connection:
            for study_id, run in zip(study_ids, runs, strict=True):
                _insert_trials(connection, study_id, run)


def _unsynced(path: Path) -> sqlite3.Connection:
    """The draft is thrown away on any failure, so Optuna's many commits need not each reach the disk."""
    connection = sqlite3.connect(path)
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")
    return connection


def _create_study(storage: optuna.storages.RDBStorage, run: Run) -> int:
    directions: list[Any] = [run.direction, *run.settings.other_goals.values()]
    name = f"{run.objective} {run.strategy} seed {run.seed}"
    optuna.create_study(storage=storage, study_name=name, directions=directions)
    return storage.get_study_id_from_name(name)


def _insert_trials(connection: sqlite3.Connection, study_id: int, run: Run) -> None:
    ranges = distributions(run.space, ordered=False)
    described = {name: distribution_to_json(distribution) for name, distribution in ranges.items()}
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
    for number, trial in enumerate(run.trials):
        trial_id = connection.execute(_TRIAL, (study_id, number, _state(trial).name, now, now)).lastrowid
        for name, value in to_params(run.space, trial.config, ordered=False).items():
            connection.execute(_PARAMETER, (trial_id, name, ranges[name].to_internal_repr(value), described[name]))
        if trial.value is not None:
            values = [trial.value, *(trial.metrics[goal] for goal in run.settings.other_goals)]
            connection.executemany(_VALUE, ((trial_id, goal, value) for goal, value in enumerate(values)))
        if whole_steps(run.settings.max_steps, trial.config) > 1:
            connection.executemany(_STEP, ((trial_id, step, score) for step, score in enumerate(trial.scores, 1)))
        for key, value in _attributes(trial).items():
            connection.execute(_ATTRIBUTE, (trial_id, key, json.dumps(value)))


def _attributes(trial: Trial) -> dict[str, Any]:
    attributes = trial.notes | {"config": to_json_values(trial.config)}
    if trial.repeat_of is not None:
        attributes["repeat_of"] = trial.repeat_of
    if trial.reason:
        attributes["reason"] = trial.reason
    return attributes


def _state(trial: Trial) -> TrialState:
    if trial.status != "ok":
        return TrialState.FAIL
    return TrialState.COMPLETE if trial.finished and trial.eligible else TrialState.PRUNED
