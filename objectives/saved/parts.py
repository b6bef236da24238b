"""Every kind of model as a few parts (layers, trees, columns), and back.

The compiled kernels check no index, so a model is rebuilt only from parts whose every shape and index fits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from objectives.cnn_dt.convolutions import LAYERS, Convolutions, output_size
from objectives.cnn_dt.model import CnnDtModel
from objectives.hadt.model import HadtModel
from objectives.neural.architecture import Architecture, Conv, Dense, Weights
from objectives.neural.model import NetworkModel
from objectives.saved.archive import require
from objectives.table import Model
from objectives.trees.boosted import Boosted
from objectives.trees.forest import Forest
from objectives.trees.tree import LEAF, Tree

_MOST_PADDING = 2**14  # zeros after a row; the widest kernels and pools that can be trained need a third of it

Part = Mapping[str, Any]


def describe(model: Model) -> dict[str, Any]:
    """`model` as plain values and arrays."""
    match model:
        case NetworkModel(architecture, weights, columns):
            pools = [conv.pool for conv in architecture.convs]
            return {"kind": "network", "columns": columns, "layers": weights, "pools": pools}
        case Forest(trees):
            return {"kind": "forest", "trees": _joined(trees)}
        case Boosted(trees, values, targets, bias):
            leaves = {"values": np.concatenate(values), "targets": targets, "bias": bias}
            return {"kind": "boosted", "trees": _joined(trees), **leaves}
        case CnnDtModel(convolutions, pooling, tree):
            layers = list(zip(convolutions.kernels, convolutions.biases, strict=True))
            return {"kind": "cnn-dt", "layers": layers, "pooling": np.array(pooling), "trees": _joined([tree])}
        case HadtModel(columns, policy, forest, fusion):
            networks = {"columns": np.array(columns), "policy": policy, "fusion": fusion}
            return {"kind": "hadt", "trees": _joined(forest.trees), **networks}
    raise TypeError(f"There is no saved form of a {type(model).__name__}.")


def rebuild(saved: Part, features: int, classes: int) -> Model:
    """The model that `describe` gave, for encoded rows of `features` numbers."""
    outputs = (1, 2) if classes == 2 else (classes,)
    match saved["kind"]:
        case "network":
            columns = None if saved["columns"] is None else _indices(saved["columns"], features)
            inputs = features if columns is None else len(columns)
            return replace(_network(saved["layers"], saved["pools"], inputs, outputs), columns=columns)
        case "forest":
            return Forest(_trees(saved["trees"], features, classes))
        case "boosted":
            trees = _trees(saved["trees"], features, 1)
            ends = np.cumsum([len(tree.left) for tree in trees])
            values = np.split(_array(saved["values"], np.float64, ends[-1]), ends[:-1])
            targets = _indices(saved["targets"], classes, len(trees))
            return Boosted(trees, values, targets, _array(saved["bias"], np.float64, classes))
        case "cnn-dt":
            kernels, biases = map(list, zip(*_weights(saved["layers"], LAYERS), strict=True))
            (tree,) = _trees(saved["trees"], output_size(features), classes)
            pooling = tuple(_array(saved["pooling"], np.float64, 3).tolist())
            return CnnDtModel(Convolutions(features, kernels, biases), pooling, tree)
        case "hadt":
            columns = _indices(saved["columns"], features)
            policy = _network(saved["policy"], [], len(columns), [classes]).weights
            fusion = _network(saved["fusion"], [], 2 * classes, outputs[:1]).weights
            require(len(policy) == len(fusion) == 2, "a network of hadt does not have two layers")
            return HadtModel(tuple(columns.tolist()), policy, Forest(_trees(saved["trees"], features, classes)), fusion)
    raise ValueError(f"{saved['kind']!r} is no kind of model")


def _array(saved: np.ndarray, dtype: type, *shape: int) -> np.ndarray:
    require(saved.shape == shape and saved.size, f"an array has the shape {saved.shape}, not {shape}")
    with np.errstate(over="ignore"):
        array: np.ndarray = saved.astype(dtype, order="C", casting="same_kind")
    require(np.isfinite(array).all(), "a number is not finite")
    return array


def _indices(saved: np.ndarray, limit: int, count: int | None = None, least: int = 0) -> np.ndarray:
    indices = _array(saved, np.intp, len(saved) if count is None else count)
    require(least <= indices.min() and indices.max() < limit, "an index is out of range")
    return indices


def _weights(layers: Sequence[Any], shapes: Sequence[tuple[int, ...]]) -> Weights:
    return [
        (_array(weight, np.float32, *shape), _array(bias, np.float32, shape[0]))
        for (weight, bias), shape in zip(layers, shapes, strict=True)
    ]


def _network(layers: Sequence[Any], pools: Sequence[int], inputs: int, outputs: Sequence[int]) -> NetworkModel:
    """The first layers, one for each of the `pools`, are convolutions."""
    require(all(type(pool) is int and pool > 0 for pool in pools), "a pool's size is not a count")
    *hidden, last = (weight.shape for weight, _ in layers)
    convs = tuple(Conv(hidden[i][0], hidden[i][2], pool) for i, pool in enumerate(pools))
    architecture = Architecture(inputs, convs, tuple(Dense(shape[0]) for shape in hidden[len(pools) :]), last[0])
    require(architecture.length - inputs <= _MOST_PADDING, "the convolutions are far wider than a row")
    require(architecture.outputs in outputs, "a network's outputs are not the classes")
    return NetworkModel(architecture, _weights(layers, architecture.weight_shapes()))


def _joined(trees: Sequence[Tree]) -> dict[str, np.ndarray]:
    """The trees' nodes end to end. `right` is left out, as it is always `left + 1`."""
    types = dict[str, Any](feature=np.int32, threshold=np.float32, left=np.int32, counts=trees[0].counts.dtype)
    nodes = {name: np.concatenate([getattr(tree, name) for tree in trees], dtype=kind) for name, kind in types.items()}
    return {"sizes": np.array([len(tree.left) for tree in trees]), **nodes}


def _trees(saved: Part, features: int, classes: int) -> tuple[Tree, ...]:
    nodes = len(saved["left"])
    sizes = _indices(saved["sizes"], nodes + 1, least=1)
    require(sizes.sum() == nodes, "the trees' sizes do not add up")
    counts = _array(saved["counts"], np.float32 if saved["counts"].dtype == np.float32 else np.float64, nodes, classes)
    require(counts.min() >= 0 and counts.sum(axis=1).all(), "a node has no training rows")
    arrays = (
        _indices(saved["feature"], features, nodes, LEAF),
        _array(saved["threshold"], np.float32, nodes),
        _indices(saved["left"], nodes, nodes, LEAF),
        counts,
    )
    return tuple(map(_tree, *(np.split(array, np.cumsum(sizes)[:-1]) for array in arrays)))


def _tree(feature: np.ndarray, threshold: np.ndarray, left: np.ndarray, counts: np.ndarray) -> Tree:
    inner = left != LEAF
    # Every node but the root is the child of exactly one, which comes before it: so each walk ends at a leaf.
    paired = len(left) % 2 and np.array_equal(np.sort(left[inner]), np.arange(1, len(left), 2))
    require(paired and (left[inner] > np.flatnonzero(inner)).all(), "the nodes do not form a tree")
    require(np.array_equal(feature != LEAF, inner), "a split has no feature, or a leaf has one")
    return Tree(feature, threshold, left, np.where(inner, left + 1, LEAF), counts)
