import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from objectives.data.prepare import Split
from objectives.hadt.folds import FoldTrees


def noisy(rows, classes=3):
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=(rows, 6)).astype(np.float32) / 100
    y = np.digitize(x[:, 1] + x[:, 4] + rng.normal(0, 0.2, rows), np.linspace(0, 2, classes + 1)[1:-1])
    return Split(x, y.astype(np.int32))


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_a_cut_tree_is_scikit_learns_tree_of_that_depth_on_the_other_folds(depth):
    train, columns = noisy(3000), [1, 2, 4]
    trees = FoldTrees(train, columns, 3, 3, seed=0)
    for k, tree in enumerate(trees.forest(depth).trees):
        x, y = train.x[trees.fold != k], train.y[trees.fold != k]
        expected = DecisionTreeClassifier(max_depth=depth).fit(x[:, columns], y).predict_proba(x[:, columns])
        np.testing.assert_allclose(tree.predict(x), expected)


@pytest.mark.parametrize("depth", [3, 1000, None])
def test_the_forest_averages_its_trees(depth):
    forest, x = FoldTrees(noisy(600), range(6), 3, 5, seed=0).forest(depth), noisy(1301).x[600:]
    np.testing.assert_allclose(forest.predict(x), np.mean([tree.predict(x) for tree in forest.trees], 0), atol=1e-6)


def test_out_of_fold_probabilities_cannot_recall_random_labels():
    train = Split(noisy(1000).x, np.random.default_rng(1).integers(2, size=1000, dtype=np.int32))
    trees = FoldTrees(train, range(6), 2, 5, seed=0)
    assert (trees.forest(None).predict(train.x).argmax(1) == train.y).all()
    assert (trees.out_of_fold(train.x, None).argmax(1) == train.y).mean() == pytest.approx(0.5, abs=0.06)


def test_every_fold_gets_its_share_of_each_class():
    train = noisy(503, classes=7)
    fold = FoldTrees(train, [0], 7, 5, seed=0).fold
    assert all(np.ptp(np.bincount(fold[train.y == label], minlength=5)) <= 1 for label in range(7))


def test_two_rows_are_enough():
    train = Split(np.array([[0], [1]], np.float32), np.array([0, 1], np.int32))
    assert FoldTrees(train, [0], 2, 5, seed=0).out_of_fold(train.x, 3).tolist() == [[0, 1], [1, 0]]
