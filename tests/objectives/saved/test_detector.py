import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import hpo
from objectives.estimators.convert import convert
from objectives.formats import archive
from searchspaces.errors import UsageError

NAMES = ["cnn1d", "cnn-dt", "dt-cnn", "hadt", "a3c-ffnn", "a3c-cnn", "tree", "forest", "boosting", "svm"]
every_model = pytest.mark.parametrize(("name", "classes"), [(name, n) for name in NAMES for n in (2, 3)])


@every_model
def test_the_loaded_model_gives_the_reported_test_score_from_raw_rows(trained, name, classes, tmp_path):
    case = trained(name, classes)
    case.rows[case.rows.columns[-2::-1]].to_csv(file := tmp_path / "rows.csv", index=False)
    model = hpo.load_model(case.folder)
    np.testing.assert_array_equal(model.predict_proba(file), case.trainer.predict(case.objective.splits.test.x))
    assert accuracy_score(case.rows.label, model.predict(case.rows)) == case.objective.test(case.trainer)["accuracy"]
    assert model.classes == ["normal", "dos", "probe"][:classes] and model.notes[0].startswith("Split: official")
    assert model.predict_proba(case.rows[:0]).shape == (0, classes) and len(model.predict(case.rows[:0])) == 0


@every_model
def test_onnxruntime_gives_the_same_probabilities(trained, name, classes, tmp_path):
    case = trained(name, classes)
    model = hpo.load_model(case.folder)
    model.to_onnx(path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    (found,) = session.run(["probabilities"], {"features": model.encode(case.rows)})
    np.testing.assert_allclose(found, model.predict_proba(case.rows), atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes


@pytest.mark.parametrize("name", NAMES)
def test_each_step_reports_the_cheap_metrics_and_the_size_of_what_is_saved(trained, name):
    case = trained(name)
    saved, metrics = archive.read(case.folder)["model"], case.trainer.metrics
    weights = sum(
        array.size for key in ("layers", "policy", "fusion") for layer in saved.get(key, []) for array in layer
    )
    assert metrics["model_size"] == weights + len(saved.get("trees", {}).get("left", []))
    validation = case.objective.splits.validation
    alarms = case.trainer.predict(validation.x).argmax(1) > 0
    assert metrics["false_positive_rate"] == pytest.approx(alarms[validation.y == 0].mean())
    assert {"accuracy", "f1", "f1_macro", "detection_rate", "precision", "recall"} < metrics.keys()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_leaf_nodes=30, class_weight="balanced", random_state=0),
        RandomForestClassifier(5, random_state=0),
        HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2),
    ],
)
def test_converted_trees_give_scikit_learns_probabilities_even_between_neighbouring_floats(estimator, classes):
    rng = np.random.default_rng(0)
    x = (np.float32(1000).view(np.int32) + rng.integers(0, 40, (400, 3), np.int32)).view(np.float32)
    with threadpool_limits(1):
        estimator.fit(x[:200], rng.integers(0, classes, 200))
        np.testing.assert_allclose(convert(estimator, classes).predict(x), estimator.predict_proba(x), atol=1e-6)


def test_a_model_in_the_first_format_still_opens(tmp_path):
    """Written out by hand, so that no change to the writer can change it."""
    arrays = dict(s=[3], f=[0, -1, -1], t=[0.5, 0, 0], l=[1, -1, -1], c=[[4, 4], [3, 1], [1, 3]])
    np.savez(tmp_path / "arrays.npz", **arrays)
    trees = {name: {"array": name[0]} for name in ("sizes", "feature", "threshold", "left", "counts")}
    feature = dict(name="a", kind="number", columns=["a"], center=10.0, scale=2.0)
    manifest = dict(format=1, reader="detector", classes=["no", "yes"], header=["a", "y"], target="y", notes=[])
    manifest |= dict(model=dict(kind="forest", trees=trees), encoder=dict(recipe="codes", features=[feature]))
    manifest["sha256"] = archive.checksum(manifest, (tmp_path / "arrays.npz").read_bytes())
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    model = hpo.load_model(tmp_path)
    assert model.predict_proba({"a": [11, 11.5]}).tolist() == [[0.75, 0.25], [0.25, 0.75]]
    assert model.explain({"a": [11, 11.5]}) == ["a <= 11 -> no (75.0%)", "a > 11 -> yes (75.0%)"]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda text: text.replace(b'"format": 2', b'"format": 3'), "format 3.*Upgrade"),
        ("model.json", lambda text: text.replace(b'"detector"', b'"os:system"'), "Unknown model reader"),
        ("model.json", lambda text: text.replace(b'"dos"', b'"doz"'), "checksum"),
        ("model.json", lambda text: text[:200], "damaged"),
        ("model.json", lambda text: b"[]", "damaged"),
        ("arrays.npz", lambda packed: packed[:-9], "checksum"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused(trained, tmp_path, file, change, message):
    shutil.copytree(trained("tree").folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(change((tmp_path / file).read_bytes()))
    with pytest.raises(UsageError, match=message):
        hpo.load_model(tmp_path)


def rewritten(source, target, change):
    """A changed model with a right checksum."""
    content = archive.read(source)
    del content["sha256"]
    change(content)
    archive.write(target, content)
    return target


def test_a_pickled_array_is_not_loaded(trained, tmp_path):
    rewritten(trained("tree").folder, tmp_path, lambda saved: saved.update(extra=np.array([io.BytesIO()])))
    with pytest.raises(UsageError, match="allow_pickle=False"):
        hpo.load_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tree", lambda saved: saved["model"]["trees"]["left"].put(0, 0)),
        ("tree", lambda saved: saved["model"]["trees"]["left"].put(0, 3)),
        ("tree", lambda saved: saved["model"]["trees"]["feature"].put(0, 5)),
        ("tree", lambda saved: saved["model"]["trees"]["feature"].put(0, -1)),
        ("tree", lambda saved: saved["model"]["trees"]["counts"].fill(0)),
        ("tree", lambda saved: saved["encoder"]["features"][0].update(scale=0)),
        ("tree", lambda saved: saved["classes"].pop()),
        ("forest", lambda saved: saved["model"]["trees"]["sizes"].put(0, 1)),
        ("boosting", lambda saved: saved["model"]["targets"].put(0, 3)),
        ("hadt", lambda saved: saved["model"]["columns"].put(0, 5)),
        ("hadt", lambda saved: saved["model"]["fusion"].reverse()),
        ("cnn-dt", lambda saved: saved["model"]["layers"].reverse()),
        ("cnn1d", lambda saved: saved["model"].update(pools=[10**6, 10**6])),
        ("cnn1d", lambda saved: saved["model"]["layers"][0][0].fill(np.nan)),
        ("svm", lambda saved: saved["encoder"]["features"].pop()),
    ],
)
def test_an_inconsistent_model_is_refused(trained, tmp_path, name, change):
    with pytest.raises(UsageError, match="is damaged"):
        hpo.load_model(rewritten(trained(name).folder, tmp_path, change))


@given(st.integers(0, 10**6), st.integers(-3, 12), st.sampled_from(["left", "feature", "sizes"]))
def test_a_tree_with_any_number_changed_is_refused_or_still_classifies(trained, tmp_path_factory, at, value, array):
    case = trained("tree")
    folder = rewritten(
        case.folder, tmp_path_factory.mktemp("changed"), lambda s: s["model"]["trees"][array].put(at, value, "wrap")
    )
    try:
        model = hpo.load_model(folder)
    except UsageError as error:
        assert "is damaged" in str(error)
    else:
        np.testing.assert_allclose(model.model.predict(case.objective.splits.test.x).sum(1), 1, rtol=1e-6)


def test_rows_without_names_follow_the_training_table_with_or_without_its_label(flows, tmp_path):
    table = flows(300, 0)[["label", "sent", "offset", "proto", "rate"]]
    table.to_csv(tmp_path / "train.csv", header=False, index=False)
    table.drop(columns="label").to_csv(tmp_path / "new.csv", header=False, index=False)
    for data, target in ((tmp_path / "train.csv", 0), (table, "label")):
        objective = hpo.load_objective("tree", data=data, target=target)
        trainer = objective.start({})
        trainer.step()
        objective.save(trainer, tmp_path)
        model = hpo.load_model(tmp_path)
        expected = model.predict(data)
        assert np.mean(expected == table.label) > 0.9
        for rows in (tmp_path / "train.csv", tmp_path / "new.csv", table.to_numpy(), table.to_numpy()[:, 1:]):
            np.testing.assert_array_equal(model.predict(rows), expected)
        with pytest.raises(UsageError, match=r"3 columns without names.* had 4 and the label"):
            model.predict(table.to_numpy()[:, 2:])


def test_a_class_that_no_training_row_has_is_saved_with_no_chance(flows, tmp_path):
    for name in ("forest", "boosting", "svm"):
        objective = hpo.load_objective(name, data=flows(200, 0), folds=1)
        splits = objective.splits
        objective.source.splits = replace(splits, train=replace(splits.train, y=splits.train.y.clip(1)))
        trainer = objective.start(objective.space.decode(np.zeros(objective.space.dimensions)))
        trainer.step()
        objective.save(trainer, tmp_path)
        assert not hpo.load_model(tmp_path).predict_proba(flows(50, 1))[:, 0].any()


@pytest.mark.parametrize("name", ["dt-cnn", "cnn-dt", "hadt", "tree", "boosting"])
def test_each_kind_of_model_in_format_1_opens_and_predicts_as_its_trainer_did(name, tmp_path):
    """The archive holds models of made-up rows, and is never to be written again."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    expected = json.loads((tmp_path / name / "expected.json").read_text())
    np.testing.assert_allclose(
        hpo.load_model(tmp_path / name).predict_proba(tmp_path / "rows.csv"), expected, atol=1e-5
    )
