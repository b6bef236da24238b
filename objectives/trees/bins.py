"""Features as one-byte bins: a quarter of the memory, and a tree needs no sorting."""

import numpy as np

from objectives.neural.compiler import compiled

BINS = 256


def bin_edges(sample: np.ndarray) -> np.ndarray:
    """Ascending edges (features, 255), padded with infinity, for a sample (features, rows).

    A value's bin is the number of edges below it. With few distinct values, each has its own bin.
    """
    edges = np.full((len(sample), BINS - 1), np.inf, np.float32)
    for row, values in zip(edges, sample, strict=True):
        distinct = np.unique(values)
        # The last edge is the sample's maximum, so that rarer values beyond it stand apart.
        cuts = np.r_[(distinct[:-1] + distinct[1:]) / 2, distinct[-1]]
        if len(cuts) > len(row):
            # Steps are half by rank, which parts crowded values, and half by distance, which parts the tails.
            place = np.linspace(0, 1, len(cuts)) + (cuts - cuts[0]) / (cuts[-1] - cuts[0])
            cuts = cuts[np.unique(np.searchsorted(place, np.linspace(0, 2, len(row))))]
        row[: len(cuts)] = cuts
    return edges


@compiled()
def to_bins(x: np.ndarray, edges: np.ndarray, bins: np.ndarray, start: int) -> None:
    """Writes the bins of x (rows, features) to bins[:, start : start + rows]."""
    values = np.empty(len(x), np.float32)
    below = np.empty(len(x), np.uint32)
    for feature in range(len(edges)):
        own = edges[feature]
        out = bins[feature, start:]
        for row in range(len(x)):
            values[row] = x[row, feature]
            below[row] = 0
        # A binary search for all the rows in step, so that no comparison waits for the one before it.
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            probes = own[step - 1 :]
            for row in range(len(x)):
                below[row] += step * (probes[below[row]] < values[row])
        for row in range(len(x)):
            out[row] = below[row]
