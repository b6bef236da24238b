import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from objectives.table import TableObjective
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
    objective = TableObjective(data=pd.DataFrame({"x": rng.random(50), "label": rng.integers(0, 2, 50)}))
    code = (
        "import pickle, sys; objective = pickle.load(sys.stdin.buffer);"
        "print(objective.splits.train.x.shape, {'pandas', 'polars', 'sklearn', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(objective), text=False)
    assert printed.strip() == b"(35, 1) set()"
