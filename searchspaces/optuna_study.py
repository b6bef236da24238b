"""An Optuna study that is driven from outside Optuna's own loop."""

from collections.abc import Callable, Sequence
from typing import Any

import optuna


def create_quiet_study(
    sampler: optuna.samplers.BaseSampler,
    directions: Sequence[Any],
    on_stop: Callable[[], None],
    storage: optuna.storages.BaseStorage | None = None,
) -> optuna.Study:
    """Create a study in memory, without Optuna's log line.

    `on_stop` replaces `study.stop`, which Optuna allows only inside `study.optimize`.
    """
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(storage=storage, sampler=sampler, study_name="run", directions=directions)
    finally:
        optuna.logging.set_verbosity(verbosity)
    study.stop = on_stop  # type: ignore[method-assign]
    return study
