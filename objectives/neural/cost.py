"""What the fast path's work costs, from shapes and row counts alone."""

import math

from objectives.neural import winograd
from objectives.neural.architecture import Architecture, Conv
from objectives.neural.layout import LANES, blocks

# Seconds for one unit of each kind of work, as fitted by benchmarks/speed/cnn1d_cost.py.
SECONDS = {
    "epoch": 8.62e-04,
    "validation row": 3.66e-07,
    "layer call": 8.16e-06,
    "first convolution product": 2.39e-11,
    "convolution output": 7.73e-11,
    "Winograd product": 3.11e-11,
    "Winograd weight": 4.73e-09,
    "sparse product": 6.36e-11,
    "sparse weight": 1.60e-09,
    "dense product": 2.65e-11,
    "dense weight": 9.71e-10,
}


def _winograd_products(conv: Conv, channels: int, filters: int, windows: int) -> int:
    shape = (windows * conv.pool, conv.kernel, channels, filters)
    return winograd.work(winograd.best_tile(*shape), *shape)


def _sparse_products(conv: Conv, channels: int, filters: int, windows: int) -> int:
    return windows * (conv.kernel + 1) * channels * filters  # finding a winner costs about one more tap


def sparse_is_cheaper(conv: Conv, channels: int, filters: int, windows: int, batch_size: int) -> bool:
    """Whether to go backward through the pooling winners alone, or by Winograd's algorithm."""
    shape = (conv, channels, filters, windows)
    # Winograd also transforms the weights and their gradient, which costs each batch about four more rows.
    return _sparse_products(*shape) * batch_size < _winograd_products(*shape) * (batch_size + 4)


def work(architecture: Architecture, batch_size: int, rows: int, validation_rows: int) -> dict[str, float]:
    """How much of each kind of work it takes to train on `rows` and then predict `validation_rows`."""
    batches = math.ceil(rows / batch_size)
    forward = rows + validation_rows
    amounts = dict.fromkeys(SECONDS, 0.0) | {"epoch": 1, "validation row": validation_rows}
    for index, (spec, before, after) in enumerate(architecture.layers()):
        channels = blocks(before.channels) * LANES
        width = blocks(spec.width) * LANES
        amounts["layer call"] += batches
        if not isinstance(spec, Conv):
            weights = channels * before.positions * width
            amounts["dense product"] += (forward + 2 * rows) * weights
            amounts["dense weight"] += batches * weights
            continue
        outputs = (forward + rows) * after.positions * spec.pool * width
        amounts["convolution output"] += outputs
        if index == 0:
            amounts["first convolution product"] += outputs * spec.kernel
            continue
        shape = (spec, channels, width, after.positions)
        weights = channels * spec.kernel * width
        if sparse_is_cheaper(*shape, batch_size):
            amounts["Winograd product"] += forward * _winograd_products(*shape)
            amounts["sparse product"] += rows * _sparse_products(*shape)
            amounts["sparse weight"] += batches * weights
        else:
            amounts["Winograd product"] += (forward + 2 * rows) * _winograd_products(*shape)
            amounts["Winograd weight"] += batches * weights
    return amounts


def epoch_seconds(architecture: Architecture, batch_size: int, rows: int, validation_rows: int) -> float:
    amounts = work(architecture, batch_size, rows, validation_rows)
    return sum(SECONDS[kind] * amount for kind, amount in amounts.items())
