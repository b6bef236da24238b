"""The command line that repeats a study."""

import json
import shlex
from dataclasses import asdict

from hpo.records.settings import Settings
from searchspaces.space import Space


def command_of(settings: Settings) -> str | None:
    """None for a study that only Python can state, such as one of a lambda."""
    objectives, strategies, seeds = settings.objectives, settings.strategies, settings.seeds
    single = len(objectives) == len(strategies) == len(seeds) == 1
    specs = [part.spec for part in (*objectives, *strategies)]  # type: ignore[attr-defined]
    if not all(specs) or not (single or seeds == list(range(len(seeds)))):
        return None
    shared = {name: value for objective in objectives for name, value in objective.options.items()}
    if any(shared[name] != value for objective in objectives for name, value in objective.options.items()):
        return None
    words = ["hpo", "run" if single else "compare", *(str(objective.spec) for objective in objectives)]
    for name, value in shared.items():
        words += ["--data", str(value)] if name == "data" else ["--set", f"{name}={value}"]
    for strategy in strategies:
        words += ["-s", str(strategy.spec)]
    words += ["--seed", str(seeds[0])] if single else ["--seeds", str(len(seeds))]
    # Budgets differ between objectives only where each took its default.
    first, *raised = objectives[0].budgets if all(o.budgets == objectives[0].budgets for o in objectives) else [None]
    words += _flags(asdict(first) if first else {})
    words += _flags({"time": settings.time, "parallel": settings.parallel, "trial-timeout": settings.trial_timeout})
    lead = objectives[0]
    if any((o.other_goals, o.limits, o.starts) != (lead.other_goals, lead.limits, lead.starts) for o in objectives):
        return None
    score = {lead.metric: lead.direction} if lead.other_goals and lead.metric else {}
    for name, direction in (score | lead.other_goals).items():
        words += ["--goal", f"{name}={direction}"]
    for limit in lead.limits:
        words += ["--limit", limit]
    for key in lead.starts:
        words += ["--start", json.dumps(Space.from_description(lead.space).config(key))]
    words += [f"--target={settings.target}"] * (settings.target is not None) + _flags({"plateau": settings.plateau})
    words += _flags({"threads": settings.threads}) if settings.threads > 1 else []
    if not raised:
        return shlex.join(words)
    commands = [
        [*words, "--out", "again"],
        *(["hpo", "resume", "again", *_flags(asdict(b))] for b in raised if b),
    ]
    return " && ".join(map(shlex.join, commands))


def _flags(values: dict[str, float | None]) -> list[str]:
    return [word for name, value in values.items() if value for word in (f"--{name}", str(value).removesuffix(".0"))]
