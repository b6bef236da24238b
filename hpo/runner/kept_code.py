"""The pickle in which a study keeps the code that has no name to load it by, such as a lambda."""

import inspect
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from hpo.loading.code import pack, unpack
from hpo.loading.fingerprint import closure_of
from hpo.records.secrets import secrets_in
from hpo.records.settings import Settings
from hpo.runner.plan import Plan
from hpo.store.files import replacing

MAX_BYTES = 20 * 2**20
"""Code that holds more data than this is not kept."""
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def _path(folder: Path) -> Path:
    """Loading another Python's code objects can crash the process, so each version has a file of its own."""
    return folder / "checkpoints" / f"code-{PYTHON}.pickle"


def keep_code(plan: Plan, folder: Path) -> None:
    """What cannot be pickled, is large or holds a secret is left out. `resume` then needs to be given it."""
    parts: dict[tuple[str, str], Any] = {("strategy", spec.name): spec for spec in plan.strategies if not spec.spec}
    for objective, stored in zip(plan.objectives, plan.settings.objectives, strict=True):
        if not objective.spec or "space" in objective.overrides:
            parts["space", objective.name] = objective.space
        if not objective.spec and not stored.command:
            parts["objective", objective.name] = objective.source
    earlier = list(_path(folder).parent.glob("code*.pickle"))
    # What a study has kept so far, it goes on keeping.
    limit = max([MAX_BYTES, *(2 * path.stat().st_size for path in earlier)])
    packed = {}
    for name, part in parts.items():
        with suppress(Exception):
            if len(content := pack(part, inspect_part=partial(_refuse_secret_or_large, plan.secrets, limit))) <= limit:
                packed[name] = content
    if packed:
        with replacing(_path(folder)) as draft:
            draft.touch(0o600)
            draft.write_bytes(pickle.dumps(packed))
    for stale in earlier:
        if stale != _path(folder) or not packed:
            stale.unlink()


def _refuse_secret_or_large(secrets: set[str], limit: int, part: Any, size: int) -> None:
    named: Mapping[Any, Any] = {}
    if type(part) is dict:
        named = part
    elif isinstance(part, FunctionType):
        defaults = {name: parameter.default for name, parameter in inspect.signature(part).parameters.items()}
        named = defaults | closure_of(part)
    elif isinstance(part, CodeType):
        named = dict(enumerate(part.co_consts))
    elif type(part) is str:
        named = {"": part}
    texts = {str(name): text for name, text in named.items() if isinstance(text, str)}
    if size > limit or (texts and (secrets_in(texts) or secrets.intersection(texts.values()))):
        raise pickle.PicklingError


def kept_code(folder: Path, settings: Settings) -> dict[tuple[str, str], Any]:
    """What was kept and can still be loaded, by its kind and name."""
    kept: dict[tuple[str, str], Any] = {}
    if _path(folder).exists():
        for name, content in pickle.loads(_path(folder).read_bytes()).items():
            with suppress(Exception):
                kept[name] = unpack(content)
    elif (format_1 := _path(folder).with_name("code.pickle")).exists() and same_python(settings.versions[0]):
        objectives, strategies = unpack(format_1.read_bytes())
        kept |= {("strategy", name): spec for name, spec in strategies.items()}
        kept |= {("objective", name): objective.source for name, objective in objectives.items()}
        kept |= {("space", name): objective.space for name, objective in objectives.items()}
    return kept


def same_python(versions: Mapping[str, str]) -> bool:
    return versions["python"].startswith(f"{PYTHON}.")
