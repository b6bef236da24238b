"""The column that the option `time` names, as numbers that put the rows in order."""

import numpy as np
import polars as pl

from objectives.data.cells import distinct_cells, parse_numbers
from searchspaces.errors import UsageError

_DATES = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d"]
_DAY_FIRST = ["%d %m %y", "%d %m %Y"]
_MONTH_FIRST = ["%m %d %y", "%m %d %Y"]
_CLOCK = (
    r"(?i)[T :]?\b(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)


def time_ranks(name: str, cells: pl.Series, decimal: str) -> np.ndarray:
    """For each cell, the position of its time among the column's different times."""
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        text = cells
        codes = np.arange(len(cells))
        readings = [cells.to_physical().cast(pl.Float64).to_numpy()]
    else:
        text, codes = distinct_cells(cells)
        readings = [parse_numbers(text, decimal)]
        if np.isnan(readings[0]).any():
            readings += _seconds(text)
    complete = [np.unique(times, return_inverse=True)[1] for times in readings if not np.isnan(times).any()]
    if not complete:
        unread = min((np.isnan(times)[codes] for times in readings), key=np.count_nonzero)
        example = text[int(codes[unread.argmax()])]
        raise UsageError(
            f"The time column {name!r} has no time in {unread.sum():,} rows, such as row {unread.argmax() + 1:,} "
            f"({example or 'empty'}). Give every row a number, or a time such as 2024-03-31 14:05:00."
        )
    if not np.array_equal(complete[0], complete[-1]):
        raise UsageError(
            f"In the time column {name!r}, dates such as {text[0]} could start with the day or with the month. "
            "Write them with the year first, as in 2024-03-31."
        )
    return complete[0][codes]


def _seconds(text: pl.Series) -> list[np.ndarray]:
    """Seconds since 1970, or NaN: once with the day before the month, and once with the month first."""
    cell = (
        pl.first()
        .str.replace(r"(\d)T(\d\d)(\d\d)(\d\d)", "${1} ${2}:${3}:${4}")
        .str.replace(r"(\d)T(\d)|(\d{4}):(\d\d:\d\d:)", "${1}${3} ${2}${4}")
    )
    clock = text.to_frame().select(cell.str.extract_groups(_CLOCK).struct.unnest())
    date = (
        cell.str.replace(_CLOCK, " ")
        .str.replace(r"(?i)^\W*(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace_all(r"[\W年月日]+", " ")
        .str.strip_chars()
        .str.replace(r"^([[:alpha:]]+ \d\d?)$", "${1} 2000")  # A system log has no year.
        .str.replace(r"^(\d{4} \d\d)$", "${1} 01")
    )
    dates = text.to_frame().select(date).to_series()
    dates = dates.set((dates == "") & clock["hour"].is_not_null(), "1970 01 01")

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "pm"))
    zone = (60 * part("zone_hour") + part("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = clock.select(60 * (60 * hour + part("minute") - zone) + part("second")).to_series().to_numpy()
    found, which = distinct_cells(dates)
    return [86_400 * _days(found, [*formats, *_DATES])[which] + seconds for formats in (_DAY_FIRST, _MONTH_FIRST)]


def _days(dates: pl.Series, formats: list[str]) -> np.ndarray:
    """Days since 1970 by the first format that gives a year from 1000 on, or NaN."""
    parsed = [pl.first().str.to_date(form, strict=False) for form in formats]
    days = pl.coalesce(pl.when(date.dt.year() >= 1000).then(date) for date in parsed)
    return dates.to_frame().select(days.to_physical().cast(pl.Float64)).to_series().to_numpy()
