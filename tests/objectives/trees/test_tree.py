import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from objectives.trees.bins import bin_edges, to_bins
from objectives.trees.growing import grow
from objectives.trees.tree import LEAF


def binned(x, sample):
    edges, bins = bin_edges(sample.T), np.empty(x.shape[::-1], np.uint8)
    to_bins(x, edges, bins, 0)
    return bins, edges


def fit(x, y, depth, classes=2, copies=None):
    x, y = np.array(x, np.float32), np.array(y, np.int32)
    copies = np.ones(len(y)) if copies is None else copies
    return grow(*binned(x, x), y, copies.astype(np.int32), classes, depth)


def test_a_bin_counts_the_edges_below_the_value():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(0, 3, 3000), rng.integers(5, size=3000), np.zeros(3000)]).astype(np.float32)
    x[-1] = 1e30
    bins, edges = binned(x, x[:1000])
    np.testing.assert_array_equal(bins, [np.searchsorted(*pair) for pair in zip(edges, x.T, strict=True)])
    assert len(set(bins[0])) > 120 and (bins[:, -1:] >= bins[:, :-1]).all()
    assert (bins[1:, -1:] > bins[1:, :-1]).all(), "a value beyond the sample stands apart"


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("depth", [1, 4])
def test_with_few_distinct_values_it_grows_scikit_learns_tree(classes, depth):
    rng = np.random.default_rng(classes)
    x = rng.integers(200, size=(3000, 6)).astype(np.float32)
    y = ((x - 100) @ rng.normal(size=(6, classes)) + rng.normal(0, 150, (3000, classes))).argmax(1)
    copies = rng.integers(1, 50, 3000)
    tree = fit(x, y, depth, classes, copies)
    expected = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(x, y, copies)
    assert len(tree.left) == expected.tree_.node_count
    np.testing.assert_allclose(tree.predict(x), expected.predict_proba(x))


def test_a_cut_lies_in_the_middle_of_its_gap_and_skips_constant_features():
    tree = fit([[7, 0], [7, 1], [7, 5], [7, 6]], [0, 0, 2, 2], depth=5, classes=3)
    assert (tree.feature.tolist(), tree.threshold[0]) == ([1, LEAF, LEAF], 3)
    assert tree.counts.tolist() == [[2, 0, 2], [2, 0, 0], [0, 0, 2]]


def test_rows_that_cannot_be_told_apart_make_one_leaf():
    assert fit([[1]] * 4, [0, 1, 1, 1], depth=5).predict(np.float32([[0]])).tolist() == [[0.25, 0.75]]


def test_neighbouring_floats_are_predicted_on_the_side_on_which_they_were_counted():
    x = (np.float32(1).view(np.int32) + np.arange(40, dtype=np.int32)).view(np.float32)[:, None]
    y = np.random.default_rng(0).integers(2, size=40)
    tree = fit(x, y, depth=50)
    assert tree.predict(x).sum(0) == pytest.approx(np.bincount(y))
    assert tree.predict(x)[np.arange(40), y].min() > 0
