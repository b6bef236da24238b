"""The Python entry points: `optimize`, `compare` and `resume`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpo.loading.registry import load_objective, load_strategy
from hpo.results.run import Run
from hpo.results.study import Study
from hpo.runner.driver import Callback
from hpo.runner.plan import Plan, Rules, counted, extend, make_plan, seed_list
from hpo.runner.progress import watched
from hpo.runner.reopening import reopened
from hpo.runner.session import Session
from searchspaces.errors import unknown
from searchspaces.objective import Objective, as_objective
from searchspaces.options import parameters_of
from searchspaces.space import Space

DEFAULT_SEEDS = 10


def default_strategy(objectives: Sequence[Objective]) -> str:
    return "tpe" if any(objective.judge.count > 1 for objective in objectives) else "auto"


def compare(
    objective: Any,
    space: Space | None = None,
    *,
    strategies: Sequence[Any] | Mapping[str, Any],
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    trials: int | None = None,
    steps: int | None = None,
    cost: float | None = None,
    time: float | str | None = None,
    direction: str | None = None,
    max_steps: int | str | None = None,
    metric: str | None = None,
    goals: Mapping[str, str] | None = None,
    limits: Sequence[str] | None = None,
    start: Any = None,
    target: float | None = None,
    plateau: int | None = None,
    callback: Callback | None = None,
    workers: int = 1,
    parallel: int = 1,
    threads: int = 1,
    trial_timeout: float | str | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
    progress: bool | None = None,
) -> Study:
    """Run each strategy once per seed, on equal budgets, and rank them.

    Args:
        objective: A function, a trainer class, an objective object or a registered name; or a list of them,
            or a mapping from the names to show.
        space: The search space, unless the objective has its own. So too `direction` and `max_steps`.
        strategies: Names such as `"ga,population=30"`, or classes; or a mapping from the names to show.
        seeds: How many seeds, counted from 0, or the seeds themselves.
        trials: Each run's budget in trials started; `steps` and `cost` count training instead.
        time: Each run's limit in seconds, or text such as `"30m"`.
        metric: Which of the metrics that the objective returns is the score.
        goals: Several metrics to optimise at once, each with its direction. `"cost"` is a step's declared cost.
        limits: Such as `"false_positive_rate < 0.01"`. Only a step within them may win.
        start: Configurations to try first; a run, a study or its folder stands for its best one.
        target: End a run once its best value is this good.
        plateau: End a run after this many trials without a gain.
        callback: Called with the run's id and the trial, each time that a trial ends or pauses.
        workers: Worker processes. With one, and no `trial_timeout`, trials run in this process.
        parallel: How many of a run's trials may be pending at once. Results depend on it, not on `workers`.
        threads: Compute threads per trial.
        cluster: A Dask client or a scheduler's address, to run trials there instead.
        out: A folder for the study, from which it can be resumed. It never overwrites another study.
        progress: Whether to show the live line; by default, on a terminal or in a notebook.
    """
    objectives = []
    for name, source in _named(objective):
        loaded = load_objective(source) if isinstance(source, str) else source
        wrapped = as_objective(
            loaded, space, direction=direction, max_steps=max_steps, metric=metric, goals=goals, limits=limits
        )
        objectives.append(replace(wrapped, name=name or wrapped.name))
    contenders = [load_strategy(one or default_strategy(objectives), name) for name, one in _named(strategies)]
    rules = Rules(trials, steps, cost, time, parallel, threads, trial_timeout, start, target, plateau)
    session = _session(make_plan(objectives, contenders, seed_list(seeds), rules), workers, cluster, progress, callback)
    return session.begin(None if out is None else Path(out).expanduser().absolute())


def optimize(
    objective: Any,
    space: Space | None = None,
    *,
    strategy: Any = None,
    seed: int = 0,
    workers: int = 1,
    parallel: int | None = None,
    **settings: Any,
) -> Run:
    """Search with one strategy: by default `auto`, or `tpe` for several goals.

    It takes the settings of `compare`; `parallel` defaults to `workers`.

    >>> import hpo
    >>> space = hpo.Space(n=hpo.Int(0, 9))
    >>> hpo.optimize(lambda config: abs(config["n"] - 7), space, strategy="random", trials=10).best.config
    {'n': 7}
    """
    known = parameters_of(compare).keys() - {"strategies", "seeds"} | parameters_of(optimize).keys()
    for name in settings.keys() - known:
        raise unknown("setting", name, known)
    parallel = counted("workers", workers) if parallel is None else parallel
    study = compare(
        [objective],
        space,
        strategies=[strategy],
        seeds=[seed],
        workers=workers,
        parallel=parallel,
        **settings,
    )
    return study.runs[0]


def resume(
    folder: str | Path,
    objective: Any = None,
    *,
    strategies: Sequence[Any] | Mapping[str, Any] = (),
    seeds: int | Iterable[int] | None = None,
    trials: int | None = None,
    steps: int | None = None,
    cost: float | None = None,
    workers: int = 1,
    cluster: Any = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Study:
    """Go on with a stored study exactly where it stopped, up to a higher total budget if one is given.

    `strategies` and `seeds` (the new total) add runs to it, and nothing is trained again.
    This runs the study's code, so resume only studies that you trust. `objective` is needed only if the
    study could neither name nor pickle it.
    """
    given = [] if objective is None else [source for _, source in _named(objective)]
    added = [load_strategy(strategy, name) for name, strategy in _named(strategies)]
    with reopened(Path(folder), Rules(trials, steps, cost).budget, given) as (plan, store):
        return _session(extend(plan, added, seeds), workers, cluster, progress, callback).resume(store)


def _named(things: Any) -> list[tuple[str | None, Any]]:
    if isinstance(things, Mapping):
        return [(str(name), thing) for name, thing in things.items()]
    return [(None, thing) for thing in (things if isinstance(things, list | tuple) else [things])]


def _session(plan: Plan, workers: int, cluster: Any, progress: bool | None, callback: Callback | None) -> Session:
    in_process = counted("workers", workers) == 1 and not plan.settings.trial_timeout
    return Session(
        plan, None if in_process else int(workers), watched() if progress is None else progress, cluster, callback
    )
