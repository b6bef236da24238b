"""Detecting columns that hold the time of a row. Attacks come in bursts, so a model would learn when they ran."""

import re

import numpy as np

from objectives.data.names import is_quantity_name, words_in_name

_MONTH = (
    r"(jan(uary?|vier)?|feb(ruary?)?|mar(ch|s)?|märz?|apr(il)?|avril|ma[yi]|ju(n[ei]?|l[yi]?|in|illet)|aug(ust)?|août"
    r"|f[eé]vrier|(sept?|o[ck]t|nov|d[eé][cz])((em|o)(ber|bre))?|enero|febrero|marzo|abril|mayo|ju[nl]io|agosto)\.?"
)
_TEXT = re.compile(
    r"(?<![\d:.])("
    r"[012]?\d:[0-5]\d(:[0-6]\d([.,]\d+)?)?(?![\d:])"  # 14:05 and 14:05:59.25
    r"|(19|20)\d\d([-/._ ]|年)[01]?\d([-/._ ]|月)[0-3]?\d(?![\d])"  # 2024-03-31
    r"|[0-3]?\d(?P<mark>[-/.]) ?[0-3]?\d(?P=mark) ?(19|20)\d\d(?!\d)"  # 31.3.2024 and 3/31/2024
    r"|([0-3]?\d/[0-3]?\d/|[0-3]\d[-.][0-3]\d[-.])\d\d(?![\d.])"  # 3/31/24 and 31.03.24
    r"|(19|20)\d\d[01]\d[0-3]\d[T_ -][012]\d"  # 20240331T14
    r"|^((19|20)\d\d([-/][01]\d|-?W[0-5]\d(-\d)?|[- ]?Q[1-4])|[01]?\d/(19|20)\d\d)$"  # 2024-03 and 2024-W13
    rf"|\d\d?(st|nd|rd|th|\.| de)?[-/ ]?{_MONTH}(?![a-z])|\b{_MONTH}[-/ ]+\d\d?(\d\d)?(?!\d)"  # 31 March and Mar 31
    r"|^[0-3]?\d\.?[- ][^\W\d_]{3,12}\.?,?[- ](19|20)\d\d\b"  # A month's name in any language
    r")",
    re.IGNORECASE,
)

_DATE_WORD = re.compile(r"\w*(timestamp|datetime|datum|stempel)|date|epoch|unix|utc|seen|created|fecha|дата|jd|mjd")
_TIME_WORD = re.compile(r"(start|end|event|log|up|s|l|rel)?time|ts|clock|elapsed|since|zeit|tiempo|hora|temps|время")
_UNIT_WORD = re.compile(
    r"t|[mun]?s|[mun]?secs?|(milli|micro|nano)(s|seconds?)|seconds?|min(utes?)?|h|hours?|days?|weeks?"
    r"|when|stamp|moment|at|captured|recorded|logged|observed|measured"
)
_COUNTER_WORD = re.compile(r"ticks?|steps?|sample|rel|relative|offset")
"""These name a clock as often as a measurement, so a value in the range of dates is no sign by itself."""
_DURATION_WORD = re.compile(r"response|reaction|wait\w*|lap|finish\w*|race|travel|delivery|cpu|run\w*|spent|delta|mean")
_EDGES = {"start", "end", "first", "last", "begin", "at", "on"}

# The years 1990 to 2060 as Unix seconds down to nanoseconds, as Windows' and .NET's ticks, and as Julian days.
_LARGE_RANGES = [(6.3e8 * unit, 2.9e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_LARGE_RANGES += [(1.22e17, 1.45e17), (6.27e17, 6.5e17), (2_447_892, 2_473_460)]
# The same years as a spreadsheet's days, and as Unix days, hours and minutes. Many prices lie in these too.
_SMALL_RANGES = [(32_874, 62_000), *((7305 * unit, 32_872 * unit) for unit in (1, 24, 24 * 60))]


def is_time_text(cell: str) -> bool:
    return len(cell) < 60 and bool(_TEXT.search(cell))


def is_time_column(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers is a date or a clock. Ordinary-looking numbers need a clearer name."""
    sample = values[:: len(values) // 2000 + 1].astype(np.float64)
    sample = np.sort(sample[sample > 0])  # 0 and -1 often stand for no time.
    if not len(sample) or is_quantity_name(name):
        return False
    words = words_in_name(name)
    has_date_name = any(map(_DATE_WORD.fullmatch, words))
    has_time_name = has_date_name or any(map(_TIME_WORD.fullmatch, words)) or _all_in(words, _EDGES)
    has_time_name = has_time_name and not any(map(_DURATION_WORD.fullmatch, words))
    has_unit_name = bool(words) and all(_UNIT_WORD.fullmatch(word) or _COUNTER_WORD.fullmatch(word) for word in words)
    least, most = sample[len(sample) // 50], sample[-1 - len(sample) // 50]
    if any(start <= least < most <= end for start, end in _LARGE_RANGES):
        return has_time_name or has_unit_name or bool((1 + 1e-9) * least < most < 1.25 * least) or _is_ordered(values)
    if any(start <= least <= most <= end for start, end in _LARGE_RANGES + _SMALL_RANGES):
        is_narrow = most < 1.1 * least
        names_unit = has_unit_name and any(map(_UNIT_WORD.fullmatch, words))
        if has_date_name or (is_narrow and (has_time_name or names_unit or (least < most and _is_ordered(values)))):
            return True
    if _is_calendar(sample, has_time_name):
        return True
    if not (has_time_name or has_unit_name) or len(different := np.unique(sample)) < 10:
        return False
    if _is_ordered(values):
        return True
    is_clock = (sample % 100 < 60).all() and (sample // 100 % 100 < 60).all() and 10_000 <= most < 240_000
    is_stamp = bool(re.search(r"stamp|stempel|relative|^ts$", name, re.IGNORECASE))
    return has_time_name and (is_stamp or (len(different) > 50 and bool(is_clock)) or _is_evenly_spaced(values))


def _all_in(words: list[str], vocabulary: set[str]) -> bool:
    return bool(words) and vocabulary.issuperset(words)


def _is_calendar(sample: np.ndarray, named: bool) -> bool:
    """Whether the numbers are such as 20240331 or 20240331140559; under a time's name, also 202403 or 240331."""
    digits = len(str(int(sample[0])))
    if digits not in (6, 8, 10, 12, 14, 17) or (digits == 6 and not named) or not (named or np.ptp(sample)):
        return False
    dates = [sample // 10 ** (digits - 8)] if digits > 6 else [sample * 100 + 1, sample + 20_000_000]
    for date in dates:
        year = date // 10_000
        month = date // 100 % 100
        day = date % 100
        if ((year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            return True
    return False


def _is_ordered(values: np.ndarray) -> bool:
    """Whether the rows are in the order of `values`, either way, but for a few restarts."""
    steps = np.diff(values[:100_000])
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(up + down >= 9 and min(up, down) <= 0.1 * (up + down))


def _is_evenly_spaced(values: np.ndarray) -> bool:
    """Whether the values, in whatever order they come, are those of a clock that was read at a steady rate."""
    gaps = np.diff(np.sort(values[~np.isnan(values)]))
    return bool(np.median(gaps) > 0 and np.isclose(gaps, np.median(gaps), rtol=0.1).mean() > 0.8)
