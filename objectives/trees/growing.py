"""Growing a CART tree (Gini) on binned features."""

import numpy as np

from objectives.neural.compiler import compiled
from objectives.trees.bins import BINS
from objectives.trees.tree import LEAF, FittedTree


def grow(
    bins: np.ndarray,
    edges: np.ndarray,
    y: np.ndarray,
    copies: np.ndarray,
    classes: int,
    depth: int,
    class_weights: np.ndarray | None = None,
) -> FittedTree:
    """The tree for bins (features, rows). A row has the label `y`, and counts `copies` times its class's weight."""
    weights = np.ones(classes) if class_weights is None else class_weights
    nodes: list[tuple[int, np.float32, int, int, np.ndarray]] = []
    level = [(np.arange(len(y), dtype=np.uint32), np.arange(len(bins)))]
    while level:
        below: list[tuple[np.ndarray, np.ndarray]] = []
        first_child = len(nodes) + len(level)
        for rows, features in level:
            counts = np.bincount(y[rows], copies[rows], classes) * weights
            feature = LEAF
            present = counts > 0
            if depth and present.sum() > 1:
                labels = (np.cumsum(present) - 1).astype(np.uint32)[y[rows]]
                feature, low, high, features = _best_split(
                    bins, features, rows, labels, copies[rows], weights[present], counts[present]
                )
            if feature == LEAF:
                nodes.append((LEAF, np.float32(0), LEAF, LEAF, counts))
                continue
            child = first_child + len(below)
            goes_left = bins[feature, rows] <= low
            nodes.append((feature, (edges[feature, low] + edges[feature, high - 1]) / 2, child, child + 1, counts))
            below += [(rows[goes_left], features), (rows[~goes_left], features)]
        level = below
        depth = depth - 1
    return FittedTree(*map(np.array, zip(*nodes, strict=True)))


@compiled(error_model="numpy")
def _best_split(
    bins: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    copies: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
) -> tuple[int, int, int, np.ndarray]:
    """The best feature, or `LEAF`; the occupied bins on either side of its cut; the features that still vary.

    `labels` and `copies` go with `rows`; `weights` and the weighted `totals` go with the classes.
    Of equally good cuts, the one across the most empty bins wins.
    """
    classes = len(totals)
    total = totals.sum()
    histogram = np.zeros((classes, BINS), np.int32)
    left = np.zeros(classes)
    sizes = np.zeros(BINS)
    varies = np.zeros(len(features), np.bool_)
    best = 0.0
    best_feature = LEAF
    best_low = 0
    best_high = 0
    for index, feature in enumerate(features):
        column = bins[feature]
        histogram[:] = 0
        left[:] = 0
        sizes[:] = 0
        for i in range(len(rows)):
            histogram[labels[i], column[rows[i]]] += copies[i]
        for label in range(classes):
            for high in range(BINS):
                sizes[high] += histogram[label, high] * weights[label]
        size = 0.0
        low = 0
        for high in range(BINS):
            if not sizes[high]:
                continue
            left_squares = right_squares = 0.0
            for label in range(classes):
                left_squares += left[label] ** 2
                right_squares += (totals[label] - left[label]) ** 2
                left[label] += histogram[label, high] * weights[label]
            if size:
                varies[index] = True
                purity = left_squares / size + right_squares / (total - size)  # rows less their Gini impurity
                if purity > best or (purity == best and high - low > best_high - best_low):
                    best = purity
                    best_feature = feature
                    best_low = low
                    best_high = high
            size += sizes[high]
            low = high
    return best_feature, best_low, best_high, features[varies]


def cut(tree: FittedTree, depth: int) -> FittedTree:
    """The tree that growing would have given, had it stopped at `depth`. Nodes must be numbered level by level."""
    size = 1
    for _ in range(depth):
        size = max(size, int(tree.right[:size].max()) + 1)
    inner = (tree.left[:size] != LEAF) & (tree.left[:size] < size)
    feature, left, right = (np.where(inner, array[:size], LEAF) for array in (tree.feature, tree.left, tree.right))
    return FittedTree(feature, tree.threshold[:size] * inner, left, right, tree.counts[:size])
