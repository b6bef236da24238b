"""A library that owns its loop runs as it would alone, within the runner's budget."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from greenlet import greenlet
from mealpy import GWO, FloatVar
from scipy.optimize import differential_evolution, minimize
from stable_baselines3 import A2C
from stable_baselines3.common.logger import Logger

import hpo
from hpo.executors.threads import ThreadLimit
from hpo.testing import check_strategy

SQUARE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))


def bowl(config):
    return (config["x"] - 0.2) ** 2 + (config["y"] - 0.7) ** 2


def configs(run):
    return [trial.config for trial in run.trials]


def evolution(evaluate, problem, seed=None, popsize: int = 3):
    bounds = [(0, 1)] * problem.space.dimensions
    differential_evolution(evaluate, bounds, popsize=popsize, tol=0, rng=seed or problem.rng)


def wolves(evaluate, problem, seed):
    task = {"obj_func": evaluate, "bounds": FloatVar([0, 0], [1, 1]), "minmax": "min", "log_to": None}
    GWO.OriginalGWO(epoch=10, pop_size=5).solve(task, seed=seed)


def actor_critic(evaluate, problem, seed):
    agent = A2C("MlpPolicy", hpo.make_env(evaluate, problem.space), seed=seed)
    agent.set_logger(Logger(None, []))
    agent.learn(50)


def uniform(evaluate, problem):
    while True:
        evaluate(problem.rng.random(problem.space.dimensions))


@pytest.mark.parametrize("search", [evolution, wolves, actor_critic])
def test_a_library_tries_the_points_that_it_tries_alone_across_a_resume(search, tmp_path):
    alone = {}

    def evaluate(point):
        config = point if isinstance(point, dict) else SQUARE.decode(point)
        alone[SQUARE.key(config)] = config
        return bowl(config)

    with ThreadLimit(1) as limit:  # the last bits of torch's sums depend on the threads
        limit.refresh()
        search(evaluate, hpo.Problem(SQUARE, np.random.default_rng(0)), seed=3)
    threads, strategy = threading.active_count(), hpo.loop_strategy(partial(search, seed=3))
    first = hpo.optimize(bowl, SQUARE, strategy=strategy, trials=13, out=tmp_path)
    (second,) = hpo.resume(tmp_path, trials=27).runs
    assert (configs(first), configs(second)) == (list(alone.values())[:13], list(alone.values())[:27])
    assert threading.active_count() <= threads


def test_it_passes_the_checks_of_any_strategy():
    assert not any(check_strategy(hpo.loop_strategy(evolution)).values())


def test_a_file_names_it_with_options(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "import hpo\n"
        "@hpo.loop_strategy\n"
        "def line(evaluate, problem, points: int = 2):\n"
        "    for number in range(points):\n"
        "        evaluate([number / 10, 0])\n"
    )
    run = hpo.optimize(bowl, SQUARE, strategy=f"{file}:line,points=3", trials=9)
    assert (run.strategy, run.reason) == ("line,points=3", "the strategy is done")
    assert [config["x"] for config in configs(run)] == [0, 0.1, 0.2]
    with pytest.raises(hpo.UsageError, match="Did you mean 'points'"):
        hpo.optimize(bowl, SQUARE, strategy=f"{file}:line,point=3")


def test_closing_unwinds_the_search(build):
    closed = []

    def search(evaluate, problem):
        try:
            uniform(evaluate, problem)
        finally:
            closed.append(True)

    strategy = build(hpo.loop_strategy(search), SQUARE)
    strategy.ask()
    strategy.close()
    assert closed == [True]


def test_a_matrix_of_points_is_pending_at_once_and_answered_in_its_own_order(build):
    answers = []
    search = hpo.loop_strategy(lambda evaluate, problem: answers.append(evaluate([[0, 0], [0.5, 0], [2, 0]])))
    strategy = build(search, SQUARE)
    for proposal in reversed(list(iter(strategy.ask, None))):
        strategy.tell(hpo.Result(0, proposal.config, proposal.config["x"], tag=proposal.tag))
    assert strategy.ask() is None
    assert answers[0].tolist() == [0, 0.5, 1]


def test_a_search_sized_to_its_budget_goes_on_when_that_is_raised(tmp_path):
    def search(evaluate, problem):
        evaluate(problem.rng.random((problem.expected_trials(), 2)))

    hpo.optimize(bowl, SQUARE, strategy=hpo.loop_strategy(search), trials=5, out=tmp_path)
    assert len(hpo.resume(tmp_path, trials=12).runs[0].trials) == 12


def test_a_search_that_has_converged_starts_again():
    def search(evaluate, problem):
        point = problem.rng.random(2)
        while True:
            evaluate(point)

    assert len(hpo.optimize(bowl, SQUARE, strategy=hpo.loop_strategy(search), trials=4).trials) == 4


def test_it_retraces_an_adopted_record_without_proposing_it(build):
    seen = []

    def search(evaluate, problem):
        seen.append(evaluate.adopted[0][0].tolist())
        seen.append([evaluate([number / 1000, 0]) for number in range(500)])
        evaluate([1, 1])

    strategy = build(hpo.loop_strategy(search), SQUARE)
    for number in range(500):
        strategy.adopt(hpo.Result(number, {"x": number / 1000, "y": 0.0}, -number))
    assert strategy.ask().config == {"x": 1, "y": 1}
    assert seen == [[0.499, 0], [-number for number in range(500)]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_gradient_search_survives_failures():
    def search(evaluate, problem):
        while True:
            minimize(evaluate, problem.rng.random(2), method="BFGS")

    def loss(config):
        return math.nan if config["x"] > 0.5 else bowl(config)

    run = hpo.optimize(loss, SQUARE, strategy=hpo.loop_strategy(search), trials=100)
    assert run.failed and run.best.value < 1e-6


@pytest.mark.parametrize(("options", "expected"), [({}, math.inf), ({"failure_loss": 1e6}, 1e6)])
def test_a_failure_has_an_infinite_loss_unless_another_is_given(options, expected):
    answers = []
    strategy = hpo.loop_strategy(lambda evaluate, problem: answers.extend(evaluate([[1, 0], [0, 0]])), **options)
    hpo.optimize(lambda config: 1 / config["x"], SQUARE, strategy=strategy)
    assert answers == [1, expected]


def test_a_search_without_gradients_leaves_the_trials_theirs():
    def loss(config):
        x = torch.tensor(config["x"], requires_grad=True)
        (x**2).backward()
        return x.grad

    run = hpo.optimize(loss, SQUARE, strategy=hpo.loop_strategy(torch.no_grad()(uniform)), trials=3)
    assert (run.failed, torch.is_grad_enabled()) == (0, True)


def test_a_search_may_evaluate_from_a_greenlet_of_its_own():
    def search(evaluate, problem):
        greenlet(uniform).switch(evaluate, problem)

    assert len(hpo.optimize(bowl, SQUARE, strategy=hpo.loop_strategy(search), trials=3).trials) == 3


def test_several_goals_come_as_an_array():
    answers = []

    def search(evaluate, problem):
        answers.append(evaluate([0.25, 0.5]).tolist())

    strategy = hpo.loop_strategy(search, several_goals=True)
    hpo.optimize(dict.copy, SQUARE, strategy=strategy, goals={"x": "minimize", "y": "maximize"})
    assert answers == [[0.25, -0.5]]


def test_mistakes_are_named():
    def threaded(evaluate, problem):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(evaluate, [0, 0]).result()

    with pytest.raises(hpo.UsageError, match="own thread"):
        hpo.optimize(bowl, SQUARE, strategy=hpo.loop_strategy(threaded))
    with pytest.raises(hpo.UsageError, match="2 numbers"):
        hpo.optimize(bowl, SQUARE, strategy=hpo.loop_strategy(lambda evaluate, problem: evaluate([0, 0, 0])))
    with pytest.raises(hpo.UsageError, match=r"search\(evaluate, problem\)"):
        hpo.loop_strategy(bowl)
