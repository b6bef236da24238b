"""Joining studies that were run separately."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from hpo.records.keywords import Rules, settings_in
from hpo.records.settings import ObjectiveSettings, RunId, Settings, StrategySettings
from hpo.report.publish import publish
from hpo.results.garbage import collection_paused
from hpo.results.run import Run
from hpo.results.study import Study, load_study
from hpo.store.database import NAME, Store, check_vacant
from hpo.store.files import folder_name
from searchspaces.errors import Interruption, UsageError

Part = TypeVar("Part", ObjectiveSettings, StrategySettings)

# Any field that is not named here must be equal in all the studies.
_IGNORED = {"objectives", "strategies", "seeds", "directory", "versions", "notes", "test_note", "stream", "score_range"}
_IGNORED |= {"rules", "parallel_follows_workers", "overrides", "space_file", "script", "starts_are_defaults"}
_IGNORED |= {"first_time"}
_ACCEPTABLE = {"code", "spec", "command", "parallel", "threads", "gpus", "order"}
"""Differences that `accept_changes` allows."""
_ACCEPT_ADVICE = "If their results can still be compared, use --accept-changes (accept_changes=True)."
_RUN_FOLDERS = ("models", "trials")
_DATA_OPTIONS = {"data", "test_data", "validation_data"}
_DISPLAY_NAMES = {"budgets": "budget", "fingerprint": "data", "data_id": "data", "time": "time limit", "spec": "source"}
_DISPLAY_NAMES |= {"earlier": "list of earlier studies"}


@collection_paused()
def merge(folders: Iterable[str | Path], out: str | Path, *, accept_changes: bool = False) -> Study:
    """Join studies by objective, strategy and seed into a new one. None of their code is run, and they are not changed.

    Args:
        folders: The folders of two or more studies.
        out: The folder of the new study, which gets its own tables and report.
        accept_changes: Join them even if the code of an objective or strategy differs, or `parallel` or `threads`,
            or the budgets of different objectives.

    Returns:
        The new study.

    Raises:
        UsageError: If an objective's budget, data, space or goals differ, or if two studies hold different
            results for one run.

    Example:
        >>> import hpo, tempfile
        >>> with tempfile.TemporaryDirectory() as runs:
        ...     for seed in (0, 1):
        ...         run = hpo.optimize("branin", strategy="random", seed=seed, trials=5, out=f"{runs}/{seed}")
        ...     study = hpo.merge([f"{runs}/0", f"{runs}/1"], out=f"{runs}/all")
        >>> [run.seed for run in study.runs]
        [0, 1]
    """
    paths = [Path(folder).expanduser() for folder in ([folders] if isinstance(folders, str | Path) else folders)]
    out = Path(out).expanduser()
    if len({path.resolve() for path in paths}) < 2:
        raise UsageError("Give the folders of at least two different studies to merge.")
    check_vacant(out)
    studies = {path: load_study(path) for path in paths}
    settings = _joined_settings({path: study.settings for path, study in studies.items()}, accept_changes)
    found = _joined_runs(studies)
    if not found:
        raise UsageError("These studies have no results yet. Try again once a trial has finished.")
    try:
        study = _write(settings, found, out)
    except OSError as error:
        raise Interruption(f"Cannot write the merged study to {out}: {error}.") from error
    publish(study, out)
    return study


def _joined_settings(studies: Mapping[Path, Settings], accept_changes: bool) -> Settings:
    objectives = _by_name({path: settings.objectives for path, settings in studies.items()})
    strategies = _by_name({path: settings.strategies for path, settings in studies.items()})
    for name, versions in objectives.items():
        _check_equal(versions, f" of {name}", accept_changes)
    for name, definitions in strategies.items():
        _check_equal(definitions, f" of the strategy {name}", accept_changes)
    _check_equal(studies, "", accept_changes)
    if not accept_changes:
        _check_budgets_across_objectives(studies)
    streams = _joined_streams({name: {o.stream for o in versions.values()} for name, versions in objectives.items()})
    libraries = [entry for settings in studies.values() for entry in settings.versions]
    return replace(
        _first(studies),
        objectives=[replace(_first(versions), stream=streams[name]) for name, versions in objectives.items()],
        strategies=[_first(definitions) for definitions in strategies.values()],
        seeds=sorted({seed for settings in studies.values() for seed in settings.seeds}),
        versions=[entry for index, entry in enumerate(libraries) if entry not in libraries[:index]],
    )


def _first(by_study: Mapping[Path, Any]) -> Any:
    return next(iter(by_study.values()))


def _by_name(parts: Mapping[Path, Sequence[Part]]) -> dict[str, dict[Path, Part]]:
    named: dict[str, dict[Path, Part]] = {}
    for path, listed in parts.items():
        for part in listed:
            named.setdefault(part.name, {})[path] = part
    return named


def _check_equal(by_study: Mapping[Path, Any], owner: str, accept_changes: bool) -> None:
    (first_path, first), *others = by_study.items()
    names = {field.name for field in fields(first)} | set(settings_in(Rules) if isinstance(first, Settings) else ())
    names -= _IGNORED | (_ACCEPTABLE if accept_changes else set())
    for name in sorted(names, key=lambda name: (name in _ACCEPTABLE, name not in _DISPLAY_NAMES, name)):
        for path, other in others:
            if (expected := _compared(first, name)) != (found := _compared(other, name)):
                if isinstance(expected, dict):
                    expected, found = _only_in(expected, found), _only_in(found, expected)
                advice = "Their results cannot be compared."
                if name in _ACCEPTABLE:
                    advice = _ACCEPT_ADVICE
                if owner and name != "budgets":
                    advice += " If they are different things, run them under different names."
                raise UsageError(
                    f"Cannot merge: the studies differ in the {_DISPLAY_NAMES.get(name, name)}{owner}. "
                    f"{first_path} has {expected or 'none'}, and {path} has {found or 'none'}. {advice}"
                )


def _check_budgets_across_objectives(studies: Mapping[Path, Settings]) -> None:
    """Declared costs are not compared, as each objective has its own."""
    for unit in ("trials", "steps"):
        amounts = {path: {getattr(o.budgets[-1], unit) for o in s.objectives} - {None} for path, s in studies.items()}
        if set().union(*amounts.values()) not in amounts.values():
            listed = ", and ".join(f"{path} has {max(found)} {unit}" for path, found in amounts.items() if found)
            raise UsageError(
                f"Cannot merge: the studies give their objectives unequal budgets. {listed}. {_ACCEPT_ADVICE}"
            )


def _only_in(entries: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entries.items() if name not in others or others[name] != value}


def _compared(part: Any, name: str) -> Any:
    value = getattr(part, name)
    if name == "budgets":
        return value[-1]
    if name == "code":  # format 1 has an empty hash where later formats have no entry
        return {place: digest for place, digest in value.items() if digest}
    if name == "options" and part.fingerprint:  # the fingerprint identifies the data, whatever its path
        return {option: given for option, given in value.items() if option not in _DATA_OPTIONS}
    return value


def _joined_streams(streams: Mapping[str, set[str]]) -> dict[str, str]:
    """One stream per objective, equal for any that shared one in some study, so that the tests know they drew alike."""
    groups: list[set[str]] = []
    for used in streams.values():
        overlapping = [group for group in groups if group & used]
        groups = [group for group in groups if not group & used]
        groups.append(used.union(*overlapping))
    return {name: min(next(group for group in groups if group & used)) for name, used in streams.items()}


def _joined_runs(studies: Mapping[Path, Study]) -> dict[RunId, tuple[Path, Run]]:
    """Each run once, with its study's folder. Of two copies of a run, the one that went further is kept."""
    found: dict[RunId, tuple[Path, Run]] = {}
    for path, study in studies.items():
        for run in study.runs:
            kept_path, kept = found.setdefault(run.id, (path, run))
            if run is kept:
                continue
            if not _agree(run, kept):
                raise UsageError(
                    f"Cannot merge: {kept_path} and {path} hold different results for {run.strategy} with seed "
                    f"{run.seed} on {run.objective}. Run each part with its own seeds, or its own strategy names."
                )
            if (bool(run.reason), run.cost) > (bool(kept.reason), kept.cost):
                found[run.id] = path, run
    return found


def _agree(one: Run, other: Run) -> bool:
    """Whether the two have the same configurations and scores, as far as both went."""
    segments = {segment.number: segment for segment in other.segments}
    pairs = [(segment, segments[segment.number]) for segment in one.segments if segment.number in segments]
    return all(a.key == b.key and a.scores[: len(b.scores)] == b.scores[: len(a.scores)] for a, b in pairs)


def _write(settings: Settings, runs: Mapping[RunId, tuple[Path, Run]], out: Path) -> Study:
    """The store is moved into `out` last, so a merge that is interrupted leaves no half of a study."""
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".merging-") as temporary:
        draft = Path(temporary)
        with Store.create(draft, settings) as store:
            summaries = {run_id: run.summary for run_id, (_, run) in runs.items()}
            store.rewrite(settings, summaries, {run_id: run.segments for run_id, (_, run) in runs.items()})
        for (run_id, (path, _)), kind in product(runs.items(), _RUN_FOLDERS):
            if (source := path / kind / folder_name(run_id)).is_dir():
                shutil.copytree(source, draft / kind / source.name, symlinks=True)
        check_vacant(out)
        for name in (*_RUN_FOLDERS, NAME):
            if (draft / name).exists():
                (draft / name).rename(out / name)
    return replace(Study.read(store, trials=out.absolute() / "trials"), folder=out)
