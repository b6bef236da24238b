import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from sklearn.tree import DecisionTreeClassifier

import hpo
from hpo.executors.pickling import Checkpointer
from objectives.cnn_dt import objective as cnn_dt
from objectives.cnn_dt.dt_cnn import DtCnn
from objectives.cnn_dt.objective import CnnDt
from objectives.cnn_dt.runs import KEPT_RUNS, PerRun
from searchspaces.errors import UsageError

POOLING = {"pooling": (0.5, 0.3, 0.2)}
NETWORK = dict(
    features=2, filters=16, kernel_size=3, pool_size=2, dense_layers=1, dense_units=32, dropout=0.1,
    learning_rate=1e-2, batch_size=32, epochs=3,
)  # fmt: skip


@pytest.fixture(scope="module")
def table():
    """Columns 2 and 5 decide the class."""
    x = np.random.default_rng(0).normal(size=(600, 8))
    return x, (x[:, 2] + x[:, 5] > 0).astype(int)


def stepped(objective, config=POOLING):
    trainer = objective.start(config, 0)
    return trainer.step(), trainer


def test_training_the_convolutions_helps_the_tree():
    untrained, trained = (stepped(CnnDt(data="digits", cnn_epochs=epochs))[0] for epochs in (0, 5))
    assert trained > max(0.75, untrained + 0.1)


def test_on_nsl_kdd_it_is_as_accurate_as_scikit_learns_tree_on_the_same_features(data_dir):
    objective = CnnDt(data="nsl-kdd", rows=3000, validation_rows=5000, cnn_epochs=0)
    (score, trainer), train, validation = stepped(objective), objective.splits.train, objective.splits.validation
    exact = DecisionTreeClassifier(max_depth=10, random_state=0).fit(trainer.features(train.x), train.y)
    assert score > max(0.95, exact.score(trainer.features(validation.x), validation.y) - 0.003)


def test_the_papers_three_rewards(table):
    for metric, shares in {"accuracy": (1, 0), "f1": (0, 1), "accuracy_f1": (0.5, 0.5)}.items():
        objective = CnnDt(data=table, cnn_epochs=0, tree_depth=2, metric=metric)
        (score, trainer), validation = stepped(objective), objective.splits.validation
        labels = validation.y, trainer.predict(validation.x).argmax(1)
        assert score == pytest.approx(np.dot(shares, [accuracy_score(*labels), f1_score(*labels, average="weighted")]))
        assert metric in objective.test(trainer) and len(trainer.tree.left) <= 7


def test_kept_duplicates_count_in_the_tree_and_in_the_observation(table):
    repeated = tuple(np.repeat(part, np.where(table[1], 4, 1), axis=0) for part in table)
    objective = CnnDt(data=repeated, duplicates="keep", cnn_epochs=0)
    trainer, train = stepped(objective)[1], objective.splits.train
    assert len(objective.distinct_rows[0]) <= 600 < len(train.y)
    assert trainer.tree.counts[0].tolist() == np.bincount(train.y).tolist()
    np.testing.assert_allclose(trainer.observation, trainer.features(train.x).mean(0, dtype=float), atol=1e-5)


def test_a_run_depends_on_its_seed_alone_and_leaves_torch_as_it_was(table):
    def observation(objective, run_seed):
        objective.prepare(run_seed)
        return stepped(objective)[1].observation.tolist()

    objective, state, threads = CnnDt(data=table, cnn_epochs=1), torch.get_rng_state(), torch.get_num_threads()
    unprepared, copy = stepped(objective)[1].observation.tolist(), pickle.loads(pickle.dumps(objective))
    assert observation(objective, 1) != observation(objective, 2) == observation(copy, 2)
    assert observation(objective, 0) == unprepared
    assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == threads


def test_recent_runs_are_prepared_once():
    made = []
    runs = PerRun(lambda seed: made.append(seed) or -seed)
    for seed in [*range(KEPT_RUNS), 3, 0, KEPT_RUNS, 0]:
        runs.choose(seed)
        assert runs.current() == -seed
    assert made == [*range(KEPT_RUNS + 1), 0]


@pytest.mark.parametrize(("name", "config"), [("cnn-dt", POOLING), ("dt-cnn", NETWORK)])
def test_a_paused_trainer_is_small_and_predicts_the_same_during_another_run(name, config):
    objective = hpo.load_objective(name, data="digits", **({"cnn_epochs": 0} if name == "cnn-dt" else {}))
    objective.prepare(1)
    trainer, x, checkpointer = stepped(objective, config)[1], objective.splits.test.x, Checkpointer(objective)
    expected, frozen = trainer.predict(x), checkpointer.save_checkpoint(trainer)
    objective.prepare(2)
    np.testing.assert_array_equal(checkpointer.load_checkpoint(frozen).predict(x), expected)
    assert len(frozen) < objective.splits.train.x.nbytes
    with pytest.raises(UsageError, match=r"\(rows, 64\)"):
        trainer.predict(x[:, :2])


def test_dt_cnn_trains_on_the_columns_that_matter(table):
    objective = DtCnn(data=table)
    trainer, x = objective.start(NETWORK, 0), objective.splits.test.x
    assert trainer.columns.tolist() == [2, 5] and max(trainer.step() for _ in range(4)) > 0.9
    np.testing.assert_array_equal(trainer.predict(x * np.isin(range(8), [2, 5])), trainer.predict(x))
    assert objective.cost(NETWORK) < objective.cost(NETWORK | {"filters": 256})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda data: CnnDt(data=data, tree_depth=0), "tree_depth must be"),
        (lambda data: CnnDt(data=data, cnn_epochs=-1), "cnn_epochs must be"),
        (lambda data: CnnDt(data=data, cnn_rows=0), "cnn_rows must be"),
        (lambda data: CnnDt(data=data).start({"pooling": (1, 1, 1)}), "is not in Simplex"),
        (lambda data: DtCnn(data=data).start(NETWORK | {"features": 9}), "this table has 8"),
        (lambda data: CnnDt(data=data, device="cuda"), "needs a GPU"),
        (lambda data: DtCnn(data=data, device="cuda"), "needs a GPU"),
    ],
)
def test_a_mistake_is_named(table, mistake, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UsageError, match=message):
        mistake(table)


def test_too_large_a_table_is_refused_with_the_rows_that_would_fit(table, monkeypatch):
    monkeypatch.setattr(cnn_dt, "MAX_BINS", 128 * 100)
    with pytest.raises(UsageError, match="rows=100 or fewer"):
        CnnDt(data=table)
    assert len(CnnDt(data=table, rows=100).splits.train.y) == 100
