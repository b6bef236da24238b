"""Reading the studies that `earlier` names, and keeping what a strategy can learn from them."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from hpo.contracts import EarlierStudy
from hpo.records.ledger import Trial
from hpo.results.run import Run
from hpo.results.study import Study, load_study
from hpo.strategies.rungs import rungs
from hpo.strategies.thinning import observed_steps, representative
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.space import to_json_values

MAX_TASKS = 100


def load_earlier(given: Any, objectives: Sequence[Objective]) -> list[EarlierStudy]:
    """One entry for each objective of each study. The runs of one objective are pooled."""
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    earlier = []
    for source in given if several else [given]:
        folder = fspath(source) if isinstance(source, str | PathLike) else ""
        for name, runs in _runs_by_objective(load_study(folder) if folder else source).items():
            study = _summarise(name, runs, folder)
            if problem := _why_useless(study, objectives):
                warnings.warn(f"The earlier study {folder or name} is not used, as {problem}.", stacklevel=1)
            elif study not in earlier:
                earlier.append(study)
        if len(earlier) > MAX_TASKS:
            raise UsageError(f"earlier holds more than {MAX_TASKS} tasks. Give those that are most like this one.")
    return earlier


def _runs_by_objective(source: Any) -> dict[str, list[Run]]:
    if not isinstance(source, Run | Study):
        raise UsageError(f"An earlier study is a folder, a study or a run, not {source!r}.")
    runs = defaultdict(list)
    for run in [source] if isinstance(source, Run) else source.runs:
        runs[run.objective].append(run)
    return runs


def _summarise(name: str, runs: Sequence[Run], folder: str) -> EarlierStudy:
    trials = [trial for run in runs for trial in run.trials if trial.value is not None]
    max_steps = max((len(trial.scores) for trial in trials), default=1)
    steps = rungs(max_steps)
    curves = [_curve(trial, runs[0].sign, steps) for trial in trials]
    kept = representative([curve[-1][1] for curve in curves], rows=sum(map(len, curves)))
    configs = [to_json_values(trials[index].config) for index in kept]
    return EarlierStudy(name, configs, [curves[index] for index in kept], max_steps, folder)


def _curve(trial: Trial, sign: int, all_rungs: Sequence[int]) -> list[list[float]]:
    *passed, last = observed_steps(all_rungs, len(trial.scores))
    losses = [sign * score for score in trial.scores]
    return [*([step, min(losses[:step])] for step in passed), [last, sign * (trial.value or 0.0)]]


def _why_useless(study: EarlierStudy, objectives: Sequence[Objective]) -> str:
    if not study.configs:
        return "none of its trials has a score"
    names = {name for config in study.configs for name in config}
    # The space of an Optuna objective is empty until it runs.
    if all(objective.space and names.isdisjoint(objective.space) for objective in objectives):
        return f"this space has none of its parameters ({', '.join(sorted(names))})"
    return ""
