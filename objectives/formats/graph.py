"""An ONNX graph under construction."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
INPUT = "features"


class Graph:
    """Values are known by name. The graph's one input, the encoded rows, is `INPUT`."""

    def __init__(self, features: int, classes: int) -> None:
        self.features = features
        self.classes = classes
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its result. An input that is not a name is a constant."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        result = f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def dense(self, weights: Sequence[tuple[np.ndarray, np.ndarray]], x: str) -> str:
        """Layers with ReLU between them, and the softmax. A single logit is class 1's."""
        for number, layer in enumerate(weights):
            x = self.add("Gemm", self.add("Relu", x) if number else x, *layer, transB=1)
        return self.add("Softmax", self.add("Pad", x, [0, 1, 0, 0]) if len(layer[1]) == 1 else x)

    def decide(self, probabilities: str, threshold: float) -> str:
        """Each row's class code, by the rule of `metrics.decide`."""
        attacks = self.add("Slice", probabilities, [1], [self.classes], [1])
        alarm = self.add("Greater", self.add("ReduceSum", attacks, [1], keepdims=0), threshold)
        likeliest = self.add("Add", self.add("ArgMax", attacks, axis=1, keepdims=0), 1)
        return self.add("Where", alarm, likeliest, 0)

    def finish(self, probabilities: str, prediction: str | None, metadata: Mapping[str, str]) -> ModelProto:
        """The model whose outputs are these values."""
        outputs = [self._output(probabilities, "probabilities", TensorProto.FLOAT, ["rows", self.classes])]
        if prediction:
            outputs.append(self._output(prediction, "prediction", TensorProto.INT64, ["rows"]))
        source = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", self.features])
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            helper.make_graph(self._nodes, "detector", [source], outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in domains],
            ir_version=IR_VERSION,
            producer_name="hpo-arena",
        )
        helper.set_model_props(model, dict(metadata))
        return model

    def _output(self, value: str, name: str, kind: int, shape: list[Any]) -> Any:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        return helper.make_tensor_value_info(name, kind, shape)

    def _constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
