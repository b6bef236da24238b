"""Errors that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class UsageError(ValueError):
    """A mistake the user can put right. The message names the cause and the fix."""


class Interruption(UsageError):
    """The machine is at fault, as with a full disk. Once that is put right, the work can go on."""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = sorted(known)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    return UsageError(f"Unknown {kind} {name!r}.{hint} {choices}")


def optional_module(name: str, extra: str) -> Any:
    """Import a library that only the optional `extra` installs."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs {error.name}, which comes with the optional extra {extra!r}. "
            f'In the hpo-arena folder, run: pip install ".[{extra}]"'
        ) from error
