import numpy as np
import pytest
import torch

from objectives.cnn_dt import backward, torch_network
from objectives.cnn_dt.convolutions import Convolutions, batches, grid, output_size
from objectives.cnn_dt.forward import feature_blocks
from objectives.cnn_dt.pooling import HybridPool2d
from objectives.cnn_dt.torch_network import TorchFeatures
from searchspaces.errors import UsageError


def features(convolutions, pooling, x):
    return np.concatenate([block.copy() for _, block in feature_blocks(convolutions, pooling, x)])


def test_41_features_take_the_papers_grid_and_give_512():
    assert (grid(41), output_size(41)) == ((8, 6), 512)
    assert [grid(n) for n in (1, 4, 5, 8, 9, 48, 49, 64, 65)] == [
        (2, 2), (2, 2), (4, 2), (4, 2), (4, 4), (8, 6), (8, 8), (8, 8), (10, 8)
    ]  # fmt: skip


def test_hybrid_pooling_matches_a_hand_worked_case_with_overhanging_windows():
    channel = torch.tensor([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]])
    largest, average = torch.tensor([[5.0, 6], [8, 9]]), torch.tensor([[3, 4.5], [7.5, 9]])
    pooled = HybridPool2d((0.5, 0.3, 0.2))(torch.stack([channel, channel - 20])[None])
    expected = 0.5 * largest + 0.3 * average + 0.2 * 9
    torch.testing.assert_close(pooled, torch.stack([expected, expected - 20])[None])


def test_the_pooling_weights_are_saved_and_can_be_trained():
    fixed, trainable = HybridPool2d((0, 1, 0)), HybridPool2d(trainable=True)
    assert not list(fixed.parameters()) and fixed.state_dict()["weights"].tolist() == [0, 1, 0]
    trainable(torch.tensor([[[1.0, 2, 0, 0], [3, 6, 0, 4]]])).sum().backward()
    assert trainable.weights.grad.tolist() == [6 + 4, 3 + 1, 6 + 6]
    with pytest.raises(UsageError, match="three weights"):
        HybridPool2d((0.5, 0.5))


@pytest.mark.parametrize("width", [1, 2, 3, 7, 17, 36, 41, 64, 78, 200])
@pytest.mark.parametrize("pooling", [(1.0, 0.0, 0.0), (0.2, 0.5, 0.3)])
def test_the_compiled_features_are_torchs(width, pooling):
    rng = np.random.default_rng(width)
    convolutions = Convolutions.initial(width, rng)
    for bias in convolutions.biases:
        bias += rng.normal(0, 0.1, len(bias))
    x = rng.standard_normal((101, width), np.float32)
    expected = TorchFeatures(convolutions, pooling)(torch.tensor(x)).detach().numpy()
    assert expected.shape == (101, output_size(width))
    np.testing.assert_allclose(features(convolutions, pooling, x), expected, atol=1e-5)


def test_a_rows_features_do_not_depend_on_its_batch():
    rng = np.random.default_rng(0)
    model, x = (Convolutions.initial(41, rng), (0.2, 0.5, 0.3)), rng.standard_normal((200, 41), np.float32)
    pieces = [features(*model, part) for part in np.split(x, [1, 8, 105])]
    np.testing.assert_array_equal(np.concatenate(pieces), features(*model, x))


@pytest.mark.parametrize(("width", "classes"), [(3, 2), (17, 5), (41, 2), (78, 3)])
def test_compiled_training_moves_the_convolutions_as_torch_does(width, classes):
    rng = np.random.default_rng(width)
    start, x = Convolutions.initial(width, rng), rng.standard_normal((150, width), np.float32)
    course = list(batches(x, rng.integers(classes, size=150, dtype=np.int32), 1, 140, rng))
    assert [len(y) for _, y, _ in course] == [64, 64, 12]
    ours, theirs = backward.train(start, classes, course), torch_network.train(start, classes, course, "cpu")
    for before, actual, expected in zip(*(each.kernels + each.biases for each in (start, ours, theirs)), strict=True):
        assert np.abs(actual - expected).sum() < 0.005 * np.abs(expected - before).sum()
