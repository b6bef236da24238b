import pickle
import subprocess
import sys

import numpy as np
import optuna
import polars as pl
import pytest
import torch
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

import hpo
from hpo.executors.pickling import Checkpointer
from objectives.hadt.baselines import A3cCnn, A3cFfnn
from objectives.hadt.objective import Hadt
from searchspaces.errors import UsageError
from searchspaces.objective import as_objective

KINDS = [Hadt, A3cFfnn, A3cCnn]
QUICK = {"learning_rate": 0.003, "dropout": 0.1, "batch_size": 32}


def table(rows=600, features=4, classes=2):
    x = np.random.default_rng(0).random((rows, features))
    return x, (x[:, 0] * classes).astype(int)


def checkpointer(objective):
    return Checkpointer(as_objective(objective))


def test_the_default_point_has_the_papers_values_and_lies_in_the_space():
    objective = Hadt(data=table())
    paper = dict(units=64, dropout=0.5, learning_rate=1e-3, batch_size=512, feature_split="paper", tree_depth=None)
    paper |= dict(fusion_units=256, fusion_dropout=0.5, fusion_learning_rate=5e-4)
    assert paper.items() <= objective.default_config.items() and (objective.max_steps, objective.patience) == (50, 5)
    assert objective.space.decode(objective.space.encode(objective.default_config)) == pytest.approx(
        objective.default_config
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("features", "classes", "loss"), [(1, 2, "advantage"), (3, 3, "cross_entropy")])
def test_it_learns_a_narrow_table(kind, features, classes, loss):
    objective = kind(data=table(2000, features, classes), actors=2)
    trainer = objective.start(QUICK | {"policy_loss": loss})
    assert max(trainer.step() for _ in range(10)) > 0.9
    assert trainer.metrics.get("a3c_accuracy", 1) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_may_have_one_row(kind):
    x, y = table(100)
    objective = kind(data=(x, np.r_[2, 3, y[2:]]))
    trainer = objective.start({})
    assert 0 <= trainer.step() <= 1
    np.testing.assert_allclose(trainer.predict(objective.splits.test.x) @ np.ones(4), 1, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("in_torch", [False, True])
def test_a_paused_training_goes_on_bit_for_bit_and_another_seed_differs(kind, in_torch):
    objective = kind(data=table(250, classes=3), actors=5, folds=1)
    if in_torch:
        objective.device = "cpu:0"  # takes the path of "cuda", on CPU tensors
    whole, paused, other = (objective.start(QUICK, seed) for seed in (1, 1, 2))
    assert type(whole.a3c).__name__.startswith("Torch") == in_torch
    for _ in range(3):
        assert whole.step() == paused.step() and whole.metrics == paused.metrics
        other.step()
        paused = checkpointer(objective).load_checkpoint(checkpointer(objective).save_checkpoint(paused))
    x = objective.splits.test.x
    assert np.array_equal(whole.predict(x), paused.predict(x))
    assert not np.array_equal(whole.predict(x), other.predict(x))


def test_a_checkpoint_does_not_grow_with_the_data():
    sizes = []
    for rows in (1000, 10_000):
        trainer = (objective := Hadt(data=table(rows))).start({})
        trainer.step()
        sizes.append(len(checkpointer(objective).save_checkpoint(trainer)))
    assert abs(sizes[0] - sizes[1]) < 200


def test_a_trial_is_the_same_whatever_was_prepared_or_trained_before():
    fresh, used = Hadt(data=table(classes=3)), Hadt(data=table(classes=3))
    used.prepare(7)
    used.start({"tree_depth": 1}).step()
    trainers = [objective.start({"tree_depth": 2}, 3) for objective in (fresh, pickle.loads(pickle.dumps(used)), used)]
    assert len({(trainer.step(), trainer.metrics["loss"]) for trainer in trainers}) == 1


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("rows", [0, 1, 5000])
def test_the_models_plain_arrays_give_its_predictions(classes, rows):
    trainer = Hadt(data=table(classes=classes)).start(QUICK | {"fusion_units": 21})
    trainer.step()
    model, x = trainer.model, table(rows)[0].astype(np.float32)

    def network(weights, inputs):
        (first, first_bias), (second, second_bias) = weights
        logits = np.maximum(inputs @ first.T + first_bias, 0) @ second.T + second_bias
        return softmax(np.pad(logits, [(0, 0), (classes - len(second), 0)]), axis=1)

    policy, votes = network(model.policy, x[:, model.columns]), np.mean([t.predict(x) for t in model.forest.trees], 0)
    np.testing.assert_allclose(model.predict_policy(x), policy, atol=1e-5)
    np.testing.assert_allclose(trainer.predict(x), network(model.fusion, np.c_[policy, votes]), atol=1e-5)
    assert np.array_equal(trainer.predict(x)[-1:], trainer.predict(x[-1:]))


def test_each_rule_splits_the_features_as_worked_out_by_hand():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    columns = {
        "telling": rng.normal(0, 0.5, 1000) - y,
        "noise": rng.normal(size=1000),
        "skewed": np.exp(y + rng.normal(0, 0.5, 1000)),
        "count": rng.integers(5, size=1000),
        "service": [f"s{code}" for code in rng.integers(30, size=1000)],
    }
    objective = Hadt(data=pl.DataFrame(columns | {"label": y}))
    assert objective.splits.features == list(columns)
    assert objective.branches("paper") == ((0,), (1, 2, 3, 4))
    assert objective.branches("cardinality") == ((0, 1, 2), (3, 4))
    assert objective.branches("shared") == ((0, 1, 2, 3, 4),) * 2
    trees = objective.start({"feature_split": "cardinality"}).model.forest.trees
    assert set(np.concatenate([tree.feature for tree in trees])) == {-1, 3, 4}


def test_an_empty_branch_reads_every_feature():
    x = table()[0]
    objective = Hadt(data=(x, np.abs(x[:, 0] - 0.5) > 0.25))
    for rule in ("paper", "cardinality"):
        assert objective.branches(rule) == ((0, 1, 2, 3),) * 2
        assert objective.start({"feature_split": rule}).step() > 0.9


def test_it_is_done_after_patience_epochs_without_gain():
    trainer = Hadt(data=table(), patience=3).start({"learning_rate": 0, "fusion_learning_rate": 0})
    assert [trainer.step() and trainer.done for _ in range(4)] == [False, False, False, True]


def test_it_goes_on_while_only_the_a3c_branch_improves():
    trainer = Hadt(data=table(), patience=1).start({"fusion_learning_rate": 0, "policy_loss": "cross_entropy"})
    assert not any(trainer.step() and trainer.done for _ in range(6))


@pytest.mark.parametrize("kind", KINDS)
def test_divergence_gives_nan(kind):
    assert np.isnan(kind(data=table()).start({"learning_rate": 1e30, "batch_size": 16}).step())


@pytest.mark.parametrize("name", ["hadt", "a3c-ffnn", "a3c-cnn"])
def test_it_is_tuned_by_a_strategy_an_environment_and_optuna(name):
    objective = hpo.load_objective(name, data=table(200), max_epochs=2, folds=1)
    run = hpo.optimize(objective, strategy="random", trials=6)
    assert [(trial.status, trial.steps) for trial in run.trials] == [("ok", 2)] * 6
    env = hpo.make_env(objective)
    env.reset(seed=0)
    assert env.step(np.ones(env.action_space.shape, np.float32))[-1]["status"] == "ok"
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(hpo.optuna_objective(objective), n_trials=2)
    assert 0 < study.best_value <= 1
    assert objective.cost({"units": 256, "batch_size": 64}) > objective.cost({}) > 0


@pytest.mark.parametrize(
    "config",
    [
        {"unit": 3},
        {"units": 0},
        {"units": None},
        {"fusion_units": 10**9},
        {"dropout": 1},
        {"learning_rate": float("nan")},
        {"policy_loss": "ppo"},
        {"tree_depth": 2.5},
    ],
)
def test_a_bad_parameter_is_named(config):
    with pytest.raises(UsageError, match=next(iter(config))):
        Hadt(data=table()).start(config)


@pytest.mark.parametrize(
    "option", [{"actors": 0}, {"tree_folds": 1}, {"patience": 0}, {"max_epochs": 0}, {"device": "tpu"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        Hadt(data=table(), **option)


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UsageError, match="needs a GPU"):
        Hadt(data=table(), device="cuda")


def test_rows_of_another_width_are_refused():
    with pytest.raises(UsageError, match=r"\(rows, 4\)"):
        Hadt(data=table()).start({}).predict(np.zeros((5, 3)))


def test_importing_the_objectives_loads_no_heavy_library():
    code = "import sys, objectives.hadt.objective; assert not {'numba', 'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_on_nsl_kdd_it_beats_a_tree_and_its_own_a3c_branch(data_dir):
    objective = Hadt(data="nsl-kdd", split="random", rows=5000)
    train, validation = objective.splits.train, objective.splits.validation
    assert len(objective.branches("paper").network) == 3
    trainer = objective.start(QUICK | {"feature_split": "shared", "fusion_learning_rate": 3e-3})
    best = max(trainer.step() for _ in range(10))
    tree = DecisionTreeClassifier(random_state=0).fit(train.x, train.y).score(validation.x, validation.y)
    assert best > max(tree, trainer.metrics["a3c_accuracy"]) and trainer.metrics["a3c_accuracy"] > 0.96
