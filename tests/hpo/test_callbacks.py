"""The examples of the callbacks, on the real libraries."""

import runpy
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.datasets import make_friedman1
from toys import record

import hpo

EXAMPLES = Path(__file__).parents[2] / "examples"
X, Y = make_friedman1(300, random_state=0)
SPACE = hpo.Space(learning_rate=hpo.Float(0.01, 0.5, log=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "lightning"])
def test_the_example_stops_trials_early(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(EXAMPLES / f"tune_{library}.py"))
    steps = example["MAX_STEPS"]
    run = hpo.optimize(example["train"], example["space"], max_steps=steps, steps=steps + steps // 2)
    assert run.failed == 0 and not run.trials[0].finished and run.steps == steps + steps // 2


def test_each_round_of_lightgbm_is_a_step_and_a_wrong_direction_is_refused():
    history = {}

    def train(config, trial):
        model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, **config)
        callbacks = [lightgbm.record_evaluation(history), hpo.lightgbm_callback(trial, "l1")]
        data = lightgbm.Dataset(X, Y)
        lightgbm.train(
            model.get_params() | {"metric": ["l2", "l1"]}, data, 9, [data.subset(range(99))], callbacks=callbacks
        )

    assert hpo.optimize(train, SPACE, strategy="random", max_steps=9, trials=1).best.scores == history["valid_0"]["l1"]
    with pytest.raises(hpo.UsageError, match="l1 is a metric to minimize"):
        hpo.optimize(train, SPACE, max_steps=9, direction="maximize")


def test_xgboost_scores_as_it_does_alone_though_trials_take_turns():
    def fit(config, callbacks=None):
        model = xgboost.XGBRegressor(
            n_estimators=9, subsample=0.5, max_depth=2, n_jobs=1, callbacks=callbacks, **config
        )
        return model.fit(X, Y, eval_set=[(X, Y)], verbose=False).evals_result()["validation_0"]["rmse"]

    def train(config, trial):
        fit(config, [hpo.xgboost_callback(trial)])

    run = hpo.optimize(train, SPACE, strategy="halving", max_steps=9, steps=40, parallel=3)
    assert len(record(run)[0]) > 4
    for trial in run.trials:
        np.testing.assert_array_equal(trial.scores, fit(trial.config)[: trial.steps])
