import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits

import hpo
from objectives.baselines import Baseline, Boosting, Forest, Sklearn, Svm, Tree
from objectives.estimators.newton_svm import NewtonLinearSVC
from searchspaces.errors import UsageError

PEERS = {
    Tree: DecisionTreeClassifier,
    Forest: RandomForestClassifier,
    Boosting: HistGradientBoostingClassifier,
    Svm: partial(LinearSVC, tol=1e-10),
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def at(objective, coordinate):
    return objective.space.decode(np.full(objective.space.dimensions, coordinate))


def table(classes=2, rows=800):
    """The classes overlap, and the first is the commonest."""
    rng = np.random.default_rng(0)
    y = np.where(rng.random(rows) < 0.7, 0, rng.integers(1, classes, rows))
    return rng.normal(size=(rows, 5)) + 1.5 * np.eye(5)[y], y


def trained(objective, config, seed=7):
    trainer = objective.start(config, seed)
    for _ in range(objective.max_steps):
        trainer.step()
    return trainer


def assert_same_predictions(trainer, peer, **weights):
    splits = trainer.objective.splits
    peer.fit(splits.train.x, splits.train.y, **weights)
    assert trainer.metrics["accuracy"] == peer.score(splits.validation.x, splits.validation.y) > 0.6
    np.testing.assert_array_equal(trainer.predict(splits.test.x).argmax(1), peer.predict(splits.test.x))


@pytest.mark.parametrize("kind", PEERS)
def test_it_predicts_what_scikit_learn_does(kind):
    objective = kind(data=table(3))
    config = at(objective, 0.2)
    assert_same_predictions(trained(objective, config), PEERS[kind](**config, random_state=7))


@pytest.mark.parametrize("kind", PEERS)
def test_its_defaults_lie_in_its_space_and_give_the_librarys_default_model(kind):
    objective = kind(data=table())
    plain, balanced, *_ = objective.defaults
    assert objective.space.config(objective.space.key(balanced)) == plain | {"class_weight": "balanced"}
    assert_same_predictions(trained(objective, plain), PEERS[kind](random_state=7))


@pytest.mark.parametrize("kind", PEERS)
def test_the_corners_of_its_space_train_and_the_larger_model_costs_more(kind):
    x = np.random.default_rng(0).normal(size=(800, 2))
    objective = kind(data=(x, (x[:, 0] > 0).astype(int)))
    assert objective.start(at(objective, 0)).step() > 0.4 and objective.start(at(objective, 1)).step() > 0.8
    assert 0 < objective.cost(at(objective, 0)) < objective.cost(at(objective, 1))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{"C": 1e-4}, {"C": 100}, {"class_weight": "balanced"}, {"intercept_scaling": 5}, {"weighs_rows": True}]
)
def test_newtons_method_finds_the_weights_that_liblinear_converges_to(classes, options):
    x, y = table(classes)
    x = np.column_stack([x, x[:, 0], y == 1])  # a repeated feature, and one that separates a class
    options = dict(options)
    weights = np.random.default_rng(0).random(len(y)) if options.pop("weighs_rows", False) else None
    ours = NewtonLinearSVC(**options).fit(x, y, weights)
    theirs = LinearSVC(**options, tol=1e-12).fit(x, y, weights)
    np.testing.assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=1e-4)


def test_another_loss_is_left_to_liblinear():
    x, y = table()
    ours, theirs = (kind(loss="hinge", C=0.01, random_state=0).fit(x, y) for kind in (NewtonLinearSVC, LinearSVC))
    np.testing.assert_array_equal(ours.coef_, theirs.coef_)


def test_a_saved_tree_predicts_as_scikit_learn_does_without_loading_numba_or_scikit_learn(tmp_path):
    x, y = table(3)
    objective = Tree(data=(x, y))
    trainer = trained(objective, {"max_depth": 6})
    objective.save(trainer, tmp_path)
    np.save(tmp_path / "x.npy", x)
    script = (
        "import hpo, numpy, sys\n"
        "numpy.save('found.npy', hpo.load_model('.').predict_proba(numpy.load('x.npy')))\n"
        "assert not {'numba', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = trainer.model.predict_proba(hpo.load_model(tmp_path).encode(x))
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=1e-6)


def test_models_with_and_without_steps_have_equal_budgets_in_a_comparison():
    study = hpo.compare([Tree(data=table()), Boosting(data=table())], strategies=["random"], seeds=1, trials=1)
    assert {row["budget"] for row in study.models} == {"1 whole trainings"}
    assert not any("unequal" in remark for remark in study.models.remarks())


def test_boosting_by_steps_grows_the_trees_of_one_fit_even_when_paused():
    objective = Boosting(data=table(3))
    splits = objective.splits
    for class_weight in (None, "balanced"):
        config = dict(max_iter=15, max_features=0.5, class_weight=class_weight)
        trainer, rounds = objective.start(config, 7), []
        while not trainer.done:
            trainer.step()
            rounds.append(trainer.metrics["rounds"])
            if len(rounds) == 4:
                trainer = pickle.loads(pickle.dumps(trainer))
        peer = HistGradientBoostingClassifier(**config, random_state=7).fit(splits.train.x, splits.train.y)
        assert rounds == [2, 3, 5, 6, 8, 9, 11, 12, 14, 15]
        np.testing.assert_array_equal(trainer.model.predict_proba(splits.test.x), peer.predict_proba(splits.test.x))


def test_square_root_weights_are_the_square_roots_of_balanced_ones():
    objective = Boosting(data=table(3))
    roots = np.sqrt(compute_sample_weight("balanced", objective.splits.train.y))
    trained(objective, {"max_iter": 1})  # its bins are unweighted, and must not be used again
    trainer, peer = trained(objective, {"max_iter": 5, "class_weight": "sqrt"}), PEERS[Boosting](max_iter=5)
    assert_same_predictions(trainer, peer, sample_weight=roots / roots.mean())


def test_boosting_stops_once_it_only_overfits():
    trainer = Boosting(data=table()).start(dict(max_iter=100, learning_rate=1.0, min_samples_leaf=2))
    while not trainer.done:
        trainer.step()
    assert 40 <= trainer.metrics["rounds"] < 100


@pytest.mark.parametrize(
    "classifier", [LogisticRegression(), GaussianNB(), SGDClassifier(), make_pipeline(MinMaxScaler(), SVC())], ids=str
)
def test_any_classifier_is_scored_saved_and_loaded(classifier, tmp_path):
    x, y = table()
    objective = Sklearn(data=(x, y), classifier=classifier)
    trainer, peer = trained(objective, {}), clone(classifier)
    assert_same_predictions(trainer, peer.set_params(random_state=7) if isinstance(peer, SGDClassifier) else peer)
    objective.save(trainer, tmp_path)
    model = hpo.load_model(tmp_path)
    np.testing.assert_array_equal(model.predict(x), peer.predict(model.encode(x)).astype(str))


def test_a_subclass_may_bring_any_classifier():
    class Neighbours(Baseline):
        space = hpo.Space(n_neighbors=hpo.Int(1, 30))

        def estimator(self):
            return KNeighborsClassifier()

    objective = Neighbours(data=table())
    assert objective.defaults["n_neighbors"] == 5
    assert_same_predictions(trained(objective, {"n_neighbors": 9}), KNeighborsClassifier(9))


def test_a_saved_estimator_with_unchecked_parts_is_loaded_only_on_trust(tmp_path, monkeypatch):
    objective = Sklearn(data=table(), classifier="KNeighborsClassifier")
    objective.save(trained(objective, {}), tmp_path)
    with pytest.raises(UsageError, match=r"HPO_TRUSTED_TYPES=.*KDTree") as refusal:
        hpo.load_model(tmp_path)
    monkeypatch.setenv("HPO_TRUSTED_TYPES", str(refusal.value).split("=")[1])
    x, y = table()
    assert np.mean(hpo.load_model(tmp_path).predict(x) == y.astype(str)) > 0.8
    with pytest.raises(UsageError, match="cannot be exported"):
        hpo.load_model(tmp_path).to_onnx(tmp_path / "model.onnx")


def test_class_weights_become_row_weights_where_needed_and_are_refused_where_impossible():
    objective = Sklearn(data=table(), classifier="GaussianNB", class_weight="balanced")
    weights = compute_sample_weight("balanced", objective.splits.train.y)
    assert_same_predictions(trained(objective, {}), GaussianNB(), sample_weight=weights)
    with pytest.raises(UsageError, match="takes no weights"):
        Sklearn(data=table(), classifier="KNeighborsClassifier", class_weight="balanced").start({})


def test_another_space_may_tune_any_of_the_estimators_parameters():
    space = hpo.Space(splitter=hpo.Categorical(["best", "random"]), max_depth=hpo.Categorical([1, None]))
    run = hpo.optimize(Tree(data="digits"), space, strategy="random", trials=4)
    assert [trial.status for trial in run.trials] == ["ok"] * 4 and run.best.config["max_depth"] is None


@pytest.mark.parametrize(("config", "message"), [({"max_dept": 3}, "max_depth"), ({"max_depth": -1}, "'max_depth'")])
def test_a_wrong_parameter_is_named(config, message):
    with pytest.raises(UsageError, match=message):
        Tree(data="digits").start(config).step()
