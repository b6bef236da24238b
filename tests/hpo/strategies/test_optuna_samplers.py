"""Optuna's samplers, as strategies and on our objectives."""

from functools import partial

import optuna
import pytest
from optuna.samplers import BruteForceSampler, GridSampler, PartialFixedSampler, QMCSampler, TPESampler

import hpo

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

SPACE = hpo.Space(
    kind=hpo.Categorical(["a", "b", "c"]),
    units=hpo.Ordinal([8, 32]).when(kind="a"),
    rate=hpo.Float(0, 0.3, step=0.1).when(kind="b"),
).forbid(kind="a", units=32)
GRID = {"kind": ["a", "b", "c"], "units": [8, 32], "rate": [0, 0.1, 0.2, 0.3]}
EVERY = [{"kind": "a", "units": 8}, *({"kind": "b", "rate": rate} for rate in (0.0, 0.1, 0.2, 0.3)), {"kind": "c"}]
SQUARE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))


def tried(space, strategy, **settings):
    run = hpo.optimize(lambda config: len(config), space, strategy=strategy, **{"trials": 20} | settings)
    return [trial.config for trial in run.trials]


@pytest.mark.parametrize("sampler", [BruteForceSampler, partial(GridSampler, search_space=GRID), "grid"])
@pytest.mark.parametrize("settings", [{}, {"parallel": 4}, {"start": {"kind": "c"}}])
def test_an_exhaustive_strategy_tries_each_configuration(sampler, settings):
    assert sorted(tried(SPACE, sampler, **settings), key=str) == EVERY


def test_a_grid_never_leaves_its_values_even_with_pending_trials():
    space = hpo.Space(x=hpo.Float(0, 1), shape=hpo.Categorical([(1, 2), (3,), (4,)]))
    grid = partial(GridSampler, search_space={"x": [0, 0.5], "shape": [(1, 2), (4,)]})
    found = sorted(tuple(config.values()) for config in tried(space, grid, parallel=3))
    assert found == [(0, (1, 2)), (0, (4,)), (0.5, (1, 2)), (0.5, (4,))]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (partial(GridSampler, search_space={"x": [0, 2], "y": [0]}), "values for x"),
        (partial(GridSampler, search_space={"x": [0], "z": [0]}), "grid: 'z'"),
        (partial(GridSampler, search_space={"x": [0]}), "y, is not found"),
        (BruteForceSampler, "step must be given"),
    ],
)
def test_a_grid_that_does_not_fit_the_space_is_refused(sampler, message):
    with pytest.raises(hpo.UsageError, match=message):
        tried(SQUARE, sampler)


@pytest.mark.parametrize("sampler", [BruteForceSampler, partial(GridSampler, GRID)])
def test_an_exhaustive_study_trains_each_configuration_once(sampler):
    trained = []
    study = optuna.create_study(sampler=sampler(seed=0))
    study.optimize(hpo.optuna_objective(lambda config: trained.append(config) or len(config), SPACE), n_trials=99)
    assert sorted(trained, key=str) == EVERY
    assert study.best_params == {"kind": "c"}


@pytest.mark.parametrize("name", ["tpe", "gp"])
def test_a_start_with_inactive_parameters_leaves_them_in_the_model(build, name):
    strategy = build(name, SPACE)
    strategy.adopt(hpo.Result(0, {"kind": "c"}, 1.0))
    assert set(optuna.search_space.intersection_search_space(strategy.study.trials)) == {"kind", "units:index", "rate"}


def test_seeds_of_a_quasi_random_sampler_share_no_point():
    first, second = (tried(SQUARE, QMCSampler, seed=seed, trials=5) for seed in (0, 1))
    assert not any(config in second for config in first)


def test_a_sampler_inside_another_is_seeded_by_the_run_and_fixed_values_hold():
    space = hpo.Space(units=hpo.Ordinal([8, 16, 32]), n=hpo.Int(0, 99))
    sampler = partial(PartialFixedSampler, fixed_params={"units": 16}, base_sampler=TPESampler())
    first, again, other = (tried(space, sampler, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    assert {config["units"] for config in first} == {16}
