import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hpo
from searchspaces.errors import UsageError

KNOWN = {"tcp", "udp", "icmp", "gre"}


def holds(condition, row):
    """Reads a condition as a person would, on the raw row."""
    name, _, rest = condition.partition(" is ")
    if not rest:
        return eval(condition, {}, row)
    if rest in ("missing", "not missing"):
        return pd.isna(row[name]) == (rest == "missing")
    if rest in ("known", "unknown"):
        return (row[name] in KNOWN) == (rest == "known")
    form, listed = re.fullmatch(r"(unknown or |known but not |not |)(?:in )?\{?(.*?)\}?", rest).groups()
    known, among = row[name] in KNOWN, row[name] in listed.split(", ")
    return {"unknown or ": among or not known, "known but not ": known and not among, "not ": not among, "": among}[
        form
    ]


def conditions(path):
    return re.fullmatch(r"(.*) -> .*", path)[1].split(" and ")


def test_every_condition_is_true_of_the_raw_row(trained):
    case = trained("tree")
    paths = hpo.load_model(case.folder).explain(case.rows)
    for path, row in zip(paths, case.rows.to_dict("records"), strict=True):
        assert all(holds(condition, row) for condition in conditions(path)), (path, row)
    assert all(any(word in path for path in paths) for word in ("sent is missing", "proto is", "offset"))


def test_a_path_holds_for_just_the_rows_of_its_leaf_and_ends_in_their_prediction(trained):
    case = trained("tree")
    model, rows = hpo.load_model(case.folder), case.rows.dropna()
    paths, leaves = model.explain(rows), case.trainer.model.apply(model.encode(rows))
    assert [path.split(" -> ")[1].split()[0] for path in paths] == model.predict(rows).tolist()
    for path, leaf in set(zip(paths, leaves, strict=True)):
        found = [all(holds(condition, row) for condition in conditions(path)) for row in rows.to_dict("records")]
        np.testing.assert_array_equal(found, leaves == leaf)


def explained(case):
    model = hpo.load_model(case.folder)
    table = pl.concat(model.tables(case.rows, explain=True))
    codes = np.array([model.classes.index(name) for name in table["prediction"]])
    return model, table, codes, table.select("^contribution_.*$").to_numpy()


def test_a_forests_contributions_are_the_changes_along_all_of_scikit_learns_paths(trained):
    case = trained("forest")
    model, table, codes, found = explained(case)
    x, trees = model.encode(case.rows), case.trainer.model.estimators_
    expected = np.zeros(x.shape)
    for tree in trees:
        for row, nodes in enumerate(tree.decision_path(x).tolil().rows):
            changes = np.diff(tree.tree_.value[nodes, 0, codes[row]])
            np.add.at(expected[row], tree.tree_.feature[nodes[:-1]], changes / len(trees))
    assert table.columns[-5:] == [f"contribution_{name}" for name in case.rows.columns[:-1]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["forest", "boosting", "hadt"])
def test_the_contributions_and_their_text_add_up_to_the_models_output(trained, name, classes):
    case = trained(name, classes)
    model, table, codes, found = explained(case)
    voters = model.model.forest if name == "hadt" else model.model
    output = voters.predict(model.encode(case.rows))
    expected = output[np.arange(len(codes)), codes]
    if name == "boosting":
        expected = np.log(expected / np.sort(output)[:, -2])
    np.testing.assert_allclose(table["base"].to_numpy() + found.sum(axis=1), expected, atol=1e-5)
    for text, total in zip(model.explain(case.rows), expected, strict=True):
        sides = re.sub(r"\(.*?\)", "", text.split(": ")[1]).split(" = ")
        assert [eval(side) for side in sides] == pytest.approx([total, total], abs=4e-3)
    assert np.abs(found[:, 0]).mean() > 2 * np.abs(found[:, 4]).mean()  # sent decides, and noise does not


def test_boostings_base_is_its_mean_output_on_the_training_rows(trained):
    case = trained("boosting", 2)
    _, table, codes, _ = explained(case)
    mean = case.trainer.model.decision_function(case.objective.splits.train.x).mean()
    np.testing.assert_allclose(table["base"], np.where(codes, mean, -mean), rtol=1e-5)


def test_cnn_dts_path_names_the_filters_that_its_tree_reads(trained):
    case = trained("cnn-dt")
    maps = case.trainer.features(case.objective.splits.test.x).reshape(len(case.rows), 1, 1, 128)
    for path, features in zip(hpo.load_model(case.folder).explain(case.rows), maps, strict=True):
        expression = re.sub(r"filter (\d+) at \((\d+), (\d+)\)", r"maps[\2, \3, \1]", path.split(" -> ")[0])
        assert eval(expression, {"maps": features})


@pytest.mark.parametrize("name", ["cnn1d", "dt-cnn", "svm"])
def test_a_model_with_no_tree_says_so(trained, name):
    with pytest.raises(UsageError, match="no tree"):
        hpo.load_model(trained(name).folder).explain(trained(name).rows)


def test_categories_are_named_by_the_shorter_list(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"proto": ["tcp"] * 200 + ["udp", "icmp", "gre"] * 40, "noise": rng.random(320)})
    objective = hpo.load_objective("tree", data=table.assign(label=np.where(table.proto == "tcp", "normal", "dos")))
    (trainer := objective.start({})).step()
    objective.save(trainer, tmp_path)
    assert hpo.load_model(tmp_path).explain({"proto": ["new", "udp"], "noise": [0, 0]}) == [
        "proto is unknown or tcp -> normal (100.0%)",
        "proto is known but not tcp -> dos (100.0%)",
    ]
