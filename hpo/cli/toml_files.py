"""Reading a study from a TOML file, whose keys are the command line's flags, and reading a space from one."""

import tomllib
from argparse import Namespace
from pathlib import Path
from typing import Any

from hpo.records.keywords import BudgetKeywords, StudyKeywords, settings_in
from searchspaces.errors import UsageError, unknown
from searchspaces.parameters import Categorical, Float, Int, Ordinal, Simplex
from searchspaces.space import Space

_SETTINGS = {name: s for name, s in settings_in(StudyKeywords).items() if s.metavar or s.kinds == (bool,)}
_KEYS: dict[str, tuple[type, ...]] = {name: setting.kinds for name, setting in _SETTINGS.items()} | {
    "objectives": (list, str),
    "strategies": (list, str),
    "command": (list,),
    "seed": (int,),
    "seeds": (int, str),
    "data": (str,),
    "set": (dict,),
    "space": (dict, str),
}
_ALIASES = {setting.flag: name for name, setting in _SETTINGS.items() if setting.flag}
_ALIASES |= {"objective": "objectives", "strategy": "strategies", "options": "set"}
_TYPE_NAMES = {
    list: "a list of names",
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    dict: "a table",
    bool: "true or false",
}
_PARAMETERS = {kind.__name__.lower(): kind for kind in (Float, Int, Categorical, Ordinal, Simplex)}
_PARAMETER_KEYS = ("type", "low", "high", "log", "step", "choices", "weights", "default", "when")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path} as TOML in UTF-8: {error}.") from None


def read_space(path: Path) -> Space:
    """Read a space that has a key for each parameter, at the top of the file or in its table `space`."""
    document = _read(path)
    inner = next((value for key, value in document.items() if key.lower() == "space"), None)
    wrapped = isinstance(inner, dict) and not inner.keys() <= set(_PARAMETER_KEYS)
    parameters = {}
    for name, entry in (inner if wrapped and inner else document).items():
        try:
            parameters[name] = _parameter(entry)
        except UsageError as error:
            raise UsageError(f"In {path}, the parameter {name!r}: {error}") from None
    return Space(parameters)


def _parameter(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return Categorical(entry if isinstance(entry, list) else [entry])
    arguments = {key.lower(): value for key, value in entry.items()}
    for key in arguments.keys() - _PARAMETER_KEYS:
        raise unknown("key", key, _PARAMETER_KEYS)
    condition = arguments.pop("when", None)
    kind = str(arguments.pop("type", None) or _implied_type(arguments)).lower()
    if kind not in _PARAMETERS:
        raise unknown("type", kind, _PARAMETERS)
    if not isinstance(arguments.get("log", False), bool) or not isinstance(condition, dict | None):
        raise UsageError('log is true or false, and when is a table, such as {solver = "sgd"}.')
    try:
        parameter = _PARAMETERS[kind](**arguments)
    except TypeError:
        needs = {"categorical": "choices", "ordinal": "choices", "simplex": "weights"}.get(kind, "low and high")
        raise UsageError(f"The type {kind} takes {needs}, and this has {', '.join(arguments) or 'nothing'}.") from None
    return parameter.when(**condition) if condition else parameter


def _implied_type(arguments: dict[str, Any]) -> str:
    if "choices" in arguments or "weights" in arguments:
        return "categorical" if "choices" in arguments else "simplex"
    numbers = [arguments.get("low"), arguments.get("high"), arguments.get("step", 1)]
    if not all(type(number) is int for number in numbers):
        return "float"
    if numbers[:2] == [0, 1]:
        raise UsageError(
            'From 0 to 1 could mean two whole numbers or any fraction. Add type = "float" or type = "int".'
        )
    return "int"


def _read_settings(path: Path, arguments: Namespace) -> dict[str, Any]:
    """Read and validate a study file. Only the flags that `arguments` has are allowed as keys."""
    settings: dict[str, Any] = {}
    for written, value in _read(path).items():
        key = written.lower().replace("-", "_")
        key = _ALIASES.get(key, key)
        if key not in _KEYS or not hasattr(arguments, key):
            raise unknown(f"key in {path}:", written, [key for key in _KEYS if hasattr(arguments, key)])
        if key in settings:
            raise UsageError(f"{path} gives {key!r} twice.")
        names = value if isinstance(value, list) and key != "start" else []
        if type(value) not in _KEYS[key] or not all(isinstance(name, str) for name in names):
            wanted = " or ".join(_TYPE_NAMES[kind] for kind in _KEYS[key] if kind is not int or float not in _KEYS[key])
            raise UsageError(f"In {path}, {written!r} must be {wanted}, not {value!r}.")
        settings[key] = [value] if list in _KEYS[key] and not isinstance(value, list) else value
    return settings


def fill_from_file(arguments: Namespace, path: Path) -> None:
    """Give `arguments` the file's settings, wherever the command line has none of its own."""
    settings = _read_settings(path, arguments)
    if not (settings.get("objectives") or settings.get("command") or arguments.command):
        raise UsageError(f"{path} needs the key 'objectives', such as: objectives = [\"branin\"]; or a 'command'.")

    for name in ("out", "space"):  # the command line's paths are relative to where we are, and the file's to the file
        if given := getattr(arguments, name):
            setattr(arguments, name, Path(given).expanduser().absolute())
    if arguments.data and Path(arguments.data).exists():
        arguments.data = Path(arguments.data).absolute()
    if "goals" in settings:
        settings["goals"] = [f"{name}={direction}" for name, direction in settings["goals"].items()]
    if isinstance(settings.get("space"), dict):
        settings["space"] = path.name
    arguments.objectives = settings.pop("objectives", [])
    options = settings.pop("set", {})
    if "data" in settings:
        options["data"] = settings.pop("data")
    overridden = {text.partition("=")[0].strip() for text in arguments.set}
    if arguments.data:
        overridden.add("data")
    for name, value in options.items():
        if name not in overridden:
            arguments.set.append(f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}")
    if any(getattr(arguments, unit) is not None for unit in settings_in(BudgetKeywords)):
        settings = {key: value for key, value in settings.items() if key not in settings_in(BudgetKeywords)}
    for key, value in settings.items():
        if getattr(arguments, key) is None:
            setattr(arguments, key, value)
