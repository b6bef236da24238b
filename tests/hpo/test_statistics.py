import math
import runpy
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from hpo.results import estimates, statistics
from hpo.results.suite import Suite

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/search/false_alarms.py")))


@pytest.mark.parametrize(
    "setting",
    [
        simulation.Setting(2, 3, 8, "heavy-tailed"),
        simulation.Setting(8, 2, 8, "tied", failures=0.2),
        simulation.Setting(8, 2, 8, "skewed", shared_draws=True),
    ],
    ids=str,
)
def test_no_verdict_calls_identical_strategies_different_much_over_5_percent_of_the_time(setting):
    rates = simulation.alarm_rates(setting, studies=300)
    assert 0 < rates.max() <= 0.075  # 5% and two standard errors


@pytest.mark.parametrize("shared_draws", [False, True])
def test_every_verdict_finds_a_real_difference(shared_draws):
    losses = np.random.default_rng(0).standard_normal((10, 2, 10)) + np.array([[0], [2]])
    tasks = [simulation.DrawnTask(task, "" if shared_draws else str(n)) for n, task in enumerate(losses)]
    assert all(simulation.alarms(tasks))
    assert Suite(tasks, ["0", "1"]).tests([("0", "1")])["0", "1"].verdict == "better"


@pytest.mark.parametrize("float_type", [np.float64, np.float32])
def test_the_signed_rank_test_of_accuracies_equals_an_enumeration_on_whole_counts(float_type):
    rng, signs = np.random.default_rng(0), np.array(list(product([-1, 1], repeat=10)))
    for _ in range(100):
        right, gaps = rng.integers(340, 352, 10), rng.choice([-1, 0, 1, 2], 10, p=[0.15, 0.1, 0.5, 0.25])
        ranks = np.zeros(10)
        ranks[gaps != 0] = stats.rankdata(abs(gaps[gaps != 0]))
        observed = ranks @ np.sign(gaps)
        a, b = ((counts / 360).astype(float_type).astype(float) for counts in (right, right - gaps))
        assert statistics.signed_rank(a, b) == (
            pytest.approx(np.mean(abs(signs @ ranks) >= abs(observed))),
            observed < 0,
        )


@pytest.mark.parametrize(("pairs", "method"), [(40, "exact"), (300, "asymptotic")])
def test_the_signed_rank_test_equals_scipys_without_ties(pairs, method):
    a, b = np.random.default_rng(1).standard_normal((2, pairs))
    assert statistics.signed_rank(a, b)[0] == pytest.approx(stats.wilcoxon(a, b, method=method).pvalue)


def test_rounding_is_a_tie_and_a_small_real_difference_is_not():
    def ranks(*values):
        return statistics.average_ranks([np.array([value]) for value in values]).tolist()

    assert ranks(0.1 + 0.2, 0.3, math.inf) == [1.5, 1.5, 3]
    assert ranks(1e-30, 1e-20, 1000 + 1e-8, 1000, 1e20) == [1, 2, 4, 3, 5]
    assert ranks(1e7 + 1, 1e7) == [2, 1]


@pytest.mark.parametrize("shape", [(2, 3), (3, 4), (5, 3), (9, 2)])
def test_friedmans_test_equals_an_enumeration_with_ties(shape):
    ranks = stats.rankdata(np.random.default_rng(2).integers(3, size=shape) + np.arange(shape[1]), axis=1)
    exact = stats.permutation_test(
        list(ranks.T),
        lambda *columns, axis: sum(column.sum(axis=axis) ** 2 for column in columns),
        permutation_type="samples",
        alternative="greater",
        n_resamples=math.inf,
    )
    assert statistics.friedman(ranks) == pytest.approx(exact.pvalue)


def test_friedmans_test_of_many_objectives_nears_the_chi_square_one():
    losses = np.random.default_rng(3).standard_normal((60, 10))
    expected = stats.friedmanchisquare(*losses.T).pvalue
    assert statistics.friedman(stats.rankdata(losses, axis=1)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("stream", [str, lambda number: ""])
def test_the_test_of_a_pair_depends_on_no_third_strategy_and_no_scale(stream):
    losses = np.random.default_rng(4).standard_normal((9, 5, 7)) + np.arange(5)[:, None] / 3

    def tested(losses):
        tasks = [simulation.DrawnTask(task, stream(number)) for number, task in enumerate(losses)]
        return Suite(tasks, list(tasks[0].losses)).tests(combinations("01", 2))["0", "1"]

    assert tested(losses).p < 1 and tested(losses) == tested(losses[:, :2] * np.logspace(0, 8, 9)[:, None, None])


def test_holm_on_a_worked_case():
    assert statistics.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_too_few_seeds_are_called_so_and_a_run_with_no_result_loses_its_pair():
    def verdict(seeds):
        losses = {"a": dict.fromkeys(range(seeds), 9e9), "b": dict.fromkeys(range(seeds), math.inf)}
        return statistics.pairwise(losses)["b", "a"]

    assert verdict(5) == statistics.Comparison(None, "too few seeds")
    assert verdict(6) == statistics.Comparison(2 / 2**6, "worse")


def test_the_estimates_equal_scipys():
    regrets = np.random.default_rng(5).random((5, 12))
    by_seed = [dict(enumerate(task)) for task in regrets]

    def on_the_logit_scale(value, error):
        return value, *special.expit(stats.t.interval(0.95, 11, special.logit(value), error / value / (1 - value)))

    mean = on_the_logit_scale(regrets.mean(), stats.sem(regrets.mean(axis=0)))
    assert estimates.mean_regret(by_seed) == pytest.approx(mean)
    assert estimates.interquartile_mean(by_seed).value == pytest.approx(stats.trim_mean(regrets, 0.25, axis=None))
    iqm = on_the_logit_scale(stats.trim_mean(regrets[0], 0.25), stats.mstats.trimmed_stde(regrets[0], (0.25, 0.25)))
    assert estimates.interquartile_mean(by_seed[:1]) == pytest.approx(iqm)
    a, b = regrets[:2].round(1)
    assert estimates.chance_of_winning(a, b) == pytest.approx(stats.mannwhitneyu(b, a).statistic / 144)
    assert estimates.chance_of_winning(np.array([0.1 + 0.2, math.inf]), np.array([0.3, math.inf])) == 0.5
    assert estimates.proportion(0.3, 20)[1:] == pytest.approx(stats.binomtest(6, 20).proportion_ci())
