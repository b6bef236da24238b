import io
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score

from objectives.cnn1d.objective import Cnn1d
from objectives.cnn1d.settings import Cnn1dConfig
from objectives.neural.torch_network import TorchClassifier
from searchspaces.errors import UsageError

CONFIG = {
    "filters": 16,
    "kernel_size": 5,
    "pool_size": 2,
    "dense_layers": 1,
    "dense_units": 64,
    "dropout": 0.2,
    "learning_rate": 3e-3,
    "batch_size": 32,
    "epochs": 9,
}


@pytest.fixture(scope="module")
def digits():
    return Cnn1d(data="digits")


def freeze(trainer):
    """Pickles a trainer with a token in place of its objective, as the runner does."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return "objective" if value is trainer.objective else None

    Pickler(file := io.BytesIO()).dump(trainer)
    return file.getvalue()


def thaw(frozen, objective):
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, token):
            return objective

    return Unpickler(io.BytesIO(frozen)).load()


def test_it_learns_the_digits_and_scores_what_it_predicts(digits):
    trainer = digits.start(CONFIG, 0)
    scores = [trainer.step() for _ in range(6)]
    validation = digits.splits.validation
    assert scores[-1] == pytest.approx(accuracy_score(validation.y, trainer.predict(validation.x).argmax(1)))
    assert trainer.metrics["accuracy"] == scores[-1] and 0 < trainer.metrics["train_loss"] < 0.5
    assert digits.test(trainer)["accuracy"] > 0.92


def test_it_detects_intrusions_in_nsl_kdd(data_dir):
    objective = Cnn1d(data="nsl-kdd", split="random", rows=3000)
    trainer = objective.start(CONFIG, 0)
    assert max(trainer.step() for _ in range(4)) > 0.97
    assert trainer.architecture.outputs == 1 and objective.test(trainer)["accuracy"] > 0.97


@pytest.mark.parametrize("pool_size", [2, 6])
def test_three_epochs_a_pause_and_six_more_equal_nine_bit_for_bit(digits, pool_size):
    unbroken, paused = (digits.start(CONFIG | {"pool_size": pool_size}, 2**32 - 1) for _ in range(2))
    scores = [paused.step() for _ in range(3)]
    paused = thaw(freeze(paused), digits)
    scores += [paused.step() for _ in range(6)]
    assert scores == [unbroken.step() for _ in range(9)]
    np.testing.assert_equal(paused.model.weights(), unbroken.model.weights())


def test_a_checkpoint_holds_the_weights_their_mean_and_two_moments_but_no_data_or_buffers(digits):
    trainer = digits.start(CONFIG, 0)
    trainer.step()
    assert len(freeze(trainer)) < 4 * trainer.model.network.parameters.nbytes + 4000


def test_the_seed_decides_the_training_and_global_state_is_left_alone(digits):
    before, losses = pickle.dumps(np.random.get_state()), []
    for seed in (0, 0, 1):
        trainer = digits.start(CONFIG, seed)
        trainer.step()
        losses.append(trainer.metrics["train_loss"])
    assert losses[0] == losses[1] != losses[2]
    assert pickle.dumps(np.random.get_state()) == before
    assert np.float32(1e-38) / np.float32(100) > 0  # denormals are not being flushed


@pytest.mark.parametrize(
    "change",
    [
        {"dropout": 0.054, "filters": 5, "dense_units": 37, "batch_size": 7},
        {"dropout": 0, "dense_layers": 0, "kernel_size": 1, "pool_size": 1},
        {"kernel_size": 11, "pool_size": 6, "batch_size": 10**9},
        {"kernel_size": np.int64(30), "pool_size": 9, "learning_rate": np.float32(1e-3)},
    ],
)
def test_workable_values_outside_the_space_train(digits, change):
    trainer, losses = digits.start(CONFIG | change, 0), []
    for _ in range(3):
        trainer.step()
        losses.append(trainer.metrics["train_loss"])
    assert losses[2] < losses[0] and digits.cost(CONFIG | change) > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_size", [32, 10**6])
@pytest.mark.parametrize("learning_rate", [1e15, 1e300])
def test_a_diverged_network_scores_nan(digits, learning_rate, batch_size):
    assert math.isnan(digits.start(CONFIG | {"learning_rate": learning_rate, "batch_size": batch_size}, 0).step())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (CONFIG | {"filter": 3}, "Did you mean 'filters'"),
        ({"filters": 16}, "also needs kernel_size"),
        (CONFIG | {"pool_size": 0}, "pool_size must be a whole number, from 1"),
        (CONFIG | {"batch_size": 2.5}, "batch_size must be a whole number"),
        (CONFIG | {"dropout": 1}, "dropout must be a number, at least 0 and below 1"),
        (CONFIG | {"learning_rate": math.nan}, "learning_rate must be a number"),
        (CONFIG | {"dense_units": 60_000, "dense_layers": 3}, "the limit is 500,000,000"),
    ],
)
def test_an_unworkable_configuration_is_refused_by_name(digits, config, message):
    with pytest.raises(UsageError, match=message):
        digits.start(config, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_epochs": 0}, "max_epochs must be"),
        ({"max_epochs": "5"}, "max_epochs must be"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda"}, "needs a GPU"),
    ],
)
def test_a_bad_option_is_refused_before_the_data_is_read(monkeypatch, options, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UsageError, match=message):
        Cnn1d(data="no such file.csv", **options)


def test_predict_takes_any_number_of_rows_and_refuses_another_width(digits):
    trainer, x = digits.start(CONFIG, 0), digits.splits.test.x
    assert trainer.predict(x[:0]).shape == (0, 10)
    np.testing.assert_allclose(trainer.predict(x.tolist()).sum(1), np.ones(len(x)))
    with pytest.raises(UsageError, match="encoded rows"):
        trainer.predict(x[:, :1])


def test_the_trainer_for_cuda_learns_when_its_tensors_are_on_the_cpu(digits, monkeypatch):
    monkeypatch.setattr(digits, "device", "cpu:0")
    trainer = digits.start(CONFIG, 0)
    assert isinstance(trainer.model, TorchClassifier)
    trainer.step()
    trainer = thaw(freeze(trainer), digits)
    assert max(trainer.step() for _ in range(3)) > 0.85


def test_max_epochs_caps_the_epochs():
    rng = np.random.default_rng(0)
    for cap, expected in [(5, {5}), (12, {10, 11, 12})]:
        space = Cnn1d(data="digits", max_epochs=cap).space
        assert {space.sample(rng)["epochs"] for _ in range(50)} == expected


def test_the_network_has_the_weights_worked_out_by_hand():
    # 100 features fill 22 windows: 100 -> 96 -> 48 -> 44 -> 22.
    shapes = Cnn1dConfig.read(CONFIG).architecture(100, 2).weight_shapes()
    assert shapes == [(16, 1, 5), (32, 16, 5), (64, 32 * 22), (1, 64)]


def test_cost_grows_with_the_work_of_an_epoch(digits):
    cost = digits.cost(CONFIG)
    for change in [{"filters": 32}, {"dense_layers": 3}, {"dense_units": 128}, {"batch_size": 16}]:
        assert digits.cost(CONFIG | change) > cost
    assert digits.cost(CONFIG | {"epochs": 99}) == cost
    assert Cnn1d(data="digits", rows=300).cost(CONFIG) < cost / 2
    assert Cnn1d(data="digits", validation_rows=10).cost(CONFIG) < cost


def test_numba_loads_only_for_training_and_torch_not_at_all(digits):
    script = f"""
import sys
from objectives.cnn1d.objective import Cnn1d
objective = Cnn1d(data="digits")
objective.cost({CONFIG})
assert "numba" not in sys.modules
objective.start({CONFIG}, 0).step()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
