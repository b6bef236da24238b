"""Getting a stored study's code back, and refusing it if it has changed."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpo.contracts import Budget
from hpo.loading.code import pack, unpack
from hpo.loading.registry import load_objective, load_strategy
from hpo.records.settings import ObjectiveSettings, Settings
from hpo.runner.plan import Plan, describe_objective, describe_strategy, raise_budget, versions
from hpo.store.database import Store
from hpo.store.files import replacing
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective
from searchspaces.space import Space

_CODE = Path("checkpoints", "code.pickle")


def keep_code(plan: Plan, folder: Path) -> None:
    """Pickle the objectives and strategy classes that have no name to load them by."""
    objectives = {objective.name: objective for objective in plan.objectives if not objective.spec}
    contenders = {contender.name: contender for contender in plan.contenders if not contender.spec}
    if objectives or contenders:
        try:
            packed = pack((objectives, contenders))
        except Exception:  # `resume` can be handed the objective instead
            packed = pack(({}, contenders))
        with replacing(folder / _CODE) as draft:
            draft.touch(0o600)
            draft.write_bytes(packed)


@contextmanager
def reopened(folder: Path, budget: Budget, given: Sequence[Any] = ()) -> Iterator[tuple[Plan, Store]]:
    """A stored study's plan, with its budget raised, and its store; inside, we are in the study's directory.

    `given` objectives stand in for those that the study could not keep.
    """
    with Store.open(folder.expanduser().absolute(), write=True) as store:
        directory = store.settings().directory
        with chdir(directory if Path(directory).is_dir() else "."):
            try:
                plan = stored_plan(store, budget, given)
            except UsageError as error:
                if not Path(directory).is_dir():
                    error.add_note(
                        f"The study began in {directory}, which is gone. Resume from where that folder now is."
                    )
                raise
            yield plan, store


def update(store: Store, plan: Plan) -> None:
    """Store a plan that has grown, and mark the runs that its higher budget wakes."""
    stored = store.settings()
    for then, now in zip(stored.objectives, plan.settings.objectives, strict=True):
        for run in plan.settings.run_ids(now) if then.budgets != now.budgets else []:
            if (summary := store.summary(run)).complete:
                store.put_summary(run, replace(summary, reason=""))
    if store.folder and stored.strategies != plan.settings.strategies:
        keep_code(plan, store.folder)
    store.put_settings(plan.settings)


def stored_plan(store: Store, budget: Budget, given: Sequence[Any] = (), manual: bool = False) -> Plan:
    settings, folder = store.settings(), store.folder or Path()
    if settings.manual != manual:
        raise UsageError(
            f"Resume the study in {folder} with {'hpo.Search.resume' if settings.manual else 'hpo.resume'}."
        )
    kept: Any = unpack((folder / _CODE).read_bytes()) if (folder / _CODE).exists() else ({}, {})
    kept_objectives, kept_contenders = kept
    if given and len(given) != len(settings.objectives):
        raise UsageError(f"The study has {len(settings.objectives)} objectives, and {len(given)} were given.")
    objectives, contenders, changes = [], [], []
    for index, stored in enumerate(settings.objectives):
        if given and (stored.spec or stored.name in kept_objectives):
            raise UsageError(f"The study holds the code of {stored.name}, and goes on with that. Give no objective.")
        if given:
            warnings.warn(f"Resuming on trust that this is the {stored.name} that the study began with.", stacklevel=1)
            objective = as_objective(
                given[index],
                getattr(given[index], "space", None) or Space.from_description(stored.space),
                direction=stored.direction,
                max_steps=stored.max_steps,
                metric=stored.metric,
            )
        elif stored.spec:
            objective = load_objective(stored.spec, **stored.options)
        elif stored.name in kept_objectives:
            objective = kept_objectives[stored.name]
        else:
            raise UsageError(
                f"The study does not hold the code of {stored.name}. In Python, call hpo.resume(folder, objective)."
            )
        objective = replace(objective, name=stored.name, other_goals=stored.other_goals, limits=stored.limits)
        objectives.append(objective)
        changes += _changes(stored, describe_objective(objective, stored.budgets, stored.starts))
    for strategy in settings.strategies:
        if not strategy.spec and strategy.name not in kept_contenders:
            raise UsageError(f"Cannot resume: the code of {strategy.name} was in {folder / _CODE}, which is gone.")
        contenders.append(load_strategy(strategy.spec or kept_contenders[strategy.name], strategy.name))
        if describe_strategy(contenders[-1]).code != strategy.code:
            changes.append(f"the file that defines the strategy {strategy.spec or strategy.name}")
    if changes:
        raise UsageError(
            f"Cannot resume, as old and new results would mix. Changed since the study began: {'; '.join(changes)}. "
            "Undo that, or start a new study."
        )
    settings = replace(settings, objectives=[raise_budget(objective, budget) for objective in settings.objectives])
    return Plan(_with_versions(settings), objectives, contenders)


def _changes(then: ObjectiveSettings, now: ObjectiveSettings) -> list[str]:
    changes = [
        f"the space of {then.name} ({name} was {then.space.get(name)}, and is {now.space.get(name)})"
        for name in then.space | now.space
        if json.dumps(then.space.get(name)) != json.dumps(now.space.get(name))
    ]
    if not changes and list(then.space) != list(now.space):
        changes.append(f"the order of the parameters in the space of {then.name}")
    for name in ("direction", "max_steps", "metric"):
        if getattr(then, name) != getattr(now, name):
            changes.append(f"the {name} of {then.name} (from {getattr(then, name)} to {getattr(now, name)})")
    if then.fingerprint != now.fingerprint:
        changes.append(f"the data of {then.name} (fingerprint {then.fingerprint[:12]}, now {now.fingerprint[:12]})")
    if then.code != now.code:
        changes.append(f"the file that defines the objective {then.spec or then.name}")
    return changes


def _with_versions(settings: Settings) -> Settings:
    last = settings.versions[-1]
    moved = [f"{name} {last[name]} to {now}" for name, now in versions().items() if last.get(name, now) != now]
    if not moved:
        return settings
    warnings.warn(f"Resuming under other versions, which may score differently: {', '.join(moved)}.", stacklevel=1)
    return replace(settings, versions=[*settings.versions, versions()])
