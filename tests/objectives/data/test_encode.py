import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, minmax_scale

from objectives.data import fit as fitting
from objectives.data.catalog import UNSW_NB15
from objectives.data.columns import Column
from objectives.data.encode import Encoder
from objectives.data.stream import batches
from searchspaces.errors import UsageError


def encoded(table, recipe, layout=None, selection="gentle"):
    rows = np.arange(table.training)
    encoder, _ = fitting.fit(table.columns, table.labels.values, rows, recipe, layout, selection)
    x = encoder.transform(table.columns, np.arange(len(table.labels.values)))
    return pd.DataFrame(x, columns=[feature.name for feature in encoder.features])


def test_the_one_hot_recipe_equals_pandas_and_scikit_learn(flows, cleaned):
    flows["offset"] = flows.offset.mask(flows.index < 30)
    x = flows.drop(columns="label").fillna({"offset": flows.offset.median()})
    assert [name for name in x.columns[:3] if skew(x[name]) > 2] == ["sent bytes"]
    x["sent bytes"] = np.log1p(x["sent bytes"])
    x = pd.get_dummies(x, prefix_sep="=")
    ours = encoded(cleaned(flows.assign(constant=1.0)), "one-hot")
    assert sorted(ours) == sorted(x)
    np.testing.assert_allclose(ours[x.columns], StandardScaler().fit_transform(x), atol=1e-5)


def test_the_codes_recipe_keeps_every_column(flows, cleaned, prepared):
    flows["constant"] = 5
    ours = encoded(cleaned(flows), "codes")
    ranks = {proto: rank for rank, proto in enumerate(flows.proto.value_counts().index)}
    expected = StandardScaler().fit_transform(flows[["offset", "constant"]].assign(proto=flows.proto.map(ranks)))
    np.testing.assert_allclose(ours[["offset", "constant", "proto"]], expected, atol=1e-5)
    assert prepared(flows, "codes").categorical == [False, False, False, True, False, False]


def test_the_unit_recipe_stays_in_range_and_marks_what_is_missing(flows, cleaned):
    test = flows[:3].assign(offset=[None, 999, -999], proto=[None, "gre", flows.proto.mode()[0]])
    ours = encoded(cleaned(flows, test_data=test), "unit")
    np.testing.assert_allclose(ours.offset[:200], minmax_scale(flows.offset), atol=1e-6)
    assert (ours[:200].min() == 0).all()
    np.testing.assert_allclose(ours[:200].max(), 1, atol=1e-6)
    assert ours[["offset", "proto"]][200:].to_numpy().tolist() == [[-1, -1], [1, -1], [0, 0]]


@pytest.mark.parametrize(("offset", "size"), [(1e12, 1), (0, 1e-30), (0, 1e30), (-1e9, 0.01)])
@pytest.mark.parametrize("power", [1, 9])
def test_small_differences_survive_at_any_magnitude(offset, size, power, cleaned):
    rng = np.random.default_rng(0)
    signal = rng.uniform(0.4, 1, 300) ** power / rng.uniform(0.02, 1, 300) ** (power > 1)
    ours = encoded(cleaned({"x": offset + size * signal, "label": rng.integers(0, 2, 300)}), "one-hot").x
    assert ours.corr(pd.Series(signal), method="spearman") > 0.999
    assert ours.std(ddof=0) == pytest.approx(1, abs=1e-4)


def test_an_intrusion_set_is_filtered_by_correlation_and_then_chi_square(cleaned, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_FEATURES", 4)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 500)
    x = pd.DataFrame(rng.normal(size=(500, 9)) + np.outer(y, rng.random(9)), columns=list("abcdefghi"))
    table = cleaned((x.assign(**{f"twin {name}": x[name] * -2 + rng.normal(0, 0.1, 500) for name in x}), y))
    best = x.columns[np.sort(np.argsort(-chi2(minmax_scale(x), y)[0])[:4])]
    assert list(encoded(table, "one-hot", UNSW_NB15.layouts[0], "paper")) == list(best)


def test_the_default_selection_keeps_every_number_but_a_copy_and_fills_up_with_the_best_flags(cleaned, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_FEATURES", 3)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 500)
    spread = rng.normal(size=500) * (1 + 3 * y)  # tells the class, with no shift of the mean
    service = np.where((y == 1) & (rng.random(500) < 0.5), "telnet", rng.choice(["ftp", "http", "smtp"], 500))
    x = pd.DataFrame({"service": service, "spread": spread, "near": spread + rng.normal(0, 0.4, 500), "copy": -spread})
    table, layout = cleaned((x, y)), UNSW_NB15.layouts[0]
    assert list(encoded(table, "one-hot", layout)) == ["service=telnet", "spread", "near"]
    assert "spread" not in encoded(table, "one-hot", layout, "paper")


def test_a_users_table_keeps_correlated_and_symmetric_features(prepared):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 120))
    x[:, 1] = x[:, 0] + rng.normal(0, 0.1, 1000)
    splits = prepared((x, x[:, 1] > x[:, 0]))
    assert splits.train.x.shape[1] == 120
    model = LogisticRegression(C=100).fit(splits.train.x[:, :2], splits.train.y)
    assert model.score(splits.test.x[:, :2], splits.test.y) > 0.95


def test_an_unseen_category_sets_no_flag(flows, cleaned):
    ours = encoded(cleaned(flows, test_data=flows[:1].assign(proto="gre")), "one-hot").filter(like="proto=")
    assert (ours.iloc[-1] == ours.min()).all()


@pytest.mark.parametrize("recipe", ["one-hot", "codes", "unit"])
def test_a_saved_encoder_turns_raw_rows_into_the_test_split(recipe, flows, prepared, saved, monkeypatch):
    monkeypatch.setattr("objectives.data.read.BLOCK_BYTES", 500)
    flows["proto"] = flows.proto.mask(flows.index % 4 == 0, "47").mask(flows.index == 160)
    flows["duration"] = flows.duration.astype(object).mask(flows.index == 170, "-")
    splits = prepared(flows[:150], recipe, test_data=flows[150:])
    encoder = Encoder.from_dict(json.loads(json.dumps(splits.encoder.to_dict(), allow_nan=False)))
    raw = flows[150:][flows.columns[-2::-1]].rename(columns=str.upper)
    layout = splits.header, splits.target, Counter()
    found = [encoder.transform(*batch) for batch in batches(encoder, saved(raw.to_csv()), *layout)]
    assert len(found) > 1
    np.testing.assert_array_equal(np.concatenate(found), splits.test.x)
    with pytest.raises(UsageError, match="'offset' is missing"):
        list(batches(encoder, raw.drop(columns="OFFSET"), *layout))


def test_only_constant_columns_leave_nothing_to_learn_from():
    with pytest.raises(UsageError, match="No column is left"):
        fitting.fit({"a": Column(np.ones(4))}, np.array([0, 1, 0, 1]), np.arange(4), "codes", None, "gentle")
