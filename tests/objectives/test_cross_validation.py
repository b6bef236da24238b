import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import hpo
from objectives.table import TableObjective
from objectives.threshold import Cap
from searchspaces.errors import UsageError


def table(rows=400):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.3).astype(int)
    return rng.normal(size=(rows, 3)) + 1.5 * y[:, None], y


def out_of_fold(estimator, splits):
    """By scikit-learn, on the same folds."""
    x, y = (np.concatenate([getattr(fold.validation, axis) for fold in splits.folds]) for axis in "xy")
    fold = np.repeat(range(len(splits.folds)), [len(fold.validation.y) for fold in splits.folds])
    pairs = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(len(splits.folds))]
    return cross_val_predict(estimator, x, y, cv=pairs, method="predict_proba"), y


def test_a_trial_is_scored_out_of_fold_and_the_winner_is_trained_on_all_folds(tmp_path):
    objective = hpo.load_objective("sklearn", classifier="GaussianNB", data=table(), folds=4, metric="f1_macro")
    run = hpo.optimize(objective, hpo.Space(var_smoothing=hpo.Categorical([1e-9])), trials=1, out=tmp_path)
    splits = objective.splits
    probabilities, y = out_of_fold(GaussianNB(), splits)
    assert run.best.value == pytest.approx(f1_score(y, probabilities.argmax(1), average="macro"))
    peer = GaussianNB().fit(splits.whole.train.x, splits.whole.train.y)
    assert run.test["accuracy"] == peer.score(splits.test.x, splits.test.y)
    np.testing.assert_allclose(hpo.load_model(tmp_path).model.predict(splits.test.x), peer.predict_proba(splits.test.x))


def test_the_threshold_comes_from_all_the_folds():
    objective = hpo.load_objective("sklearn", classifier="GaussianNB", data=table(), max_false_positive_rate=0.02)
    trainer = objective.start({})
    trainer.step()
    expected = Cap(0.02).threshold(*out_of_fold(GaussianNB(), objective.splits))
    assert objective.test(trainer)["threshold"] == pytest.approx(expected, rel=1e-4)


@dataclass(kw_only=True, eq=False)
class Memoriser(TableObjective):
    """It fits when it is built, so it would be perfect on any fold that it had seen."""

    def __post_init__(self):
        super().__post_init__()
        self.model = KNeighborsClassifier(1).fit(self.splits.train.x, self.splits.train.y)

    def start(self, config, seed):
        return self

    def step(self):
        return self.score(self.predict(self.splits.validation.x))

    def predict(self, x):
        return self.model.predict_proba(x)


def test_what_a_subclass_derives_from_one_fold_does_not_leak_into_another():
    rng = np.random.default_rng(0)
    trainer = Memoriser(data=(rng.random((400, 3)), rng.integers(0, 2, 400)), folds=4).start({}, 0)
    assert 0.4 < trainer.step() < 0.6 and not trainer.picklable


@pytest.mark.parametrize(("name", "options"), [("hadt", {}), ("dt-cnn", {}), ("cnn-dt", {"cnn_epochs": 0})])
def test_a_paused_trial_goes_on_alike_and_each_run_has_the_split_of_its_seed(name, options):
    scores = []
    for split_seed in ("run", 3):
        objective = hpo.load_objective(name, data=table(), folds=2, split_seed=split_seed, **options)
        objective.prepare(1)
        objective.prepare(3)
        trainer = objective.start(objective.space.decode(np.full(objective.space.dimensions, 0.1)), 0)
        trainer.step()
        trainer = pickle.loads(pickle.dumps(trainer)) if split_seed == "run" else trainer
        scores.append((trainer.step(), objective.test(trainer)["loss"]))
    assert scores[0] == scores[1]


def test_runs_on_their_own_splits_match_studies_of_those_splits():
    def runs(split_seed):
        objective = hpo.load_objective("svm", data=table(800), split_seed=split_seed, metric="loss")
        return hpo.compare(objective, strategies=["random"], seeds=2, trials=1, start={"C": 1.0}, workers=1).runs

    varied, fixed = runs("run"), runs(1)
    assert varied[1].test_value == fixed[1].test_value != varied[0].test_value


def test_rates_of_alarms_need_a_normal_class_and_follow_the_one_that_is_named():
    x, _ = table(800)
    data = x, np.where(np.arange(800) % 2, "cat", "dog")
    for options in ({"metric": "detection_rate"}, {"max_false_positive_rate": 0.2}):
        with pytest.raises(UsageError, match="normal="):
            TableObjective(data=data, **options)
    for normal, expected in (("cat", 0), ("dog", 1)):
        objective = TableObjective(data=data, normal=normal)
        cats = np.tile(np.array(objective.splits.classes) == "cat", (len(objective.splits.validation.y), 1))
        assert objective.measure(cats * 1.0, 1)["false_positive_rate"] == expected
