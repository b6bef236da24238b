"""Tables in memory, as Polars DataFrames."""

from typing import Any

import numpy as np
import polars as pl

from objectives.data import limits
from objectives.data.names import unique_names
from searchspaces.errors import UsageError


def as_frame(table: Any) -> pl.DataFrame:
    """A pandas or Polars DataFrame, a mapping of columns, a 2-D array or `(x, y)`, as a Polars DataFrame."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        if not table.collect_schema():
            raise UsageError("The table has no columns and no rows.")
        return table.lazy().collect()
    if isinstance(table, tuple) and len(table) == 2:
        x, y = as_frame(table[0]), np.asarray(table[1])
        if y.shape not in ((x.height,), (x.height, 1)):
            raise UsageError(f"There are {x.height:,} rows, but labels of shape {y.shape}. Give one a row.")
        return x.with_columns(_series(unique_names([*x.columns, "target"])[-1], y.ravel()))
    if hasattr(table, "items"):
        names = [str(name) for name, _ in table.items()]
        columns = [values for _, values in table.items()]
    else:
        array = table.toarray() if hasattr(table, "toarray") else table
        array = array if isinstance(array, np.ndarray) else np.array(array, dtype=object)
        columns = list(array.T) if array.ndim == 2 else []
        names = [str(position) for position in range(len(columns))]
    shapes = {np.shape(column) for column in columns}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise UsageError(
            f"This {type(table).__name__} is not a table of rows and columns. "
            "Give a data set's name, a path, a DataFrame, a 2-D array or a pair (x, y)."
        )
    limits.check_shape("The table", len(columns[0]), len(columns))
    return pl.DataFrame([_series(name, values) for name, values in zip(unique_names(names), columns, strict=True)])


def _series(name: str, values: Any) -> pl.Series:
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return pl.Series(name, array)
    if array.dtype.kind == "m":
        return pl.Series(name, array / np.timedelta64(1, "s"))
    cells = array.astype(str) if array.dtype.kind in "SM" else array
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
