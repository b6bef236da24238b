import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from objectives.data.options import DataOptions
from objectives.data.split import divide
from searchspaces.errors import UsageError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def divided(cleaned):
    return lambda data, **options: divide(cleaned(data, **options), DataOptions(data="", **options), 0)


def accuracy(splits):
    """Of a tree that remembers every training row."""
    train = (splits.whole or splits).train
    return DecisionTreeClassifier(random_state=0).fit(train.x, train.y).score(splits.test.x, splits.test.y)


def noise(rng, rows, columns=3):
    x = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return x.assign(label=rng.integers(0, 2, rows))


def patients(rng, count=200, visits=10):
    """Each patient's visits are alike, and share a label that is a coin's flip."""
    who = rng.permutation(np.repeat(np.arange(count), visits))
    table = noise(rng, count).iloc[who].reset_index(drop=True)
    table.iloc[:, :3] += rng.normal(0, 0.001, (len(who), 3))
    return table, who


@pytest.mark.parametrize(
    ("columns", "levels", "flipped"), [(1, 2, 0.05), (1, 100, 0.05), (2, 4, 0.05), (6, 2, 0.05), (2, 4, 0), (6, 2, 0)]
)
def test_few_distinct_rows_keep_their_vote(columns, levels, flipped, rng, prepared):
    x = rng.integers(0, levels, (5000, columns))
    rule = x[:, 0] >= 50 if levels == 100 else x.sum(axis=1) % 2
    y = rule ^ (rng.random(5000) < flipped)
    assert accuracy(prepared((x, y))) == pytest.approx(1 - flipped, abs=0.025)


@pytest.mark.parametrize(("columns", "copies"), [(1, 5), (3, 2), (3, 30)])
def test_copies_count_but_do_not_leak(columns, copies, rng, prepared):
    splits = prepared(pd.concat([noise(rng, 600, columns)] * copies))
    assert sum(len(side.y) for side in (splits.train, splits.validation, splits.test)) == 600 * copies
    assert accuracy(splits) < 0.62


def test_a_very_frequent_row_does_not_swamp_the_test_split(rng, prepared):
    table = noise(rng, 1000)
    for seed in range(8):
        assert len(prepared(pd.concat([table, table.iloc[[0] * 900]]), split_seed=seed).test.y) == 200


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    seed=st.integers(0, 999),
    options=st.fixed_dictionaries(
        {}, optional={"group": st.just("g"), "time": st.just("t"), "folds": st.integers(1, 4), "rows": st.just(60)}
    ),
)
def test_no_copy_group_or_later_row_is_trained_on(seed, options, divided):
    rng = np.random.default_rng(seed)
    table = noise(rng, 200).iloc[rng.integers(0, 200, 300)]
    table["t"] = rng.integers(0, 150, 300)
    table["g"] = (table.t + rng.integers(0, 5, 300)) // 4
    division = divided(table, drop=["t", "g"], **options)
    for train, held in [*division.folds, (division.train, division.test)]:
        train, held = table.iloc[train], table.iloc[held]
        assert len(held)
        assert not set(train.x0) & set(held.x0)
        assert "group" not in options or not set(train.g) & set(held.g)
        assert "time" not in options or train.t.max() < held.t.min()
    validating = np.concatenate([held for _, held in division.folds])
    assert len(set(validating) | set(division.test)) == len(validating) + len(division.test)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", lambda who: who + 1000),
        ("k", lambda who: who * 7),
        ("ref", lambda who: [f"P{n:04}" for n in who]),
        ("who", lambda who: ["".join(chr(97 + int(digit)) for digit in f"{n:03}") for n in who]),
        ("src_ip", lambda who: [f"10.0.0.{n}" for n in who]),
        ("Device", lambda who: [f"0x{n:04x}" for n in who]),
    ],
)
def test_an_id_that_fixes_the_label_keeps_its_rows_together(name, spell, rng, prepared):
    table, who = patients(rng)
    splits = prepared(table.assign(**{name: spell(who)}))
    assert (splits.kind, splits.features) == ("group", ["x0", "x1", "x2"])
    assert accuracy(splits) < 0.7
    assert any(f"same {name} stay on one side" in note for note in splits.notes)


def test_a_measurement_that_fixes_the_label_is_no_group(rng, prepared):
    level = rng.integers(0, 90, 2000)
    for table in ({"level": level}, {"service": [f"{chr(97 + n // 10)}{chr(97 + n % 10)}" for n in level]}):
        splits = prepared(noise(rng, 2000).assign(**table, label=(level > 30) & (level < 70)))
        assert splits.kind == "random"
        assert accuracy(splits) > 0.9


@pytest.mark.parametrize("others", [0, 3])
def test_a_few_dozen_codes_that_fix_the_label_are_a_feature(others, rng, prepared):
    code = rng.integers(0, 40, 2000)
    label = rng.integers(0, 2, 40)[code] ^ (rng.random(2000) < 0.03)
    splits = prepared(noise(rng, 2000, others).assign(error=[f"E{n}" for n in code], label=label))
    assert splits.kind == "random"
    assert accuracy(splits) > 0.88


def test_a_few_dozen_codes_whose_rows_are_alike_are_ids(rng, prepared):
    table, who = patients(rng, count=40)
    assert prepared(table.assign(k=who)).kind == "group"


def test_sizes_that_fix_the_label_are_no_ids(rng, prepared):
    sizes = np.unique((rng.pareto(1, 200) * 300).astype(int))
    which = rng.integers(0, len(sizes), 2000)
    splits = prepared(noise(rng, 2000).assign(sent=sizes[which], label=which % 2))
    assert (splits.kind, splits.features[-1]) == ("random", "sent")


def test_a_class_with_few_groups_is_still_tested_on(rng, prepared):
    device = rng.integers(0, 14, 1000)
    for seed in range(5):
        splits = prepared(noise(rng, 1000).assign(device=device, label=device < 3), split_seed=seed)
        assert (splits.kind, set(splits.test.y)) == ("group", {0, 1})


def test_an_id_that_the_user_drops_still_keeps_its_rows_together(rng, prepared):
    table, who = patients(rng)
    assert prepared(table.assign(patient=who), drop="patient").kind == "group"
    assert prepared(table.assign(patient=who), drop="patient", test_data=table).features == ["x0", "x1", "x2"]


def test_keep_makes_an_id_a_feature(rng, prepared):
    table, who = patients(rng)
    splits = prepared(table.assign(user=who), keep="user")
    assert (splits.kind, splits.features[-1]) == ("random", "user")


TIMES = pd.Series(pd.date_range("2023-12-20 09:00", periods=600, freq="97min"))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y%m%dT%H%M%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y, %H:%M",
        "[%d/%b/%Y:%H:%M:%S +0100]",
        "%a, %d %B %Y %H:%M:%S GMT",
        "%Y%m%d%H%M",
        None,
    ],
)
def test_a_split_by_time_tests_on_the_latest_rows(spelling, rng, divided):
    order = rng.permutation(600)
    times = (TIMES.dt.strftime(spelling) if spelling else TIMES).to_numpy()[order]
    division = divided(noise(rng, 600).assign(when=times), time="when")
    assert sorted(order[division.test]) == list(range(480, 600))
    assert sorted(order[division.folds[0][1]]) == list(range(420, 480))


def test_time_zones_count(rng, cleaned):
    times = ["2024-01-01T12:00+05:30", "2024-01-01T07:00Z", "2024-01-01T03:00-05:00"]
    assert cleaned(noise(rng, 3).assign(when=times), time="when").times.tolist() == [0, 1, 2]


def test_a_small_table_is_cross_validated_on_every_row_but_the_test_rows(rng, prepared):
    table = noise(rng, 60)
    splits = prepared(table)
    assert len(splits.folds) == 5
    assert sorted(np.concatenate([fold.validation.x[:, 0] for fold in splits.folds])) == sorted(
        splits.whole.train.x[:, 0]
    )
    assert len(splits.whole.train.y) == 48
    assert not set(splits.train.x[:, 0]) & set(splits.validation.x[:, 0])
    np.testing.assert_array_equal(splits.test.y, prepared(table, folds=1).test.y)
    assert not prepared(noise(rng, 600)).folds


def test_a_rare_class_is_cross_validated(rng, prepared):
    splits = prepared(noise(rng, 2000).assign(label=np.arange(2000) < 12))
    assert [fold.validation.y.sum() for fold in splits.folds] == [2] * 5


def test_own_validation_rows_are_used_whole_and_not_trained_on(rng, prepared):
    table, own = noise(rng, 100), noise(rng, 30)
    splits = prepared(table, validation_data=own)
    assert [len(side.y) for side in (splits.train, splits.validation, splits.test)] == [80, 30, 20]
    assert splits.validation.y.tolist() == own.label.tolist()
    assert len(prepared(table, validation_data=own, test_data=noise(rng, 9)).train.y) == 100


def test_a_named_set_can_be_the_test_data(prepared):
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    assert prepared((x[:300] + 1, y[:300]), test_data="digits").test.y.tolist() == y.tolist()


def test_each_run_can_have_its_own_split_in_a_worker_without_the_file(rng, prepared, saved):
    path = saved(noise(rng, 600).to_csv(index=False))
    varying, third = prepared(path, split_seed="run"), prepared(path, split_seed=3)
    path.unlink()
    drawn = pickle.loads(pickle.dumps(varying)).for_run(3)
    np.testing.assert_array_equal(drawn.test.x, third.test.x)
    np.testing.assert_array_equal(drawn.for_run(0).test.x, varying.test.x)
    assert not np.array_equal(drawn.test.y, varying.test.y)
    assert drawn.fingerprint == varying.fingerprint != third.fingerprint
    assert third.for_run(5) is third


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"t": ["01/02/2024", "02/01/2024"] * 50}, {"time": "t"}, "the day or with the month"),
        ({"t": ["2024-01-01"] * 99 + ["soon"]}, {"time": "t"}, r"row 100 \(soon\)"),
        ({"t": [1.0] * 99 + [None]}, {"time": "t"}, "no time in 1 rows"),
        ({"t": range(100), "label": [0] * 90 + [1] * 10}, {"time": "t"}, "only one class"),
        ({"g": [0, 1] * 50}, {"group": "g"}, r"too few groups \(2\)"),
        ({}, {"group": "label"}, "is the target"),
        ({}, {"group": "x9"}, "group column"),
        ({}, {"folds": 0}, "folds must be"),
        ({}, {"folds": 3, "validation_data": "digits"}, "cannot be combined"),
        ({}, {"validation_data": {"x0": [1], "x1": [1], "x2": [1], "label": [1]}}, "chance would pick"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(change, options, message, rng, prepared):
    with pytest.raises(UsageError, match=message):
        prepared(noise(rng, 100).assign(**change), **options)


def test_the_named_sets_keep_the_fingerprints_that_stored_studies_hold(data_dir, prepared):
    assert prepared("digits").fingerprint == "94db840ac2f8d76b78bf4b28958c0796"
    assert prepared("nsl-kdd").fingerprint == "85ec41a6d212c36b938288a739be4b6a"
