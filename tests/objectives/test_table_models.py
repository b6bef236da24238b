"""What cnn-dt, dt-cnn and the baselines all promise."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import optuna
import pytest

import hpo

MODELS = {"cnn-dt": {"cnn_epochs": 1}, "dt-cnn": {"max_epochs": 3}, "tree": {}, "forest": {}, "boosting": {}, "svm": {}}


def load(name, width=2, classes=2):
    """The first column decides the class. With more than two, the last class has a single row."""
    x = np.random.default_rng(width).normal(size=(300, width))
    y = (x[:, 0] > 0).astype(int)
    x[:, 0] += 2 * y
    y[0] = classes - 1
    return hpo.load_objective(name, data=(x, y), folds=1, **MODELS[name])


def trained(objective):
    config = objective.space.decode(np.full(objective.space.dimensions, 0.35))
    trainer = objective.start(config | ({"learning_rate": 0.01} if "filters" in config else {}), 0)
    return max(trainer.step() for _ in range(objective.steps(config))), trainer


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("width", "classes"), [(1, 2), (2, 3), (3, 2)])
def test_it_learns_a_narrow_table_even_with_a_class_of_one_row(name, width, classes):
    objective = load(name, width, classes)
    (score, trainer), x = trained(objective), objective.splits.test.x
    assert score > 0.9 and objective.test(trainer)["accuracy"] > 0.9
    assert trainer.predict(x).shape == (len(x), classes) and trainer.predict(x[:0]).shape == (0, classes)
    np.testing.assert_allclose(trainer.predict(x).sum(1), 1, rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("codes", [(1, 2), (2, 2)])
def test_classes_that_no_training_row_has_keep_their_columns(name, codes):
    objective = load(name, classes=3)
    splits, recode = objective.splits, np.array([*codes, codes[0]], np.int32)
    objective.source.splits = replace(splits, train=replace(splits.train, y=recode[splits.train.y]))
    probabilities = trained(objective)[1].predict(splits.test.x)
    assert probabilities.shape[1] == 3 and np.mean(probabilities.argmax(1) == recode[splits.test.y]) > 0.9


@pytest.mark.parametrize("name", ["cnn-dt", "tree", "svm"])
def test_the_runner_the_environment_and_optuna_all_take_it(name):
    objective = load(name)
    run = hpo.optimize(objective, strategy="a2c-paper", trials=3)
    assert [trial.status for trial in run.trials] == ["ok"] * 3 and run.test["accuracy"] > 0.9
    env = hpo.make_env(objective)
    env.reset(seed=0)
    assert env.step(np.zeros(env.action_space.shape, np.float32))[4]["value"] > 0.9
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(hpo.optuna_objective(objective), n_trials=3)
    assert study.best_value > 0.9


def test_importing_them_loads_no_heavy_library():
    code = (
        "import sys, objectives.baselines, objectives.cnn_dt.objective, objectives.cnn_dt.dt_cnn;"
        "print(*{'torch', 'sklearn', 'numba', 'scipy', 'polars'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""
