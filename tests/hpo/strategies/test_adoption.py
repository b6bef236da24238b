"""A fresh strategy goes on from a record that it did not make."""

import math
from functools import cache

import numpy as np
import pytest
from optuna.samplers import NSGAIISampler
from threadpoolctl import threadpool_limits

import hpo

SPACE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1), on=hpo.Categorical([0, 1]), z=hpo.Float(0, 1).when(on=1))
LEARNERS = ["ga", "ga-paper", "pso", "pso-paper", "cmaes", "nsga2", "tpe", "a2c", "a2c-paper", "a3c", "dqn"]


def loss(config):
    return math.inf if config["x"] < 0.2 else math.dist((config["x"], config["y"]), (0.85, 0.15))


def result(number, config, **more):
    status = "ok" if loss(config) < math.inf else "failed"
    return hpo.Result(number, config, loss(config), status=status, goal_losses=(loss(config),), **more)


@cache
def record():
    rng = np.random.default_rng(1)
    return [result(number, SPACE.sample(rng), finished=number % 7 > 0) for number in range(200)]


@pytest.mark.parametrize("name", [*LEARNERS, NSGAIISampler])
def test_it_goes_on_near_the_best_adopted_points(build, name):
    strategy, losses = build(name, SPACE, trials=220), []
    with threadpool_limits(1):
        for stored in record():
            strategy.adopt(stored)
        for number in range(200, 220):
            proposal = strategy.ask()
            strategy.tell(told := result(number, proposal.config, tag=proposal.tag))
            losses.append(told.loss)
    assert np.median(losses[:10]) < 0.6 * np.median([stored.loss for stored in record()])


@pytest.mark.parametrize("name", ["random", "sobol", "grid", "ga", "pso", "cmaes", "nsga2", "tpe", "a2c", "dqn"])
def test_it_proposes_only_what_the_record_lacks(build, name):
    strategy, proposed = build(name, hpo.Space(n=hpo.Int(0, 58, step=2))), set()
    with threadpool_limits(1):
        for number in range(27):
            strategy.adopt(hpo.Result(number, {"n": 2 * number}, number, goal_losses=(number,)))
        for _ in range(3):
            proposed.add(strategy.ask().config["n"])
    assert proposed == {54, 56, 58}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_record_of_failures_alone_does_no_harm(build, name):
    strategy, failures = build(name, SPACE), [stored for stored in record() if stored.status == "failed"]
    with threadpool_limits(1):
        for stored in failures:
            strategy.adopt(stored)
        assert strategy.ask().config not in [stored.config for stored in failures]
