"""A study as an Optuna storage, which optuna-dashboard opens."""

import sqlite3
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState, create_trial
from sqlalchemy import URL

from hpo.results.run import Run
from hpo.store.files import replacing
from searchspaces.distributions import distributions, to_params
from searchspaces.errors import UsageError
from searchspaces.objective import whole_steps
from searchspaces.space import plain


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
    found, trials = distributions(run.space, ordered=False), []
    for trial in run.trials:
        whole = whole_steps(run.settings.max_steps, trial.config)
        state = TrialState.COMPLETE if trial.finished else TrialState.PRUNED
        trials.append(
            create_trial(
                state=TrialState.FAIL if trial.status != "ok" else state if trial.eligible else TrialState.PRUNED,
                values=None
                if trial.value is None
                else [trial.value, *(trial.metrics[goal] for goal in run.settings.other_goals)],
                params=(params := to_params(run.space, trial.config, ordered=False)),
                distributions={name: found[name] for name in params},
                intermediate_values=dict(enumerate(trial.scores, 1)) if whole > 1 else {},
                user_attrs={
                    **trial.notes,
                    "config": plain(trial.config),
                    **({} if trial.repeat_of is None else {"repeat_of": trial.repeat_of}),
                    **({"reason": trial.reason} if trial.reason else {}),
                },
            )
        )
    return trials
