"""A fitted HADT: plain arrays, and how they classify rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numba import types

from objectives.data.encode import Encoder
from objectives.formats.archive import require
from objectives.formats.parts import SavedFields, checked_indices
from objectives.model import Explainer, Model
from objectives.neural.architecture import Weights
from objectives.neural.layout import LANES, aligned, odd_blocks
from objectives.neural.model import checked_network
from objectives.neural.simd import array, fill, if_greater, kernel, load, multiply, store
from objectives.trees.forest import ForestModel

if TYPE_CHECKING:
    from objectives.formats.graph import Graph

_ROWS = 8192  # at a time
_LEAST_LOGIT = -40  # below the greatest; less would only feed denormals to the fusion network


@dataclass(frozen=True, eq=False)
class HadtModel(Model):
    """Each network is a dense layer, ReLU, and a dense layer that gives logits."""

    kind = "hadt"

    columns: tuple[int, ...]
    """The positions in the encoded row that `policy` reads."""
    policy: Weights
    forest: ForestModel
    fusion: Weights
    """It reads the policy's probabilities, then the forest's. With two classes its one logit is class 1's."""

    @property
    def size(self) -> int:
        return sum(array.size for layer in self.policy + self.fusion for array in layer) + self.forest.size

    def predict(self, x: np.ndarray, votes: np.ndarray | None = None) -> np.ndarray:
        """Probabilities (rows, classes) for encoded rows (rows, features). `votes` are the forest's, if known."""
        classes = len(self.policy[1][1])
        result = np.empty((len(x), classes), np.float32)
        for start in range(0, len(x), _ROWS):
            part = slice(start, start + _ROWS)
            branches = self.predict_policy(x[part]), self.forest.predict(x[part]) if votes is None else votes[part]
            if classes == 2:
                inputs = _columns([branch[:, 1] for branch in branches])
                logits = np.zeros((2, inputs.shape[1]), np.float32)
                _narrow_layers(inputs, self._binary_units, logits[1:])
                logits[1] += self.fusion[1][1]
            else:
                logits = _logits(self.fusion, _columns([*branches[0].T, *branches[1].T]))
            for column, values in enumerate(_softmax(logits)):
                result[part, column] = values[: len(branches[0])]
        return result

    def predict_policy(self, x: np.ndarray) -> np.ndarray:
        """The A3C branch's own probabilities."""
        result = np.empty((len(self.policy[1][1]), len(x)), np.float32)
        for start in range(0, len(x), _ROWS):
            rows = x[start : start + _ROWS]
            logits = _logits(self.policy, _columns([rows[:, column] for column in self.columns]))
            result[:, start : start + _ROWS] = _softmax(logits)[:, : len(rows)]
        return result.T

    def describe(self) -> dict[str, Any]:
        networks = {"columns": np.array(self.columns), "policy": self.policy, "fusion": self.fusion}
        return self.forest.describe() | networks

    @classmethod
    def rebuild(cls, saved: SavedFields, features: int, classes: int) -> Self:
        columns = checked_indices(saved["columns"], features)
        _, policy = checked_network(saved["policy"], [], len(columns), [classes])
        _, fusion = checked_network(saved["fusion"], [], 2 * classes, [1 if classes == 2 else classes])
        require(len(policy) == len(fusion) == 2, "a network of hadt does not have two layers")
        return cls(tuple(columns.tolist()), policy, ForestModel.rebuild(saved, features, classes), fusion)

    def add_to(self, graph: "Graph", x: str) -> str:
        policy = graph.dense(self.policy, graph.add("Gather", x, self.columns, axis=1))
        return graph.dense(self.fusion, graph.add("Concat", policy, self.forest.add_to(graph, x), axis=1))

    def explainer(self, encoder: Encoder, classes: Sequence[str]) -> Explainer:
        """It explains the trees' vote, which the fusion network can overrule."""
        return self.forest.explainer(encoder, classes)

    @cached_property
    def _binary_units(self) -> np.ndarray:
        """The fusion network for `_narrow_layers`: its inputs are 1 - p, p, 1 - q and q, so two will do."""
        (first, bias), (second, _) = self.fusion
        units = np.c_[first[:, 1::2] - first[:, ::2], first[:, ::2].sum(axis=1) + bias, second[0]]
        return np.ascontiguousarray(units)


def _columns(columns: list[np.ndarray]) -> np.ndarray:
    """An array (inputs, rows), with the rows padded to whole blocks."""
    padded = aligned(len(columns), odd_blocks(len(columns[0])))
    for target, column in zip(padded, columns, strict=True):
        target[: len(column)] = column
    return padded


def _logits(weights: Weights, x: np.ndarray) -> np.ndarray:
    """x (inputs, rows) -> (classes, rows)."""
    (first, first_bias), (second, second_bias) = weights
    y = np.empty((len(second), x.shape[1]), np.float32)
    _layers(x, first, first_bias, second, aligned(len(first), LANES), y)
    return y + second_bias[:, None]


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    with np.errstate(invalid="ignore"):
        odds = np.exp(np.maximum(logits - logits.max(axis=0), _LEAST_LOGIT))
    return odds / odds.sum(axis=0)


@kernel(array(2), array(2), array(1), array(2), array(2), array(2))
def _layers(
    x: np.ndarray, first: np.ndarray, bias: np.ndarray, second: np.ndarray, hidden: np.ndarray, y: np.ndarray
) -> None:
    """y (outputs, rows) = second @ relu(first @ x + bias), for rows in whole blocks. `hidden` (units, 16) is scratch.

    This is the dense layers' product with rows in the lanes. With units there, as in training, a few inputs
    and a few outputs would each be padded to 16.
    """
    for start in range(0, x.shape[1], LANES):
        multiply(first, x[:, start:], hidden, False)
        for unit in range(len(hidden)):
            value = load(hidden, (unit,)) + fill(bias[unit])
            store(hidden, (unit,), if_greater(fill(0), value, fill(0), value))
        multiply(second, hidden, y[:, start:], False)


@kernel(array(2), types.float32[:, ::1], array(2))
def _narrow_layers(x: np.ndarray, units: np.ndarray, y: np.ndarray) -> None:
    """`_layers` in registers, for two inputs and one output. A unit has two weights, its bias and its weight out."""
    for start in range(0, x.shape[1], LANES):
        p = load(x, (0, start))
        q = load(x, (1, start))
        total = fill(0)
        for i in range(len(units)):
            value = p * fill(units[i, 0]) + q * fill(units[i, 1]) + fill(units[i, 2])
            total = total + if_greater(fill(0), value, fill(0), value) * fill(units[i, 3])
        store(y, (0, start), total)
