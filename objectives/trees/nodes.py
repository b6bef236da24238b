"""Several trees' nodes end to end, as they are saved and exported."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from objectives.formats.archive import require
from objectives.formats.parts import SavedFields, checked_array, checked_indices
from objectives.trees.tree import LEAF, FittedTree

if TYPE_CHECKING:
    from objectives.formats.graph import Graph


def describe_trees(trees: Sequence[FittedTree]) -> dict[str, np.ndarray]:
    """`right` is left out, as it is always `left + 1`."""
    types: dict[str, Any] = {
        "feature": np.int32,
        "threshold": np.float32,
        "left": np.int32,
        "counts": trees[0].counts.dtype,
    }
    nodes = {name: np.concatenate([getattr(tree, name) for tree in trees], dtype=kind) for name, kind in types.items()}
    return {"sizes": np.array([len(tree.left) for tree in trees]), **nodes}


def rebuild_trees(saved: SavedFields, features: int, classes: int) -> tuple[FittedTree, ...]:
    nodes = len(saved["left"])
    sizes = checked_indices(saved["sizes"], nodes + 1, least=1)
    require(sizes.sum() == nodes, "the trees' sizes do not add up")
    precision = np.float32 if saved["counts"].dtype == np.float32 else np.float64
    counts = checked_array(saved["counts"], precision, nodes, classes)
    require(counts.min() >= 0 and counts.sum(axis=1).all(), "a node has no training rows")
    arrays = (
        checked_indices(saved["feature"], features, nodes, LEAF),
        checked_array(saved["threshold"], np.float32, nodes),
        checked_indices(saved["left"], nodes, nodes, LEAF),
        counts,
    )
    return tuple(map(_checked_tree, *(np.split(array, np.cumsum(sizes)[:-1]) for array in arrays)))


def _checked_tree(feature: np.ndarray, threshold: np.ndarray, left: np.ndarray, counts: np.ndarray) -> FittedTree:
    inner = left != LEAF
    # Every node but the root is the child of exactly one, which comes before it: so each walk ends at a leaf.
    paired = len(left) % 2 and np.array_equal(np.sort(left[inner]), np.arange(1, len(left), 2))
    require(paired and (left[inner] > np.flatnonzero(inner)).all(), "the nodes do not form a tree")
    require(np.array_equal(feature != LEAF, inner), "a split has no feature, or a leaf has one")
    return FittedTree(feature, threshold, left, np.where(inner, left + 1, LEAF), counts)


def add_trees(graph: "Graph", trees: Sequence[FittedTree], values: Sequence[np.ndarray], x: str) -> str:
    """Add the ONNX node that sums, over the trees, the leaf's `values` (nodes, classes)."""
    joined = describe_trees(trees)
    numbers = np.repeat(np.arange(len(trees)), joined["sizes"])
    ids = np.concatenate([np.arange(size) for size in joined["sizes"]])
    leaf = joined["left"] == LEAF
    weights = np.concatenate(values)
    kept = weights != 0
    kept[:, 0] |= ~kept.any(axis=1)  # every leaf needs a weight
    nodes, targets = np.nonzero(kept & leaf[:, None])
    return graph.add(
        "TreeEnsembleRegressor",
        x,
        domain="ai.onnx.ml",
        n_targets=graph.classes,
        nodes_treeids=numbers.tolist(),
        nodes_nodeids=ids.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=joined["feature"].clip(0).tolist(),
        nodes_values=joined["threshold"].tolist(),
        nodes_truenodeids=joined["left"].clip(0).tolist(),
        nodes_falsenodeids=(joined["left"] + 1).tolist(),
        target_treeids=numbers[nodes].tolist(),
        target_nodeids=ids[nodes].tolist(),
        target_ids=targets.tolist(),
        target_weights=weights[nodes, targets].tolist(),
    )
