"""A model as an ONNX graph, from encoded rows to probabilities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from objectives.cnn_dt.convolutions import grid
from objectives.cnn_dt.model import CnnDtModel
from objectives.hadt.model import HadtModel
from objectives.neural.architecture import Weights
from objectives.neural.model import NetworkModel
from objectives.table import Model
from objectives.trees.boosted import Boosted
from objectives.trees.forest import Forest
from objectives.trees.tree import LEAF, Tree

ML = "ai.onnx.ml"
OPSETS = {"": 17, ML: 3}
IR_VERSION = 8


def to_graph(model: Model, features: int, classes: int) -> ModelProto:
    graph = _Graph(classes)
    graph.nodes.append(helper.make_node("Identity", [graph.classify(model, "features")], ["probabilities"]))
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name, width in (("features", features), ("probabilities", classes))
    )
    domains = {node.domain for node in graph.nodes}
    return helper.make_model(
        helper.make_graph(graph.nodes, "detector", [source], [result], graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in domains],
        ir_version=IR_VERSION,
        producer_name="hpo-arena",
    )


class _Graph:
    """Each method adds the nodes that compute on the value named `x`, and returns the name of the result."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is not a name is a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [result := f"value_{len(self.nodes)}"], **attributes))
        return result

    def _constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def classify(self, model: Model, x: str) -> str:
        match model:
            case NetworkModel(architecture, weights, columns):
                x = x if columns is None else self.add("Gather", x, columns, axis=1)
                if convs := architecture.convs:
                    x = self.add("Pad", x, [0, 0, 0, architecture.length - architecture.features])
                    x = self.add("Unsqueeze", x, [1])
                for conv, layer in zip(convs, weights, strict=False):
                    x = self.add("Relu", self.add("Conv", x, *layer))
                    x = self.add("MaxPool", x, kernel_shape=[conv.pool], strides=[conv.pool])
                return self.dense(weights[len(convs) :], self.add("Flatten", x))
            case Forest(trees):
                shares = [tree.counts / tree.counts.sum(axis=1, keepdims=True) / len(trees) for tree in trees]
                return self.trees(trees, shares, x)
            case Boosted(trees, values, targets, bias):
                logits = [np.outer(own, np.arange(self.classes) == to) for own, to in zip(values, targets, strict=True)]
                return self.add("Softmax", self.add("Add", self.trees(trees, logits, x), bias))
            case CnnDtModel(tree=tree):
                return self.classify(Forest((tree,)), self.convolutions(model, x))
            case HadtModel(columns, policy, forest, fusion):
                branches = self.dense(policy, self.add("Gather", x, columns, axis=1)), self.classify(forest, x)
                return self.dense(fusion, self.add("Concat", *branches, axis=1))
        raise TypeError(f"There is no ONNX form of a {type(model).__name__}.")

    def dense(self, weights: Weights, x: str) -> str:
        """Layers with ReLU between them, and the softmax. A single logit is class 1's."""
        for number, layer in enumerate(weights):
            x = self.add("Gemm", self.add("Relu", x) if number else x, *layer, transB=1)
        return self.add("Softmax", self.add("Pad", x, [0, 1, 0, 0]) if len(layer[1]) == 1 else x)

    def trees(self, trees: Sequence[Tree], values: Sequence[np.ndarray], x: str) -> str:
        """The sum over the trees of the leaf's `values` (nodes, classes)."""
        numbers = np.repeat(np.arange(len(trees)), [len(tree.left) for tree in trees])
        ids = np.concatenate([np.arange(len(tree.left)) for tree in trees])
        feature, threshold, left, right = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "left", "right")
        )
        leaf, weights = left == LEAF, np.concatenate(values)
        kept = weights != 0
        kept[:, 0] |= ~kept.any(axis=1)  # every leaf needs a weight
        nodes, targets = np.nonzero(kept & leaf[:, None])
        return self.add(
            "TreeEnsembleRegressor",
            x,
            domain=ML,
            n_targets=self.classes,
            nodes_treeids=numbers.tolist(),
            nodes_nodeids=ids.tolist(),
            nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_featureids=feature.clip(0).tolist(),
            nodes_values=threshold.tolist(),
            nodes_truenodeids=left.clip(0).tolist(),
            nodes_falsenodeids=right.clip(0).tolist(),
            target_treeids=numbers[nodes].tolist(),
            target_nodeids=ids[nodes].tolist(),
            target_ids=targets.tolist(),
            target_weights=weights[nodes, targets].tolist(),
        )

    def convolutions(self, model: CnnDtModel, x: str) -> str:
        """What CNN-DT's tree reads."""
        convolutions = model.convolutions
        height, width = grid(convolutions.features)
        x = self.add("Pad", x, [0, 0, 0, height * width - convolutions.features])
        x = self.add("Reshape", x, [-1, 1, height, width])
        for number, (kernel, bias) in enumerate(zip(convolutions.kernels, convolutions.biases, strict=True)):
            if number:
                x = self.add("Pad", x, [0, 0, 0, 0, 0, 0, height % 2, width % 2], mode="edge")
                pools = [self.add(name, x, kernel_shape=[2, 2], strides=[2, 2]) for name in ("MaxPool", "AveragePool")]
                pools.append(self.add("GlobalMaxPool", x))
                x = self.add("Sum", *(self.add("Mul", *pair) for pair in zip(pools, model.pooling, strict=True)))
                height, width = math.ceil(height / 2), math.ceil(width / 2)
            size = kernel.shape[-1]
            x = self.add("Relu", self.add("Conv", x, kernel, bias, pads=[(size - 1) // 2] * 2 + [size // 2] * 2))
        return self.add("Flatten", self.add("Transpose", x, perm=[0, 2, 3, 1]))
