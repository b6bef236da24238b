import math

import numpy as np
import pytest
from scipy.optimize import minimize, rosen

from objectives.functions import Branin, Hartmann6, Mixed, Rosenbrock, SimplexBowl
from searchspaces.errors import UsageError
from searchspaces.parameters import Categorical, Float, Int, Ordinal, Simplex

HARTMANN = [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]
MINIMA = [
    (Branin(), [-math.pi, 12.275], 0.397887),
    (Branin(), [math.pi, 2.275], 0.397887),
    (Branin(), [9.42478, 2.475], 0.397887),
    (Hartmann6(), HARTMANN, -3.32237),
    (Rosenbrock(dimensions=7), [1] * 7, 0),
    (Mixed(), [5e-3, 0.2, 6, 32, 128, "relu", (0.6, 0.1, 0.3)], 0),
    (SimplexBowl(), [(1 / 13, 3 / 13, 9 / 13)], 0),
    (SimplexBowl(weights=2), [(0.25, 0.75)], 0),
]


@pytest.mark.parametrize(("function", "values", "known"), MINIMA)
def test_the_optimum_is_the_known_one_and_lies_in_the_space(function, values, known):
    config = dict(zip(function.space, values, strict=True))
    assert function(function.space.config(function.space.key(config))) == pytest.approx(known, abs=1e-5)
    assert function.optimum == pytest.approx(known, abs=1e-5)


@pytest.mark.parametrize("function", [Branin(), Hartmann6(), Rosenbrock(), Mixed(), SimplexBowl()])
def test_nothing_beats_the_optimum_and_the_centre_is_far_from_it(function):
    def regret(point):
        return function(function.space.decode(point)) - function.optimum

    starts = np.random.default_rng(0).random((8, function.space.dimensions))
    assert min(minimize(regret, start).fun for start in starts) >= -1e-12
    assert regret(np.full(function.space.dimensions, 0.5)) > 0.1


def test_rosenbrock_agrees_with_scipy():
    function = Rosenbrock(dimensions=5)
    config = function.space.sample(np.random.default_rng(0))
    assert function(config) == pytest.approx(rosen(list(config.values())))


def test_mixed_has_every_parameter_type():
    assert set(map(type, Mixed().space.values())) == {Float, Int, Ordinal, Categorical, Simplex}


@pytest.mark.parametrize(("function", "option"), [(Rosenbrock, "dimensions"), (SimplexBowl, "weights")])
@pytest.mark.parametrize("size", [1, 2.5, 10**9])
def test_a_bad_size_is_refused(function, option, size):
    with pytest.raises(UsageError, match=option):
        function(**{option: size})
