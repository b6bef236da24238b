"""What each built-in strategy promises, checked through the runner."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import hpo
from objectives.functions import Mixed, SimplexBowl

LEARNERS = ["ga", "ga-paper", "pso", "pso-paper", "tpe", "a2c", "a2c-paper", "a3c", "dqn", "ddqn"]
LEARNERS += ["auto", "cmaes", "nsga2"]
ALL = ["random", "sobol", "halving", *LEARNERS]
SQUARE = hpo.Space(x=hpo.Float(0, 1), y=hpo.Float(0, 1))


def typical_best(function, strategy):
    """The geometric mean over seeds. `benchmarks/search/strategies.py` takes 20 of them."""
    runs = hpo.compare(function, strategies=[strategy], seeds=3, trials=200).runs
    return math.exp(np.mean([math.log(run.best.value) for run in runs]))


def expected_of_random_search(function):
    """The same figure for plain uniform sampling, over 40 seeds."""
    rng = np.random.default_rng(0)
    bests = [min(function(function.space.sample(rng)) for _ in range(200)) for _ in range(40)]
    return math.exp(np.mean(np.log(bests)))


def configs(run):
    return [trial.config for trial in run.trials]


@pytest.mark.parametrize("strategy", ["ga", "ga-paper", "pso", "pso-paper", "tpe"])
def test_it_beats_random_search_on_a_mixed_space(strategy):
    assert typical_best(Mixed(), strategy) < 0.7 * expected_of_random_search(Mixed())


@pytest.mark.parametrize("strategy", ["a2c", "a3c", "dqn", "ddqn"])
def test_an_agent_beats_random_search_and_itself_without_learning(strategy):
    control = typical_best(Mixed(), f"{strategy},learning_rate=0")
    assert typical_best(Mixed(), strategy) < 0.7 * min(control, expected_of_random_search(Mixed()))


@pytest.mark.parametrize("strategy", ["ga", "ga-paper", "pso", "pso-paper", "tpe", "a2c"])
def test_it_beats_random_search_on_the_simplex(strategy):
    assert typical_best(SimplexBowl(), strategy) < expected_of_random_search(SimplexBowl())


@pytest.mark.parametrize("strategy", LEARNERS)
@pytest.mark.parametrize("crashes_from", [0.35, 0.7])
def test_it_spends_less_than_random_search_where_trials_crash(strategy, crashes_from):
    def loss(config):
        crashed = crashes_from <= config["x"] <= crashes_from + 0.3
        return math.nan if crashed else (config["x"] - 0.15) ** 2 + (config["y"] - 0.6) ** 2

    runs = hpo.compare(loss, SQUARE, strategies=[strategy], seeds=2, trials=80).runs
    assert sum(run.failed for run in runs) < 0.3 * 160


@pytest.mark.parametrize("strategy", ALL)
def test_it_goes_on_after_whole_generations_fail(strategy):
    calls = iter(range(1000))

    def loss(config):
        return math.nan if 0 < next(calls) <= 45 else config["x"]

    run = hpo.optimize(loss, SQUARE, strategy=strategy, trials=55)
    assert (len(run.trials), run.failed) == (55, 45)


@pytest.mark.parametrize("strategy", ALL)
def test_it_goes_on_when_no_trial_has_ever_succeeded(strategy, build):
    searcher, seen = build(strategy, SQUARE), set()
    for number in range(65):
        proposal = searcher.ask()
        seen.add(SQUARE.key(proposal.config))
        searcher.tell(hpo.Result(number, proposal.config, math.inf, status="failed", tag=proposal.tag))
    assert len(seen) == 65


@pytest.mark.parametrize("strategy", ALL)
@pytest.mark.parametrize("parallel", [1, 7])
def test_a_converged_search_still_tries_every_configuration(strategy, parallel):
    space = hpo.Space(n=hpo.Int(1, 8, log=True), kind=hpo.Categorical(["a", "b", "c"]), size=hpo.Ordinal([1, 2]))
    run = hpo.optimize(lambda c: c["n"] + c["size"], space, strategy=strategy, trials=60, parallel=parallel)
    assert len(run.trials) == 48
    assert run.repeats < 5 or strategy in ("ga-paper", "pso-paper")


@pytest.mark.parametrize("strategy", ALL)
@pytest.mark.parametrize(
    ("parameter", "trials", "expected"),
    [(hpo.Float(2, 2), 5, 1), (hpo.Int(0, 1), 5, 2), (hpo.Float(0, 1), 1, 1), (hpo.Float(0, 1), 5, 5)],
)
def test_tiny_spaces_and_budgets_work(strategy, parameter, trials, expected):
    run = hpo.optimize(lambda c: c["x"], hpo.Space(x=parameter), strategy=strategy, trials=trials, parallel=2)
    assert len(run.trials) == expected


@pytest.mark.parametrize("strategy", ALL)
def test_huge_and_equal_scores_do_no_harm(strategy):
    run = hpo.optimize(lambda c: 1e300 * round(c["x"] - 0.8), SQUARE, strategy=strategy, trials=35)
    assert (len(run.trials), run.best.value) == (35, -1e300)


@pytest.mark.parametrize("strategy", ALL)
def test_the_seed_decides_the_run_even_with_results_out_of_order(strategy):
    class Uneven(Mixed):
        def cost(self, config):
            return config["layers"]

    def search(seed):
        return configs(hpo.optimize(Uneven(), strategy=strategy, trials=30, parallel=4, seed=seed))

    assert search(1) == search(1) != search(2)


@pytest.mark.parametrize("strategy", ALL)
def test_it_replays_and_goes_on_past_its_first_budget(strategy, tmp_path):
    first = hpo.optimize(Mixed(), strategy=strategy, trials=12, out=tmp_path)
    (second,) = hpo.resume(tmp_path, trials=45).runs
    assert (len(second.trials), configs(second)[:12]) == (45, configs(first))


@pytest.mark.parametrize("strategy", [name for name in ALL if name not in ("ga-paper", "pso-paper")])
def test_it_keeps_many_workers_busy_while_some_results_never_come(strategy, build):
    searcher = build(strategy, SQUARE, parallel=32)
    pending = [searcher.ask() for _ in range(32)]
    for number in range(20):
        proposal = pending.pop()
        searcher.tell(hpo.Result(number, proposal.config, proposal.config["x"], tag=proposal.tag))
        pending.append(searcher.ask())
    assert len({SQUARE.key(proposal.config) for proposal in pending}) == 32


@pytest.mark.parametrize(
    "strategy",
    [
        "ga,population=1",
        "ga,mutation=1.5",
        "ga-paper,generations=0",
        "pso,particles=0",
        "pso,inertia=nan",
        "pso-paper,social=-1",
        "tpe,candidates=0",
        "a2c,rollout=1",
        "a2c,learning_rate=-1",
        "a2c-paper,discount=2",
        "a3c,actors=0",
        "a3c,std=0",
        "dqn,bins=1",
        "ddqn,updates=0",
    ],
)
def test_an_option_out_of_range_is_named(strategy):
    with pytest.raises(hpo.UsageError, match=strategy.split(",")[1].split("=")[0] + " must be"):
        hpo.optimize(Mixed(), strategy=strategy, trials=1)


SCRIPT = """
import json, logging, random, sys, warnings
import numpy, optuna, torch
import hpo

def state():
    generators = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return logging.root.level, logging.root.handlers[:], optuna.logging.get_verbosity(), generators

logging.basicConfig(filename=sys.argv[1], level=logging.ERROR)
warnings.filterwarnings("ignore", "Too few seeds")
before = state()
hpo.compare("mixed", strategies=json.loads(sys.argv[2]), seeds=1, trials=25)
assert state() == before
logging.error("still open")
"""


def test_no_strategy_leaves_a_file_a_line_or_changed_logging_or_random_state(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    environment = os.environ | {"TMPDIR": str(folder)}
    environment.pop("TORCHINDUCTOR_CACHE_DIR", None)
    command = [sys.executable, "-c", SCRIPT, tmp_path / "log", json.dumps(ALL)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, list(folder.iterdir())) == (0, "", "", [])
    assert (tmp_path / "log").read_text() == "ERROR:root:still open\n"
