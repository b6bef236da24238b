"""Learning from earlier studies, and from known-good defaults."""

import math
import shutil

import numpy as np
import pytest

import hpo
from hpo.cli.main import main
from hpo.records.command import command_of
from hpo.strategies.earlier import place

SPACE = hpo.Space({name: hpo.Float(0, 1) for name in "abcdef"})
OPTIMUM = dict(zip("abcdef", [0.1, 0.85, 0.2, 0.9, 0.15, 0.8], strict=True))


def bowl(config, shift=0.0):
    return sum((value - OPTIMUM.get(name, 0) - shift) ** 2 for name, value in config.items())


def curve(config, shift=0.0):
    for epoch in range(1, 10):
        yield bowl(config, shift) + 1 / epoch


def configs(run):
    return [trial.config for trial in run.trials]


@pytest.fixture(scope="module")
def related():
    return [hpo.optimize(lambda c, s=shift: 7 * bowl(c, s) + 100, SPACE, trials=40) for shift in (-0.04, 0.05)]


def test_related_studies_give_a_head_start_and_are_no_results(related):
    run = hpo.optimize(bowl, SPACE, trials=6, earlier=related)
    assert run.best.value < 0.04 < hpo.optimize(bowl, SPACE, trials=8).best.value
    assert [trial.value for trial in run.trials] == pytest.approx([bowl(config) for config in configs(run)])
    assert len(run.trials) == 6


def test_an_earlier_study_keeps_its_own_direction():
    earlier = hpo.optimize(lambda config: -bowl(config), SPACE, direction="maximize", trials=40)
    assert hpo.optimize(bowl, SPACE, trials=2, earlier=earlier).best.value < 0.04


def test_a_misleading_study_is_outgrown():
    misleading = hpo.optimize(bowl, SPACE, direction="maximize", trials=30)
    assert hpo.optimize(bowl, SPACE, trials=40, earlier=[misleading]).best.value < 0.03


def test_ranges_and_parameters_may_differ(related):
    space = hpo.Space({name: hpo.Float(-1, 2) for name in "abcd"}, new=hpo.Float(-0.2, 0.2))
    assert hpo.optimize(bowl, space, trials=3, earlier=related).best.value < 0.05


def test_it_works_with_steps_on_either_side(related):
    stepwise = hpo.optimize(lambda config: (yield from curve(config, 0.03)), SPACE, max_steps=9, steps=300)
    for earlier in (related, [stepwise]):
        assert bowl(hpo.optimize(curve, SPACE, max_steps=9, steps=30, earlier=earlier).best.config) < 0.08
    assert hpo.optimize(bowl, SPACE, trials=3, earlier=stepwise).best.value < 0.08


@pytest.mark.parametrize("strategy", ["tpe", "ga"])
def test_other_strategies_start_from_the_earlier_winners(related, strategy):
    run = hpo.optimize(bowl, SPACE, strategy=strategy, trials=4, earlier=related)
    assert configs(run)[:2] == [pytest.approx(earlier.best.config) for earlier in reversed(related)]


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_an_optuna_objective_learns_from_them_too(related, strategy):
    objective = hpo.from_optuna(lambda trial: bowl({name: trial.suggest_float(name, 0, 1) for name in "abcdef"}))
    assert hpo.optimize(objective, strategy=strategy, trials=4, earlier=related).best.value < 0.05


def test_a_study_goes_on_exactly_without_the_earlier_folders(tmp_path):
    may, june = tmp_path / "may", tmp_path / "june"
    hpo.optimize("hartmann6", trials=15, out=may)

    def interrupt(run, trial):
        if trial.number == 5:
            raise KeyboardInterrupt

    whole = hpo.optimize("hartmann6", trials=10, seed=1, earlier=may)
    with pytest.raises(KeyboardInterrupt):
        hpo.optimize("hartmann6", trials=10, seed=1, earlier=[may], out=june, resume=True, callback=interrupt)
    shutil.rmtree(may)
    resumed = hpo.optimize("hartmann6", trials=10, seed=1, earlier=[may], out=june, resume=True)
    assert (configs(resumed), resumed.notes) == (configs(whole), [])


def test_the_command_line_takes_earlier_studies_and_repeats_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    may = hpo.optimize("branin", trials=25, out="may")
    assert main(["run", "branin", "--trials", "2", "--earlier", "may", "--out", "june", "--workers", "1"]) == 0
    study = hpo.load_study("june")
    assert study.runs[0].best.value < may.best.value + 0.1 and "--earlier may" in command_of(study.settings)


def test_mistakes_are_named(related, tmp_path):
    with pytest.raises(hpo.UsageError, match="nowhere"):
        hpo.optimize(bowl, SPACE, earlier=[tmp_path / "nowhere"])
    with pytest.raises(hpo.UsageError, match="a folder, a study or a run"):
        hpo.optimize(bowl, SPACE, earlier=[OPTIMUM])
    with pytest.warns(UserWarning, match=r"none of its parameters \(a, b, c, d, e, f\)"):
        run = hpo.optimize("branin", trials=5, earlier=related[0])
    assert configs(run) == configs(hpo.optimize("branin", trials=5))


def test_foreign_values_are_placed_by_name_and_value():
    space = hpo.Space(
        rate=hpo.Float(1e-3, 1e-1, log=True),
        size=hpo.Ordinal([16, 64]),
        kind=hpo.Categorical([math.sin, None]),
        other=hpo.Int(1, 3),
    )
    placed = place(
        [
            {"rate": 1.0, "size": 40, "kind": "sin", "other": "text", "gone": 1},
            {"rate": 0, "size": 16, "kind": "sin"},
            {"rate": 0.01, "size": 16, "kind": "cos"},
            {"size": 64, "kind": None},
        ],
        space,
    )
    assert (placed.rows, placed.shared.tolist()) == ([0, 3], [True, True, True, False])
    assert np.allclose(placed.points, [[1.5, 0.5, 0.25, 0.5], [0.5, 0.75, 0.75, 0.5]])


def with_defaults(values):
    return hpo.Space({name: hpo.Float(0, 1, default=value) for name, value in values.items()})


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_defaults_are_tried_first(strategy):
    space = hpo.Space(x=hpo.Float(0, 1, default=0.2), y=hpo.Float(0, 4), c=hpo.Categorical(["a", None], default=None))
    run = hpo.optimize(lambda config: config["x"], space, strategy=strategy, trials=3)
    assert run.trials[0].config == {"x": 0.2, "y": 2, "c": None}


def test_auto_gains_more_from_a_default_than_from_a_starting_point():
    near = {name: value + 0.1 for name, value in OPTIMUM.items()}
    best = [
        np.mean([hpo.optimize(bowl, space, start=near, trials=8, seed=seed).best.value for seed in range(4)])
        for space in (with_defaults(near), SPACE)
    ]
    assert best[0] < best[1]


def test_a_default_outside_its_range_is_refused():
    with pytest.raises(hpo.UsageError, match="The default of a, 2, is not in Float"):
        with_defaults({"a": 2})


def test_a_parameter_that_is_added_on_resume_was_at_its_default(tmp_path):
    hpo.optimize(bowl, hpo.Space(a=hpo.Float(0, 1)), trials=3, out=tmp_path)
    wider = hpo.Space(a=hpo.Float(0, 1), z=hpo.Float(-1, 3, default=0))
    run = hpo.resume(tmp_path, bowl, wider, trials=5).runs[0]
    assert [trial.config["z"] for trial in run.trials[:3]] == [0, 0, 0] and len(run.trials) == 5
