"""The ways to bring a training loop: a function that reports, a generator, an Optuna objective and a program."""

import os
import random
import sys
import threading
import time
import weakref
from collections import Counter

import numpy as np
import optuna
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import finish, gone, launch, rows
from toys import Greedy, bowl, record, scripted, space

import hpo
from hpo import Proposal

A, B, C = ({"x": 0.5, "n": n} for n in (1, 2, 3))
PROGRAM = """
import sys
x, n = float(sys.argv[1].removeprefix("--x=")), int(sys.argv[3])
for epoch in range(1, 10):
    print("val_loss=7 is another metric")
    print(f"epoch={epoch}, loss={(x - 0.3) ** 2 + n + 1 / epoch!r}")
"""


def reporting(config, trial):
    for epoch in range(1, 10):
        trial.report(bowl(config) + 1 / epoch + random.random() + np.random.random())


def yielding(config):
    for epoch in range(1, 10):
        yield bowl(config) + 1 / epoch + random.random() + np.random.random()


class Stepping:
    def __init__(self, config, seed):
        self.step = yielding(config).__next__

    def step(self):
        raise NotImplementedError


def layered(trial):
    layers = trial.suggest_int("layers", 1, 3)
    widths = [trial.suggest_int(f"units_{layer}", 16, 128, step=16) for layer in range(layers)]
    narrowest = trial.suggest_int("narrowest", 1, min(widths))
    rate = trial.suggest_float("rate", 1e-4, 1, log=True)
    trial.suggest_categorical("constant", ["only"])
    trial.set_user_attr("widths", widths)
    for epoch in range(9):
        trial.report(loss := abs(np.log10(rate) + 2) + abs(narrowest - 10) / 50 + layers / 10 + 1 / (epoch + 1), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


@settings(max_examples=10)
@given(st.sampled_from(["halving", "auto", Greedy]), st.integers(1, 4), st.integers(0, 99))
def test_a_loop_a_generator_and_a_trainer_give_the_same_run(strategy, parallel, seed):
    keywords = dict(strategy=strategy, max_steps=9, steps=40, parallel=parallel, seed=seed)
    first, *others = (hpo.optimize(form, space, **keywords) for form in (reporting, yielding, Stepping))
    assert [record(run) for run in others] == [record(first)] * 2 and first.steps == 40


@pytest.mark.parametrize("strategy", ["auto", "halving"])
@pytest.mark.parametrize("parallel", [1, 3])
def test_trials_are_stopped_early_no_step_is_trained_twice_and_few_are_in_memory(strategy, parallel):
    trained, alive, most_alive, cleaned_up = Counter(), weakref.WeakSet(), [], []

    def train(config, trial):
        alive.add(model := type("Model", (), {})())
        most_alive.append(len(alive))
        try:
            for epoch in range(1, 28):
                trained[trial.number] += 1
                trial.report(bowl(config) + 1 / epoch)
        finally:
            cleaned_up.append(trial.number)
            trial.note(last=str(epoch), model=type(model).__name__)

    run = hpo.optimize(train, space, strategy=strategy, max_steps=27, steps=200, parallel=parallel)
    assert trained == {trial.number: trial.steps for trial in run.trials} and run.steps == 200
    assert max(most_alive) == parallel and sorted(cleaned_up) == list(range(len(run.trials)))
    stopped = [trial for trial in run.trials if not trial.finished]
    assert len(stopped) > len(run.trials) / 2 and all(t.status == "ok" and t.value == min(t.scores) for t in stopped)
    assert all(trial.notes["last"] == str(trial.steps) for trial in run.trials)


def test_what_follows_the_last_report_runs_and_a_longer_loop_is_cut():
    def train(config, trial):
        for epoch in range({1: 2, 2: 3, 3: 50}[config["n"]]):
            trial.report(epoch)
        trial.note(reached="the end")

    run = hpo.optimize(train, space, strategy=scripted(Proposal(A), Proposal(B), Proposal(C)), max_steps=3)
    assert [(t.steps, t.finished, bool(t.notes)) for t in run.trials] == [
        (2, True, True),
        (3, True, True),
        (3, True, False),
    ]


def test_a_plugin_may_continue_a_stopped_trial_which_is_trained_again_uncharged():
    run = hpo.optimize(yielding, space, strategy=scripted(Proposal(A, 4), Proposal(B, 1), Proposal(A)), max_steps=9)
    assert (
        run.trials[0].scores == hpo.optimize(yielding, space, strategy=scripted(Proposal(A)), max_steps=9).best.scores
    )
    assert run.steps == 10 and run.notes[0].endswith("no longer in memory: 4.")


def test_a_loop_that_reports_inside_no_grad_changes_no_other_trial_or_strategy():
    def train(config, trial):
        weight = torch.ones(1, requires_grad=True)
        for _ in range(3):
            (weight * config["x"]).sum().backward()
            with torch.inference_mode():
                trial.report(weight.grad + torch.rand(1))
                assert not torch.is_grad_enabled()

    class Checking(Greedy):
        def ask(self):
            assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
            return super().ask()

    assert hpo.optimize(train, space, strategy=Checking, max_steps=3, steps=30, parallel=3).failed == 0


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("saves_first", [False, True])
def test_a_loop_goes_on_from_its_own_checkpoint(numbered, saves_first, tmp_path):
    trained, stops = [], [5]

    def train(config, trial):
        checkpoint = trial.folder / "epoch.txt"
        for epoch in range(int(checkpoint.read_text()) + 1 if checkpoint.exists() else 1, 10):
            if epoch in stops:
                raise KeyboardInterrupt(stops.pop())
            trained.append(epoch)
            if saves_first:
                checkpoint.write_text(str(epoch))
            trial.report(1 / epoch, step=epoch if numbered else None)
            if epoch % 3 == 0:
                checkpoint.write_text(str(epoch))

    keywords = dict(strategy="random", max_steps=9, trials=1, out=tmp_path, resume=True)
    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(train, space, **keywords)
    best = hpo.optimize(train, space, **keywords).best
    assert best.scores == [1 / epoch for epoch in range(1, 10)] and (best.folder / "epoch.txt").read_text() == "9"
    assert trained == [1, 2, 3, 4, *range(5 if saves_first else 4, 10)]


@pytest.mark.parametrize("strategy", ["auto", "halving", "tpe"])
def test_an_optuna_objective_runs_unchanged_and_resumes_exactly(strategy, tmp_path):
    keywords = dict(strategy=strategy, max_steps=9, steps=150, parallel=2)
    run = hpo.optimize(hpo.from_optuna(layered), **keywords)
    assert run.steps == 150 and run.failed == 0 and not run.notes
    assert (sum(not trial.finished for trial in run.trials) > 5) == (strategy != "tpe")
    for trial in run.trials:
        fixed = optuna.trial.FixedTrial(trial.config)
        assert layered(fixed) == pytest.approx(trial.scores[-1] - 1 / trial.steps + 1 / 9)
        assert fixed.params == trial.config and trial.notes == fixed.user_attrs
        assert trial.config["narrowest"] <= min(trial.notes["widths"]) and trial.config["units_0"] % 16 == 0

    def stop(run, trial):
        if trial.number == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(hpo.from_optuna(layered), out=tmp_path, callback=stop, **keywords)
    assert record(hpo.resume(tmp_path).runs[0]) == record(run)
    assert hpo.load_study(tmp_path).runs[0].best.config == run.best.config


def test_auto_finds_the_optimum_of_an_optuna_objective_and_begins_from_a_start():
    run = hpo.optimize(hpo.from_optuna(layered), trials=40, start={"layers": 3, "rate": 0.5})
    assert (run.trials[0].config["layers"], run.trials[0].config["rate"]) == (3, 0.5)
    assert run.best.config["layers"] == 1 and run.best.value < 0.1 + 1 / 9 + 0.15


def test_an_optuna_objective_is_never_given_the_same_values_twice():
    def objective(trial):
        return trial.suggest_int("a", 1, 3) if trial.suggest_categorical("deep", [True, False]) else 0

    run = hpo.optimize(hpo.from_optuna(objective), strategy="random", trials=50)
    assert sorted(trial.value for trial in run.trials) == [0, 1, 2, 3]


def test_a_returned_score_that_is_none_of_the_reports_is_the_value():
    def folds(trial):
        x = trial.suggest_float("x", 0, 1)
        for fold, score in enumerate([x, 3 - 3 * x, 2 - x]):
            trial.report(score, fold)
        return 5 / 3 - x

    run = hpo.optimize(hpo.from_optuna(folds), strategy="halving", max_steps=3, trials=12)
    finished = [trial for trial in run.trials if trial.finished]
    assert all(trial.value == 5 / 3 - trial.config["x"] for trial in finished) and len(finished) < 12
    assert run.best is max(finished, key=lambda trial: trial.config["x"]) and run.curve[1][-1] == run.best.value


def test_an_optuna_objective_may_have_several_goals():
    objective = hpo.from_optuna(lambda trial: (x := trial.suggest_float("x", 0, 1), 1 - x))
    run = hpo.optimize(objective, goals={"a": "minimize", "b": "minimize"}, trials=6)
    assert len(run.front) == 6 and all(trial.metrics["b"] == 1 - trial.value for trial in run.trials)


def test_a_program_gives_the_run_of_the_same_loop_from_python_and_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "space.toml").write_text("x = {low = 0.0, high = 1.0}\nn = {low = 1, high = 4}\n")
    command = [sys.executable, "-S", "train.py", "--x={x}", "--n", "{n}"]
    keywords = dict(strategy="halving", max_steps=9, steps=30, parallel=2)
    expected = hpo.optimize(lambda c: (yield from (bowl(c) + 1 / e for e in range(1, 10))), space, **keywords)
    assert record(hpo.optimize(hpo.Command(command), space, metric="loss", **keywords)) == record(expected)
    flags = ["-s", "halving", "--space", "space.toml", "--metric", "loss", "--max-steps", 9, "--parallel", 2]
    printed = finish(launch("run", *flags, "--steps", 30, "--out", "s", "--", *command))
    run = hpo.load_study("s").runs[0]
    assert record(run) == record(expected) and "epoch=1, loss" in (run.best.folder / "log.txt").read_text()
    assert {row["finished"] for row in rows("s/trials.csv")} == {"True", "False"}
    assert "--max-steps 9 --metric loss -- " in printed and hpo.resume("s", steps=35).runs[0].steps == 35
    (tmp_path / "train.py").write_text(PROGRAM.replace("0.3", "0.4"))
    with pytest.raises(hpo.UsageError, match=r"in train\.py"):
        hpo.resume("s", steps=40)


def test_values_reach_a_program_as_arguments_and_a_stopped_program_ends(tmp_path):
    code = "import json, os, sys, time; print(sys.argv[1:]); print(json.dumps({'loss': os.getpid()})); time.sleep(600)"
    odd = hpo.Space(text=hpo.Categorical([f"a b; touch {tmp_path}/x", "{n}"]), n=hpo.Int(1, 2).when(text="{n}"))
    command = hpo.Command([sys.executable, "-S", "-c", code, "--n", "{n}", "{text}"])
    proposals = scripted(Proposal({"text": odd["text"].choices[0]}, 1), Proposal({"text": "{n}", "n": 2}, 1))
    run = hpo.optimize(command, odd, strategy=proposals, metric="loss", max_steps=2, out=tmp_path / "s")
    logs = [(trial.folder / "log.txt").read_text().splitlines()[0] for trial in run.trials]
    assert logs == [str([f"a b; touch {tmp_path}/x"]), str(["--n", "2", "{n}"])] and not (tmp_path / "x").exists()
    assert all(gone(int(trial.value)) for trial in run.trials)


@pytest.mark.parametrize(
    ("objective", "keywords", "cause"),
    [
        (yielding, {}, "needs max_steps"),
        (reporting, {}, "Give max_steps"),
        (bowl, {"max_steps": 3}, "call trial.report"),
        (hpo.from_optuna(layered), {}, "Give no space"),
        (hpo.Command(["echo", "{x}", "{n}"]), {}, "Name the metric"),
        (hpo.Command(["echo", "{x}", "{m}"]), {"metric": "loss"}, "has no {n}.* It has {m}"),
        (hpo.Command(["echo", "acc={x}", "{n}"]), {"metric": "loss"}, "no line with loss=.*It printed: acc"),
    ],
)
def test_a_mistake_in_a_loop_is_named(objective, keywords, cause):
    with pytest.raises(hpo.UsageError, match=cause):
        hpo.optimize(objective, space, strategy="random", **keywords)


def test_a_program_that_fails_keeps_its_error_output():
    command = hpo.Command([sys.executable, "-S", "-c", "print('loss=1'); 1 / 0", "{x}", "{n}"])
    with pytest.raises(hpo.ObjectiveError, match=r"(?s)status 1.*ZeroDivisionError"):
        hpo.optimize(command, space, strategy="random", metric="loss", trials=1)


def test_workers_give_the_same_run_with_their_own_gpus_and_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")

    def train(config, trial):
        import logging

        print("printed")
        logging.getLogger("model").warning("logged")
        os.system("echo from a child")
        trial.note(devices=os.environ["CUDA_VISIBLE_DEVICES"], began=time.time())
        try:
            for epoch in range(1, 10):
                trial.report(bowl(config) + 1 / epoch + random.random() + np.random.random())
        finally:
            trial.note(ended=time.time())

    keywords = dict(strategy="halving", max_steps=9, steps=50)
    run = hpo.optimize(train, space, workers=4, gpus=2, out=tmp_path, **keywords)
    assert record(run) == record(hpo.optimize(reporting, space, parallel=2, **keywords)) and not run.notes
    assert {trial.notes["devices"] for trial in run.trials} == {"4,5", "6,7"}
    for devices in ("4,5", "6,7"):
        spans = sorted((t.notes["began"], t.notes["ended"]) for t in run.trials if t.notes["devices"] == devices)
        assert (np.diff(np.ravel(spans)) >= 0).all()
    assert (run.best.folder / "log.txt").read_text() == "printed\nWARNING:model:logged\nfrom a child\n"
    with pytest.raises(hpo.UsageError, match="needs 8 GPUs, and 4 are visible"):
        hpo.optimize(bowl, space, gpus=8)


def test_only_the_trials_that_print_have_a_folder_and_each_has_its_own_log(tmp_path):
    def train(config, trial):
        if trial.number % 3 == 1:
            print(trial.number)
        return bowl(config)

    run = hpo.optimize(train, space, strategy="random", trials=9, workers=2, out=tmp_path)
    logs = {trial.number: (trial.folder / "log.txt").read_text() for trial in run.trials if trial.folder}
    assert logs == {1: "1\n", 4: "4\n", 7: "7\n"}
    assert len(list((tmp_path / "trials").rglob("*"))) == 1 + 3 + 3


def test_what_a_trial_prints_while_it_waits_goes_to_its_own_log(tmp_path, capfd):
    def train(config, trial):
        def chatter():
            while not stopped.wait(0.001):
                print(trial.number)

        stopped = threading.Event()
        thread = threading.Thread(target=chatter)
        thread.start()
        try:
            for _ in range(3):
                time.sleep(0.02)
                trial.report(bowl(config))
        finally:
            stopped.set()
            thread.join()

    keywords = dict(strategy="halving", max_steps=3, steps=8, callback=lambda run, trial: time.sleep(0.02))
    run = hpo.optimize(train, space, workers=2, parallel=1, out=tmp_path, **keywords)
    assert capfd.readouterr().err == ""
    assert all(set((trial.folder / "log.txt").read_text().split()) == {str(trial.number)} for trial in run.trials)


def test_the_order_of_arrival_resumes_from_its_record(tmp_path):
    def uneven(config):
        time.sleep(random.SystemRandom().random() / 50)
        return bowl(config)

    before = hpo.optimize(uneven, space, strategy=Greedy, trials=20, workers=2, order="arrival", out=tmp_path)
    after = hpo.resume(tmp_path, trials=25).runs[0]
    assert record(after)[0][:20] == record(before)[0] and len(after.trials) == 25 and not after.notes


def test_a_programs_scores_are_found_among_colours_long_words_nulls_and_a_child_that_stays():
    lines = ["\x1b[32mloss=3\x1b[0m", '{"loss": null}', '{"loss": 2}', "a, loss = tensor(1e-1), n=2"]
    code = f"import subprocess; subprocess.Popen(['sleep', '600']); print('x' * 300_000, *{lines}, sep='\\n')"
    command = hpo.Command([sys.executable, "-S", "-c", code, "{x}", "{n}"])
    assert hpo.optimize(command, space, strategy="random", metric="loss", max_steps=5, trials=1).best.scores == [
        3,
        2,
        0.1,
    ]


def test_a_trial_that_prunes_itself_keeps_its_value_but_cannot_win():
    def objective(trial):
        trial.report(x := trial.suggest_float("x", 0, 1), 0)
        if x < 0.5:
            raise optuna.TrialPruned("too small")
        return x

    run = hpo.optimize(hpo.from_optuna(objective), strategy="random", max_steps=2, trials=8)
    pruned = [trial for trial in run.trials if trial.value < 0.5]
    assert {(trial.status, trial.finished, trial.reason) for trial in pruned} == {("ok", False, "too small")}
    assert run.best.value == run.curve[1][-1] == min(trial.value for trial in run.trials if trial.value >= 0.5)
