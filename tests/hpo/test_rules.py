"""The rules that make a comparison fair."""

import math
import random
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info
from toys import Curve, Greedy, Model, bowl, record, scripted, space

import hpo
from hpo import Proposal

A, B, C = ({"x": 0.5, "n": n} for n in (1, 2, 3))


def scores(*values):
    class Listed:
        def __init__(self, config, seed):
            self.left = list(values)

        def step(self):
            return 1 / self.left.pop(0) ** -1

    return Listed


@given(st.sampled_from(["trials", "steps", "cost"]), st.integers(12, 60), st.integers(1, 5), st.integers(0, 99))
def test_a_budget_is_spent_exactly_and_all_training_counts(unit, amount, parallel, seed):
    trained = []

    class Counted(Model):
        def start(self, config, seed):
            return Counter(config, seed)

    class Counter(Curve):
        def step(self):
            trained.append(0.5 * self.config["n"])
            return super().step() if self.config["x"] < 0.9 or self.epoch < 1 else math.inf

    run = hpo.optimize(Counted(), strategy=Greedy, parallel=parallel, seed=seed, **{unit: amount})
    assert (run.steps, run.cost) == (len(trained), sum(trained))
    spent = {"trials": len(run.trials), "steps": run.steps, "cost": run.cost}[unit]
    assert amount - 2 < spent <= amount if unit == "cost" else spent == amount


def test_the_last_trial_is_cut_to_fit():
    run = hpo.optimize(Curve, space, strategy="random", max_steps=52, steps=130)
    assert [trial.steps for trial in run.trials] == [52, 52, 26]


def test_paused_trials_go_on_after_the_last_start():
    strategy = scripted(Proposal(A, 1), Proposal(B, 1), Proposal(trial=0), Proposal(C))
    run = hpo.optimize(Curve, space, strategy=strategy, max_steps=5, trials=2)
    assert [trial.steps for trial in run.trials] == [5, 1]


def test_the_default_budget_is_trials_for_a_function_and_cost_for_a_trainer():
    assert len(hpo.optimize(bowl, space, strategy="random").trials) == 100
    assert hpo.optimize(Curve, space, strategy="random", max_steps=7).cost == 20 * 7


def test_time_only_cuts_the_same_sequence_short():
    def slow(config):
        time.sleep(0.004 * config["n"])
        return bowl(config)

    study = hpo.compare(slow, space, strategies=[Greedy, "random"], seeds=2, time=0.1)
    for run in study.runs:
        whole = hpo.optimize(bowl, space, strategy=Greedy if run.strategy == "Greedy" else "random", seed=run.seed)
        assert record(run)[0] == record(whole)[0][: len(run.trials)]


def test_a_run_out_of_time_keeps_its_cut_trial_and_tests_it():
    run = hpo.optimize(Model(delay=0.01), strategy="random", time=1e-6)
    assert [trial.steps for trial in run.trials] == [1]
    assert run.test == {"epoch": 1}


def test_a_configuration_scores_the_same_whoever_proposes_it_and_however_it_is_paused():
    whole = hpo.optimize(Curve, space, strategy=scripted(Proposal(A)), max_steps=9)
    pauses = scripted(Proposal(B), Proposal(A, 3), Proposal(C, 2), Proposal(A))
    assert hpo.optimize(Curve, space, strategy=pauses, max_steps=9).trials[1].scores == whole.best.scores
    assert hpo.optimize(Curve, space, strategy=scripted(Proposal(A)), max_steps=9, seed=1).best != whole.best


@pytest.mark.parametrize("parallel", [1, 4])
def test_a_repeat_is_answered_from_the_record_for_nothing(parallel):
    told = []
    strategy = scripted(Proposal(A, 4, tag=0), Proposal(A, 2, tag=1), Proposal(A, 5, tag=2), told=told)
    run = hpo.optimize(scores(4, 2, 1, 8, 0.5), space, strategy=strategy, max_steps=5, parallel=parallel)
    assert [(r.tag, r.loss, r.repeat, r.cost) for r in told] == [(0, 1, False, 4), (1, 2, True, 0), (2, 0.5, False, 1)]
    assert (len(run.trials), run.steps, run.repeats) == (1, 5, 1)


def test_a_run_that_can_only_repeat_ends_and_says_why():
    small = hpo.Space(a=hpo.Int(1, 20), b=hpo.Int(1, 20))
    run = hpo.optimize(lambda config: config["a"], small, strategy="random", trials=1000)
    assert (len(run.trials), run.reason) == (400, "every configuration has been tried")
    assert "repeats" in hpo.optimize(bowl, space, strategy=scripted(*[Proposal(A)] * 1000)).reason


def test_results_are_told_in_order_of_declared_cost():
    told = []
    model = type("Steady", (Model,), {"start": staticmethod(Curve)})()
    strategy = scripted(Proposal(C), Proposal(B), Proposal(A), told=told)
    hpo.optimize(model, strategy=strategy, parallel=2)
    assert [result.trial for result in told] == [1, 0, 2]  # 0 and 2 both end at cost 9


def test_a_run_does_not_depend_on_workers_or_timing():
    settings = {"strategies": [Greedy], "seeds": 2, "parallel": 4, "cost": 90}
    alone = hpo.compare(Model(), **settings)
    crowded = hpo.compare(Model(delay=0.004), workers=3, **settings)
    assert [record(run) for run in crowded.runs] == [record(run) for run in alone.runs]
    assert all(run.failed and run.repeats for run in alone.runs)


def test_a_script_with_no_main_guard_can_use_workers_closures_and_a_late_torch(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, hpo\n"
        "assert not {'torch', 'sklearn', 'optuna', 'stable_baselines3'} & set(sys.modules)\n"
        "shift = 3\n"
        "def loss(config):\n"
        "    import torch\n"
        "    return torch.rand(1) + shift\n"
        "space = hpo.Space(x=hpo.Float(0, 1))\n"
        "runs = [hpo.optimize(loss, space, strategy='random', trials=3, workers=n) for n in (1, 1, 2)]\n"
        "assert len({tuple(trial.value for trial in run.trials) for run in runs}) == 1\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)


def test_the_callers_random_state_and_threads_are_left_alone():
    def draw():
        return random.random(), np.random.random(), torch.rand(1).item()

    def reseed(config=None):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        return max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))

    torch.set_num_threads(2)
    reseed()
    expected = draw(), draw()
    reseed()
    first = draw()
    run = hpo.optimize(reseed, space, strategy=Greedy, trials=20)
    assert (first, draw()) == expected
    assert len({trial.config["x"] for trial in run.trials}) == 20
    assert (run.best.value, torch.get_num_threads()) == (1, 2)


@pytest.mark.parametrize("bad", [lambda: 1 / 0, lambda: math.nan, lambda: math.inf, lambda: -math.inf, sys.exit])
@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_a_failure_spends_budget_has_no_score_and_never_wins(bad, direction):
    told = []
    strategy = scripted(Proposal(A), Proposal(B), Proposal(C), told=told)
    run = hpo.optimize(lambda c: bad() if c == A else 1.0, space, strategy=strategy, trials=2, direction=direction)
    assert [(trial.status, trial.value, trial.steps) for trial in run.trials] == [("failed", None, 1), ("ok", 1, 1)]
    assert run.trials[0].reason and told[0].loss == math.inf and run.best.number == 1


def test_a_trial_that_diverges_keeps_its_best_and_the_reason():
    trial = hpo.optimize(scores(4, 2, math.nan, 1), space, strategy="random", max_steps=4, trials=1).best
    assert (trial.status, trial.value, trial.steps, trial.reason) == ("ok", 2, 3, "The score was nan at step 3.")


def test_a_leader_that_fails_when_continued_hands_the_win_and_the_test_to_the_next():
    class Breaks(Curve):
        def step(self):
            return super().step() if self.config == C or self.epoch < 1 else 1 / 0

    model = type("M", (Model,), {"start": staticmethod(Breaks)})()
    run = hpo.optimize(model, strategy=scripted(Proposal(A | {"x": 0.3}, 1), Proposal(C, 1), Proposal(trial=0)))
    assert (run.best.config, run.test) == (C, {"epoch": 1})


def test_an_objective_that_always_fails_stops_early_with_its_traceback():
    calls = []
    with pytest.raises(hpo.ObjectiveError, match=r"(?s)Traceback.*KeyError: 'typo'"):
        hpo.compare(lambda c: calls.append(c) or c["typo"], space, strategies=["random", Greedy], seeds=5)
    assert len(calls) == 20


def test_a_strategy_that_only_fails_ranks_last_without_stopping_the_study():
    stuck = scripted(*[Proposal({"x": x / 100, "n": 4}) for x in range(30)])
    study = hpo.compare(lambda c: 1 / (4 - c["n"]), space, strategies=[stuck, "random"], seeds=2, trials=20)
    assert [(row["strategy"], row["failed_runs"]) for row in study.leaderboard] == [("random", 0), ("Scripted", 2)]
    assert study.leaderboard[1]["best_mean"] is None


def test_the_test_runs_once_on_the_winners_best_step_and_prepare_once_per_run(tmp_path):
    calls = []

    class Watched(Model):
        def prepare(self, run_seed):
            calls.append(run_seed)

        def test(self, trainer):
            calls.append((trainer.config, trainer.epoch))
            return 0.25

    run = hpo.optimize(Watched(), strategy=Greedy, trials=20, seed=4, out=tmp_path)
    assert calls == [4, (run.best.config, run.best.scores.index(run.best.value) + 1)]
    assert run.test_value == 0.25
    assert [path.read_text() for path in tmp_path.glob("models/*/epoch.txt")] == [str(run.best.best_step)]


def test_metrics_and_observations_reach_the_strategy():
    class Rich:
        observation, done = np.array([1, 2]), True

        def __init__(self, config, seed):
            pass

        def step(self):
            return {"size": 3, "error": np.float32(0.5), "note": "text"}

    told = []
    hpo.optimize(Rich, space, strategy=scripted(Proposal(A), told=told), max_steps=9, metric="error")
    assert (told[0].losses, told[0].metrics, told[0].observation) == ((0.5,), {"size": 3, "error": 0.5}, (1, 2))
    assert told[0].finished


def test_a_trainer_that_cannot_be_pickled_still_gives_the_same_scores():
    class Locked(Curve):
        def step(self):
            self.lock = threading.Lock()
            return super().step()

    with pytest.warns(UserWarning, match="cannot be pickled"):
        run = hpo.optimize(Locked, space, strategy=scripted(Proposal(A, 2), Proposal(A)), max_steps=4)
    assert run.best.scores == hpo.optimize(Curve, space, strategy=scripted(Proposal(A)), max_steps=4).best.scores


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"strategy": "tep"}, "Did you mean 'tpe'"),
        ({"strategy": "ga,populaton=3"}, "Did you mean 'population'"),
        ({"strategy": Curve}, "not a strategy"),
        ({"strategy": scripted(Proposal({"x": 2, "n": 1}))}, "Scripted made a bad proposal. x=2"),
        ({"strategy": scripted(A)}, "must return hpo.Proposal"),
        ({"strategy": scripted(Proposal(trial=3))}, "no trial 3"),
        ({"objective": lambda config: "0.5"}, r"returned '0.5' \(str\)"),
        ({"objective": lambda config: {"a": 1, "b": 2}}, "metric="),
        ({"objective": Curve}, "needs max_steps"),
        ({"objective": 3}, "not an objective"),
        ({"space": None}, "needs a space"),
        ({"n_trials": 3}, "Did you mean 'trials'"),
        ({"trials": 0}, "trials must be"),
        ({"cost": 0.5}, "No trial"),
        ({"workers": 10**6}, "workers must be"),
        ({"time": "soon"}, "duration"),
        ({"direction": "max"}, "Did you mean 'maximize'"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_study(arguments, cause, tmp_path):
    with pytest.raises(hpo.UsageError, match=cause):
        hpo.optimize(**{"objective": bowl, "space": space, "strategy": "random", "out": tmp_path / "s"} | arguments)
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_trainer_class_made_for_each_trial_keeps_its_own_closure(workers):
    class Closing(Model):
        def start(self, config, seed):
            return type("Trainer", (), {"step": lambda self: config["x"]})()

        def test(self, trainer):
            return trainer.step()

    run = hpo.optimize(Closing(), strategy="halving", steps=60, workers=workers)
    assert all(set(trial.scores) == {trial.config["x"]} for trial in run.trials) and run.test_value == run.best.value


def test_pausing_and_resuming_leave_a_scripts_classes_bound_to_its_live_globals(tmp_path):
    (tmp_path / "script.py").write_text("""
import hpo
class Helper:
    def read(self): return SHIFT
class Trainer:
    def __init__(self, config, seed): self.helper = Helper()
    def step(self): return self.helper.read()
class Model:
    space, max_steps, start = hpo.Space(x=hpo.Float(0, 1)), 9, Trainer
    def prepare(self, run_seed):
        global SHIFT
        SHIFT = run_seed
SHIFT = -1
for workers in (1, 2):
    study = hpo.compare(Model(), strategies=["halving"], seeds=3, steps=40, workers=workers, out=str(workers))
    assert all(set(trial.scores) == {run.seed} for run in study.runs for trial in run.trials)
assert all(run.best.value == run.seed for run in hpo.resume("1", steps=60).runs)
SHIFT = 100
assert Helper().read() == 100
""")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)


def test_what_a_trial_does_to_a_list_choice_reaches_no_other():
    lists = hpo.Space(space, hidden=hpo.Categorical([[64]]))
    run = hpo.optimize(lambda c: c["hidden"].append(10) or len(c["hidden"]), lists, strategy="random", trials=3)
    assert [(trial.value, trial.config["hidden"]) for trial in run.trials] == [(2, [64])] * 3


def test_a_failed_test_loses_no_model_and_is_tried_again_on_resume(tmp_path):
    class Flaky(Model):
        def test(self, trainer):
            return float((tmp_path / "answer").read_text())

    with pytest.warns(UserWarning, match="FileNotFoundError"):
        hpo.optimize(Flaky(), strategy="random", trials=3, out=tmp_path / "s")
    assert list(tmp_path.glob("s/models/*/epoch.txt"))
    (tmp_path / "answer").write_text("0.5")
    assert hpo.resume(tmp_path / "s").runs[0].test_value == 0.5


def test_a_strategy_that_breaks_ends_only_its_own_runs():
    class Brittle(Greedy):
        def tell(self, result):
            return 1 / (2 - result.trial)

    with pytest.warns(UserWarning, match="Brittle with seed . on bowl ended early.*ZeroDivisionError"):
        study = hpo.compare(bowl, space, strategies=[Brittle, "random"], seeds=2, trials=9)
    assert [len(run.trials) for run in study.runs] == [3, 3, 9, 9]


@pytest.mark.parametrize("workers", [1, 3])
def test_whether_failures_stop_a_study_does_not_depend_on_workers(workers):
    line = scripted(*(Proposal({"x": x / 20, "n": 1}) for x in range(20)))
    settings = {"strategy": line, "parallel": 4, "workers": workers}
    with pytest.raises(hpo.ObjectiveError):
        hpo.optimize(lambda c: 1.0 if c["x"] >= 0.5 else time.sleep(0.05) or math.nan, space, **settings)
    assert hpo.optimize(lambda c: None if c["x"] else time.sleep(0.3) or 1.0, space, **settings).failed == 19


def test_a_slow_prepare_is_not_the_runs_time():
    class Slow(Model):
        def prepare(self, run_seed):
            time.sleep(1.2)

    assert hpo.optimize(Slow(), strategy="random", trials=3, time=1).reason == "budget spent"
