import re

import numpy as np
import pandas as pd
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
    return re.fullmatch(r"(?:tree \d+ of \d+: )?(.*) -> .*", path)[1].split(" and ")


@pytest.mark.parametrize("name", ["tree", "forest", "boosting", "hadt"])
def test_every_condition_is_true_of_the_raw_row(trained, name):
    case = trained(name)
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


def test_a_forest_is_explained_by_a_tree_that_agrees_with_it(trained):
    case = trained("forest")
    model = hpo.load_model(case.folder)
    assert [path.split(" -> ")[1].split()[0] for path in model.explain(case.rows)] == model.predict(case.rows).tolist()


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
