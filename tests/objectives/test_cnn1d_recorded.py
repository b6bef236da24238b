import csv
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hpo

RECORDING = Path(__file__).parents[2] / "benchmarks/recording"
CONFIG = dict(
    filters=32,
    kernel_size=5,
    pool_size=3,
    dense_layers=2,
    dense_units=64,
    dropout=0.2,
    learning_rate=1e-3,
    batch_size=64,
    epochs=100,
)


@pytest.fixture(scope="module")
def recorded():
    return hpo.load_objective("cnn1d-recorded")


@pytest.fixture(scope="module")
def trainings():
    """Each real training's configuration, validation accuracies and last test accuracy."""
    paths = sorted(RECORDING.glob("curves-*.csv"))
    return [
        (
            {name: type(value)(row.get(name, value)) for name, value in CONFIG.items()},
            1 - np.array(row["validation_errors"].split(), int) / 1000,
            1 - int(row["test_errors"].split()[-1]) / 3000,
        )
        for path in paths
        for row in csv.DictReader(path.read_text().splitlines())
    ]


def curve(trainer, epochs=100):
    return [trainer.step() for _ in range(epochs)]


def test_it_has_the_space_and_costs_of_cnn1d_and_follows_a_fresh_real_training(recorded, data_dir):
    real = hpo.load_objective("cnn1d", data="nsl-kdd", split="random", rows=1000, validation_rows=1000)
    assert recorded.space == real.space
    rng = np.random.default_rng(0)
    for config in [real.space.sample(rng) for _ in range(20)]:
        assert recorded.cost(config) == real.cost(config)
    sampled = [max(curve(recorded.start(CONFIG, seed), 10)) for seed in range(50)]
    assert max(curve(real.start(CONFIG, 0), 10)) == pytest.approx(np.median(sampled), abs=0.01)


def test_its_scores_are_distributed_and_ranked_like_the_recorded_ones(recorded, trainings):
    assert len(recorded.surrogate.points) == len(trainings), "Run benchmarks/recording/fit.py."
    trainers = [recorded.start(config, seed) for seed, (config, _, _) in enumerate(trainings)]
    sampled = np.array([curve(trainer) for trainer in trainers])
    real = np.array([accuracies for _, accuracies, _ in trainings])
    assert stats.spearmanr(sampled[:, 4], real[:, 4]).statistic > 0.85
    percentiles = [25, 50, 75, 99]
    assert np.percentile(sampled.max(axis=1), percentiles) == pytest.approx(
        np.percentile(real.max(axis=1), percentiles), abs=0.0015
    )
    tests = [recorded.test(trainer)["accuracy"] for trainer in trainers]
    assert np.percentile(tests, percentiles) == pytest.approx(
        np.percentile([test for _, _, test in trainings], percentiles), abs=0.0015
    )


def test_two_seeds_differ_about_as_much_as_two_real_seeds(recorded, trainings):
    first, real, sampled = {}, [], []
    for seed, (config, accuracies, _) in enumerate(trainings):
        earlier = first.setdefault(tuple(config.values()), accuracies)
        if earlier is not accuracies:
            real.append(np.abs(accuracies - earlier).mean())
            one, other = (np.array(curve(recorded.start(config, 2 * seed + offset))) for offset in (0, 1))
            sampled.append(np.abs(one - other).mean())
    assert np.median(sampled) == pytest.approx(np.median(real), rel=0.3)


def test_a_paused_trainer_goes_on_with_the_curve_of_its_seed(recorded):
    trainer = recorded.start(CONFIG, 3)
    begun = curve(trainer, 40)
    assert begun + curve(pickle.loads(pickle.dumps(trainer)), 60) == curve(recorded.start(CONFIG | {"epochs": 10}, 3))
    assert begun != curve(recorded.start(CONFIG, 4), 40)


def test_what_was_not_recorded_is_refused(recorded):
    with pytest.raises(hpo.UsageError, match=r"only the paper's space. learning_rate=0.1 is not in"):
        recorded.start(CONFIG | {"learning_rate": 0.1})
    with pytest.raises(hpo.UsageError, match="end at epoch 100"):
        curve(recorded.start(CONFIG), 101)


def test_a_search_needs_no_data_and_no_heavy_library(tmp_path):
    script = """
import sys, hpo
run = hpo.optimize("cnn1d-recorded,max_epochs=12", strategy="random", trials=20)
assert max(trial.steps for trial in run.trials) == 12 and 0.96 < run.test["accuracy"] < 0.99
assert not {"numba", "torch", "sklearn", "polars", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={"HPO_DATA_DIR": str(tmp_path)})
