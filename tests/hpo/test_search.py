"""Ask and tell, and the scikit-learn search built on it."""

import math

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from toys import bowl, record, space

import hpo

X, Y = load_iris(return_X_y=True)


def test_ask_and_tell_give_the_same_run_as_optimize_in_any_order_and_across_a_crash(tmp_path):
    class Smooth:
        picklable = True

        def __init__(self, config, seed):
            self.config, self.seed, self.epoch = config, seed, 0

        def step(self):
            self.epoch += 1
            return score(self.config, self.seed, self.epoch)

    def score(config, seed, epoch):
        return math.nan if config["x"] > 0.9 else bowl(config) + seed % 7 / 100 + 1 / epoch

    settings = {"strategy": "halving,base=ga", "max_steps": 9, "steps": 70, "parallel": 3}
    search = hpo.Search(space, out=tmp_path, **settings)
    for turn in range(1000):
        pending = list(iter(search.ask, None))
        if turn == 4:
            search.close()
            search = hpo.Search.resume(tmp_path)
            continue
        for trial in reversed(pending):
            search.tell(trial, [score(trial.config, trial.seed, epoch) for epoch in trial.steps])
        if search.over:
            break
    search.close()
    assert record(search.run) == record(hpo.optimize(Smooth, space, **settings))
    assert (tmp_path / "report.html").exists()
    with pytest.raises(hpo.UsageError, match=r"hpo\.Search\.resume"):
        hpo.resume(tmp_path)


def test_a_bad_tell_is_refused_and_can_be_put_right():
    with hpo.Search(space, strategy="random") as search:
        trial = search.ask()
        with pytest.raises(hpo.UsageError, match="must return a number"):
            search.tell(trial, "0.5")
        search.tell(trial, np.float32(0.5))
        with pytest.raises(hpo.UsageError, match="not pending"):
            search.tell(trial, 0.5)
        search.tell(search.ask(), MemoryError("too big"))
    assert [(t.status, t.value) for t in search.run.trials] == [("ok", 0.5), ("failed", None)]
    assert "too big" in search.run.trials[1].reason


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "name"), [(LogisticRegression(), "C"), (Ridge(), "alpha")])
def test_search_cv_passes_scikit_learns_estimator_checks(estimator, name):
    search = hpo.SearchCV(estimator, {name: [0.1, 1.0]}, n_iter=2, cv=2, error_score="raise", random_state=0)
    results = check_estimator(search, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_search_cv_tunes_a_pipeline_from_every_kind_of_distribution():
    grids = [
        {"svc__kernel": ["rbf"], "svc__gamma": stats.loguniform(1e-3, 10), "svc__C": hpo.Float(0.01, 100, log=True)},
        {"svc__kernel": ["poly"], "svc__degree": stats.randint(2, 4), "standardscaler": [None, StandardScaler()]},
    ]
    pipeline = make_pipeline(StandardScaler(), SVC())
    search = hpo.SearchCV(pipeline, grids, strategy="tpe", n_iter=12, cv=3, parallel=2, random_state=0).fit(X, Y)
    assert {frozenset(params) for params in search.cv_results_["params"]} == {frozenset(grid) for grid in grids}
    assert len(search.cv_results_["params"]) == 12 and search.score(X, Y) > 0.95
    assert search.best_score_ == cross_val_score(pipeline.set_params(**search.best_params_), X, Y, cv=3).mean()


def test_search_cv_gives_all_candidates_the_same_folds_and_records_failures():
    grid = {"max_depth": [-1, 50, 60, 70]}
    search = hpo.SearchCV(DecisionTreeClassifier(random_state=0), grid, cv=KFold(3, shuffle=True), random_state=1)
    with pytest.warns((FitFailedWarning, UserWarning)):
        results = search.fit(X, Y).cv_results_
    scores = dict(zip(results["param_max_depth"], results["mean_test_score"], strict=True))
    assert math.isnan(scores[-1]) and scores[50] == scores[60] == scores[70]


def test_search_cv_matches_a_condition_by_value_and_keeps_a_discrete_distributions_fractions():
    fractions = stats.rv_discrete(values=([0.25, 0.5], [0.5, 0.5]))
    grid = {"coef0": hpo.Float(0, 1).when(degree=2), "degree": [1, 2, 3, 3], "C": fractions}
    search = hpo.SearchCV(SVC(kernel="poly"), [grid, {"C": [7]}], strategy="random", n_iter=9, cv=2, random_state=0)
    params = search.fit(X, Y).cv_results_["params"]
    assert all(("coef0" in one) == (one.get("degree") == 2) for one in params) and any("coef0" in one for one in params)
    assert {one["C"] for one in params} == {0.25, 0.5, 7}
