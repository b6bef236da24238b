import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from objectives.data.catalog import NSL_KDD
from objectives.data.encode import Encoder
from objectives.data.stream import batches

ROWS = 400
RNG = np.random.default_rng(2)
NOISE = pd.DataFrame({"x": RNG.normal(size=ROWS), "label": np.arange(ROWS) >= ROWS / 2})
SECONDS = 1.7e9 + np.cumsum(RNG.exponential(20_000, ROWS))
MOMENTS = pd.Series(pd.to_datetime(SECONDS, unit="s"))
SHUFFLE = RNG.permutation(ROWS)


@pytest.mark.parametrize(
    "spelling",
    [
        "%b %e %H:%M:%S",
        "%a %b %d %H:%M %Y",
        "[%d/%b/%Y:%H:%M:%S +0000]",
        " %Y %H:%M:%S.%f ",
        "%Y%m%dT%H%M%SZ",
        "%d.%m.%y",
        "%d-%b-%y",
        "%B %Y",
        "%d января %Y",
        "%Y-%m",
        "%G-W%V",
        "%Y年%m月%d日",
        "%I:%M %p",
        "%Y%m%d",
        "%Y%m%d%H%M%S",
    ],
)
def test_a_time_in_any_spelling_is_dropped(spelling, cleaned):
    table = NOISE.assign(c=MOMENTS.dt.strftime(spelling)).iloc[SHUFFLE]
    assert cleaned(table).dropped == {"c": "timestamp"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(("c", SECONDS * unit) for unit in (1, 1e3, 1e6, 1e9)),
        ("c", np.where(np.arange(ROWS) % 3, SECONDS, 0)),
        ("c", (SECONDS + 11_644_473_600) * 1e7),
        ("c", SECONDS / 86_400 + 2_440_587.5),
        ("orderDate", SECONDS // 86_400 + 25_569),
        ("day", SECONDS // 86_400),
        ("frame.time_relative", SECONDS - SECONDS[0]),
        ("time", RNG.permutation(ROWS) / 50),
        ("time", MOMENTS.dt.strftime("%H%M%S").astype(int)),
    ],
)
def test_a_time_in_any_unit_is_dropped_even_from_shuffled_rows(name, values, cleaned):
    assert cleaned(NOISE.assign(**{name: values}).iloc[SHUFFLE]).dropped == {name: "timestamp"}


@pytest.mark.parametrize("name", ["Time", "t", "elapsed_s", "uptime", "seconds", "offset_ms", "recorded_at"])
def test_a_clock_that_starts_at_zero_is_dropped(name, cleaned):
    assert cleaned(NOISE.assign(**{name: SECONDS - SECONDS[0]})).dropped == {name: "timestamp"}


@pytest.mark.parametrize("name", ["index", "X", "k"])
@pytest.mark.parametrize(
    "index",
    [
        np.sort(RNG.choice(100_000, ROWS, replace=False)),
        RNG.choice(3 * ROWS, ROWS, replace=False),
        RNG.choice(10 * ROWS, ROWS, replace=False) + 5000,
        np.r_[np.sort(RNG.choice(900, 200, replace=False)), np.sort(RNG.choice(900, 200, replace=False))],
    ],
)
def test_a_saved_index_with_gaps_is_dropped(name, index, cleaned):
    assert cleaned(NOISE.assign(**{name: index})).dropped == {name: "row id"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sport", RNG.choice(["golf", "judo", "rugby"], ROWS)),
        ("sport", RNG.integers(0, 3, ROWS)),
        ("destination_port", RNG.choice(["Rotterdam", "Busan"], ROWS)),
        ("timestamp", RNG.choice(["present", "absent"], ROWS)),
        ("Unnamed: 0", RNG.random(ROWS)),
        ("candidate_salary", RNG.integers(35_000, 55_000, ROWS)),
        ("updates", RNG.integers(35_000, 55_000, ROWS)),
        ("lifetime_value", RNG.uniform(35_000, 55_000, ROWS)),
        ("validated", RNG.uniform(7e8, 2e9, ROWS)),
        ("time", RNG.exponential(30, ROWS)),
        ("response_time", np.sort(RNG.exponential(30, ROWS))),
        ("hour", RNG.integers(0, 24, ROWS)),
        ("price", np.cumsum(RNG.integers(1, 50, ROWS))),
        ("c", np.sort(RNG.choice(850_000, ROWS, replace=False)) + 50_000),
        ("c", np.sort(RNG.integers(0, 2000, ROWS))),
        ("version", RNG.choice(["1.2.10", "2.0.1", "10.4.12"], ROWS)),
        ("ratio", RNG.choice(["16:9", "4:3"], ROWS)),
        ("month", RNG.choice(["may", "june"], ROWS)),
    ],
)
def test_a_column_whose_values_do_not_bear_out_its_name_stays(name, values, cleaned):
    assert cleaned(NOISE.assign(**{name: values})).dropped == {}


@pytest.mark.parametrize("name", ["number", "Unnamed: 42", "42", "hardness"])
def test_the_difficulty_of_nsl_kdd_is_dropped_under_any_name(name, cleaned):
    header = NSL_KDD.layouts[0].header
    table = pd.DataFrame(RNG.integers(0, 22, (50, 43)), columns=[*header[:-1], name]).rename(columns={"hot": "warm"})
    table = table.assign(protocol_type="tcp", label=["normal", "smurf"] * 25)
    for names in (table.columns, [*(f"f{number}" for number in range(41)), "label", name]):
        assert cleaned(table.set_axis(names, axis=1)).dropped == {name: "derived from the label"}


def test_hexadecimal_cells_are_numbers(cleaned):
    flags = RNG.choice(["0x00000002", "0X1f", "0.0", "31"], ROWS)
    expected = pd.Series(flags).map({"0x00000002": 2, "0X1f": 31, "0.0": 0, "31": 31})
    assert cleaned(NOISE.assign(flags=flags)).columns["flags"].values.tolist() == expected.tolist()


def test_a_few_numbers_that_a_spreadsheet_made_dates_of_do_not_cost_the_column(cleaned):
    cells = pd.Series(RNG.random(ROWS).round(3)).astype(str).mask(SHUFFLE < 20, "12-Mar")
    assert np.isnan(cleaned(NOISE.assign(c=cells)).columns["c"].values).sum() == 20


def test_times_among_numbers_are_dropped(cleaned):
    times = MOMENTS.dt.strftime(" %Y %H:%M:%S").mask(NOISE.label, pd.Series(RNG.integers(0, 99, ROWS)).astype(str))
    assert cleaned(NOISE.assign(c=times)).dropped == {"c": "timestamp"}


@pytest.mark.parametrize("recipe", ["one-hot", "codes", "unit"])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_a_column_of_numbers_and_words_loses_neither_in_training_or_predicting(recipe, share, prepared):
    cells = np.where(RNG.random(ROWS) < share, RNG.choice(["12A", "7C", "low"], ROWS), RNG.integers(1, 16, ROWS))
    table = pd.DataFrame({"ward": cells, "label": RNG.integers(0, 2, ROWS)})
    splits = prepared(table, recipe, test_data=table)
    assert len(np.unique(splits.test.x, axis=0)) == len(set(cells))
    encoder = Encoder.from_dict(json.loads(json.dumps(splits.encoder.to_dict())))
    (batch,) = batches(encoder, table[["ward"]], splits.header, splits.target, Counter())
    np.testing.assert_array_equal(encoder.transform(*batch), splits.test.x)


def test_an_encoder_of_format_1_reads_cells_as_it_was_trained_on_them(saved):
    features = [
        {"name": "flags", "kind": "code", "columns": ["flags"], "categories": ["0x10", "0x02"]},
        {"name": "size", "kind": "number", "columns": ["size"], "fill": 7.0},
        {"name": "town", "kind": "code", "columns": ["town"], "categories": ["Bern", "Z\ufffdrich"]},
    ]
    encoder = Encoder.from_dict({"recipe": "codes", "features": features})
    path = saved("flags,size,town\n0x02,0x10,Zürich\n0x10,3,Bern\n".encode("cp1252"))
    (batch,) = batches(encoder, path, ["flags", "size", "town", "label"], "label", Counter())
    assert encoder.transform(*batch).tolist() == [[1, 7, 1], [0, 3, 0]]


@pytest.mark.parametrize("new", ["cp1250", "utf-8", "utf-16"])
def test_new_rows_are_read_in_the_code_page_of_the_training_file(new, prepared, saved):
    table = NOISE.assign(town=RNG.choice(["Łódź", "Plzeň"], ROWS))
    content = table.to_csv(index=False)
    splits = prepared(saved(content.encode("cp1250")), encoding="cp1250", test_data=table)
    (batch,) = batches(splits.encoder, saved(content.encode(new)), splits.header, splits.target, Counter())
    np.testing.assert_array_equal(splits.encoder.transform(*batch), splits.test.x)
