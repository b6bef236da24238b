import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import hpo
from objectives.hadt.a3c import A3cOptions, ActorCritic
from objectives.hadt.torch_learners import TorchActorCritic
from objectives.neural.architecture import Architecture, Dense
from objectives.neural.network import Classifier
from objectives.neural.torch_network import TorchClassifier
from objectives.trees.bins import bin_edges, to_bins
from objectives.trees.growing import grow

NETWORK = {"learning_rate": 0.01, "batch_size": 64}
MODELS = {
    "cnn1d": ({}, NETWORK),
    "dt-cnn": ({}, NETWORK | {"features": 2}),
    "cnn-dt": ({"cnn_epochs": 0, "tree_depth": 3}, {}),
    "hadt": ({}, NETWORK | {"tree_depth": 3, "fusion_learning_rate": 0.01}),
    "a3c-ffnn": ({}, NETWORK),
    "boosting": ({}, {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_balanced_weights_catch_more_of_a_rare_class(name):
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.06).astype(int)
    x, (options, config), found = rng.normal(size=(3000, 2)) + y[:, None], MODELS[name], []
    for class_weight in (None, "balanced"):
        objective = hpo.load_objective(name, data=(x, y), class_weight=class_weight, **options)
        trainer = objective.start(objective.space.decode(np.full(objective.space.dimensions, 0.1)) | config, 0)
        for _ in range(1 if name == "cnn-dt" else 3):
            trainer.step()
        found.append(objective.test(trainer)["detection_rate"])
    assert found[0] < 0.3 and found[1] > 0.5


def test_a_weighted_tree_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, y, weights = rng.integers(0, 50, (500, 4)).astype(np.float32), rng.integers(0, 3, 500), [0.37, 1.0, 2.9]
    y = np.where(rng.random(500) < 0.6, x.sum(axis=1) // 70, y).astype(int)
    edges, bins = bin_edges(x.T), np.empty((4, 500), np.uint8)
    to_bins(x, edges, bins, 0)
    tree = grow(bins, edges, y, np.ones(500, np.int32), 3, 3, np.array(weights))
    peer = DecisionTreeClassifier(max_depth=3, class_weight=dict(enumerate(weights))).fit(x, y)
    np.testing.assert_allclose(tree.predict(x), peer.predict_proba(x))


@pytest.mark.parametrize("actor_critic", [False, True])
def test_the_kernels_and_torch_weigh_the_classes_alike(actor_critic):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 4)).astype(np.float32), rng.integers(0, 3, 200, np.int32)
    architecture = Architecture(4, (), (Dense(8),), 3 + actor_critic)
    start = architecture, architecture.initial_weights(rng)
    if actor_critic:
        rules = A3cOptions(2, 50, 0.01, 0.1, False)
        learners = ActorCritic(*start, rules), TorchActorCritic(*start, rules, "cpu")
    else:
        learners = Classifier(*start, 50, 0.01), TorchClassifier(*start, 50, 0.01, "cpu")
    for learner in learners:
        learner.train_epoch(x, y, np.random.default_rng(1), np.array([0.2, 1, 5]))
    np.testing.assert_allclose(*(learner.weights()[0][0] for learner in learners), atol=1e-4)
