"""Training CNN-DT's convolutions on compiled kernels. Maps and packed weights are laid out as in `forward`."""

import math
from collections.abc import Iterable

import numpy as np
from numba import types

from objectives.cnn_dt.convolutions import BATCH_SIZE, LAYERS, LEARNING_RATE, Batch, Convolutions, Pooling
from objectives.cnn_dt.forward import Maps, convolve, pack
from objectives.neural.adam import Adam
from objectives.neural.architecture import Weights
from objectives.neural.layout import LANES, aligned, from_lanes
from objectives.neural.losses import cross_entropy
from objectives.neural.simd import array, fill, if_equal, if_greater, kernel, load, multiply, store


def train(start: Convolutions, classes: int, batches: Iterable[Batch]) -> Convolutions:
    """Trains by Adam on cross-entropy, under a linear head that starts at zero."""
    maps = Maps(start.features)
    map_gradients = Maps(start.features)
    initial = [part for layer in zip(map(pack, start.kernels), start.biases, strict=True) for part in layer]
    initial += [np.zeros((classes, maps.features.shape[1])), np.zeros(classes)]
    parameters, gradient = (aligned(sum(part.size for part in initial)) for _ in range(2))
    parameters[:] = np.concatenate(initial, axis=None)
    *layers, (head, bias) = _views(parameters, initial)
    *dlayers, (dhead, dbias) = _views(gradient, initial)
    adam = Adam(len(parameters), LEARNING_RATE)
    errors = np.empty((BATCH_SIZE, classes), np.float32)
    for x, y, pooling in batches:
        features = maps.forward(x, layers, pooling)
        error = errors[: len(x)]
        cross_entropy(features @ head.T + bias, y, error)
        gradient[:] = 0
        dhead[:] = error.T @ features
        dbias[:] = error.sum(axis=0)
        map_gradients.features[: len(x)] = error @ head
        _backward(len(x), maps, map_gradients, layers, dlayers, pooling)
        adam.step(parameters, gradient)
    kernels = [
        from_lanes(weight, 0, filters).reshape(filters, size, size, channels).transpose(0, 3, 1, 2).copy()
        for (weight, _), (filters, channels, size, _) in zip(layers, LAYERS, strict=True)
    ]
    return Convolutions(start.features, kernels, [bias.copy() for _, bias in layers])


def _views(flat: np.ndarray, like: list[np.ndarray]) -> Weights:
    pieces = np.split(flat, np.cumsum([part.size for part in like])[:-1])
    shaped = [piece.reshape(part.shape) for piece, part in zip(pieces, like, strict=True)]
    return list(zip(shaped[::2], shaped[1::2], strict=True))


def _backward(rows: int, maps: Maps, map_gradients: Maps, layers: Weights, dlayers: Weights, pooling: Pooling) -> None:
    """From the gradient in `map_gradients.features`, adds each layer's to `dlayers`."""
    for layer, (filters, channels, size, _) in reversed(list(enumerate(LAYERS))):
        dy, dx = map_gradients.outputs[layer][:rows], map_gradients.inputs[layer][:rows]
        _weight_gradient(maps.inputs[layer][:rows], maps.outputs[layer], dy, *dlayers[layer])
        if layer:
            # The inputs' gradient is a convolution too, by the kernel turned round and with its roles exchanged.
            weight = layers[layer][0].reshape(-1, size, size, channels // LANES, LANES, LANES)
            turned = weight[:, ::-1, ::-1].transpose(3, 1, 2, 0, 5, 4).reshape(-1, size, size * filters, LANES)
            convolve(dy, turned, np.zeros(channels, np.float32), size // 2, -math.inf, dx)
            _unpool(maps.outputs[layer - 1], channels, *pooling, dx, map_gradients.outputs[layer - 1])


@kernel(array(3), array(3), array(3), array(4), array(1))
def _weight_gradient(x: np.ndarray, y: np.ndarray, dy: np.ndarray, dweight: np.ndarray, dbias: np.ndarray) -> None:
    """Takes dy back through the ReLU, in place, and adds to the packed `dweight` and to `dbias`."""
    size = dweight.shape[1]
    filters = len(dbias)
    height = x.shape[1]
    channels = dweight.shape[2] // size
    before = (size - 1) // 2
    zero = fill(0)
    for i in range(height):
        for j in range(x.shape[2] // channels):
            origin = (j - before) * channels
            left, right = max(0, origin), min(x.shape[2], origin + size * channels)
            for block in range(len(dweight)):
                at = j * filters + block * LANES
                total = load(dbias, (block * LANES,))
                for row in range(len(x)):
                    passed = if_greater(load(y, (row, i, at)), zero, load(dy, (row, i, at)), zero)
                    store(dy, (row, i, at), passed)
                    total = total + passed
                store(dbias, (block * LANES,), total)
                for line in range(max(0, i - before), min(height, i - before + size)):
                    taps = dweight[block, line - i + before, left - origin : right - origin]
                    multiply(x[:, line, left:right].T, dy[:, i, at:], taps, True)


@kernel(array(3), types.intp, *[types.float32] * 3, array(3), array(3))
def _unpool(x: np.ndarray, channels: int, a1: float, a2: float, a3: float, dy: np.ndarray, dx: np.ndarray) -> None:
    """Takes dy back through the hybrid pooling of x, into dx. Of equal maxima, the first gets the gradient."""
    height = x.shape[1]
    width = x.shape[2] // channels
    zero = fill(0)
    for row in range(len(dy)):
        for lane in range(0, channels, LANES):
            overall = zero
            to_overall = zero
            for i in range(height):
                for at in range(lane, x.shape[2], channels):
                    value = load(x, (row, i, at))
                    overall = if_greater(value, overall, value, overall)
                    store(dx, (row, i, at), zero)
            for i in range(dy.shape[1]):
                for at in range(lane, dy.shape[2], channels):
                    to_overall = to_overall + fill(a3) * load(dy, (row, i, at))
            for i in range(0, height, 2):
                for j in range(0, width, 2):
                    below = min(i + 1, height - 1)
                    left = j * channels
                    right = min(j + 1, width - 1) * channels
                    left = left + lane
                    right = right + lane
                    slope = load(dy, (row, i // 2, j // 2 * channels + lane))
                    cells = (row, i, left), (row, i, right), (row, below, left), (row, below, right)
                    largest = zero
                    to_largest = fill(a1) * slope
                    for cell in cells:
                        largest = if_greater(load(x, cell), largest, load(x, cell), largest)
                    to_largest = to_largest + if_equal(largest, overall, to_overall, zero)
                    to_overall = if_equal(largest, overall, zero, to_overall)
                    for cell in cells:
                        won = if_equal(load(x, cell), largest, to_largest, zero)
                        to_largest = if_equal(load(x, cell), largest, zero, to_largest)
                        store(dx, cell, load(dx, cell) + fill(a2 / 4) * slope + won)
