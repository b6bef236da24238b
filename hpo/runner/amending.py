"""What a stored study becomes when it is resumed with more budget, a wider space, more runs or changed code."""

import json
import shutil
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hpo.contracts import Budget
from hpo.records.keywords import BudgetKeywords, Rules, limited_count, select_settings
from hpo.records.ledger import FAILURES, Segment
from hpo.records.settings import BROKE, ObjectiveSettings, RunId, Settings, Summary
from hpo.runner.describing import describe_objective, describe_strategy, versions
from hpo.runner.kept_code import same_python
from hpo.runner.plan import Plan, default_parallel, for_comparison, seed_list
from hpo.runner.reopening import Reopening, ResumeInputs
from hpo.runner.replay import with_adoption
from hpo.runner.starts import carry_over, defaults_of, known_segments
from hpo.store.database import Store
from searchspaces.errors import UsageError
from searchspaces.objective import Objective
from searchspaces.space import Key


def amended_plan(
    store: Store,
    supplied: ResumeInputs,
    seeds: int | str | Iterable[int] | None,
    given: Mapping[str, Any],
    manual: bool,
) -> Plan:
    """The plan with which a stored study goes on. Nothing is written yet."""
    stored = store.settings()
    folder = store.folder
    assert folder
    if stored.manual != manual:
        raise UsageError(f"Resume the study in {folder} with {'hpo.Search.resume' if stored.manual else 'hpo.resume'}.")
    found = Reopening(folder, stored, supplied)
    if found.changes and not given.get("accept_changes"):
        raise UsageError(
            f"Cannot resume, as old and new results would mix. Changed since the study began: "
            f"{'; '.join(found.changes)}. If the old scores still count, resume with accept_changes=True "
            "(--accept-changes). Otherwise undo the change, or start a new study."
        )
    if found.outdated:
        raise UsageError(
            f"The study holds only the old code of {found.outdated[0]}. Run the study's script again with resume=True "
            "and accept_changes=True, or give the new code to hpo.resume."
        )
    names = {strategy.name for strategy in stored.strategies}
    strategies = [*found.strategies, *(spec for spec in supplied.strategies if spec.name not in names)]
    objectives = [
        _amended_objective(then, now, given, len(strategies) > 1, found.changes)
        for then, now in zip(stored.objectives, found.objectives, strict=True)
    ]
    settings = replace(
        stored,
        objectives=objectives,
        strategies=[describe_strategy(strategy) for strategy in strategies],
        seeds=_more_seeds(stored.seeds, seeds),
        rules=stored.rules | select_settings(given, Rules),
        first_time=stored.first_time or (stored.time if given.get("time", stored.time) != stored.time else None),
        versions=_with_present_versions(stored.versions),
        parallel_follows_workers=stored.parallel_follows_workers and "parallel" not in given and len(strategies) == 1,
    )
    if stored.noisy and not settings.noisy:
        raise UsageError("This study is noisy, and its winners are chosen by their repeats. Keep noisy=True.")
    if settings.time and stored.time and settings.time < stored.time:
        raise UsageError(f"The time limit is already {stored.time:g} s. Give the new total, which cannot be lower.")
    # A study that only goes on must repeat itself exactly. One that is given more to do may use more workers for it.
    grown = settings.time != stored.time or [o.budgets for o in objectives] != [o.budgets for o in stored.objectives]
    if grown and settings.parallel_follows_workers and "workers" in given:
        settings.rules["parallel"] = max(
            stored.parallel, default_parallel({**given, **settings.rules}, found.objectives)
        )
    return Plan(settings, found.objectives, strategies, given.get("known", ()))


def _amended_objective(
    then: ObjectiveSettings, now: Objective, given: Mapping[str, Any], comparison: bool, changes: list[str]
) -> ObjectiveSettings:
    present = then.budgets[-1]
    wanted = select_settings(given, BudgetKeywords)
    for unit, amount in wanted.items():
        if getattr(present, unit) is None:
            raise UsageError(f"This study has no limit on {unit} to raise. Its budget is {present}.")
        if amount < getattr(present, unit):
            raise UsageError(f"The budget is already {present}. Give the new total, which cannot be lower.")
    raised: Budget = replace(present, **wanted)
    raised = for_comparison(raised, now) if comparison else raised
    described = describe_objective(
        now,
        stored=True,
        budgets=then.budgets if raised == present else [*then.budgets, raised],
        starts=[_moved_key(key, then, now) for key in then.starts],
        starts_are_defaults=then.starts_are_defaults,
        defaults=then.defaults,
        stream=then.stream,
        space_file=given.get("space_file", then.space_file),
    )
    remarks = [note for note in then.notes if note.startswith(_ACCEPTED)]
    if changes:
        remarks.append(f"{_ACCEPTED} {'; '.join(changes)}.")
    return replace(described, notes=described.notes + remarks, script=described.script or then.script)


_ACCEPTED = "Earlier scores were kept across a change in"


def _more_seeds(seeds: list[int], wanted: int | str | Iterable[int] | None) -> list[int]:
    """These seeds too, or enough to make this many."""
    if wanted is None:
        return seeds
    joined = list(dict.fromkeys(seeds + seed_list(wanted)))
    if isinstance(wanted, Iterable) and not str(wanted).isdecimal():
        return joined
    if (total := limited_count("seeds", int(wanted))) < len(seeds):  # type: ignore[arg-type]
        raise UsageError(f"The study already has {len(seeds)} seeds. Give the new total, which cannot be lower.")
    return joined[:total]


def _with_present_versions(earlier: list[dict[str, str]]) -> list[dict[str, str]]:
    last = earlier[-1]
    moved = [f"{name} {last[name]} to {now}" for name, now in versions().items() if last.get(name, now) != now]
    if not moved:
        return earlier
    warnings.warn(f"Resuming under other versions, which may score differently: {', '.join(moved)}.", stacklevel=1)
    return [*earlier, versions()]


def _moved_key(key: Key, then: ObjectiveSettings, now: Objective) -> Key:
    """A key of the stored space as one of the present space."""
    if not then.space:
        return key
    try:
        config = carry_over(key, then.space, now.space)
        # A parameter that is new was at its default before.
        added = {name: value for name, value in next(iter(defaults_of(now)), {}).items() if name not in then.space}
        return now.space.key(now.space.active(added | config))
    except (KeyError, UsageError) as error:
        raise UsageError(
            f"Cannot resume: the space of {then.name} has changed, and must still hold every earlier trial. "
            f"{error.args[0]} Ranges may grow, and choices may be added. Otherwise start a new study."
        ) from None


def amend(store: Store, plan: Plan, retry_failed: bool) -> None:
    """Store `plan`, together with all that it changes in the runs, and wake the runs that have more to do."""
    stored = store.settings()
    settings = plan.settings
    summaries: dict[RunId, Summary] = {}
    records: dict[RunId, list[Segment]] = {}
    for then, now, objective in zip(stored.objectives, settings.objectives, plan.objectives, strict=True):
        moved = json.dumps(then.space) != json.dumps(now.space)
        for run in settings.run_ids(now):
            summary = store.summary(run)
            record = store.segments(run)
            reasons = []
            retries = []
            if moved and record:
                record = [
                    replace(segment, key=_moved_key(segment.key, then, objective), seed=segment.trial_seed(run.seed))
                    for segment in record
                ]
                summary = replace(summary, adoptions=[replace(adoption, retries=[]) for adoption in summary.adoptions])
                reasons.append("the space was changed")
            if then.max_steps != now.max_steps:
                record = [replace(s, end="undivided") if s.end == "reached" else s for s in record if s.end]
                reasons.append("a training is now divided into steps")
            if record and (settings.parallel, settings.order) != (stored.parallel, stored.order):
                reasons.append("parallel or order was changed")
            if record and settings.noisy and not stored.noisy:
                reasons.append("the study was declared noisy")
            elif record and settings.noisy and settings.time != stored.time and not summary.complete:
                reasons.append("the time limit was changed")  # which moves the start of the race
            if retry_failed and (failed := [segment for segment in record if _failed(segment)]):
                # The budget of a failed repeat goes back to the race.
                retries = [(s.trial, s.key, s.last) for s in failed if s.repeat_of is None]
                record = [segment for segment in record if not _failed(segment)]
                reasons.append(f"{len(failed)} failed trials were run again")
            if known := plan.known and known_segments(plan.known, objective, record):
                reasons.append("known results were added" if record else "")
                record = [*record, *known]
            if reasons:
                why = " and ".join(filter(None, reasons))
                summaries[run] = with_adoption(summary, record, why, len(now.budgets) - 1, retries)
                records[run] = record
            elif summary.reason and _has_more_to_do(summary, then, now, stored, settings):
                summaries[run] = replace(summary, reason="")
    if store.folder and not same_python(stored.versions[-1]):  # another Python's pickles can crash this one
        for path in store.folder.glob("checkpoints/*/"):
            shutil.rmtree(path, ignore_errors=True)
    if records:
        store.rewrite(settings, summaries, records)
    elif summaries or settings != stored:
        for run, summary in summaries.items():  # first: waking a run without the new settings does no harm
            store.put_summary(run, summary)
        store.put_settings(settings)


def _failed(segment: Segment) -> bool:
    return segment.end in FAILURES or (segment.end == "diverged" and not segment.reached)


def _has_more_to_do(
    summary: Summary, then: ObjectiveSettings, now: ObjectiveSettings, stored: Settings, settings: Settings
) -> bool:
    if not summary.complete:
        return settings.time != stored.time
    if summary.reason.startswith(BROKE) and settings.strategies != stored.strategies:
        return True
    return then.budgets != now.budgets or (settings.target, settings.plateau) != (stored.target, stored.plateau)
