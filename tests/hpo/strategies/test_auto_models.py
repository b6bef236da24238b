"""The parts of `auto`, each against an independent answer."""

import math

import moocore
import numpy as np
import pytest
from scipy import integrate, optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern

import hpo
from hpo.strategies.auto import front, gaussian_process
from hpo.strategies.auto.cost_model import CostModel
from hpo.strategies.auto.front import Front, log_standard_improvement, ranks
from hpo.strategies.auto.gaussian_process import GaussianProcess, Inputs
from hpo.strategies.auto.geometry import Geometry
from hpo.strategies.auto.loss_model import LossModel
from hpo.strategies.auto.surrogate import Prediction
from hpo.strategies.auto.warp import Warp

SQUARE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))


def geometry_of(space):
    return Geometry(space, np.random.default_rng(0))


def at_last_step(points, trials=None):
    labels = np.full(len(points), -1) if trials is None else trials
    return Inputs(np.c_[points, np.ones(len(points))], labels, np.empty((len(points), 0)))


@pytest.mark.parametrize("sources", [0, 3])
def test_the_models_gradient_is_its_finite_difference(sources):
    rng = np.random.default_rng(0)
    model = GaussianProcess(np.array([0, 1, 2, 2]), sources)
    model.observe(Inputs(rng.random((20, 5)), rng.integers(8, size=20), rng.normal(size=(20, sources))))
    y = rng.normal(size=20)
    point = model.hyperparameters + rng.normal(0, 0.5, len(model.hyperparameters))
    numeric = optimize.approx_fprime(point, lambda p: model.negative_log_posterior(p, y)[0], 1e-6)
    assert model.negative_log_posterior(point, y)[1] == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_the_model_predicts_as_scikit_learn_does():
    rng, model = np.random.default_rng(0), GaussianProcess(np.arange(2))
    x, new, y = rng.random((15, 2)), rng.random((5, 2)), rng.normal(size=15)
    model.observe(at_last_step(x, np.arange(15)))
    model.fit(y)
    *length_scales, _, matern, own, noise, linear = np.exp(model.hyperparameters[:7])
    # Each centred feature, 2x - 1, has half of the linear variance.
    kernel = matern * Matern(length_scales, nu=2.5) + 2 * linear * DotProduct(0, "fixed") + ConstantKernel(1)
    peer = GaussianProcessRegressor(kernel, alpha=own + noise + gaussian_process.JITTER, optimizer=None)
    mean, deviation = peer.fit(x - 0.5, y).predict(new - 0.5, return_std=True)
    assert np.allclose(model.predict(at_last_step(new)), (mean, deviation))


@pytest.mark.parametrize("z", [1.5, 0, -0.95, -1.05, -6])
def test_expected_improvement_is_its_integral(z):
    expected = integrate.quad(lambda v: (z - v) * stats.norm.pdf(v), -40, z, epsabs=0)[0]
    assert log_standard_improvement(np.array([z]))[0] == pytest.approx(math.log(expected))


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_keeps_order_and_can_be_undone(seed):
    rng = np.random.default_rng(seed)
    losses = rng.normal(size=12) * 10.0 ** rng.integers(-6, 7)
    warp = Warp(np.append(losses, math.inf), offset=rng.lognormal())
    assert np.array_equal(np.argsort(warp.targets), [*np.argsort(losses), 12])
    assert warp.forward(losses) == pytest.approx(warp.targets[:12])
    assert warp.inverse(warp.forward(3 * losses)) == pytest.approx(3 * losses)


def test_the_warp_is_nearly_linear_for_a_plane_and_logarithmic_for_its_exponential():
    points = np.random.default_rng(0).random((30, 2))
    plane = points @ [4, 3]
    for losses in (plane, np.exp(plane)):
        model = LossModel(GaussianProcess(np.arange(2)))
        for _ in range(3):
            model.fit(at_last_step(points, np.arange(30)), losses, tune=True)
        assert np.corrcoef(model.warp.targets, plane)[0, 1] > 0.997


class Identity:
    forward = inverse = staticmethod(np.asarray)


@pytest.mark.parametrize("goals", [2, 3])
def test_expected_hypervolume_gain_is_proportional_to_a_simulation(goals, monkeypatch):
    monkeypatch.setattr(front, "RAYS", 20_000)
    rng = np.random.default_rng(0)
    best = rng.dirichlet(np.ones(goals), 6)
    outcomes = np.vstack([best, np.full((6, goals), 1.2)])
    means = rng.dirichlet(np.ones(goals), 4) * 0.9
    prediction = Prediction(means, np.full(means.shape, 0.1), [Identity] * goals)
    ours = np.exp(Front(outcomes, goals, rng).log_expected_improvement(prediction))
    volume = moocore.Hypervolume(ref=[1.2] * goals)
    simulated = [
        np.mean([volume(np.vstack([best, draw])) for draw in rng.normal(mean, 0.1, (1000, goals))]) - volume(best)
        for mean in means
    ]
    assert ours / ours.sum() == pytest.approx(simulated / np.sum(simulated), rel=0.15)


def test_a_limit_scales_the_improvement_by_the_chance_of_keeping_it():
    prediction = Prediction(np.array([[0.0, -50], [0, 0], [0, 1]]), np.ones((3, 2)), [Identity] * 2)
    merits = Front(np.array([[1.0, -1], [-9, 0.1]]), 1, np.random.default_rng(0)).log_expected_improvement(prediction)
    on_the_best_within = stats.norm.cdf(1) + stats.norm.pdf(1)
    assert np.exp(merits) == pytest.approx(on_the_best_within * stats.norm.cdf([50, 0, -1]))


def test_outcomes_rank_by_their_excess_and_then_by_dominance():
    outcomes = np.array([[0, 0, 2], [3, 3, -5], [math.inf] * 3, [1, 2, 0], [0, 0, 1]])
    assert ranks(outcomes, goals=2).tolist() == [3, 1, 4, 0, 2]


def test_snapping_a_batch_equals_decoding_and_encoding_each_point():
    space = hpo.Space(
        fixed=hpo.Categorical(["only"]),
        model=hpo.Categorical(["tree", "net", "line"]),
        layers=hpo.Int(1, 4).when(model="net", fixed="only"),
        skip=hpo.Float(0, 1).when(layers=[2, 3]),
        mix=hpo.Simplex(3).when(model=["tree", "line"]),
    )
    points = np.random.default_rng(0).random((200, space.dimensions))
    assert np.allclose(geometry_of(space).snap(points), [space.encode(space.decode(point)) for point in points])


def test_the_cost_model_learns_a_power_law_that_contradicts_its_prior():
    space = hpo.Space(trees=hpo.Int(10, 1000, log=True), batch=hpo.Int(8, 512, log=True))
    geometry = geometry_of(space)
    model, points = CostModel(space, geometry), geometry.uniform(30)
    costs = np.array([config["trees"] / config["batch"] for config in map(space.decode, points)])
    model.learn(points[:15], costs[:15])
    assert model(points[15:]) == pytest.approx(costs[15:], rel=0.3)
