"""Errors that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class UsageError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix.

    Example:
        >>> import hpo
        >>> try:
        ...     hpo.Int(5, 1)
        ... except hpo.UsageError as error:
        ...     print(error)
        Int(low=5, high=1, log=False, step=1): low is above high. Swap them.
    """


class Interruption(UsageError):
    """A fault of the machine, such as a full disk. Once it is fixed, the work can be resumed."""


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """Return the error for a name that is not among `known`. It suggests the nearest one."""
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
