import csv
import math
import sys
from dataclasses import replace

import moocore
import numpy as np
import optuna
import pytest
from scipy import stats
from toys import Greedy, Model, bowl, scripted, space

import hpo
from hpo.results.analysis import Analysis
from hpo.results.power import too_few_seeds
from hpo.results.tables import LONG_TABLE, Table


def walk(*xs):
    return scripted(*(hpo.Proposal({"x": x, "n": 1}) for x in xs))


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


def first_goal(config):
    return config["x"]


def stored(strategies, seconds_per_trial, objective=first_goal, **settings):
    """A study with a time limit of 1 s, in which each strategy's trials arrived at its own steady pace."""
    study = hpo.compare(objective, space, strategies=strategies, seeds=1, time=100, **settings)
    for run in study.runs:
        for segment in run.segments:
            segment.clock, segment.seconds = (segment.trial + 1) * seconds_per_trial[run.strategy], 0
    return Analysis(replace(study.settings, rules={"time": 1.0}), study.runs)


def test_a_timed_study_is_ranked_at_equal_time_whoever_else_runs():
    strategies = {"quick": walk(0.9, 0.8, 0.7, 0.1, 0.0), "careful": walk(0.5, 0.4, 0.0)}
    pace = {"quick": 0.25, "careful": 0.5, "slow": 1.5}
    expected = [("quick", 0.1, 1.0), ("careful", 0.4, 1.0)]
    for extra, more in [({}, []), ({"slow": walk(0.0)}, [("slow", None, 1.0)])]:
        board = stored(strategies | extra, pace).leaderboard
        assert [(row["strategy"], row["best_mean"], row["ranked_at_seconds"]) for row in board] == expected + more


def test_a_time_limit_that_no_first_trial_meets_still_ranks_them():
    board = stored({"a": walk(0.5), "b": walk(0.2)}, {"a": 2, "b": 3}).leaderboard
    assert [(row["best_mean"], row["ranked_at_seconds"]) for row in board] == [(0.2, 3), (0.5, 3)]


def test_a_timed_loop_is_ranked_by_what_it_returns():
    def folds(config, trial):
        trial.report(config["x"] - 0.25)
        trial.report(config["x"] + 0.25)
        return config["x"]

    board = stored({"a": walk(0.75, 0.5, 0.25)}, {"a": 0.5}, folds, max_steps=2).leaderboard
    assert board[0]["best_mean"] == 0.5


class Crashing:
    def __init__(self, problem):
        self.left = [hpo.Proposal({"x": 0.9, "n": 1})]

    def ask(self):
        return self.left.pop()

    def tell(self, result):
        pass


def test_every_table_names_a_crash_and_a_win_with_the_centre(tmp_path):
    centre = scripted(hpo.Proposal(space.decode([0.5, 0.5])))
    strategies = {"random": walk(0.1), "mine": Crashing, "middle": centre}
    with pytest.warns(UserWarning, match="IndexError"):
        study = hpo.compare({"f": first_goal, "g": bowl}, space, strategies=strategies, seeds=7, out=tmp_path)
    rows = {row["strategy"]: row for row in study.leaderboard.of("f")}
    assert [rows["mine"][name] for name in ("vs_leader", "vs_random", "crashed_runs")] == ["crashed", "crashed", 7]
    assert [rows["middle"][name] for name in ("vs_leader", "centre_runs", "crashed_runs")] == ["worse", 7, 0]
    assert [row["verdict"] for row in study.versus("random")] == ["rival crashed", "too few objectives"]
    assert not study.leader().proven and "mine crashed" in study.leader().sentence
    for name in ("leaderboard", "ranks", "scores", "versus"):
        for form in ("md", "tex"):
            text = (tmp_path / f"{name}.{form}").read_text()
            assert "mine crashed in" in text and "runs of middle, the best configuration is the centre" in text
    for name in ("ranks", "versus", "progress"):
        with (tmp_path / f"{name}.csv").open() as file:
            counts = {(row["strategy"], row["crashed_runs"], row["centre_runs"]) for row in csv.DictReader(file)}
        assert counts == {("random", "0", "0"), ("mine", "14", "0"), ("middle", "0", "14")}
    assert (study.scores[0]["crashed"], study.scores[0]["centre"]) == ("mine", "middle")


def test_the_views_across_objectives_on_a_worked_case():
    objectives = {f"at {c}": lambda config, c=c: abs(config["x"] - c) for c in (0.0, 0.1, 0.2, 0.6)}
    strategies = {"a": walk(1, 0), "b": walk(1, 0.5), "c": walk(1, 0.9)}
    study = hpo.compare(objectives, space, strategies=strategies, seeds=1)
    assert [(row["strategy"], row["mean_rank"]) for row in study.ranks] == [("a", 1.5), ("b", 1.75), ("c", 2.75)]
    assert "Too few" in study.ranks.to_markdown() and study.ranks.groups == [(0, 2)]
    regrets = [0.5 / 1, 0.3 / 0.8, 0.1 / 0.6, 0]  # of b: (its best - the best) / (the first result - the best)
    assert study.ranks[1]["iqm_regret"] == pytest.approx(stats.trim_mean(regrets, 0.25))
    columns = ["budget", "mean_rank", "regret", "targets_reached"]
    assert [[row[name] for name in columns] for row in study.progress if row["strategy"] == "b"] == [
        [1, 2, 1, 0],
        [2, 1.75, pytest.approx(np.mean(regrets)), pytest.approx((1 + 2 + 3 + 20) / 80)],
    ]
    columns = ["rival", "wins", "ties", "losses", "probability_of_improvement"]
    assert [[row[name] for name in columns] for row in study.versus("b")] == [["a", 1, 0, 3, 0.25], ["c", 4, 0, 0, 1]]
    assert "| at 0.6 | 0.4 | **0.1** | 0.3 |" in study.scores.to_markdown()
    assert r"at 0.2 & \textbf{0.2} & 0.3 & 0.7 \\" in study.scores.to_latex()
    assert [row["best"] for row in study.scores] == ["a", "a", "a", "b"]
    with pytest.raises(hpo.UsageError, match="Unknown strategy 'd'"):
        study.versus("d")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_largest_float_as_a_penalty_ranks_last():
    def penalised(config):
        return config["x"] if config["x"] < 0.5 else sys.float_info.max

    study = hpo.compare({"f": penalised, "g": penalised}, space, strategies={"a": walk(1), "b": walk(0.1)}, seeds=6)
    rows = [(row["best_mean"], row["vs_leader"]) for row in study.leaderboard.of("f")]
    assert rows == [(0.1, "leader"), (sys.float_info.max, "worse")]
    assert [row["mean_rank"] for row in study.ranks] == [1, 2] and [row["regret"] for row in study.progress] == [1, 0]
    assert study.versus("a")[0]["probability_of_improvement"] == 0


def test_versus_corrects_for_its_own_pairs_alone():
    strategies = {name: walk(x) for name, x in zip("abcd", (0.1, 0.2, 0.3, 0.4), strict=True)}
    study = hpo.compare(first_goal, space, strategies=strategies, seeds=7)
    assert [(row["p"], row["verdict"]) for row in study.versus("b")][:2] == [(6 / 2**7, "worse"), (6 / 2**7, "better")]
    assert study.leaderboard[1]["vs_leader"] == "too few seeds" and not study.leader().proven
    assert "7 seeds cannot tell 4 strategies apart; that takes 8" in too_few_seeds(study.settings)
    assert not too_few_seeds(replace(study.settings, seeds=list(range(8))))


class Accuracy:
    space, direction, score_range = space, "maximize", (0, 1)

    def __init__(self, ceiling, data_id="rows"):
        self.ceiling, self.data_id = ceiling, data_id

    def __call__(self, config):
        return self.ceiling - config["x"] / 10


def test_an_interval_stays_inside_the_range_of_the_score():
    study = hpo.compare(Accuracy(1), strategies=["random"], seeds=2, trials=1)
    low, high = stats.ttest_1samp([run.best.value for run in study.runs], 0).confidence_interval()
    assert high > 1 and (study.leaderboard[0]["ci_low"], study.leaderboard[0]["ci_high"]) == pytest.approx((low, 1))


def test_models_on_the_same_rows_share_one_leaderboard():
    objectives = {"weak": Accuracy(0.6), "elsewhere": Accuracy(1, "other rows"), "strong": Accuracy(0.9)}
    study = hpo.compare(objectives, strategies=["random"], seeds=6, trials=2)
    assert [(row["objective"], row["rank"], row["vs_leader"], row["p_leader"]) for row in study.leaderboard] == [
        ("strong", 1, "leader", None),
        ("weak", 2, "worse", 2 / 2**6),
        ("elsewhere", 1, "leader", None),
    ]
    del objectives["elsewhere"]
    study = hpo.compare(objectives, strategies={"a": walk(0), "b": walk(1)}, seeds=6)
    assert [(row["model"], row["best_mean"]) for row in study.models] == [
        ("strong", pytest.approx(0.85)),
        ("weak", pytest.approx(0.55)),
    ]
    assert (study.leader().name, study.leader().proven) == ("strong", True)


def test_the_hypervolume_of_ten_goals_is_close_to_the_exact_one():
    goals = {f"g{index}": "minimize" for index in range(10)}
    study = hpo.compare(
        lambda config: dict(zip(goals, config["w"], strict=True)),
        hpo.Space(w=hpo.Simplex(10)),
        goals=goals,
        strategies=["random"],
        seeds=1,
        trials=20,
    )
    points = np.array([trial.config["w"] for trial in study.runs[0].trials])
    exact = moocore.hypervolume((points - points.min(axis=0)) / np.ptp(points, axis=0) / 1.1, ref=np.ones(10))
    assert study.leaderboard[0]["hypervolume"] == pytest.approx(exact, rel=0.02)


def test_users_text_stays_text_in_every_form(tmp_path):
    table = Table([{"name": "=1+1", "v": -1.5}, {"name": "<b>a|b_c</b> \\x{1} 5% &", "v": 2}, {"name": "-2e-3"}])
    table.to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file:
        assert [row for row in csv.reader(file) if "<" not in row[0]][1:] == [["'=1+1", "-1.5"], ["-2e-3", ""]]
    assert r"| &lt;b&gt;a\|b\_c&lt;/b&gt; \\x{1} 5% &amp; | 2 |" in table.to_markdown()
    assert r"a\textbar{}b\_c\textless{}/b\textgreater{} \textbackslash{}x\{1\} 5\% \& & 2 \\" in table.to_latex()
    assert "=1+1 & $-$1.5" in table.to_latex() and "<b>" not in table._repr_html_()
    assert r"($\mu$+$\lambda$)-ES" in Table([{"name": "(μ+λ)-ES"}]).to_latex()


def test_a_long_table_is_written_as_a_short_one_is(tmp_path):
    rows = [
        {"text": "=1", "mixed": 1, "big": 2**70, "float": 0.1 + 0.2, "flag": True, "none": None},
        {"text": 'a,"b"\né', "mixed": 2.5, "big": 1, "float": math.inf, "flag": (1, "x"), "late": -3},
        {"text": "caf\udce9", "flag": ["\udce9"]},
        {"text": "", "mixed": "-x"},
    ]
    padding = [{"text": "first"}] * LONG_TABLE
    Table(padding[:1] + rows).to_csv(tmp_path / "short.csv")
    Table(padding + rows).to_csv(tmp_path / "long.csv")
    header, first, rest = (tmp_path / "short.csv").read_bytes().split(b"\r\n", 2)
    assert (tmp_path / "long.csv").read_bytes() == b"\r\n".join([header, *[first] * LONG_TABLE, rest])
    assert rest.startswith(b"'=1,1,1180591620717411303424,0.30000000000000004,True,,")


def test_trials_and_the_leaderboard_become_data_frames():
    study = hpo.compare(bowl, space, strategies=["random", "ga"], seeds=2, trials=40)
    frame = study.runs[0].trials.to_pandas()
    assert (len(frame), frame["value"].min()) == (40, study.runs[0].best.value)
    assert frame["param_n"].dtype == int and "first 30 of 40" in study.runs[0].trials._repr_html_()
    assert list(study.leaderboard.to_pandas()["rank"]) == [1, 2]


def test_optuna_goes_on_with_an_exported_study_of_two_goals_and_failures(tmp_path):
    def model(config, trial):
        trial.note(text="it's 100%")
        return {"error": 1 / (config["kind"] != "broken") * config["x"], "size": 1 - config["x"]}

    kinds = hpo.Space(x=hpo.Float(0, 1), kind=hpo.Categorical(["broken", "good", None]))
    goals = {"error": "minimize", "size": "maximize"}
    run = hpo.optimize(model, kinds, goals=goals, strategy="random", trials=12, out=tmp_path / "s")
    hpo.load_study(tmp_path / "s").to_optuna(tmp_path / "optuna.db")
    exported = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/optuna.db")
    assert 0 < run.failed < 12
    assert [(t.number, t.params, t.values, t.state.name, t.user_attrs["text"]) for t in exported.trials] == [
        (t.number, t.config, [*t.metrics.values()] or None, "FAIL" if t.reason else "COMPLETE", "it's 100%")
        for t in run.trials
    ]
    exported.optimize(lambda trial: (trial.suggest_float("x", 0, 1) - 2, 2), n_trials=1)
    assert [trial.number for trial in exported.best_trials] == [12]


def test_a_study_exports_to_an_optuna_storage(tmp_path):
    study = hpo.compare(Model(), strategies=[Greedy], seeds=2, trials=25)
    study.to_optuna(tmp_path / "optuna.db")
    exported = optuna.load_study(study_name="Model Greedy seed 1", storage=f"sqlite:///{tmp_path}/optuna.db")
    assert [(t.params, t.value, list(t.intermediate_values.values())) for t in exported.trials] == [
        (t.config, t.value, t.scores) for t in study.runs[1].trials
    ]
    with pytest.raises(hpo.UsageError, match="exists"):
        study.to_optuna(tmp_path / "optuna.db")
