"""Starting points: configurations that every run tries first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hpo.results.run import Run, winner
from hpo.results.study import Study, load_study
from searchspaces.errors import UsageError, unknown
from searchspaces.objective import Objective
from searchspaces.parameters import Choice
from searchspaces.space import Config, Key, Space


def start_keys(start: Any, objective: Objective) -> list[Key]:
    """From configurations, or from a run, study or study's folder, which stands for its best configuration."""
    listed = [] if start is None else start if isinstance(start, list | tuple) else [start]
    keys = [_key(_config(one, objective), objective.space) for one in listed]
    return list(dict.fromkeys(keys))


def _config(start: Any, objective: Objective) -> Mapping[str, Any]:
    if isinstance(start, Mapping):
        return start
    found = load_study(start) if isinstance(start, str | Path) else start
    if not isinstance(found, Run | Study):
        raise UsageError(f"A starting point is a configuration, a run, a study or its folder, not {start!r}.")
    runs = [found] if isinstance(found, Run) else found.runs
    runs = [run for run in runs if run.objective == objective.name] or runs
    if len({run.objective for run in runs}) > 1 or not (best := winner(runs)) or not best.best:
        raise UsageError(f"The study to start from has no winner for {objective.name}.")
    config, described = dict(best.best.config), objective.space.describe()
    for name, value in best.best.config.items():  # a stored study knows a choice among objects only by its name
        if isinstance(then := best.space[name], Choice) and described.get(name) == best.settings.space[name]:
            config[name] = objective.space[name].unpack(then.pack(value))  # type: ignore[arg-type]
    return config


def _key(given: Mapping[str, Any], space: Space) -> Key:
    """Parameters that are not given take the middle of their range."""
    for name in given.keys() - space.keys():
        raise unknown("parameter in a starting point:", name, space)
    middle: Config = {name: p.decode(np.full(p.dimensions, 0.5).tolist()) for name, p in space.items()}
    try:
        return space.key(space.active(middle | dict(given)))
    except ValueError as error:
        raise UsageError(f"A starting point is not in the space: {error}") from None
