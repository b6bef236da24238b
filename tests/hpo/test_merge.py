from dataclasses import replace

import pytest
from toys import Model, bowl, record, space

import hpo
from hpo.cli.merge import merge as command
from hpo.merging import merge
from hpo.store.database import Store


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def part(out, objective="branin", **settings):
    hpo.compare(objective, **{"strategies": ["random"], "seeds": 2, "trials": 4} | settings, out=out)
    return out


def without_timings(table):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in table]


def test_parts_run_apart_give_the_whole_study_and_it_resumes(tmp_path, capsys):
    objectives, both = ["branin", "mixed"], ["random", "ga"]
    whole = hpo.compare(objectives, strategies=both, seeds=4, trials=4)
    parts = [
        part("a", objectives, seeds=[2, 3], strategies=both),
        part("b", objectives, seeds=[0, 1, 2]),
        part("c", objectives, strategies=["ga"]),
    ]
    command([*parts, "--out", "all"])
    merged = hpo.load_study("all")
    assert [(run.id, record(run)) for run in merged.runs] == [(run.id, record(run)) for run in whole.runs]
    assert without_timings(merged.leaderboard) == without_timings(whole.leaderboard) and merged.ranks == whole.ranks
    assert "Merged 16 runs from 3 studies" in capsys.readouterr().out and (tmp_path / "all/report.html").exists()
    assert [len(run.trials) for run in hpo.resume("all", trials=5).runs] == [5] * 16


def test_no_code_is_run_and_saved_models_come_along(tmp_path):
    for seed, out in enumerate("ab"):
        part(out, Model(), seeds=[seed], trials=12)
        (tmp_path / out / "checkpoints").mkdir(exist_ok=True)
        (tmp_path / out / "checkpoints/code.pickle").write_bytes(b"not a pickle")
    study = merge(["a", "b"], "all")
    saved = [int(path.read_text()) for path in sorted(tmp_path.glob("all/models/*/epoch.txt"))]
    assert saved == [run.best.best_step for run in study.runs] and len(saved) == 2


class Scored:
    space = space

    def __init__(self, fingerprint="rows", shift=0):
        self.fingerprint, self.shift = fingerprint, shift

    def __call__(self, config):
        return bowl(config) + self.shift


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (dict(trials=5), "budget of Scored. a has 4 trials, and b has 5 trials"),
        (dict(objective="branin", trials=5), "unequal budgets. a has 4 trials, and b has 5 trials"),
        (dict(time=60), "time limit"),
        (dict(objective=Scored("other rows")), "data of Scored"),
        (dict(space=hpo.Space(space, x=hpo.Float(0, 2))), "space of Scored"),
        (dict(direction="maximize"), "direction of Scored"),
        (dict(objective=Scored(shift=1)), "different results for random with seed 0"),
        (dict(parallel=2), "accept-changes"),
    ],
)
def test_unequal_studies_are_refused_and_nothing_is_written(other, message, tmp_path):
    parts = part("a", Scored()), part("b", **{"objective": Scored()} | other)
    with pytest.raises(hpo.UsageError, match=message):
        merge(parts, "all")
    assert not (tmp_path / "all").exists()


def test_a_study_is_never_overwritten_and_changes_can_be_accepted():
    parts = part("a"), part("b", seeds=[5], parallel=2)
    with pytest.raises(hpo.UsageError, match="already holds a study"):
        merge(parts, "a", accept_changes=True)
    with pytest.raises(hpo.UsageError, match="two different studies"):
        merge(["a", "./a"], "all")
    assert merge(parts, "all", accept_changes=True).settings.seeds == [0, 1, 5]


def test_objectives_that_drew_alike_in_any_part_are_tested_over_seeds(tmp_path):
    objectives, strategies = ["branin", "mixed"], ["random", "ga"]
    for out, seeds, streams in [("a", [0], ["x", "y"]), ("b", [1], ["z", "z"])]:
        with Store.open(tmp_path / part(out, objectives, strategies=strategies, seeds=seeds), write=True) as store:
            stored = store.settings()
            drawn = [replace(o, stream=stream) for o, stream in zip(stored.objectives, streams, strict=True)]
            store.put_settings(replace(stored, objectives=drawn))
    assert "drew the same random numbers" not in hpo.load_study("a").ranks.to_markdown()
    assert "drew the same random numbers" in merge(["a", "b"], "all").ranks.to_markdown()
