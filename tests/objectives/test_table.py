import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from objectives.table import TableObjective
from objectives.untuned import untuned_names
from searchspaces.errors import UsageError


def test_a_classifier_learns_the_digits_and_is_scored_by_the_chosen_metric():
    objective = TableObjective(data="digits", metric="f1_macro")
    train, validation, test = objective.splits.train, objective.splits.validation, objective.splits.test
    model = LogisticRegression().fit(train.x, train.y)
    expected = f1_score(validation.y, model.predict(validation.x), average="macro")
    assert objective.score(model.predict_proba(validation.x)) == pytest.approx(expected)
    report = objective.test(SimpleNamespace(predict=model.predict_proba))
    assert report["accuracy"] == model.score(test.x, test.y) > 0.95
    assert report["classes"] == list("0123456789")


def test_the_metric_sets_the_direction():
    directions = [TableObjective(data="digits", metric=name).direction for name in ("accuracy", "loss")]
    assert directions == ["maximize", "minimize"]
    with pytest.raises(UsageError, match="Did you mean 'accuracy'"):
        TableObjective(data="digits", metric="acuracy")
    with pytest.raises(UsageError, match="--data"):
        TableObjective()


def test_a_metric_that_the_validation_rows_cannot_give_is_refused():
    x = np.random.default_rng(0).random((50, 2))
    with pytest.raises(UsageError, match="roc_auc is undefined"):
        TableObjective(data=(x, np.arange(50) == 0), metric="roc_auc")


def test_a_worker_gets_the_arrays_without_the_dataframe_or_its_libraries():
    rng = np.random.default_rng(0)
    objective = TableObjective(data=pd.DataFrame({"x": rng.random(50), "label": rng.integers(0, 2, 50)}), folds=1)
    code = (
        "import pickle, sys; objective = pickle.load(sys.stdin.buffer);"
        "print(objective.splits.train.x.shape, {'pandas', 'polars', 'sklearn', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(objective), text=False)
    assert printed.strip() == b"(35, 1) set()"


def test_the_baselines_are_the_commonest_class_a_default_tree_and_default_boosting():
    x = np.random.default_rng(0).random((800, 3))
    objective = TableObjective(data=(x, x[:, 0] + x[:, 1] ** 2 > 1))
    train, test, found = objective.splits.train, objective.splits.test, objective.baselines()
    for name, kind in (("plain tree", DecisionTreeClassifier), ("default boosting", HistGradientBoostingClassifier)):
        with threadpool_limits(1):
            model = kind(random_state=0).fit(train.x, train.y)
            assert found[name] == objective.test(SimpleNamespace(predict=model.predict_proba))
    assert found["majority class"]["accuracy"] == np.mean(test.y == np.bincount(train.y).argmax())


def test_boosting_is_no_baseline_where_it_would_take_minutes():
    train = SimpleNamespace(x=np.empty((9000, 30)))
    assert "default boosting" in untuned_names(train, 9) and "default boosting" not in untuned_names(train, 900)


def test_a_steps_metrics_are_scikit_learns_and_nan_once_training_diverges():
    rng = np.random.default_rng(0)
    objective = TableObjective(data=(rng.random((400, 2)), rng.integers(0, 2, 400)), metric="kappa")
    truth = objective.splits.validation.y
    guess = rng.integers(0, 2, len(truth))
    found = objective.measure(np.eye(2)[guess], 7)
    expected = {
        "kappa": objective.score(np.eye(2)[guess]),
        "accuracy": np.mean(guess == truth),
        "f1": f1_score(truth, guess, average="weighted"),
        "f1_macro": f1_score(truth, guess, average="macro"),
        "mcc": matthews_corrcoef(truth, guess),
        "false_positive_rate": guess[truth == 0].mean(),
        "detection_rate": guess[truth == 1].mean(),
        "precision": precision_score(truth, guess, average="weighted"),
        "recall": recall_score(truth, guess, average="weighted"),
        "model_size": 7,
    }
    assert found == pytest.approx(expected)
    assert objective.measure(None, 7) == pytest.approx(dict.fromkeys(found, np.nan) | {"model_size": 7}, nan_ok=True)


def test_a_step_leaves_out_the_metrics_that_the_validation_rows_cannot_give():
    objective = TableObjective(data=(np.random.default_rng(0).random((50, 2)), np.arange(50) == 0))
    found = objective.measure(np.eye(2)[objective.splits.validation.y], 1)
    assert "detection_rate" not in found and found["false_positive_rate"] == 0


def test_the_test_note_names_the_split():
    rng = np.random.default_rng(0)
    first, second = ((rng.random((60, 2)), rng.integers(0, 2, 60)) for _ in range(2))
    assert "random split" in TableObjective(data=first).test_note
    assert "duplicates=keep" in TableObjective(data=first, duplicates="keep").test_note
    assert "your own test file" in TableObjective(data=first, test_data=second).test_note
    assert "pooled" in TableObjective(data=first, test_data=second, split="pooled").test_note


def test_the_note_of_an_official_split_explains_its_lower_score(data_dir):
    note = TableObjective(data="nsl-kdd", split="official", rows=100).test_note
    assert "official" in note and "lower" in note
