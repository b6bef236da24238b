"""The compiled kernels against torch in float64."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import assume, example, given
from hypothesis import strategies as st
from torch.nn import functional

from objectives.neural import conv, torch_network
from objectives.neural.architecture import Architecture, Conv, Dense
from objectives.neural.averaging import Samples
from objectives.neural.losses import cross_entropy
from objectives.neural.network import Classifier, Network
from objectives.neural.torch_network import TorchClassifier, TorchNetwork

widths = st.integers(1, 50)
architectures = st.builds(
    Architecture,
    features=st.integers(1, 130),
    convs=st.lists(st.builds(Conv, widths, st.integers(1, 13), st.integers(1, 6)), max_size=3).map(tuple),
    hidden=st.lists(st.builds(Dense, widths), max_size=3).map(tuple),
    outputs=st.integers(1, 20),
)


def paper(features, filters, kernel, pool, outputs=1, dropout=0.0):
    convs = (Conv(filters, kernel, pool), Conv(2 * filters, kernel, pool))
    return Architecture(features, convs, (Dense(32, dropout),) * 2, outputs)


def problem(architecture, rows, seed=0):
    """Weights whose biases are not zero, rows and labels."""
    rng = np.random.default_rng(seed)
    weights = [(2 * w, rng.normal(0, 0.1, b.shape).astype("f4")) for w, b in architecture.initial_weights(rng)]
    x = rng.standard_normal((rows, architecture.features), np.float32)
    return weights, x, rng.integers(max(2, architecture.outputs), size=rows, dtype=np.int32)


def clear_cut(architecture, weights, x):
    """Which rows have no ReLU or pooling choice so close that rounding could flip it, and its gradient."""
    z = functional.pad(torch.tensor(x).double(), (0, architecture.length - architecture.features))[:, None]
    close = torch.zeros(len(x), dtype=torch.bool)
    for (spec, _, _), pair in zip(architecture.layers(), weights, strict=True):
        weight, bias = (torch.tensor(a).double() for a in pair)
        if isinstance(spec, Conv):
            windows = functional.conv1d(z, weight, bias).unflatten(2, (-1, spec.pool))
            z = windows.amax(3)
            gaps = z[..., None] - windows  # exact ties come from the padding, where either choice is right
            close |= ((gaps > 1e-12) & (gaps < 1e-5)).flatten(1).any(1)
        else:
            z = functional.linear(z.flatten(1), weight, bias)
        close |= (z.abs() < 1e-5).flatten(1).any(1)
        z = z.relu()
    return ~close.numpy()


def assert_close(actual, expected):
    expected = expected.detach().numpy()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=3e-5 * np.abs(expected).max() + 1e-7)


@pytest.mark.parametrize("sparse", [False, True], ids=["winograd", "sparse"])
@given(architecture=architectures, rows=st.integers(1, 70))
@example(architecture=paper(100, 16, 3, 2), rows=256)
@example(architecture=paper(100, 64, 11, 6, outputs=5), rows=210)
@example(architecture=paper(200, 32, 7, 3), rows=130)
@example(architecture=paper(41, 256, 5, 4), rows=16)
@example(architecture=paper(900, 3, 25, 1), rows=9)
def test_outputs_loss_and_every_gradient_match_torch_in_full_and_ragged_batches(sparse, architecture, rows):
    weights, x, y = problem(architecture, rows)
    keep = clear_cut(architecture, weights, x)
    assume(keep.any())
    x, y = x[keep], y[keep]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conv, "sparse_is_cheaper", lambda *shape: sparse)
        network = Network(architecture, weights, rows)
    oracle = TorchNetwork(architecture, weights).double()
    for batch in (slice(None), slice(len(x) * 2 // 3, None)):
        outputs = network.forward(x[batch])
        errors = np.empty_like(outputs)
        loss = cross_entropy(outputs, y[batch], errors)
        network.backward(errors)

        oracle.zero_grad()
        expected = oracle(torch.tensor(x[batch]).double())
        expected_loss = torch_network.cross_entropy(expected, torch.tensor(y[batch]))
        expected_loss.backward()
        assert_close(outputs, expected)
        assert loss == pytest.approx(expected_loss.item(), rel=1e-4, abs=1e-6)
        gradients = network.unpack(network.gradient)
        for (dweight, dbias), weight, bias in zip(gradients, oracle.kernels, oracle.biases, strict=True):
            assert_close(dweight, weight.grad)
            assert_close(dbias, bias.grad)


@pytest.mark.parametrize(
    "architecture",
    [
        paper(100, 16, 7, 2),
        paper(41, 20, 3, 6, outputs=5),
        Architecture(30, (), (Dense(64), Dense(10)), 3),
        Architecture(50, (Conv(8, 3), Conv(24, 3, 2), Conv(17, 2)), (), 1),
    ],
)
def test_six_adam_steps_with_ragged_last_batches_move_the_weights_as_torch_does(architecture):
    weights, x, y = problem(architecture, 39)
    ours, theirs = Classifier(architecture, weights, 16, 1e-3), TorchClassifier(architecture, weights, 16, 1e-3, "cpu")
    for epoch in range(2):
        losses = [model.train_epoch(x, y, np.random.default_rng(epoch)) for model in (ours, theirs)]
        assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for layer in zip(weights, ours.weights(), theirs.weights(), strict=True):
        for start, actual, expected in zip(*layer, strict=True):
            assert np.abs(actual - expected).sum() < 0.005 * np.abs(expected - start).sum()
    np.testing.assert_allclose(ours.logits(x), theirs.logits(x), atol=2e-3)


@given(architectures)
def test_weights_come_back_as_they_were_given_and_survive_a_pickle(architecture):
    weights, _, _ = problem(architecture, 1)
    network = pickle.loads(pickle.dumps(Network(architecture, weights, 4)))
    np.testing.assert_equal(network.weights(), weights)


def test_a_rows_prediction_does_not_depend_on_the_other_rows():
    architecture = paper(60, 24, 5, 2, outputs=3)
    weights, x, _ = problem(architecture, 500)
    network = Network(architecture, weights, 16)
    together = network.outputs(x)
    for row in (0, 191, 192, 499):
        np.testing.assert_array_equal(network.outputs(x[row : row + 1])[0], together[row])
    np.testing.assert_array_equal(Network(architecture, weights, 256).outputs(x), together)


def passthrough(rate):
    """A hidden layer of positive units, which the output layer copies."""
    architecture = Architecture(5, (), (Dense(40, rate),), 40)
    weights, x, _ = problem(architecture, 1000)
    weights = [(weights[0][0], np.full(40, 9, "f4")), (np.eye(40, dtype="f4"), np.zeros(40, "f4"))]
    return architecture, weights, x


@pytest.mark.parametrize("rate", [0.054, 0.5, 0.9])
def test_dropout_drops_its_share_afresh_and_scales_the_rest_on_both_paths(rate):
    architecture, weights, x = passthrough(rate)
    network, rng = Network(architecture, weights, len(x)), np.random.default_rng(0)
    module, generator = TorchNetwork(architecture, weights), torch.Generator().manual_seed(0)
    whole = x @ weights[0][0].T + weights[0][1]
    for run in (lambda: network.forward(x, rng).copy(), lambda: module(torch.tensor(x), generator).detach().numpy()):
        first, second = run(), run()
        kept = first != 0
        assert kept.mean() == pytest.approx(1 - rate, abs=0.01)
        assert (kept & (second != 0)).mean() == pytest.approx((1 - rate) ** 2, abs=0.01)
        np.testing.assert_allclose(first[kept], whole[kept] / (1 - rate), rtol=1e-5)
    np.testing.assert_allclose(network.outputs(x), whole, rtol=1e-5)


def test_the_gradient_passes_through_the_units_that_dropout_kept():
    architecture, weights, x = passthrough(0.3)
    network, rng = Network(architecture, weights, len(x)), np.random.default_rng(0)
    kept = network.forward(x, rng) != 0
    errors = rng.standard_normal(kept.shape, np.float32)
    network.backward(errors)
    dweight, dbias = network.unpack(network.gradient)[0]
    through = errors * kept / 0.7
    np.testing.assert_allclose(dweight, through.T @ x, atol=1e-3)
    np.testing.assert_allclose(dbias, through.sum(0), atol=1e-3)


def test_the_torch_path_pauses_exactly_and_leaves_torchs_global_generator_alone():
    architecture = paper(30, 8, 3, 2, dropout=0.3)
    weights, x, y = problem(architecture, 40)
    before, results = torch.get_rng_state(), []
    for pause in (False, True):
        model, rng = TorchClassifier(architecture, weights, 16, 1e-2, "cpu"), np.random.default_rng(0)
        for _ in range(3):
            model.train_epoch(x, y, rng)
            model = pickle.loads(pickle.dumps(model)) if pause else model
        results.append(model.logits(x))
    np.testing.assert_array_equal(*results)
    assert torch.equal(torch.get_rng_state(), before)


def test_both_paths_predict_by_the_running_mean_of_the_weights_that_training_passed_through():
    architecture = paper(30, 8, 3, 2)
    weights, x, y = problem(architecture, 40)
    plain, passed = Classifier(architecture, weights, 16, 1e-2), []
    averaged = (
        Classifier(architecture, weights, 16, 1e-2, True),
        TorchClassifier(architecture, weights, 16, 1e-2, "cpu", True),
    )
    for epoch in range(3):
        for model in (plain, *averaged):
            model.train_epoch(x, y, np.random.default_rng(epoch))
        passed.append(plain.weights()[-1][0])
    expected = np.tensordot([1 / 153, 16 / 153, 136 / 153], passed, 1)  # shares of 1, 16/17 and 16/18
    for model in averaged:
        np.testing.assert_allclose(model.weights()[-1][0], expected, atol=2e-4)
        np.testing.assert_allclose(model.logits(x), Network(architecture, model.weights(), 1).outputs(x), atol=1e-5)
    assert np.abs(expected - passed[-1]).max() > 2e-3


def test_the_mean_samples_every_32_updates_and_at_an_epochs_end():
    samples = Samples()
    assert [batch for batch in range(70) if samples.share(batch, 70)] == [5, 37, 69]
