import numpy as np
import pandas as pd
import pytest

from searchspaces.errors import UsageError

RNG = np.random.default_rng(1)
SHUFFLED = RNG.permutation(200)


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("n", lambda f: np.arange(200), "row id"),
        ("n", lambda f: SHUFFLED + 10**8, "row id"),
        ("n", lambda f: np.r_[:120, :80], "row id"),
        ("recordId", lambda f: SHUFFLED * 977, "row id"),
        ("n", lambda f: [f"flow-{n}" for n in SHUFFLED], "row id or free text"),
        ("n", lambda f: [f"10.0.0.{n % 5}" for n in SHUFFLED], "address"),
        ("n", lambda f: pd.to_datetime(SHUFFLED % 9, unit="D"), "timestamp"),
        ("n", lambda f: [f"{n % 9 + 1} March 2024" for n in SHUFFLED], "timestamp"),
        ("first_seen", lambda f: 1.7e9 + SHUFFLED / 3, "timestamp"),
        ("Src Port", lambda f: SHUFFLED % 9, "identifier"),
        ("n", lambda f: f.label.str.upper(), "copy of the label"),
        ("n", lambda f: f.label.map({"normal": 7, "dos": 0.5, "probe": 3}), "copy of the label"),
        ("n", lambda f: f.label.str[0].mask(SHUFFLED < 9), "copy of the label"),
        ("is_attack", lambda f: f.label != "normal", "copy of the label"),
        ("n", lambda f: f.label.mask(f.label == "dos", f.proto + " flood"), "copy of the label"),
        ("old_label", lambda f: f.label.mask(f.index == 0, "x").str[0], "copy of the label"),
    ],
)
def test_ids_and_copies_of_the_label_are_dropped_and_named(name, make, reason, flows, cleaned):
    leaky = flows.assign(**{name: make(flows)})
    table = cleaned(leaky)
    assert table.dropped == {name: reason}
    assert f"Dropped {name}: {reason}." in table.notes
    assert table.fingerprint() == cleaned(flows).fingerprint()
    assert name in cleaned(leaky, keep=[name]).columns


def test_a_copy_of_the_binary_label_is_dropped(flows, cleaned):
    assert cleaned(flows.assign(n=flows.label == "normal"), task="binary").dropped == {"n": "copy of the label"}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("n", lambda f: RNG.integers(0, 10**6, 200)),
        ("n", lambda f: np.sort(RNG.random(200))),
        ("n", lambda f: (f.label == "dos") * 10 + RNG.random(200)),
        ("n", lambda f: (f.label == "dos") * 2 + SHUFFLED % 2),
        ("n", lambda f: SHUFFLED == 0),
        ("mass_index", lambda f: RNG.integers(0, 999, 200)),
        ("vlan_id", lambda f: SHUFFLED % 4),
        ("traffic_class", lambda f: SHUFFLED % 4),
        ("response_time", lambda f: RNG.random(200) * 50_000),
    ],
)
def test_ordinary_and_strong_features_stay(name, make, flows, cleaned):
    assert cleaned(flows.assign(**{name: make(flows)})).dropped == {}


def test_duplicates_are_found_after_ids_go_and_whatever_the_spelling(flows, prepared):
    flows["duration"] = flows.duration.mask(flows.index < 5)
    flows.loc[9, "duration"] = 0.0
    again = flows.assign(proto=flows.proto.str.upper(), duration=flows.duration.fillna(np.inf).replace(0, -0.0))
    doubled = pd.concat([flows, again]).assign(id=range(400))
    splits, kept = (prepared(doubled, duplicates=option, folds=1) for option in ("drop", "keep"))
    assert [len(side.y) for side in (splits.train, splits.validation, splits.test)] == [140, 20, 40]
    assert [len(side.y) for side in (kept.train, kept.validation, kept.test)] == [280, 40, 80]
    assert "Dropped 200 duplicate rows (50.0%)." in splits.notes
    assert any("leak" in note for note in kept.notes)


def assert_same_trials(one, other):
    assert one.classes == other.classes
    assert one.encoder == other.encoder
    for side in ("train", "validation"):
        np.testing.assert_array_equal(getattr(one, side).x, getattr(other, side).x)
        np.testing.assert_array_equal(getattr(one, side).y, getattr(other, side).y)
    assert not np.array_equal(one.test.x, other.test.x)


@pytest.mark.parametrize("recipe", ["one-hot", "codes", "unit"])
def test_changing_the_test_file_changes_nothing_that_a_trial_sees(recipe, flows, prepared):
    other = pd.concat([flows, flows[:50].assign(duration="long", offset=1e30, proto="gre", label="botnet")])
    splits = prepared(flows[:150], recipe, test_data=other)
    assert_same_trials(prepared(flows[:150], recipe, test_data=flows[150:]), splits)
    assert splits.unseen_classes == ["botnet"]
    assert [[*splits.classes, "botnet"][code] for code in splits.test.y] == other.label.tolist()
    assert np.isfinite(splits.test.x).all()


def test_changing_the_test_rows_of_a_random_split_changes_nothing_that_a_trial_sees(flows, prepared):
    flows["marker"] = SHUFFLED / 4
    splits = prepared(flows)
    marker = splits.encoder.features[-1]
    in_test = flows.marker.isin(np.round((splits.test.x[:, -1] * marker.scale + marker.center) * 4) / 4)
    assert in_test.sum() == 40
    flows.loc[in_test, ["duration", "offset", "proto"]] = [np.nan, 10**6, "gre"]
    assert_same_trials(splits, prepared(flows))


def test_classes_of_one_or_two_rows_are_trained_on(flows, prepared):
    flows.loc[[0, 1, 2], "label"] = ["single", "pair", "pair"]
    for options in ({}, {"rows": 10}):
        splits = prepared(flows, **options)
        assert {splits.classes[code] for code in splits.train.y} == set(flows.label)


def test_caps_are_stratified_and_spare_the_test_split(flows, prepared):
    whole, capped = prepared(flows, folds=1), prepared(flows, rows=30, folds=1)
    assert (len(capped.train.y), len(capped.validation.y)) == (30, 15)
    np.testing.assert_allclose(np.bincount(capped.train.y), np.bincount(whole.train.y) * 30 / 140, atol=1)
    np.testing.assert_array_equal(capped.test.y, whole.test.y)
    assert len(prepared(flows, validation_rows=7).validation.y) == 7


def test_a_pooled_split_mixes_both_files(flows, prepared):
    pooled = prepared(flows[:150], test_data=flows[150:], split="pooled")
    np.testing.assert_array_equal(pooled.train.x, prepared(flows).train.x)
    assert not np.array_equal(pooled.train.y, prepared(flows, split_seed=1).train.y)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.assign(label="dos"), {}, "only one class, 'dos'"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: f.groupby("label").head(1), {}, "too few different rows"),
        (lambda f: f, {"rows": 2}, "too few for 3 classes"),
        (lambda f: f[["label"]].assign(id=range(200)), {}, r"No column is left.*id \(row id\)"),
    ],
)
def test_a_table_that_cannot_be_trained_on_says_why(change, options, message, flows, prepared):
    with pytest.raises(UsageError, match=message):
        prepared(change(flows), **options)
