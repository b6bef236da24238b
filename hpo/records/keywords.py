"""Every setting of a study, declared once. Its keyword, flag, TOML key, stored form and help all derive from here."""

import inspect
import math
import os
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real
from typing import Annotated, Any, Literal, TypedDict, TypeVar, get_args

from searchspaces.checks import positive, whole_number
from searchspaces.errors import UsageError, unknown

LIMITS = {"workers": 1024, "parallel": 10_000, "threads": 1024, "seeds": 10_000}
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Setting:
    help: str
    check: Callable[[str, Any], Any] = lambda name, value: value
    """Takes the name and a value that is not None, and returns the value as it is stored."""
    default: Any = None
    metavar: str = ""
    """What stands for the value in `--help`. A setting without one is for Python only, unless it is a switch."""
    kinds: tuple[type, ...] = (str,)
    """The types that its TOML key takes. The first reads the text of its flag; `list` or `dict` repeats the flag."""
    flag: str = ""
    """The flag's name, if that is not the setting's."""


def limited_count(name: str, value: Any) -> int:
    """One of the settings that have `LIMITS`."""
    return whole_number(name, value, 1, LIMITS[name])


def duration(name: str, value: float | str) -> float:
    """Seconds, from a number or from text such as `90s`, `30m` or `1h30m`."""
    if isinstance(value, str):
        part = r"(\d+\.?\d*|\.\d+) ?(min|[smhd]|$) ?"
        if not re.fullmatch(f"(?:{part})+", text := value.strip().lower()):
            raise UsageError(f"{name} must be a duration such as 90s, 30m or 2h, not {value!r}.")
        value = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    return positive(name, value)


def _finite(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise UsageError(f"{name} must be a number, not {value!r}.")
    return float(value)


def _one_of(choices: Sequence[str], name: str, value: Any) -> str:
    if value not in choices:
        raise unknown(name, value, choices)
    return value


def _gpus(name: str, value: Any) -> float:
    return share if (share := positive(name, value)) < 1 else whole_number(name, value)


def _steps_or_name(name: str, value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


_count = partial(Setting, check=whole_number, metavar="N", kinds=(int,))
_limited = partial(_count, check=limited_count)
_number = partial(Setting, kinds=(float, int))
_duration = partial(Setting, check=duration, kinds=(str, int, float))
_switch = partial(Setting, default=False, kinds=(bool,))


class ObjectiveKeywords(TypedDict, total=False):
    """What is optimised. Each overrides the objective's own attribute."""

    direction: Annotated[str | None, Setting("minimize (the default) or maximize", metavar="WORD")]
    max_steps: Annotated[
        int | str | None,
        Setting(
            "the steps in a whole training, or the parameter that holds them",
            _steps_or_name,
            metavar="N",
            kinds=(str, int),
        ),
    ]
    metric: Annotated[str | None, Setting("which of the objective's metrics is the score", metavar="NAME")]
    goals: Annotated[
        Mapping[str, str] | None,
        Setting(
            "metrics to optimise together, each with its direction",
            metavar="METRIC=minimize",
            kinds=(dict,),
            flag="goal",
        ),
    ]
    limits: Annotated[
        Sequence[str] | None,
        Setting("only a step within these limits may win", metavar="'METRIC<0.01'", kinds=(list, str), flag="limit"),
    ]


class BudgetKeywords(TypedDict, total=False):
    """What each run may spend."""

    trials: Annotated[int | None, _count("each run's budget in trials; in a comparison, in whole trainings")]
    steps: Annotated[int | None, _count("each run's budget in steps, such as epochs")]
    cost: Annotated[float | None, _number("each run's budget in the objective's declared cost", positive, metavar="S")]


class AdjustableRules(TypedDict, total=False):
    """The rules that `resume` can change."""

    time: Annotated[
        float | str | None, _duration("each run's time limit, in seconds or as text such as 30m", metavar="30m")
    ]
    parallel: Annotated[
        int | None,
        _limited("how many of a run's trials may be pending at once; results depend on this, not on workers"),
    ]
    trial_timeout: Annotated[float | str | None, _duration("fail a trial that runs longer than this", metavar="S")]
    gpus: Annotated[
        float | None, _number("GPUs for each trial, from those visible; 0.5 shares one between two", _gpus, metavar="N")
    ]
    noisy: Annotated[
        bool, _switch("scores vary by chance: repeat the best configurations, and report the winner's estimated mean")
    ]


class Rules(AdjustableRules, total=False):
    """What all runs of a study share. These are stored as they are."""

    order: Annotated[
        Literal["cost", "arrival"],
        Setting(
            "tell results in order of declared cost, which is repeatable, or of arrival, which never idles a worker",
            partial(_one_of, ("cost", "arrival")),
            default="cost",
            metavar="cost|arrival",
        ),
    ]
    threads: Annotated[int, _limited("compute threads for each trial", default=1)]
    target: Annotated[float | None, _number("end a run once its best value is this good", _finite, metavar="VALUE")]
    plateau: Annotated[int | None, _count("end a run after this many trials without a gain")]


class KnownResults(TypedDict, total=False):
    known: Annotated[
        Sequence[Any] | None,
        Setting(
            "results that you already have, as (configuration, score) pairs; they are not trained, and cost nothing"
        ),
    ]


class StartKeywords(KnownResults, total=False):
    """Where a study begins."""

    start: Annotated[
        Any,
        Setting(
            "configurations to try first; a run, a study or its folder stands for its best one",
            metavar="DIR|JSON",
            kinds=(list, str, dict),
        ),
    ]
    earlier: Annotated[
        Any,
        Setting(
            "studies of related tasks to learn from, as folders, studies or runs; their trials are not results",
            metavar="DIR",
            kinds=(list, str),
        ),
    ]
    out: Annotated[
        str | os.PathLike[str] | None,
        Setting("the study's folder, from which it can be resumed; it never overwrites another study", metavar="DIR"),
    ]
    resume: Annotated[bool, _switch("go on with the study in the folder out, if there is one")]


class RecoveryKeywords(TypedDict, total=False):
    """How a stored study goes on."""

    accept_changes: Annotated[bool, _switch("go on although the code has changed, and keep the old scores")]
    retry_failed: Annotated[bool, _switch("run the failed trials again")]


class ExecutionKeywords(TypedDict, total=False):
    """Where trials run, and how they are followed. No result depends on these."""

    workers: Annotated[int | None, _limited("worker processes; 1 in Python and one per core on the command line")]
    cluster: Annotated[Any, Setting("a Dask client or a scheduler's address, to run trials there", metavar="ADDRESS")]
    callback: Annotated[
        Callable[[Any, Any], object] | None,
        Setting("called with the run's id and the trial, when a trial ends or pauses"),
    ]
    progress: Annotated[
        bool | None, Setting("whether to show the live line; by default, on a terminal or in a notebook")
    ]


class SearchKeywords(ObjectiveKeywords, BudgetKeywords, Rules, StartKeywords, RecoveryKeywords, total=False):
    pass


class StudyKeywords(SearchKeywords, ExecutionKeywords, total=False):
    pass


class AdjustableSearchKeywords(BudgetKeywords, AdjustableRules, KnownResults, RecoveryKeywords, total=False):
    pass


class ResumeKeywords(AdjustableSearchKeywords, ExecutionKeywords, total=False):
    pass


@cache
def settings_in(group: Any) -> dict[str, Setting]:
    """The settings in one of the groups above, by name."""
    return {name: get_args(hint)[1] for name, hint in group.__annotations__.items()}


def validate(given: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """Check the settings that were given a value, and return them in their stored form."""
    settings = settings_in(group)
    for name in given.keys() - settings.keys():
        raise unknown("setting", name, settings)
    return {name: settings[name].check(name, value) for name, value in given.items() if value is not None}


def select_settings(given: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """Return those of the `given` settings that belong to `group`."""
    return {name: given[name] for name in settings_in(group) if name in given}


def show_settings(group: Any) -> Callable[[Function], Function]:
    """Show a function's `**settings` one by one, in its signature and in place of that line of its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        lines = []
        for name, setting in settings_in(group).items():
            hint = get_args(group.__annotations__[name])[0]
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=setting.default, annotation=hint))
            lines.append(f"{name}: {setting.help[0].upper()}{setting.help[1:]}.")
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__doc__ = re.sub(
            r"(?m)^( *)\*\*settings:.*$",
            lambda line: textwrap.indent("\n".join(lines), line[1]),
            function.__doc__ or "",
        )
        return function

    return decorate
