import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import hpo
from objectives.baselines import Boosting, Forest, Svm, Tree
from searchspaces.errors import UsageError

PEERS = {
    Tree: DecisionTreeClassifier,
    Forest: RandomForestClassifier,
    Boosting: HistGradientBoostingClassifier,
    Svm: LinearSVC,
}


def at(objective, coordinate):
    return objective.space.decode(np.full(objective.space.dimensions, coordinate))


@pytest.mark.parametrize("kind", PEERS)
def test_it_predicts_what_scikit_learn_does(kind):
    objective = kind(data="digits", rows=400)
    config, splits = at(objective, 0.4), objective.splits
    trainer, peer = (
        objective.start(config, 7),
        PEERS[kind](**config, random_state=7).fit(splits.train.x, splits.train.y),
    )
    assert trainer.step() == peer.score(splits.validation.x, splits.validation.y) > 0.6
    np.testing.assert_array_equal(trainer.predict(splits.test.x).argmax(1), peer.predict(splits.test.x))


@pytest.mark.parametrize("kind", PEERS)
def test_the_corners_of_its_space_train_and_the_larger_model_costs_more(kind):
    x = np.random.default_rng(0).normal(size=(200, 2))
    objective = kind(data=(x, (x[:, 0] > 0).astype(int)))
    assert objective.start(at(objective, 0)).step() > 0.4 and objective.start(at(objective, 1)).step() > 0.8
    assert 0 < objective.cost(at(objective, 0)) < objective.cost(at(objective, 1))


def test_another_space_may_tune_any_of_the_estimators_parameters():
    space = hpo.Space(splitter=hpo.Categorical(["best", "random"]), max_depth=hpo.Categorical([1, None]))
    run = hpo.optimize(Tree(data="digits"), space, strategy="random", trials=4)
    assert [trial.status for trial in run.trials] == ["ok"] * 4 and run.best.config["max_depth"] is None


@pytest.mark.parametrize(("config", "message"), [({"max_dept": 3}, "max_depth"), ({"max_depth": -1}, "'max_depth'")])
def test_a_wrong_parameter_is_named(config, message):
    with pytest.raises(UsageError, match=message):
        Tree(data="digits").start(config).step()
