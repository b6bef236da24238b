"""Gymnasium environments for objectives, given by name or as code."""

from typing import Any

from hpo.loading.registry import load_objective
from hpo.loading.suites import expand_suite
from searchspaces.checks import whole_number
from searchspaces.environment import SearchEnv, WholeSearchEnv
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective, single_goal
from searchspaces.open_space import OpenSpace
from searchspaces.space import Space


def make_env(
    objective: Any,
    space: Space | None = None,
    *,
    trials: int | None = None,
    direction: str | None = None,
    max_steps: int | str | None = None,
    metric: str | None = None,
    render_mode: str | None = None,
    **options: Any,
) -> WholeSearchEnv | SearchEnv:
    """Make a Gymnasium environment in which each step is a trial.

    Args:
        objective: Anything that `optimize` takes. With `trials`, also a list of tasks or the name of a suite.
        space: The search space, unless the objective has its own.
        trials: With it, an episode is a search of this many trials on one of the tasks, and an action is a move
            from the best point so far. Without it, an episode is one trial, and an action is its configuration.
        direction: "minimize" or "maximize", unless the objective has its own.
        max_steps: The steps in a whole training, or the name of the parameter that holds them.
        metric: Which of the metrics that the objective returns is the score.
        render_mode: Stable-Baselines3 passes one to every environment. It is ignored, as there is nothing to draw.
        **options: The options of objectives that are given by name.

    Returns:
        An environment whose actions run from -1 to 1 on each dimension of the space.

    Example:
        >>> import hpo
        >>> env = hpo.make_env(["branin", "bbob,function=8,dimensions=2"], trials=20)
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
    """
    listed = objective if isinstance(objective, list | tuple) else [objective]
    if options and not any(isinstance(source, str) for source in listed):
        raise UsageError(f"Options such as {next(iter(options))!r} are for objectives that are given by name.")
    named_options = options | ({"metric": metric} if metric else {})
    sources = []
    for source in listed:
        if isinstance(source, str):
            names = [source] if trials is None else expand_suite(source, options)
            sources += [load_objective(name, **named_options) for name in names]
        else:
            sources.append(source)
    tasks = [
        single_goal(as_objective(source, space, direction=direction, max_steps=max_steps, metric=metric))
        for source in sources
    ]
    if not tasks:
        raise UsageError("An environment needs at least one task.")
    if any(isinstance(task.space, OpenSpace) for task in tasks):
        raise UsageError("An environment's actions need a space that is known beforehand. Declare it with hpo.Space.")
    if trials is not None:
        return WholeSearchEnv(tasks, whole_number("trials", trials))
    if len(tasks) > 1:
        raise UsageError(f"These are {len(tasks)} tasks. Give trials=, so that each episode searches one of them.")
    return SearchEnv(tasks[0])
