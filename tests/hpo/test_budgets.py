"""What makes a comparison fair: equal budgets that are spent, and independent draws."""

import pytest
from toys import Curve, Model, bowl, record, space

import hpo
from hpo.cli.main import main


def configs(run):
    return [trial.config for trial in run.trials]


@pytest.mark.parametrize("max_steps", [27, "n"])
def test_in_a_comparison_a_budget_in_trials_buys_whole_trainings(max_steps):
    study = hpo.compare(Curve, space, strategies=["random", "halving", "auto"], seeds=1, trials=6, max_steps=max_steps)
    for run in study.runs:
        trainings = sum(trial.steps / trial.config.get(max_steps, max_steps) for trial in run.trials)
        assert trainings == pytest.approx(6) if max_steps == 27 else 5 < trainings < 6.001
    assert len(study.runs[0].trials) == 6 < len(study.runs[1].trials)


@pytest.mark.parametrize("strategy", ["random", "tpe", "ga", "auto", "halving", "pso"])
def test_a_cost_budget_is_spent_though_many_trials_cost_more_than_all_of_it(strategy):
    def dear(config):
        return -config["x"]

    dear.cost = lambda config: 0.1 * 1000 ** config["x"]
    for run in hpo.compare(dear, space, strategies=[strategy], seeds=3, cost=10).runs:
        assert 9 < run.cost <= 10 and run.failed == 0


def test_objectives_draw_independently_but_a_lone_functions_name_changes_nothing():
    def first_draws(objective):
        return [configs(run)[0] for run in hpo.compare(objective, space, strategies=["random"], seeds=1, trials=1).runs]

    def renamed(config):
        return bowl(config)

    a, b = first_draws({"a": bowl, "b": bowl})
    assert a != b and first_draws({"b": renamed}) == [b] and len({str(c) for c in first_draws([bowl, renamed])}) == 2
    assert record(hpo.optimize(bowl, space, trials=5)) == record(hpo.optimize(renamed, space, trials=5))
    tasks = [hpo.optimize(f"bbob,function={n}", strategy="random", trials=1).best.config for n in (1, 2, 1)]
    assert tasks[0] == tasks[2] != tasks[1]


@pytest.mark.parametrize("trainer", [Curve, type("Unpicklable", (Curve,), {"picklable": False})])
@pytest.mark.parametrize("strategy", ["halving", "auto"])
@pytest.mark.parametrize("steps", [80, 1000])
def test_a_small_space_ends_with_its_budget_spent_or_every_trial_finished(trainer, strategy, steps):
    small = hpo.Space(x=hpo.Float(0, 0), n=hpo.Int(1, 6))
    run = hpo.optimize(trainer, small, strategy=strategy, max_steps=27, steps=steps)
    assert run.steps == min(steps, 6 * 27) and any(trial.finished for trial in run.trials)


def test_the_command_line_takes_a_range_of_seeds_and_a_dry_run_stores_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("hpo.runner.estimate.OBJECTIVE_SECONDS", 0)
    (tmp_path / "slow.py").write_text(
        "import hpo, time\nspace, max_steps = hpo.Space(x=hpo.Float(0, 1)), 1000\n"
        "def train(config):\n    while True: yield time.sleep(0.01) or 1.0\n"
    )
    assert (
        main(
            [
                "compare",
                "slow.py:train",
                "-s",
                "random",
                "-s",
                "halving",
                "--seeds",
                "10-12,20",
                "--trials",
                "90",
                "--workers",
                "2",
                "--dry-run",
            ]
        )
        == 0
    )
    printed = capsys.readouterr().out
    assert "Too few seeds" in printed and "for 8 runs on 2 workers" in printed and not (tmp_path / "runs").exists()
    assert int(printed.partition("about ")[2].partition(":")[0]) >= 1  # 8 runs x 90 x 10 s, on two workers
    assert (
        main(["compare", "branin", "-s", "random", "--seeds", "10-12", "--trials", "2", "--workers", "1", "--out", "s"])
        == 0
    )
    assert hpo.load_study("s").settings.seeds == [10, 11, 12] and "--seeds 10-12" in capsys.readouterr().out


def test_a_search_has_the_time_limit_of_a_trial(monkeypatch):
    with hpo.Search(Model.space, strategy="random", trial_timeout=1000, trials=2) as search:
        late = search.ask()
        monkeypatch.setattr("hpo.search.monotonic", lambda: late._asked_at + 1001)
        following = search.ask()
        monkeypatch.undo()
        search.tell(late, 0.0)
        search.tell(following, 1.0)
    assert [trial.status for trial in search.run.trials] == ["timed_out", "ok"]
