"""Getting a stored study's code back, and noticing whether it has changed."""

import inspect
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from hpo.integrations.command import Command
from hpo.loading.fingerprint import bytecode_text, changed_parts, fingerprint, latest_version
from hpo.loading.registry import StrategySpec, load_strategy, load_with_overrides
from hpo.records.secrets import HIDDEN
from hpo.records.settings import ObjectiveSettings, Settings, StrategySettings
from hpo.runner.describing import script_name
from hpo.runner.kept_code import kept_code
from hpo.store.format_1 import WHOLE_FILE
from searchspaces.errors import UsageError, unknown
from searchspaces.objective import Objective, as_objective
from searchspaces.open_space import OpenSpace
from searchspaces.space import Space

_RUN_AGAIN = "Run the study's script again with resume=True, or call hpo.resume(folder, objective)."


@dataclass(frozen=True)
class ResumeInputs:
    """What the caller brings to a stored study. Whatever is missing comes from the study."""

    objectives: Sequence[Any] = ()
    space: Space | None = None
    strategies: Sequence[StrategySpec] = ()
    secrets: Mapping[str, Any] = field(default_factory=dict)
    """The options that were not stored, by name."""


class Reopening:
    """Finds the objectives and strategies of a stored study, and collects what has changed in them."""

    def __init__(self, folder: Path, settings: Settings, supplied: ResumeInputs) -> None:
        self.changes: list[str] = []
        self.outdated: list[str] = []
        """The names of those that have changed, but of which only the old, pickled code is at hand."""
        self._supplied = supplied
        self._kept = kept_code(folder, settings)
        self._secrets_used: set[str] = set()
        if supplied.objectives and len(supplied.objectives) != len(settings.objectives):
            raise UsageError(
                f"The study has {len(settings.objectives)} objectives, and {len(supplied.objectives)} were given."
            )
        given = supplied.objectives or [None] * len(settings.objectives)
        self.objectives = [self._objective(*pair) for pair in zip(settings.objectives, given, strict=True)]
        self.strategies = [self._strategy(stored) for stored in settings.strategies]
        for name in supplied.secrets.keys() - self._secrets_used:
            raise unknown("secret option", name, self._secrets_used)

    def _objective(self, stored: ObjectiveSettings, given: Any) -> Objective:
        expected: dict[str, Any] = {
            "direction": stored.direction,
            "max_steps": stored.max_steps,
            "metric": stored.metric,
        }
        space = self._supplied.space or self._kept.get(("space", stored.name))
        pickled = self._kept.get(("objective", stored.name))
        if isinstance(given, Objective):
            objective = as_objective(given, self._supplied.space)
        elif given is None and stored.spec:
            overrides = {name: expected[name] for name in stored.overrides if name in expected}
            if space or "space" in stored.overrides:
                overrides["space"] = space or _described_space(stored)
            options = {name: self._with_secrets(value, name) for name, value in stored.options.items()}
            objective = load_with_overrides(self._with_secrets(stored.spec), options, overrides)
        else:
            source = given
            if source is None and stored.command:
                names = [flag.lstrip("-") for flag in ["", *stored.command]]
                source = Command(list(map(self._with_secrets, stored.command, names)))
            source = source or _from_script(stored.script) or (pickled and latest_version(pickled))
            if source is None:
                raise UsageError(f"The study does not hold the code of {stored.name}. {_RUN_AGAIN}")
            own = None if source is pickled else getattr(source, "space", None)
            space = self._supplied.space or (own if given and own is not None else space)
            objective = as_objective(source, _described_space(stored) if space is None else space, **expected)
        # A stored study supplies its goals and limits, unless the caller states them again.
        expected |= {"other_goals": stored.other_goals, "limits": stored.limits}
        objective = replace(
            objective,
            name=stored.name,
            other_goals=objective.other_goals or stored.other_goals,
            limits=objective.limits or stored.limits,
        )
        if WHOLE_FILE in stored.code and objective.identity and stored.max_steps == 1:
            del expected["max_steps"]  # a built-in objective may have learnt to train in steps since
        for name, then in expected.items():
            if (now := getattr(objective, name)) != then:
                raise UsageError(
                    f"Cannot resume: the {name} of {stored.name} changed from {then} to {now}, so old and new "
                    "results would not be comparable. Undo that, or start a new study."
                )
        if (now := str(getattr(objective, "fingerprint", ""))) != stored.fingerprint:
            self.changes.append(f"the data of {stored.name} (fingerprint {stored.fingerprint[:12]}, now {now[:12]})")
        self._compare(stored, objective.source, pickled)
        return objective

    def _strategy(self, stored: StrategySettings) -> StrategySpec:
        given = next((spec for spec in self._supplied.strategies if spec.name == stored.name), None)
        pickled = self._kept.get(("strategy", stored.name))
        if not (
            spec := given or (stored.spec and load_strategy(self._with_secrets(stored.spec), stored.name)) or pickled
        ):
            raise UsageError(f"The study does not hold the code of {stored.name}. Give it in strategies.")
        self._compare(stored, spec.build, pickled and pickled.build)
        return spec

    def _compare(self, stored: ObjectiveSettings | StrategySettings, code: Any, pickled: Any) -> None:
        if WHOLE_FILE in stored.code:
            changed = _changed_since_format_1(stored, code, pickled)
        else:
            changed = changed_parts(stored.code, fingerprint(code, latest=code is pickled))
        self.changes += [part for part in changed if part not in self.changes]
        if changed and code is pickled:
            self.outdated.append(stored.name)

    def _with_secrets(self, value: Any, name: str = "") -> Any:
        """A stored value, with the caller's secrets in the places of those that were hidden."""
        if not isinstance(value, str) or HIDDEN not in value:
            return value
        assignment = re.compile(rf"(\w[\w-]*)\s*=[^,=]*{HIDDEN}[^,&]*")
        if name in self._supplied.secrets or not assignment.search(value):
            return self._secret(name if name.replace("-", "_").isidentifier() else "secret")
        return assignment.sub(lambda found: f"{found[1]}={self._secret(found[1])}", value)

    def _secret(self, name: str) -> Any:
        if name not in self._supplied.secrets:
            raise UsageError(
                f"{name} looks like a secret, so it was not stored. Give it again: --set {name}=..., or "
                f"options={{{name!r}: ...}} in Python."
            )
        self._secrets_used.add(name)
        return self._supplied.secrets[name]


def _from_script(place: str) -> Any:
    script, _, name = place.rpartition(":")
    return getattr(sys.modules["__main__"], name, None) if script == script_name() else None


def _described_space(stored: ObjectiveSettings) -> Space:
    if not stored.space:
        return OpenSpace()
    space = Space.from_description(stored.space)
    if json.dumps(space.describe()) != json.dumps(stored.space) or not stored.plain_space:
        raise UsageError(f"The space of {stored.name} holds objects, which the study cannot load. Give it as space.")
    return space


def _changed_since_format_1(stored: ObjectiveSettings | StrategySettings, code: Any, pickled: Any) -> list[str]:
    """Format 1 has a hash of the bytes of the defining file, and none for a script, whose code it pickled."""
    code = code.func if isinstance(code, partial) else code
    if not stored.code[WHOLE_FILE]:
        differ = inspect.isfunction(code) and inspect.isfunction(pickled)
        return [stored.name] if differ and bytecode_text(code.__code__) != bytecode_text(pickled.__code__) else []
    path = Path(getattr(inspect.getmodule(code), "__file__", None) or "")
    same = path.is_file() and sha256(path.read_bytes()).hexdigest() == stored.code[WHOLE_FILE]
    return [] if same else [f"the file that defines {stored.spec or stored.name}"]
