"""An epoch's seconds on the fast path, estimated from shapes and row counts alone."""

import math

from objectives.neural import winograd
from objectives.neural.architecture import Architecture, Conv
from objectives.neural.layout import LANES, blocks

# Seconds for one unit of each kind of work, as fitted by benchmarks/cnn1d_cost.py.
SECONDS = {
    "epoch": 3e-4,
    "layer call": 1e-5,
    "first convolution": 3e-11,
    "Winograd product": 3e-11,
    "pooled value": 4e-9,
    "winner product": 4e-11,
    "dense product": 3e-11,
    "filter weight": 2e-9,
    "dense weight": 1.5e-9,
}


def work(architecture: Architecture, batch_size: int, rows: int, validation_rows: int) -> dict[str, float]:
    """How much of each kind of work it takes to train on `rows` and then predict `validation_rows`."""
    batches, both = math.ceil(rows / batch_size), rows + validation_rows
    amounts = dict.fromkeys(SECONDS, 0.0) | {"epoch": 1.0}
    for index, (spec, before, after) in enumerate(architecture.layers()):
        channels, width = blocks(before.channels) * LANES, blocks(spec.width) * LANES
        amounts["layer call"] += batches
        if not isinstance(spec, Conv):
            weights = channels * before.positions * width
            amounts["dense product"] += (both + 2 * rows) * weights
            amounts["dense weight"] += batches * weights
        elif index == 0:
            pooling = 6  # pooling a position costs about as much as this many taps
            amounts["first convolution"] += (both + rows) * before.positions * width * (spec.kernel + pooling)
        else:
            outputs, weights = after.positions * spec.pool, channels * spec.kernel * width
            tile = winograd.best_tile(outputs, spec.kernel, channels, width)
            amounts["Winograd product"] += both * winograd.work(tile, outputs, spec.kernel, channels, width)
            amounts["pooled value"] += rows * after.positions * width
            amounts["winner product"] += rows * after.positions * weights
            amounts["filter weight"] += batches * weights
    return amounts


def epoch_seconds(architecture: Architecture, batch_size: int, rows: int, validation_rows: int) -> float:
    amounts = work(architecture, batch_size, rows, validation_rows)
    return sum(SECONDS[kind] * amount for kind, amount in amounts.items())
