import itertools

import numpy as np
import pytest

from objectives.neural.architecture import Architecture, Conv


def reach(length, kernel, pool):
    """How many of a row's first entries reach the output of two blocks that drop what is left over."""
    last = list(range(length))
    for _ in range(2):
        last = last[kernel - 1 :][pool - 1 :: pool]
    return last[-1] + 1 if last else 0


@pytest.mark.parametrize("features", [1, 2, 41, 100, 200])
def test_padding_is_the_shortest_at_which_every_feature_reaches_the_output(features):
    for kernel, pool in itertools.product([1, 3, 5, 7, 9, 11], range(1, 7)):
        shortest = next(n for n in itertools.count(features) if reach(n, kernel, pool) >= features)
        assert Architecture(features, (Conv(4, kernel, pool),) * 2, (), 1).length == shortest


def test_weights_start_glorot_uniform_and_biases_at_zero():
    architecture = Architecture(100, (Conv(64, 5, 2), Conv(128, 5, 2)), (), 10)
    fans = [5 + 64 * 5, 64 * 5 + 128 * 5, 128 * 22 + 10]
    for (weight, bias), fan in zip(architecture.initial_weights(np.random.default_rng(0)), fans, strict=True):
        assert (weight.min(), weight.max()) == pytest.approx((-((6 / fan) ** 0.5), (6 / fan) ** 0.5), rel=0.05)
        assert weight.dtype == np.float32 and not bias.any()
