import csv
import math

import numpy as np
import optuna
import pytest
from scipy import stats
from toys import Greedy, Model, bowl, scripted, space

import hpo
from hpo.results import statistics
from hpo.results.tables import Table


def walk(*xs):
    return scripted(*(hpo.Proposal({"x": x, "n": 1}) for x in xs))


@pytest.mark.parametrize(("copies", "draw"), [(2, "standard_normal"), (4, "standard_cauchy")])
def test_copies_of_one_strategy_are_called_different_at_most_5_percent_of_the_time(copies, draw):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(400):
        found = statistics.pairwise({str(c): dict(enumerate(getattr(rng, draw)(12))) for c in range(copies)})
        alarms.append(any(comparison.verdict != "tie" for comparison in found.values()))
    assert 0 < np.mean(alarms) <= 0.06


def test_holm_on_a_worked_case():
    assert statistics.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_too_few_seeds_are_called_so_and_a_run_with_no_result_loses_its_pair():
    def verdict(seeds):
        losses = {"a": dict.fromkeys(range(seeds), 9e9), "b": dict.fromkeys(range(seeds), math.inf)}
        return statistics.pairwise(losses)["b", "a"]

    assert verdict(5) == statistics.Comparison(None, "too few seeds")
    assert verdict(6) == statistics.Comparison(2 / 2**6, "worse")


def test_the_leaderboards_figures_on_a_worked_case():
    strategies = {"random": walk(0.8, 0.9, 0.4, 0.7), "fast": walk(0.8, 0.2, 0.0, 0.1), "twin": walk(0.8, 0.0, 1, 0.5)}
    board = hpo.compare(lambda c: c["x"], space, strategies=strategies, seeds=8).leaderboard
    columns = ["rank", "best_median", "vs_leader", "vs_random", "p_random", "cost_to_match_random", "regret_area"]
    assert [[row[name] for name in columns] for row in board] == [
        [1, 0.0, "leader", "better", 3 * 2 / 2**8, 2, (1 + 1 + 0.25 + 0) / 4],
        [1, 0.0, "tie", "better", 3 * 2 / 2**8, 2, (1 + 1 + 0 + 0) / 4],
        [3, 0.4, "worse", None, None, 3, (1 + 1 + 1 + 0.5) / 4],
    ]


def test_the_test_gap_is_how_much_worse_the_winners_did_on_test():
    study = hpo.compare(Model(), strategies=[Greedy], seeds=3, trials=5)
    gaps = [run.best.best_step - run.best.value for run in study.runs]
    assert study.leaderboard[0]["test_gap"] == pytest.approx(np.mean(gaps))


def test_ranks_across_objectives_follow_friedman_and_nemenyi():
    objectives = {f"at {c}": lambda config, c=c: abs(config["x"] - c) for c in (0.0, 0.1, 0.2, 0.6)}
    ranks = hpo.compare(objectives, space, strategies={"a": walk(0), "b": walk(0.5), "c": walk(1)}, seeds=1).ranks
    assert [(row["strategy"], row["mean_rank"]) for row in ranks] == [("a", 1.5), ("b", 1.75), ("c", 2.75)]
    assert ranks[0]["friedman_p"] == pytest.approx(stats.chi2.sf(4 * (1.5**2 + 1.75**2 + 2.75**2 - 12), 2))
    assert ranks[0]["critical_difference"] == pytest.approx(2.343 * math.sqrt(12 / 24), abs=1e-3)  # Demsar's q


def test_users_text_stays_text_in_every_form(tmp_path):
    table = Table([{"name": "=1+1", "v": -1.5}, {"name": "<b>a|b_c</b> \\x{1} 5% &", "v": 2}, {"name": "-2e-3"}])
    table.to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file:
        assert [row for row in csv.reader(file) if "<" not in row[0]][1:] == [["'=1+1", "-1.5"], ["-2e-3", ""]]
    assert r"| &lt;b&gt;a\|b\_c&lt;/b&gt; \\x{1} 5% &amp; | 2 |" in table.to_markdown()
    assert r"a\textbar{}b\_c\textless{}/b\textgreater{} \textbackslash{}x\{1\} 5\% \& & 2 \\" in table.to_latex()
    assert "=1+1 & $-$1.5" in table.to_latex() and "<b>" not in table._repr_html_()


def test_trials_and_the_leaderboard_become_data_frames():
    study = hpo.compare(bowl, space, strategies=["random", "ga"], seeds=2, trials=40)
    frame = study.runs[0].trials.to_pandas()
    assert (len(frame), frame["value"].min()) == (40, study.runs[0].best.value)
    assert frame["param_n"].dtype == int and "first 30 of 40" in study.runs[0].trials._repr_html_()
    assert list(study.leaderboard.to_pandas()["rank"]) == [1, 2]


def test_a_study_exports_to_an_optuna_storage(tmp_path):
    study = hpo.compare(Model(), strategies=[Greedy], seeds=2, trials=25)
    study.to_optuna(tmp_path / "optuna.db")
    exported = optuna.load_study(study_name="Model Greedy seed 1", storage=f"sqlite:///{tmp_path}/optuna.db")
    assert [(t.params, t.value, list(t.intermediate_values.values())) for t in exported.trials] == [
        (t.config, t.value, t.scores) for t in study.runs[1].trials
    ]
    with pytest.raises(hpo.UsageError, match="exists"):
        study.to_optuna(tmp_path / "optuna.db")
