"""The Python entry points: `optimize`, `compare` and `resume`."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from hpo.loading.registry import load_objective, load_strategy
from hpo.loading.suites import expand_suite
from hpo.records.keywords import (
    ObjectiveKeywords,
    ResumeKeywords,
    StudyKeywords,
    select_settings,
    show_settings,
    validate,
)
from hpo.results.power import too_few_seeds
from hpo.results.run import Run
from hpo.results.study import Study
from hpo.runner.plan import DEFAULT_SEEDS, DEFAULT_STRATEGY, make_plan, seed_list
from hpo.runner.reopening import ResumeInputs
from hpo.runner.session import Session
from searchspaces.errors import UsageError
from searchspaces.objective import Objective, as_objective
from searchspaces.space import Space


@show_settings(StudyKeywords)
def optimize(
    objective: Any,
    space: Space | None = None,
    *,
    strategy: Any = None,
    seed: int = 0,
    **settings: Unpack[StudyKeywords],
) -> Run:
    """Search for the best configuration with one strategy.

    Args:
        objective: A function, a generator, a trainer class, an objective object, a `Command`, what `from_optuna`
            returns, or a registered name.
        space: The search space, unless the objective has its own.
        strategy: A name such as `"ga,population=30"`, or a class. By default `auto`.
        seed: The run's seed.
        **settings: See `hpo.records.keywords`.

    Returns:
        The run, with its `best` trial and all its `trials`.

    Raises:
        UsageError: For a mistake in the arguments.
        ObjectiveError: If the objective fails on all of its first trials.
        KeyboardInterrupt: On Ctrl-C. Its attribute `study` holds what had finished.

    Example:
        >>> import hpo
        >>> space = hpo.Space(n=hpo.Int(0, 9))
        >>> hpo.optimize(lambda config: abs(config["n"] - 7), space, strategy="random", trials=10).best.config
        {'n': 7}
    """
    given = validate(settings, StudyKeywords)
    objectives = [_objective(name, source, space, given) for name, source in _named(objective)]
    if len(objectives) != 1:
        raise UsageError("optimize takes one objective. For several, use hpo.compare.")
    spec = load_strategy(strategy or DEFAULT_STRATEGY)
    plan = make_plan(
        objectives, [spec], seed_list([seed]), given, comparison=False, named=isinstance(objective, Mapping)
    )
    with Session.begin(plan, given) as session:
        return next(run for run in session.run().runs if (run.strategy, run.seed) == (spec.name, seed))


@show_settings(StudyKeywords)
def compare(
    objective: Any,
    space: Space | None = None,
    *,
    strategies: Sequence[Any] | Mapping[str, Any],
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    **settings: Unpack[StudyKeywords],
) -> Study:
    """Run each strategy once per seed, on equal budgets, and rank them.

    Args:
        objective: What `optimize` takes, or a suite's name; or a list of those, or a mapping from the names to show.
        space: The search space, unless the objective has its own.
        strategies: Names such as `"ga,population=30"`, or classes; or a mapping from the names to show.
        seeds: How many seeds, counted from 0, or the seeds themselves.
        **settings: See `hpo.records.keywords`.

    Returns:
        The study, with its `leaderboard` and its `runs`.

    Raises:
        UsageError: For a mistake in the arguments.
        ObjectiveError: If an objective fails on all of its first trials, under every strategy.

    Example:
        >>> import hpo
        >>> study = hpo.compare("branin", strategies=["random", "sobol"], seeds=6, trials=10)
        >>> len(study.runs), len(study.leaderboard)
        (12, 2)
    """
    given = validate(settings, StudyKeywords)
    objectives = []
    for name, source in _named(objective):
        members = expand_suite(source) if isinstance(source, str) else [source]
        objectives += [_objective(name if len(members) == 1 else None, member, space, given) for member in members]
    specs = [load_strategy(one or DEFAULT_STRATEGY, name) for name, one in _named(strategies)]
    plan = make_plan(objectives, specs, seed_list(seeds), given, comparison=True, named=isinstance(objective, Mapping))
    with Session.begin(plan, given) as session:
        if sentence := too_few_seeds(session.plan.settings):
            warnings.warn(sentence, stacklevel=2)
        return session.run()


@show_settings(ResumeKeywords)
def resume(
    folder: str | Path,
    objective: Any = None,
    space: Space | None = None,
    *,
    strategies: Sequence[Any] | Mapping[str, Any] = (),
    seeds: int | Iterable[int] | None = None,
    options: Mapping[str, Any] | None = None,
    **settings: Unpack[ResumeKeywords],
) -> Study:
    """Go on with a stored study where it stopped. No stored result is lost or trained again.

    A budget or a `time` is the new total. This runs the study's code, so resume only studies that you trust.

    Args:
        folder: The study's folder.
        objective: The objective, if the study can neither name it nor find it, or if it has changed.
        space: A space with wider ranges or more choices.
        strategies: Strategies to add, or the present code of those that the study has.
        seeds: The new total of seeds, or seeds to add.
        options: The objective's options that look like secrets, which a study does not store.
        **settings: See `hpo.records.keywords`.

    Returns:
        The whole study.

    Raises:
        UsageError: If the code or the data has changed, unless `accept_changes` is true.

    Example:
        >>> import hpo, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run = hpo.optimize("branin", strategy="random", trials=5, out=folder)
        ...     study = hpo.resume(folder, trials=8)
        >>> len(study.runs[0].trials)
        8
    """
    given = validate(settings, ResumeKeywords)
    sources = [] if objective is None else [source for _, source in _named(objective)]
    supplied = ResumeInputs(
        objectives=[load_objective(source) if isinstance(source, str) else source for source in sources],
        space=space if space is None or isinstance(space, Space) else Space(space),
        strategies=[load_strategy(strategy, name) for name, strategy in _named(strategies)],
        secrets=options or {},
    )
    with Session.reopen(folder, supplied, seeds, given) as session:
        return session.run()


def _named(things: Any) -> list[tuple[str | None, Any]]:
    if isinstance(things, Mapping):
        return [(str(name), thing) for name, thing in things.items()]
    return [(None, thing) for thing in (things if isinstance(things, list | tuple) else [things])]


def _objective(name: str | None, source: Any, space: Space | None, given: Mapping[str, Any]) -> Objective:
    objective = as_objective(
        load_objective(source) if isinstance(source, str) else source,
        space,
        **select_settings(given, ObjectiveKeywords),
    )
    return replace(objective, name=name) if name else objective
