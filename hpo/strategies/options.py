"""Checks of a strategy's counts, which size its memory."""

import math

from searchspaces.checks import whole_number

MAX_COUNT = 100_000


def count(name: str, value: int, low: int = 1, high: int = MAX_COUNT) -> int:
    return whole_number(name, value, low, high)


def limit(name: str, value: int | None, default: float = math.inf) -> float:
    """The count at which to stop: `value` if it is given, else `default`."""
    return default if value is None else count(name, value)
