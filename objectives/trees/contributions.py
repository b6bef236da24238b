"""What each column adds to a prediction, summed over all the trees.

Each split on a row's path changes the tree's expected output from the parent's to the child's, and that change is
credited to the split's column (Saabas's method). The changes and the base add up to the model's output exactly.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from objectives.data.encode import Encoder
from objectives.trees.tree import LEAF, FittedTree

if TYPE_CHECKING:
    import polars as pl

NAMED_COLUMNS = 5
"""An explanation's text names this many columns, and sums the others."""


def expected_values(tree: FittedTree, values: np.ndarray) -> np.ndarray:
    """For each node, the mean of the `values` of the leaves below it, over the training rows."""
    rows = tree.counts.sum(axis=1)
    totals = values * rows
    for node in np.flatnonzero(tree.left != LEAF)[::-1].tolist():
        totals[node] = totals[tree.left[node]] + totals[tree.right[node]]
    return totals / rows


def contribution_table(
    encoder: Encoder, subjects: Sequence[str], base: np.ndarray, totals: np.ndarray
) -> "pl.DataFrame":
    """The `explanation`, the `base` and each column's contribution, from the features' totals (rows, features).

    `subjects` says for each row what its numbers add up to.
    """
    import polars as pl

    owners = [feature.name if feature.kind == "number" else feature.columns[0] for feature in encoder.features]
    owners = [encoder.word_columns.get(owner, owner) for owner in owners]
    names = list(dict.fromkeys(owners))
    columns = np.zeros((len(names), len(base)))
    for owner, total in zip(owners, totals.T, strict=True):
        columns[names.index(owner)] += total
    largest = np.argsort(-np.abs(columns), axis=0, kind="stable")[:NAMED_COLUMNS]
    named = np.take_along_axis(columns, largest, axis=0)

    def rounded(values: np.ndarray) -> pl.Series:
        return (pl.Series(values).round(3) + 0.0).cast(pl.String)

    def term(values: np.ndarray, label: "pl.Series | str") -> pl.Expr:
        text = pl.Series([" + ", " - "]).gather((values < 0).astype(np.int8)) + rounded(np.abs(values))
        return pl.when(pl.Series(np.abs(values) >= 5e-4)).then(text + " (" + label + ")")

    terms = [term(values, pl.Series(names).gather(which)) for values, which in zip(named, largest, strict=True)]
    terms.append(term(columns.sum(axis=0) - named.sum(axis=0), "other columns"))
    total = pl.Series(subjects, dtype=pl.String) + ": " + rounded(base + columns.sum(axis=0))
    text = pl.concat_str(pl.lit(total + " = " + rounded(base) + " (base)"), *terms, ignore_nulls=True)
    numbers = [
        pl.Series(f"contribution_{name}", values, pl.Float32) for name, values in zip(names, columns, strict=True)
    ]
    return pl.select(text.alias("explanation"), pl.Series("base", base, pl.Float32), *numbers)
