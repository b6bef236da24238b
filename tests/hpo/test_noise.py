"""With `noisy`, the best configurations are repeated, and the winner's value is an estimate of its true mean."""

import itertools
import math
import random
from typing import ClassVar

import numpy as np
import pytest
from scipy import stats
from studies import TOYS, rows
from toys import Greedy, Model, bowl, record, scripted, space

import hpo
from hpo.cli.main import main
from hpo.loading import plugins
from hpo.runner import driver

LINE = hpo.Space(x=hpo.Float(0, 1))


def slope(config):
    return config["x"] + random.gauss(0, 0.3)


def repeats(run):
    return [trial for trial in run.trials if trial.repeat_of is not None]


def test_the_interval_covers_the_truth_the_value_is_unbiased_and_the_winner_is_better():
    def errors_and_truths(noisy):
        runs = [hpo.optimize(slope, LINE, strategy="random", trials=60, seed=seed, noisy=noisy) for seed in range(100)]
        truths = np.array([run.best.config["x"] for run in runs])
        return runs, np.array([run.best.value for run in runs]) - truths, truths

    runs, errors, truths = errors_and_truths(True)
    _, lucky_errors, lucky_truths = errors_and_truths(False)
    covered = [run.best.interval[0] < truth < run.best.interval[1] for run, truth in zip(runs, truths, strict=True)]
    assert np.mean(covered) > 0.92
    assert abs(errors.mean()) < 0.04 and lucky_errors.mean() < -0.4
    assert truths.mean() < lucky_truths.mean()


def test_the_estimate_is_the_mean_of_the_last_repeats_with_the_pooled_spread_of_the_race():
    run = hpo.optimize(
        lambda config: -slope(config), LINE, strategy="sobol", trials=60, noisy=True, direction="maximize"
    )
    own = [trial.value for trial in run.trials if trial.config == run.best.config]
    assert len(run.trials) == 60 and len(repeats(run)) == 9 and len(set(own)) == 6
    assert run.best.value == pytest.approx(np.mean(own[-3:]))
    groups = [[t.value for t in run.trials if t.original == n] for n in {t.repeat_of for t in repeats(run)}]
    variance = sum(len(group) * np.var(group) for group in groups) / 9
    expected = stats.t.interval(0.95, 9, np.mean(own[-3:]), math.sqrt(variance / 3))
    assert run.best.interval == pytest.approx(expected)
    assert all(trial.config == run.trials[trial.repeat_of].config for trial in repeats(run))


def test_a_strategys_favourites_race_the_best_scores_and_it_adopts_their_repeats():
    seen = []

    class Contrary:
        def __init__(self, problem):
            self.problem, self.numbers = problem, []
            seen.append((problem.noisy, problem.budget.trials))

        def ask(self):
            return hpo.Proposal(self.problem.space.sample(self.problem.rng))

        def tell(self, result):
            self.numbers.append(result.trial)

        def adopt(self, result):
            seen.append(result.trial)

        def favourites(self):
            return self.numbers[7:]

    run = hpo.optimize(slope, LINE, strategy=Contrary, trials=60, noisy=True)
    assert seen == [(True, 51), *range(51, 60)]
    first, second = np.argsort([trial.value for trial in run.trials[:51]])[:2]
    assert [trial.repeat_of for trial in repeats(run)][:4] == [first, 7, second, 8]


@pytest.mark.parametrize("strategy", plugins.registered("strategies"))
def test_every_strategy_leaves_its_share_of_the_budget_to_repeats(strategy):
    run = hpo.optimize(lambda config: bowl(config) + random.random(), space, strategy=strategy, trials=14, noisy=True)
    assert len(run.trials) == 14 and len(repeats(run)) >= 3 and run.best.interval


class Valley:
    """Its true curve is lowest at step 4, and each step's score has its own noise."""

    picklable, max_steps, space = True, 8, LINE
    starts: ClassVar[list] = []

    def __init__(self, config, seed):
        self.x, self.seed, self.epoch = config["x"], seed, 0
        self.starts.append(seed)

    def step(self):
        self.epoch += 1
        return self.x + abs(self.epoch - 4) / 10 + random.gauss(0, 0.3)

    def test(self):
        return {"epoch": self.epoch}


def test_with_steps_the_estimate_is_of_one_step_and_that_step_is_tested_without_training_again():
    errors = []
    for seed in range(20):
        Valley.starts.clear()
        run = hpo.optimize(Valley, LINE, max_steps=8, strategy="halving", steps=240, noisy=True, seed=seed)
        assert run.steps <= 240 and run.test == {"epoch": run.best.best_step}
        assert len(Valley.starts) == len(run.trials)
        errors.append(run.best.value - run.best.config["x"] - abs(run.best.best_step - 4) / 10)
    assert abs(np.mean(errors)) < 0.08


def test_a_loop_that_returns_the_mean_of_its_folds_is_estimated_by_what_it_returns():
    def folds(config, trial):
        scores = [slope(config) for _ in range(3)]
        for score in scores:
            trial.report(score)
        return np.mean(scores)

    run = hpo.optimize(folds, LINE, strategy="random", max_steps=3, trials=20, noisy=True)
    assert run.best.value == pytest.approx(np.mean([trial.scores for trial in run.trials[-3:]]))


def test_a_configuration_that_met_a_limit_by_luck_does_not_win():
    sizes = {0: itertools.chain([0.9], itertools.repeat(2)), 1: itertools.repeat(0.5)}

    def model(config):
        return {"loss": config["n"] + random.gauss(0, 0.01), "size": next(sizes[config["n"]])}

    run = hpo.optimize(model, {"n": hpo.Int(0, 1)}, metric="loss", limits=["size < 1"], trials=10, noisy=True)
    assert run.best.config == {"n": 1} and run.best.metrics == {"loss": pytest.approx(run.best.value), "size": 0.5}


def test_a_small_space_spends_the_rest_of_the_budget_on_repeats():
    run = hpo.optimize(lambda config: random.gauss(config["n"], 1), {"n": hpo.Int(0, 3)}, trials=100, noisy=True)
    assert len(repeats(run)) == 96 and run.best.config == {"n": 0}
    assert -0.7 < run.best.interval[0] < 0 < run.best.interval[1] < 0.7


@pytest.mark.parametrize(("trials", "kept"), [(1, 0), (2, 1), (5, 1), (8, 2)])
def test_a_tiny_budget_gives_an_estimate_or_says_that_there_is_none(trials, kept):
    run = hpo.optimize(slope, LINE, trials=trials, noisy=True)
    assert (len(run.trials), len(repeats(run))) == (trials, kept)
    assert bool(run.best.interval) == bool(kept) == ("partly luck" not in " ".join(run.notes))


def test_an_optuna_objective_is_repeated_with_the_values_that_it_drew():
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["a", "b"])
        return trial.suggest_float(kind, 1e-3, 1, log=True) + random.gauss(0, 0.1)

    run = hpo.optimize(hpo.from_optuna(objective), strategy=scripted(), trials=12, parallel=4, noisy=True)
    assert len(repeats(run)) == 8
    assert all(trial.config == run.trials[trial.repeat_of].config for trial in repeats(run))


class Killed(Model):
    """Stands in for a kill at the start of every fifth trial."""

    def __init__(self):
        super().__init__()
        self.count = itertools.count(1)

    def start(self, config, seed):
        if next(self.count) % 5 == 0:
            raise KeyboardInterrupt
        return super().start(config, seed)


@pytest.mark.parametrize("budget", [{"trials": 50}, {"cost": 300}])
def test_a_run_is_the_same_however_often_it_is_killed(budget, tmp_path, monkeypatch):
    monkeypatch.setattr("hpo.runner.session.publish", lambda study, folder: None)
    settings, model, run = {"strategy": Greedy, "parallel": 3, "noisy": True, **budget}, Killed(), None
    while not run:
        try:
            run = hpo.optimize(model, out=tmp_path, resume=True, **settings)
        except KeyboardInterrupt:
            continue
    whole = hpo.optimize(Model(), **settings)
    assert record(run) == record(whole) and len(repeats(run)) > 5
    assert run.best.interval == whole.best.interval == hpo.load_study(tmp_path).runs[0].best.interval


def test_a_raised_budget_searches_on_and_races_the_earlier_winner_again(tmp_path):
    first = hpo.optimize(slope, LINE, strategy="random", trials=40, noisy=True, out=tmp_path)
    (narrower,) = hpo.resume(tmp_path, trials=42).runs
    assert [trial.repeat_of for trial in narrower.confirmation.trials] == [first.best.repeat_of] * 5
    (run,) = hpo.resume(tmp_path, trials=100, space=hpo.Space(x=hpo.Float(-1, 1))).runs
    assert record(run)[0][:40] == record(first)[0] and len(run.trials) == 100
    assert run.trials[84].repeat_of is None and run.trials[85].repeat_of == first.best.repeat_of
    assert run.best.config["x"] < 0 and run.confirmation.trials[0].number > 90


def test_a_study_can_be_declared_noisy_later_but_not_the_other_way(tmp_path):
    hpo.optimize(slope, LINE, strategy="random", trials=30, out=tmp_path)
    (run,) = hpo.resume(tmp_path, noisy=True, trials=35).runs
    assert len(repeats(run)) == 5 and run.best.interval
    with pytest.raises(hpo.UsageError, match="Keep noisy=True"):
        hpo.resume(tmp_path, noisy=False)


def test_failed_repeats_are_left_out_and_can_be_run_again(tmp_path):
    class Flaky:
        calls = itertools.count()

        def __call__(self, config):
            return math.nan if next(self.calls) in (3, 18) else slope(config)

    objective = Flaky()
    run = hpo.optimize(objective, LINE, strategy="random", trials=20, noisy=True, out=tmp_path)
    assert run.best.value == pytest.approx((run.trials[17].value + run.trials[19].value) / 2)
    assert "left out of its estimate: 1" in run.notes[0]
    (again,) = hpo.resume(tmp_path, objective, retry_failed=True, accept_changes=True).runs
    assert (len(again.trials), again.failed, len(again.confirmation.trials)) == (20, 0, 3)


def test_a_timed_run_keeps_time_for_its_race_and_replays_from_the_recorded_clock(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(driver, "monotonic", lambda: now[0])
    monkeypatch.setattr("hpo.executors.host.perf_counter", lambda: now[0] + 1)

    class Slow:
        def __call__(self, config):
            now[0] += 1
            if now[0] == 55:
                raise KeyboardInterrupt
            return slope(config)

    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(Slow(), LINE, strategy="random", time=60, noisy=True, out=tmp_path)
    (run,) = hpo.resume(tmp_path, Slow(), accept_changes=True).runs
    assert (len(run.trials), run.reason, run.notes) == (60, "out of time", [])
    assert 9 <= len(repeats(run)) <= 12 and len(run.confirmation.trials) >= 3
    (longer,) = hpo.resume(tmp_path, Slow(), time=120, accept_changes=True).runs
    assert longer.trials[70].repeat_of is None and longer.confirmation.trials[0].number > 110


def test_a_comparison_ranks_by_estimates_and_every_table_agrees(tmp_path, capsys):
    words = ["compare", f"{TOYS}:Model", "-s", "random", "-s", "sobol", "--trials", "20", "--noisy"]
    assert main([*words, "--seeds", "2", "--workers", "2", "--out", str(tmp_path / "a")]) == 0
    printed = capsys.readouterr().out
    assert "95% interval of its true mean" in printed and " --noisy" in printed.partition("Repeat with")[2]
    assert main([*words, "--seeds", "1-2", "--workers", "1", "--out", str(tmp_path / "b")]) == 0
    study = hpo.merge([tmp_path / "a", tmp_path / "b"], tmp_path / "both")
    for row in study.leaderboard:
        runs = [run for run in study.runs if run.strategy == row["strategy"]]
        assert row["best_mean"] == pytest.approx(np.mean([run.best.value for run in runs]))
        assert all(run.curve[1][-1] == run.best.value > min(t.feasible_loss for t in run.trials) for run in runs)
    for row, run in zip(rows(tmp_path / "both/runs.csv"), study.runs, strict=True):
        assert (float(row["best_low"]), float(row["best_high"])) == run.best.interval
    assert sum(bool(row["repeat_of"]) for row in rows(tmp_path / "both/trials.csv")) >= 18
    assert "Best estimate" in (tmp_path / "both/report.html").read_text()


def test_search_hands_out_repeats_with_seeds_of_their_own():
    with hpo.Search(LINE, strategy="random", trials=20, noisy=True) as search:
        asked = []
        while trial := search.ask():
            asked.append(trial)
            search.tell(trial, trial.config["x"] + np.random.default_rng(trial.seed).normal())
    assert len({trial.seed for trial in asked}) == 20
    assert [trial.repeat_of for trial in asked[17:]] == [search.run.best.repeat_of] * 3


def test_search_cv_repeats_with_new_random_states_and_reports_their_mean():
    from sklearn.datasets import make_classification
    from sklearn.tree import ExtraTreeClassifier

    estimator, grid = ExtraTreeClassifier(random_state=0), {"max_depth": list(range(1, 30))}
    search = hpo.SearchCV(estimator, grid, strategy="random", noisy=True, n_iter=12, cv=2, random_state=0)
    results = search.fit(*make_classification(random_state=0)).cv_results_
    assert len({params["random_state"] for params in results["params"][9:]}) == 3
    assert search.best_params_ == {"max_depth": results["params"][-1]["max_depth"]}
    assert search.best_score_ == pytest.approx(results["mean_test_score"][9:].mean())
    assert search.best_interval_[0] < search.best_score_ < search.best_interval_[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"goals": {"a": "minimize", "b": "minimize"}, "trials": 9}, "several goals"),
        ({"target": 0.1, "trials": 9}, "by luck"),
        ({}, "Give trials, steps, cost or time"),
    ],
)
def test_what_cannot_work_with_noise_is_refused(settings, message):
    with pytest.raises(hpo.UsageError, match=message):
        hpo.Search(LINE, noisy=True, **settings)
