"""`hpo run`, `hpo compare` and `hpo resume`."""

import json
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import chdir
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from hpo.cli import display
from hpo.cli.toml_files import fill_from_file, read_space
from hpo.integrations.command import Command
from hpo.loading.options import parse_assignments
from hpo.loading.registry import load_strategy, load_with_overrides, option_names
from hpo.loading.suites import expand_suite
from hpo.records.keywords import ObjectiveKeywords, ResumeKeywords, StudyKeywords, select_settings, validate
from hpo.runner.plan import DEFAULT_SEEDS, DEFAULT_STRATEGY, make_plan, seed_list
from hpo.runner.reopening import ResumeInputs
from hpo.runner.scheduler import ObjectiveError
from hpo.runner.session import Session
from hpo.store.database import NAME, check_vacant
from searchspaces.errors import Interruption, UsageError, unknown
from searchspaces.objective import Objective, as_objective

DEFAULT_PARALLEL = 4
"""For `hpo run` without --workers. It is the same on every machine, so that the result is."""


def run(arguments: Namespace) -> int:
    return _with_study_file(arguments, comparison=False)


def compare(arguments: Namespace) -> int:
    return _with_study_file(arguments, comparison=True)


def resume(arguments: Namespace) -> int:
    folder = Path(arguments.folder)
    given = _settings(arguments, ResumeKeywords)
    supplied = ResumeInputs(
        space=read_space(Path(arguments.space)) if arguments.space else None,
        strategies=[load_strategy(strategy) for strategy in arguments.strategies or ()],
        secrets=parse_assignments(arguments.set),
    )
    return _run_session(lambda: Session.reopen(folder, supplied, arguments.seeds, given), folder)


def _with_study_file(arguments: Namespace, comparison: bool) -> int:
    if len(arguments.objectives) != 1 or (path := Path(arguments.objectives[0])).suffix.lower() != ".toml":
        return _start_study(arguments, comparison)
    fill_from_file(arguments, path)
    if path.parent == Path():
        return _start_study(arguments, comparison)
    # The file's paths are relative to it, so its study runs there. A new folder is still made here.
    arguments.out = (path.parent / Path(arguments.out or _new_folder(path.stem).absolute()).expanduser()).absolute()
    with chdir(path.parent):
        status = _start_study(arguments, comparison)
    if status == 0 and not arguments.dry_run:
        print(f"Run that from {path.parent}, where the study file is.")
    return status


def _start_study(arguments: Namespace, comparison: bool) -> int:
    if bool(arguments.objectives) == bool(arguments.command):
        raise UsageError("Name an objective, such as branin or tune.py:loss, or put a program after --, but not both.")
    if comparison and not arguments.strategies:
        raise UsageError("Name the strategies to compare, such as: -s random -s tpe. `hpo list` shows them all.")
    if not comparison and max(len(arguments.strategies or ()), len(arguments.objectives)) > 1:
        raise UsageError("`hpo run` takes one strategy and one objective. Use `hpo compare` for several.")
    if comparison:
        seeds = seed_list(DEFAULT_SEEDS if arguments.seeds is None else arguments.seeds)
    else:
        seeds = seed_list([arguments.seed or 0])
    given = _settings(arguments, StudyKeywords)
    if arguments.out and not arguments.resume:
        check_vacant(Path(arguments.out).expanduser())
    strategies = [load_strategy(strategy) for strategy in arguments.strategies or ()]
    objectives = _load_objectives(arguments, select_settings(given, ObjectiveKeywords), comparison)
    strategies = strategies or [load_strategy(DEFAULT_STRATEGY)]
    if not arguments.resume:
        given.setdefault("out", _new_folder(objectives[0].name))
    # An objective that is typed by name is one task among others, which may be run apart and merged.
    named = comparison and not any(objective.identity for objective in objectives)
    plan = make_plan(objectives, strategies, seeds, given, comparison=comparison, named=named)
    if arguments.dry_run:
        from hpo.runner.estimate import estimate

        display.heading(plan.settings)
        print(estimate(plan, given.get("workers") or max(1, given["default_workers"] // plan.settings.threads)))
        return 0
    return _run_session(lambda: Session.begin(plan, given), Path(given.get("out", "")).expanduser())


def _settings(arguments: Namespace, group: Any) -> dict[str, Any]:
    given: dict[str, Any] = select_settings(vars(arguments), group) | {"progress": not arguments.quiet}
    if given.get("goals"):
        given["goals"] = parse_assignments(given["goals"])
    if given.get("start"):
        given["start"] = list(map(_parse_start, given["start"]))
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    settings = validate(given, group) | {"default_workers": cores, "default_parallel": DEFAULT_PARALLEL}
    if arguments.space:
        settings["space_file"] = str(arguments.space)
    return settings


def _parse_start(given: Any) -> Any:
    try:
        return json.loads(given) if isinstance(given, str) and given.lstrip().startswith("{") else given
    except ValueError as error:
        raise UsageError(f"""Write a starting point as JSON, such as --start '{{"x": 1}}': {error}.""") from None


def _load_objectives(arguments: Namespace, overrides: dict[str, Any], comparison: bool) -> list[Objective]:
    """Each objective gets the options that it takes. An option that none takes is a mistake."""
    options = parse_assignments(arguments.set + ([f"data={arguments.data}"] if arguments.data else []))
    goals_and_limits = {name: overrides.pop(name, None) for name in ("goals", "limits")}
    if arguments.space:
        overrides["space"] = read_space(Path(arguments.space).expanduser())
    if arguments.command:
        if options or not arguments.space:
            raise UsageError("A program needs --space FILE. It takes no --set or --data: write those in its command.")
        return [as_objective(Command(arguments.command), **overrides, **goals_and_limits)]
    names = arguments.objectives
    if comparison:
        names = [member for name in names for member in expand_suite(name, options)]
    taken = {name: option_names(name) if len(names) > 1 else set(options) for name in names}
    known = set().union(*taken.values())
    for option in options.keys() - known:
        raise unknown("objective option", option, known)
    loaded = [
        load_with_overrides(name, {key: options[key] for key in options if key in taken[name]}, overrides)
        for name in names
    ]
    return [as_objective(objective, **goals_and_limits) for objective in loaded]


def _new_folder(objective: str) -> Path:
    stem = re.split(r"[^\w-]", objective)[0]
    return next(folder for number in count(1) if not (folder := Path("runs", f"{stem}-{number}")).exists())


def _run_session(open_session: Callable[[], Session], folder: Path) -> int:
    resume_command = f"hpo resume {shlex.quote(str(folder))}"
    try:
        with open_session() as session:
            display.heading(session.plan.settings)
            study = session.run()
    except ObjectiveError as error:
        print(f"hpo: error: {error}", file=sys.stderr)
        print(f"If only part of the space fails, `{resume_command}` goes on regardless.", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, Interruption) as stop:
        if (folder / NAME).exists():
            stop.add_note(f"Everything so far is kept. Go on with: {resume_command}")
        raise
    display.results(study, folder)
    return 0
