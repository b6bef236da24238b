"""`hpo run`, `hpo compare` and `hpo resume`."""

import json
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import fields, replace
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from hpo.api import DEFAULT_SEEDS, default_strategy
from hpo.cli import display
from hpo.cli.study_file import fill_from_file
from hpo.loading.registry import load_objective, load_strategy, option_names
from hpo.results.study import Study
from hpo.runner.plan import Plan, Rules, counted, extend, make_plan, seed_list
from hpo.runner.reopening import reopened
from hpo.runner.scheduler import ObjectiveError
from hpo.runner.session import Session
from hpo.store.database import NAME, check_vacant
from searchspaces.errors import Interruption, UsageError, unknown
from searchspaces.objective import Objective, as_objective
from searchspaces.options import parse_assignments


def run(arguments: Namespace) -> int:
    if len(arguments.strategies or ()) > 1:
        raise UsageError("`hpo run` takes one strategy. Use `hpo compare` for several.")
    parallel = 4 if arguments.workers is None else counted("workers", arguments.workers)
    return _begin(arguments, arguments.strategies or [], seed_list([arguments.seed]), parallel)


def compare(arguments: Namespace) -> int:
    path = Path(arguments.objectives[0])
    if len(arguments.objectives) > 1 or path.suffix.lower() != ".toml":
        return _compare(arguments)
    fill_from_file(arguments, path)
    if path.parent == Path():
        return _compare(arguments)
    # The file's paths are relative to it, so its study runs there. A new folder is still made here.
    arguments.out = (path.parent / Path(arguments.out or _new_folder(path.stem).absolute()).expanduser()).absolute()
    with chdir(path.parent):
        status = _compare(arguments)
    if status == 0:
        print(f"Run that from {path.parent}, where the study file is.")
    return status


def _compare(arguments: Namespace) -> int:
    if not arguments.strategies:
        raise UsageError("Name the strategies to compare, such as: -s random -s tpe. `hpo list` shows them all.")
    seeds = seed_list(DEFAULT_SEEDS if arguments.seeds is None else arguments.seeds)
    return _begin(arguments, arguments.strategies, seeds, parallel=1)


def resume(arguments: Namespace) -> int:
    budget, folder = Rules(arguments.trials, arguments.steps, arguments.cost).budget, Path(arguments.folder)

    added = [load_strategy(strategy) for strategy in arguments.strategies or ()]

    def go_on() -> Study:
        with reopened(folder, budget) as (plan, store):
            plan = extend(plan, added, arguments.seeds)
            display.heading(plan.settings)
            return _session(plan, arguments).resume(store)

    return _conduct(go_on, folder)


def _begin(arguments: Namespace, strategies: Sequence[str], seeds: list[int], parallel: int) -> int:
    if arguments.out:
        check_vacant(Path(arguments.out).expanduser())
    contenders = [load_strategy(strategy) for strategy in strategies]
    options = parse_assignments(arguments.set + ([f"data={arguments.data}"] if arguments.data else []))
    goals = parse_assignments(arguments.goals) if arguments.goals else None
    objectives = [
        as_objective(o, goals=goals, limits=arguments.limits) for o in _load_objectives(arguments.objectives, options)
    ]
    contenders = contenders or [load_strategy(default_strategy(objectives))]
    given = {field.name: value for field in fields(Rules) if (value := getattr(arguments, field.name)) is not None}
    given["start"] = list(map(_start, arguments.start or ()))
    rules = replace(Rules(parallel=parallel), **given)
    plan = make_plan(objectives, contenders, seeds, rules)
    session = _session(plan, arguments)
    folder = Path(arguments.out).expanduser() if arguments.out else _new_folder(objectives[0].name)
    display.heading(plan.settings)
    return _conduct(lambda: session.begin(folder.absolute()), folder)


def _start(given: Any) -> Any:
    try:
        return json.loads(given) if isinstance(given, str) and given.lstrip().startswith("{") else given
    except ValueError as error:
        raise UsageError(f"""Write a starting point as JSON, such as --start '{{"x": 1}}': {error}.""") from None


def _load_objectives(names: Sequence[str], options: dict[str, str]) -> list[Objective]:
    """Each objective gets the options that it takes. An option that none takes is a mistake."""
    if len(names) == 1:
        return [load_objective(names[0], **options)]
    taken = {name: option_names(name) for name in names}
    known = set().union(*taken.values())
    for option in options.keys() - known:
        raise unknown("objective option", option, known)
    return [load_objective(name, **{k: v for k, v in options.items() if k in taken[name]}) for name in names]


def _session(plan: Plan, arguments: Namespace) -> Session:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    workers = max(1, cores // plan.settings.threads) if arguments.workers is None else arguments.workers
    return Session(plan, counted("workers", workers), not arguments.quiet, arguments.cluster)


def _new_folder(objective: str) -> Path:
    stem = re.split(r"[^\w-]", objective)[0]
    return next(folder for number in count(1) if not (folder := Path("runs", f"{stem}-{number}")).exists())


def _conduct(work: Callable[[], Study], folder: Path) -> int:
    again = f"hpo resume {shlex.quote(str(folder))}"
    try:
        study = work()
    except ObjectiveError as error:
        print(f"hpo: error: {error}", file=sys.stderr)
        print(f"If only part of the space fails, `{again}` goes on regardless.", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, Interruption) as stop:
        if (folder / NAME).exists():
            stop.add_note(f"Everything so far is kept. Go on with: {again}")
        raise
    display.results(study, folder)
    return 0
