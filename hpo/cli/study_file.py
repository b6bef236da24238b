"""A study as a TOML file, whose keys are the command line's flags."""

import tomllib
from argparse import Namespace
from pathlib import Path
from typing import Any

from searchspaces.errors import UsageError, unknown

_NUMBER, _DURATION = (int, float), (int, float, str)
_KEYS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["objectives", "strategies", "limits"], (list, str)),
    **dict.fromkeys(["seeds", "trials", "steps", "workers", "parallel", "threads", "plateau"], (int,)),
    **dict.fromkeys(["time", "trial_timeout"], _DURATION),
    **dict.fromkeys(["data", "cluster", "out"], (str,)),
    **dict.fromkeys(["cost", "target"], _NUMBER),
    **dict.fromkeys(["set", "goals"], (dict,)),
    "start": (list, str, dict),
}
_ALIASES = {"objective": "objectives", "strategy": "strategies", "options": "set", "limit": "limits", "goal": "goals"}
_WORDS = {list: "a list of names", str: "text in quotes", int: "a whole number", float: "a number", dict: "a table"}


def fill_from_file(arguments: Namespace, path: Path) -> None:
    """Give `arguments` the file's settings, wherever the command line has none of its own."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path} as TOML in UTF-8: {error}.") from None
    settings: dict[str, Any] = {}
    for written, value in document.items():
        key = written.lower().replace("-", "_")
        key = _ALIASES.get(key, key)
        if key not in _KEYS:
            raise unknown(f"key in {path}:", written, _KEYS)
        if key in settings:
            raise UsageError(f"{path} gives {key!r} twice.")
        names = value if isinstance(value, list) and key != "start" else []
        if type(value) not in _KEYS[key] or not all(isinstance(name, str) for name in names):
            wanted = " or ".join(_WORDS[kind] for kind in _KEYS[key] if kind is not int or float not in _KEYS[key])
            raise UsageError(f"In {path}, {written!r} must be {wanted}, not {value!r}.")
        settings[key] = [value] if list in _KEYS[key] and not isinstance(value, list) else value
    if not settings.get("objectives"):
        raise UsageError(f"{path} needs the key 'objectives', such as: objectives = [\"branin\"]")

    if arguments.out:  # the command line's paths are relative to where we are, and the file's to the file
        arguments.out = Path(arguments.out).expanduser().absolute()
    if arguments.data and Path(arguments.data).exists():
        arguments.data = Path(arguments.data).absolute()
    if "goals" in settings:
        settings["goals"] = [f"{name}={direction}" for name, direction in settings["goals"].items()]
    arguments.objectives = settings.pop("objectives")
    options = settings.pop("set", {}) | ({"data": settings.pop("data")} if "data" in settings else {})
    overridden = {text.partition("=")[0].strip() for text in arguments.set} | ({"data"} if arguments.data else set())
    for name, value in options.items():
        if name not in overridden:
            arguments.set.append(f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}")
    if any(getattr(arguments, unit) is not None for unit in ("trials", "steps", "cost")):
        settings = {key: value for key, value in settings.items() if key not in ("trials", "steps", "cost")}
    for key, value in settings.items():
        if getattr(arguments, key) is None:
            setattr(arguments, key, value)
