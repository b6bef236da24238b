"""Configurations that the user gives: starting points, and results that are already known."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hpo.records.ledger import Segment
from hpo.results.run import Run, winner
from hpo.results.study import Study, load_study
from searchspaces.errors import UsageError, unknown
from searchspaces.objective import Objective
from searchspaces.open_space import OpenSpace
from searchspaces.parameters import Choice
from searchspaces.space import Config, Key, Space, describe_parameter
from searchspaces.training import read_step


def start_keys(start: Any, objective: Objective) -> list[Key]:
    """From configurations, or from a run, study or study's folder, which stands for its best configuration."""
    if start is None:
        return []
    listed = start if isinstance(start, list | tuple) else [start]
    keys = [_key(_config(one, objective), objective.space) for one in listed]
    return list(dict.fromkeys(keys))


def default_keys(objective: Objective) -> list[Key]:
    """Those of the objective's own `defaults` that lie in the space."""
    keys = []
    for config in defaults_of(objective):
        with suppress(UsageError):
            keys.append(_key(config, objective.space))
    return list(dict.fromkeys(keys))


def defaults_of(objective: Objective) -> list[Config]:
    """Its attribute `defaults`, which is a configuration or a list of them, without names that the space lacks.

    The parameters' own defaults take their place in the first configuration.
    """
    defaults = getattr(objective, "defaults", None)
    listed = defaults if isinstance(defaults, list | tuple) else [defaults]
    configs = [config for config in listed if isinstance(config, Mapping) and objective.space]
    if own := {name: parameter.default for name, parameter in objective.space.items() if parameter.has_default}:
        configs[:1] = [{**next(iter(configs), {}), **own}]
    return [{name: value for name, value in config.items() if name in objective.space} for config in configs]


def known_segments(known: Sequence[Any], objective: Objective, record: Sequence[Segment]) -> list[Segment]:
    """Segments for those of the `known` results that `record` lacks, numbered after it."""
    if isinstance(objective.space, OpenSpace):
        raise UsageError("known needs a space. For an Optuna objective, give those configurations as start.")
    keys = {segment.key for segment in record}
    segments: list[Segment] = []
    number = max((segment.number + 1 for segment in record), default=0)
    trial = max((segment.trial + 1 for segment in record), default=0)
    for pair in known:
        if not (isinstance(pair, Sequence) and len(pair) == 2 and isinstance(pair[0], Mapping)):
            raise UsageError(f"A known result is a pair of a configuration and its score, not {pair!r}.")
        key = objective.space.key(pair[0])
        if not math.isfinite((step := read_step(objective, key, pair[1])).score):
            raise UsageError(f"The known score of {pair[0]} is {step.score}. Leave that result out.")
        if key not in keys:
            keys.add(key)
            segment = Segment(
                number=number + len(segments),
                trial=trial + len(segments),
                key=key,
                first=0,
                last=1,
                step_cost=0.0,
                due=0.0,
                scores=[step.score],
                metrics=[step.metrics],
                end="given",
                reason="A known result, not trained here.",
            )
            segments.append(segment)
    return segments


def carry_over(key: Key, description: Mapping[str, Any], space: Space) -> Config:
    """The values that a key of the space with this `description` stands for, with the choices of `space`.

    A stored study knows a choice among objects only by its name. Raises KeyError for a choice that `space` lacks.
    """
    config = {}
    for (name, then), packed in zip(description.items(), key, strict=False):
        if packed is None:
            continue
        config[name] = then["choices"][packed] if "choices" in then else packed
        if isinstance(now := space.get(name), Choice):
            wanted = json.dumps(config[name])
            names = map(json.dumps, describe_parameter(now)["choices"])
            places = [index for index, text in enumerate(names) if text == wanted]
            earlier_choices = [
                json.dumps(choice) for choice in then.get("choices", [])[: packed if "choices" in then else 0]
            ]
            if len(places) <= earlier_choices.count(wanted):  # two lambdas have one name, and keep their order
                raise KeyError(f"{name}={config[name]!r} is not in {now}.")
            config[name] = now.unpack(places[earlier_choices.count(wanted)])
    return config


def _config(start: Any, objective: Objective) -> Mapping[str, Any]:
    if isinstance(start, Mapping):
        return start
    found = load_study(start) if isinstance(start, str | Path) else start
    if not isinstance(found, Run | Study):
        raise UsageError(f"A starting point is a configuration, a run, a study or its folder, not {start!r}.")
    runs = [found] if isinstance(found, Run) else found.runs
    runs = [run for run in runs if run.objective == objective.name] or runs
    if len({run.objective for run in runs}) > 1 or not (run := winner(runs)) or not run.best:
        raise UsageError(f"The study to start from has no winner for {objective.name}.")
    if not run.settings.space:
        return run.best.config
    key = next(segment.key for segment in run.segments if segment.trial == run.best.number)
    try:
        return carry_over(key, run.settings.space, objective.space)
    except KeyError as error:
        raise UsageError(f"A starting point is not in the space: {error.args[0]}") from None


def _key(given: Mapping[str, Any], space: Space) -> Key:
    """Parameters that are not given take the middle of their range."""
    if isinstance(space, OpenSpace):
        return space.key({name: [value] for name, value in given.items()})
    for name in given.keys() - space.keys():
        raise unknown("parameter in a starting point:", name, space)
    middle: Config = {name: p.decode(np.full(p.dimensions, 0.5).tolist()) for name, p in space.items()}
    try:
        return space.key(space.active(middle | dict(given)))
    except ValueError as error:
        raise UsageError(f"A starting point is not in the space: {error}") from None
