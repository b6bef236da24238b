"""Checks of the numbers that users give: settings, options and parameters."""

import math
from numbers import Real
from typing import Any

from searchspaces.errors import UsageError

_LARGEST_EXACT_FLOAT = 2**53


def whole_number(name: str, value: Any, least: int = 1, most: int = _LARGEST_EXACT_FLOAT) -> int:
    """Return `value` as an int. Raise `UsageError` unless it is a whole number from `least` to `most`."""
    if not _is_number(value) or not least <= value <= most or value % 1:
        unlimited = most == _LARGEST_EXACT_FLOAT and not (_is_number(value) and value > most)
        wanted = f"{least} or more" if unlimited else f"from {least} to {most:,}"
        raise UsageError(f"{name} must be a whole number, {wanted}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float. Raise `UsageError` unless it is a number from `low` to `high`."""
    return _checked(name, value, _is_number(value) and low <= value <= high, f"from {low:g} to {high:g}")


def below(name: str, value: Any, limit: float = math.inf) -> float:
    """Return `value` as a float. Raise `UsageError` unless it is at least 0 and below `limit`."""
    wanted = f"at least 0 and below {limit:g}" if limit < math.inf else "finite and not negative"
    return _checked(name, value, _is_number(value) and 0 <= value < limit, wanted)


def positive(name: str, value: Any) -> float:
    """Return `value` as a float. Raise `UsageError` unless it is finite and above 0."""
    return _checked(name, value, _is_number(value) and 0 < value < math.inf, "above 0")


def _checked(name: str, value: Any, is_valid: bool, wanted: str) -> float:
    if not is_valid:
        raise UsageError(f"{name} must be a number, {wanted}, not {value!r}.")
    return float(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
