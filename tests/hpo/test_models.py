import csv
import signal
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import hpo
from hpo.cli.main import main
from hpo.loading.models import model_folder

HEADER = "proto,sent,rate\n"


def table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"proto": rng.choice(["tcp", "udp"], rows), "sent": rng.integers(0, 1000, rows)})
    frame["rate"] = rng.random(rows).round(3)
    return frame.assign(label=np.where((frame.sent > 500) ^ (rng.random(rows) < 0.1), "=1+1", "normal"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    table(400, 0).to_csv(folder / "train.csv", index=False)
    table(300, 1).to_csv(folder / "test.csv", index=False)
    objective = hpo.load_objective("tree", data=folder / "train.csv", test_data=folder / "test.csv")
    return hpo.compare(objective, strategies=["random", "sobol"], seeds=2, trials=2, workers=1, out=folder / "study")


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    return lambda *words: (main([str(word) for word in words]), capsys.readouterr().err)


@pytest.fixture
def predicted(study, command, tmp_path):
    def predict(text, *options):
        (tmp_path / "rows.csv").write_text(text)
        status, said = command("predict", study.folder, tmp_path / "rows.csv", "--out", tmp_path / "out.csv", *options)
        assert status == 0, said
        return list(csv.reader((tmp_path / "out.csv").read_text().splitlines())), said

    return predict


def test_the_test_file_gets_the_test_score_of_the_best_run_by_validation(study, predicted):
    best = max(study.runs, key=lambda run: run.best.value)
    assert model_folder(study.folder).name == f"tree-{best.strategy}-{best.seed}"
    (header, *rows), _ = predicted(table(300, 1).to_csv(index=False), "--explain")
    assert header == ["prediction", "probability_normal", "probability_=1+1", "explanation"]
    truth = table(300, 1).label.replace("=1+1", "'=1+1")
    assert np.mean([row[0] for row in rows] == truth) == best.test["accuracy"]
    expected = hpo.load_model(study.folder).predict_proba(table(300, 1))
    np.testing.assert_allclose(np.array([row[1:3] for row in rows], float), expected, rtol=1e-6)


@pytest.mark.parametrize("block_bytes", [2**23, 90])
def test_every_row_gets_one_prediction_however_empty_it_is(study, predicted, monkeypatch, block_bytes):
    monkeypatch.setattr("objectives.data.read.BLOCK_BYTES", block_bytes)
    plain = ["tcp,900,0.5", "udp,10,0.5"] * 4
    lines = [
        ",,",
        *plain,
        "tcp,,",
        "",
        "new,oops,inf",
        '"a\n\nb",900,',
        HEADER.strip(),
        ",,",
        *plain,
        "",
        "The end",
        "",
    ]
    (_, *rows), said = predicted(HEADER + "\n".join(lines))
    cells, empty = [["tcp", 900, 0.5], ["udp", 10, 0.5]] * 4, [None] * 3
    raw = [empty, *cells, ["tcp", None, None], ["new", None, None], ["new", 900, None], empty, *cells]
    expected = hpo.load_model(study.folder).predict_proba(pd.DataFrame(raw, columns=HEADER.strip().split(",")))
    np.testing.assert_allclose(np.array([row[1:] for row in rows], float), expected, rtol=1e-6)
    assert "4 missing or unreadable in sent" in said and "1 skipped as repeated header" in said
    assert "4 of an unknown category in proto" in said


def test_a_file_without_a_header_keeps_a_first_row_that_is_nearly_empty(predicted):
    rows = ",900,\n" + "udp,10,0.5\n" * 5
    assert predicted(rows)[0] == predicted(HEADER + rows)[0]


def test_a_file_of_one_row_or_none_is_enough(predicted):
    assert len(predicted(HEADER + "tcp,900,0.5\n")[0]) == len(predicted("tcp,900,0.5\n")[0]) == 2
    assert predicted(HEADER)[0] == [["prediction", "probability_normal", "probability_=1+1"]]


def test_a_failure_names_its_cause_and_leaves_the_old_output(study, command, tmp_path):
    file, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    out.write_text("old")
    for text, cause in (("proto,rate\ntcp,1\n", "'sent' is missing"), (HEADER + "a,1,2\n" * 300 + "a,1,2,3\n", "302")):
        file.write_text(text)
        status, said = command("predict", study.folder, file, "--out", out)
        assert status == 2 and cause in said
    assert out.read_text() == "old" and sorted(tmp_path.iterdir()) == [out, file]


def test_no_input_is_overwritten_under_any_name(study, command, tmp_path):
    (file := tmp_path / "rows.csv").write_text(text := HEADER + "tcp,900,0.5\n")
    (link := tmp_path / "link.csv").symlink_to(file)
    for source, out in (
        (file, file),
        (file, link),
        (tmp_path, file),
        (file, tmp_path),
        (file, study.folder / "runs.csv"),
    ):
        assert command("predict", study.folder, source, "--out", out)[0] == 2
    assert command("onnx", study.folder, "--out", study.folder / "study.db")[0] == 2
    assert file.read_text() == text


def test_the_onnx_command_exports_the_winner(study, command, tmp_path):
    assert command("onnx", study.folder, "--out", tmp_path / "best.onnx")[0] == 0
    model, session = hpo.load_model(study.folder), onnxruntime.InferenceSession(tmp_path / "best.onnx")
    (found,) = session.run(None, {"features": model.encode(table(50, 2))})
    np.testing.assert_allclose(found, model.predict_proba(table(50, 2)), atol=1e-6)


def test_a_folder_with_no_one_model_says_what_to_give(tmp_path):
    with pytest.raises(hpo.UsageError, match="no study or model"):
        hpo.load_model(tmp_path)
    hpo.optimize("branin", strategy="random", trials=2, out=tmp_path / "function")
    with pytest.raises(hpo.UsageError, match="no saved model of branin"):
        hpo.load_model(tmp_path / "function")
    objectives = [hpo.load_objective(name, data=table(100, 0)) for name in ("tree", "svm")]
    hpo.compare(objectives, strategies=["random"], seeds=1, trials=1, workers=1, out=tmp_path / "two")
    with pytest.raises(hpo.UsageError, match=r"2 objectives.*tree-random-0.*svm-random-0"):
        hpo.load_model(tmp_path / "two")


def test_an_unfinished_run_is_to_be_resumed(tmp_path):
    def stop(run, trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(
            hpo.load_objective("tree", data="digits"), strategy="random", trials=9, callback=stop, out=tmp_path
        )
    with pytest.raises(hpo.UsageError, match="hpo resume"):
        hpo.load_model(tmp_path)


def test_a_limit_and_a_goal_read_a_table_models_metrics():
    objective = hpo.load_objective("tree", data=table(400, 0))
    goals, limits = {"model_size": "minimize"}, ["false_positive_rate<0.5"]
    run = hpo.optimize(objective, strategy="random", trials=6, goals=goals, limits=limits)
    sizes = [trial.metrics["model_size"] for trial in run.trials if trial.eligible]
    assert run.front[-1].metrics["model_size"] == min(sizes) < max(sizes)
