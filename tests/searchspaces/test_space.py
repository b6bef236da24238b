import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hpo import Categorical, Float, Int, Ordinal, Simplex, Space, UsageError
from searchspaces.distributions import distributions, to_config, to_params
from searchspaces.papers import cnn1d_space, pooling_space

values = st.sampled_from([None, True, 0, 1, 1.0, 2.5, "a", "b", (1, 2), max])
choices = st.lists(values, min_size=1, max_size=5, unique_by=repr)
parameters = st.one_of(
    st.builds(lambda low, width: Float(low, low + width), st.integers(-1000, 1000), st.sampled_from([0, 0.1, 7])),
    st.builds(lambda low, ratio: Float(low, low * ratio, log=True), st.floats(1e-9, 10), st.sampled_from([1, 2, 1e6])),
    st.builds(lambda low, width: Int(low, low + width), st.integers(-50, 50), st.integers(0, 1000)),
    st.builds(lambda low, width: Int(low, low + width, log=True), st.integers(1, 50), st.integers(0, 1000)),
    st.builds(Ordinal, choices),
    st.builds(Categorical, choices),
    st.builds(Simplex, st.integers(1, 5)),
)


@st.composite
def spaces_and_configs(draw):
    space = Space({f"p{i}": p for i, p in enumerate(draw(st.lists(parameters, min_size=1, max_size=5)))})
    return space, space.decode([draw(st.floats(0, 1)) for _ in range(space.dimensions)])


def assert_close(space, a, b):
    for first, second in zip(space.key(a), space.key(b), strict=True):
        assert first == pytest.approx(second, rel=1e-9, abs=1e-4 * isinstance(first, tuple) + 1e-12)


@given(spaces_and_configs())
def test_encoding_undoes_decoding(case):
    space, config = case
    point = space.encode(config)
    assert ((point >= 0) & (point <= 1)).all()
    assert_close(space, space.decode(point), config)


@given(spaces_and_configs())
def test_a_key_survives_json_and_gives_the_configuration_back(case):
    space, config = case
    assert repr(space.config(json.loads(json.dumps(space.key(config))))) == repr(config)
    assert Space.from_description(json.loads(json.dumps(space.describe()))).size == space.size


@given(spaces_and_configs(), st.booleans())
def test_optuna_parameters_lie_in_their_distributions_and_give_the_configuration_back(case, ordered):
    space, config = case
    params = to_params(space, config, ordered)
    for name, distribution in distributions(space, ordered).items():
        assert distribution._contains(distribution.to_internal_repr(params[name]))
    assert_close(space, to_config(space, params), config)


@pytest.mark.parametrize("parameter", [Int(-1, 2), Ordinal([1, 2, 4, 8]), Categorical(list("abcd"))])
def test_uniform_points_give_every_choice_an_equal_share(parameter):
    counts = Counter(parameter.decode([u]) for u in (np.arange(400) + 0.5) / 400)
    assert list(counts.values()) == [100] * 4


def test_the_cubes_corners_are_the_end_values():
    space = Space(a=Float(1e-5, 1e-2, log=True), b=Int(1, 300, log=True), c=Ordinal([16, 32]))
    assert space.decode([0, 0, -3]) == {"a": 1e-5, "b": 1, "c": 16}
    assert space.decode([1, 1, 7]) == {"a": 1e-2, "b": 300, "c": 32}
    assert space.decode([0.5] * 3)["a"] == pytest.approx(math.sqrt(1e-7))


def test_uniform_points_give_a_uniform_simplex():
    rng, space = np.random.default_rng(0), Space(w=Simplex(4))
    weights = np.array([space.sample(rng)["w"] for _ in range(4000)])
    assert weights.sum(axis=1) == pytest.approx(1)
    assert all(stats.kstest(column, stats.beta(1, 3).cdf).pvalue > 0.01 for column in weights.T)


def test_values_are_plain_python_and_constants_take_no_coordinate():
    space = Space(a=Int(np.int64(3), 3), b=Ordinal(np.array([1, 2])), c=Float(2, 2))
    assert space.dimensions == 1
    assert repr(space.decode(np.array([0.9], np.float32))) == "{'a': 3, 'b': 2, 'c': 2.0}"


def test_the_papers_spaces():
    assert cnn1d_space().decode([0] * 9) == {
        **dict(filters=16, kernel_size=3, pool_size=2, dense_layers=1, dense_units=16),
        **dict(dropout=0.1, learning_rate=1e-5, batch_size=16, epochs=10),
    }
    assert cnn1d_space(5)["epochs"] == Int(5, 5)
    assert pooling_space().dimensions == 2


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Float(2, 1), "low is above high"),
        (lambda: Int(0, 5, log=True), "cannot reach 0"),
        (lambda: Float(0, math.inf), "finite"),
        (lambda: Int(0.5, 3), "whole"),
        (lambda: Categorical([]), "at least one"),
        (lambda: Categorical("abc"), "list"),
        (lambda: Categorical({1, 2}), "list"),
        (lambda: Ordinal([1, 1]), "twice"),
        (lambda: Simplex(0), "1 or more"),
        (lambda: Space(), "at least one"),
        (lambda: Space(x=(0, 1)), "'x'"),
        (lambda: Space(x=Float(0, 1)).decode([math.nan]), "from 0 to 1"),
        (lambda: Space(x=Int(0, 3)).key({"x": 1.5}), "x=1.5"),
    ],
)
def test_a_mistake_is_named(build, cause):
    with pytest.raises(UsageError, match=cause):
        build()


@pytest.mark.parametrize(
    ("parameter", "values"),
    [
        (Int(32, 130, step=32), [32, 64, 96, 128]),
        (Int(-3, 3, step=3), [-3, 0, 3]),
        (Float(0, 0.3, step=0.1), [0, 0.1, 0.2, 0.3]),
        (Float(0.1, 1, step=0.35), [0.1, 0.45, 0.8]),
    ],
)
def test_a_step_gives_each_value_of_its_grid_an_equal_share(parameter, values):
    space = Space(x=parameter)
    drawn = [space.decode([u])["x"] for u in (np.arange(120) + 0.5) / 120]
    assert drawn == np.repeat(values, 120 // len(values)).tolist() and space.size == len(values)
    assert [space.decode(space.encode({"x": value}))["x"] for value in values] == values
    assert Space.from_description(space.describe()) == space
    with pytest.raises(UsageError, match="is not in"):
        space.key({"x": values[0] + (values[1] - values[0]) / 3})


def test_choices_that_differ_only_inside_a_container_stay_apart():
    space = Space(x=Categorical([[1], [1.0], [True], np.sin, {"a": (0,)}, {"a": (False,)}, {1}, {1.0}]))
    assert [space.key(space.config([index])) for index in range(8)] == [(index,) for index in range(8)]


@pytest.mark.parametrize("choice", [Int(1, 2), {"depth": Int(1, 9)}, ("svm", [Float(0, 1).when(a=1)])])
def test_a_parameter_inside_a_choice_is_refused(choice):
    with pytest.raises(UsageError, match="cannot hold a parameter"):
        Categorical([None, choice])
