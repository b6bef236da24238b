"""Checks of a strategy's options."""

import math
from numbers import Integral, Real

from searchspaces.errors import UsageError

MAX_COUNT = 100_000


def count(name: str, value: int, low: int = 1, high: int = MAX_COUNT) -> int:
    """`value`, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= value <= high:
        raise UsageError(f"Option {name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def number(name: str, value: float, low: float, high: float) -> float:
    """`value`, if it is a number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:
        raise UsageError(f"Option {name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def limit(name: str, value: int | None, default: float = math.inf) -> float:
    """The count at which to stop: `value` if it is given, else `default`."""
    return default if value is None else count(name, value)
