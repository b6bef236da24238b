"""The largest tables that are accepted. A table is held in memory while it is prepared."""

from searchspaces.errors import UsageError

LIMITS = {
    "bytes": 16 * 2**30,
    "bytes in one row": 2**24,
    "rows": 50_000_000,
    "columns": 10_000,
    "cells": 2_000_000_000,
    "classes": 1_000,
}


def check(what: str, count: int, unit: str, fix: str = "Use a part of the table.") -> None:
    if count > LIMITS[unit]:
        raise UsageError(f"{what} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. {fix}")


def check_shape(what: str, rows: int, columns: int) -> None:
    check(what, columns, "columns")
    check(what, rows, "rows")
    check(what, rows * columns, "cells")
