"""An architecture on the compiled kernels, with all its parameters in one flat array."""

import math
from typing import Any

import numpy as np

from objectives.neural.adam import Adam
from objectives.neural.architecture import Architecture, Dense, Weights
from objectives.neural.averaging import Samples, blend
from objectives.neural.dense import DenseLayer
from objectives.neural.layout import LANES, aligned, blocks, from_lanes, staggered, to_lanes
from objectives.neural.losses import cross_entropy

_LEAST_ROWS = 192  # prediction takes this many rows at a time, however small the training batch


class Network:
    """A network on the compiled kernels. A pickle holds its parameters and none of its buffers.

    To train on any loss, call `forward`, then `backward` with the loss's gradient by the outputs, and give
    `parameters` and `gradient` to an optimizer.

    Args:
        architecture: The layers.
        weights: Each layer's weight and bias, in torch's layout.
        batch_size: The most rows in a batch.

    Example:
        >>> import numpy as np
        >>> from objectives.neural.architecture import Architecture, Dense
        >>> from objectives.neural.network import Network
        >>> architecture = Architecture(4, (), (Dense(8),), 2)
        >>> network = Network(architecture, architecture.initial_weights(np.random.default_rng(0)), batch_size=16)
        >>> network.forward(np.ones((5, 4), np.float32)).shape
        (5, 2)
    """

    def __init__(self, architecture: Architecture, weights: Weights, batch_size: int) -> None:
        self._build(architecture, batch_size)
        for layer, (packed_weight, packed_bias), (weight, bias) in zip(
            self._layers, self._weights, weights, strict=True
        ):
            packed_weight[:] = layer.pack(weight)
            packed_bias[:] = to_lanes(bias, 0)

    def __getstate__(self) -> tuple[Architecture, int, np.ndarray]:
        return self.architecture, self.batch_size, self.parameters

    def __setstate__(self, state: tuple[Architecture, int, np.ndarray]) -> None:
        architecture, batch_size, parameters = state
        self._build(architecture, batch_size)
        self.parameters[:] = parameters

    def _build(self, architecture: Architecture, batch_size: int) -> None:
        self.architecture = architecture
        self.batch_size = batch_size
        rows = max(batch_size, _LEAST_ROWS)
        x, dx = staggered(rows, blocks(architecture.length) * LANES), None
        self._input = x[:, : architecture.features]
        self._layers: list[Any] = []
        for spec, before, after in architecture.layers():
            layer: Any
            # Imported here so that a dense network never waits for the convolutions to compile.
            if isinstance(spec, Dense):
                layer = DenseLayer(spec, before, x, dx)
            elif dx is None:
                from objectives.neural.first_conv import FirstConvLayer

                layer = FirstConvLayer(spec, after, x)
            else:
                from objectives.neural.conv import ConvLayer

                layer = ConvLayer(spec, before, after, x, dx, batch_size)
            self._layers.append(layer)
            x, dx = layer.y, layer.dy
        self._output, self._output_gradient = (
            buffer.reshape(rows, -1)[:, : architecture.outputs] for buffer in (layer.y, layer.dy)
        )
        size = sum(math.prod(layer.weight_shape) + layer.y.shape[1] * LANES for layer in self._layers)
        self.parameters = aligned(size)
        self.gradient = aligned(size)
        self._weights = self._split(self.parameters)
        self._gradients = self._split(self.gradient)

    def _split(self, flat: np.ndarray) -> Weights:
        views = []
        start = 0
        for layer in self._layers:
            middle = start + math.prod(layer.weight_shape)
            stop = middle + layer.y.shape[1] * LANES
            views.append((flat[start:middle].reshape(layer.weight_shape), flat[middle:stop].reshape(-1, LANES)))
            start = stop
        return views

    def unpack(self, flat: np.ndarray) -> Weights:
        """A copy of `parameters`, or of `gradient`, by layer and in torch's layout."""
        return [
            (layer.unpack(weight).copy(), from_lanes(bias, 0, layer.spec.width).copy())
            for layer, (weight, bias) in zip(self._layers, self._split(flat), strict=True)
        ]

    def weights(self) -> Weights:
        return self.unpack(self.parameters)

    def forward(self, x: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """One batch's outputs, valid until the next call. Dropout is on if `rng` is given."""
        self._input[: len(x)] = x
        for layer, (weight, bias) in zip(self._layers, self._weights, strict=True):
            layer.forward(len(x), weight, bias, rng)
        return self._output[: len(x)]

    def backward(self, output_gradient: np.ndarray) -> None:
        """Sets `gradient`, for the batch that went forward last."""
        rows = len(output_gradient)
        self._output_gradient[:rows] = output_gradient
        for i in reversed(range(len(self._layers))):
            self._layers[i].backward(rows, self._weights[i][0], *self._gradients[i])

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """The outputs for any number of rows, without dropout. No row's result depends on the others."""
        result = np.empty((len(x), self.architecture.outputs), np.float32)
        for start in range(0, len(x), len(self._input)):
            part = slice(start, start + len(self._input))
            result[part] = self.forward(x[part])
        return result


class Classifier:
    """A network that learns by Adam on cross-entropy. With `averaging`, its weights' running mean predicts."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Weights,
        batch_size: int,
        learning_rate: float,
        averaging: bool = False,
    ) -> None:
        self.network = Network(architecture, weights, batch_size)
        self.predictor = Network(architecture, weights, 1) if averaging else self.network
        self.samples = Samples() if averaging else None
        self.adam = Adam(len(self.network.parameters), learning_rate)

    def train_epoch(
        self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, class_weights: np.ndarray | None = None
    ) -> float:
        """One pass over the rows in a random order. Returns the unweighted mean loss, or NaN if training diverged."""
        network = self.network
        order = rng.permutation(len(x))
        total = 0.0
        x, y = np.asarray(x), np.asarray(y)  # a memory map's own indexing is slower
        errors = np.empty((network.batch_size, network.architecture.outputs), np.float32)
        starts = range(0, len(x), network.batch_size)
        for number, start in enumerate(starts):
            batch = order[start : start + network.batch_size]
            total += len(batch) * cross_entropy(network.forward(x.take(batch, 0), rng), y[batch], errors)
            if class_weights is not None:
                errors[: len(batch)] *= class_weights[y[batch], None]
            network.backward(errors[: len(batch)])
            self.adam.step(network.parameters, network.gradient)
            if self.samples and (share := self.samples.share(number, len(starts))):
                blend(self.predictor.parameters, network.parameters, share)
        return total / len(x) if np.isfinite(network.parameters).all() else math.nan

    def logits(self, x: np.ndarray) -> np.ndarray:
        return self.predictor.outputs(x)

    def weights(self) -> Weights:
        return self.predictor.weights()
