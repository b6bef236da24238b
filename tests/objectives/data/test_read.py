import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from objectives.data import limits, read
from searchspaces.errors import UsageError


def text(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def inserted(frame, at, *extra):
    lines = text(frame).splitlines()
    return "\n".join([*lines[:at], *extra, *lines[at:]]) + "\n"


def zipped(frame):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("days/1.csv", text(frame[:90]))
        archive.writestr("days/2.csv", text(frame[90:]))
        archive.writestr("README.txt", "Two days of flows.")
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    columns = {name: frame[name].tolist() for name in frame} | {"__index_level_0__": range(len(frame))}
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


def arff(frame):
    attributes = "".join(f"@ATTRIBUTE '{name}' string\n" for name in frame.columns[:-1])
    rows = text(frame, header=False, quotechar="'", quoting=csv.QUOTE_NONNUMERIC)
    return f"% Flows, made up\n@RELATION f\n\n{attributes}@ATTRIBUTE kind {{a,b}}\n@DATA\n% it's here\n{rows}"


def workbook(frame, title=False):
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        if title:
            book.add_worksheet("About").write_row(0, 0, ["Made", "up"])
        sheet = book.add_worksheet()
        above = [[], ["Flows, March"], []] if title else []
        for line, row in enumerate([*above, frame.columns, *frame.to_numpy().tolist()]):
            sheet.write_row(line, int(title), row)
    return buffer.getvalue()


def iot_23(frame):
    lines = text(frame, sep="\t").splitlines()
    return "#separator \\x09\n#fields\t" + "".join("   ".join(line.rsplit("\t", 2)) + "\n" for line in lines)


def grouped(frame, mark):
    return frame.assign(**{"sent bytes": frame["sent bytes"].map(lambda n: f"{n:,}".replace(",", mark))})


SPELLINGS = {
    "plain": text,
    "bom": lambda f: text(f).encode("utf-8-sig"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "no final newline": lambda f: text(f).strip(),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" "),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "thousands commas": lambda f: text(grouped(f, ",")),
    "thousands points": lambda f: text(grouped(f, "."), sep=";", decimal=","),
    "thousands spaces": lambda f: text(grouped(f, "\u00a0")),
    "minus sign": lambda f: text(f).replace("-", "\u2212"),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "padded": lambda f: text(f).replace(",", " , "),
    "padded and quoted": lambda f: text(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "header case": lambda f: text(f.rename(columns=lambda name: f" {name.upper()} ")),
    "value case": lambda f: text(f).replace("tcp", "TCP", 3).replace("probe", "Probe.", 2),
    "column order": lambda f: text(f[f.columns[::-1]]),
    "repeated column": lambda f: text(pd.concat([f[["duration"]], f], axis=1)),
    "repeated name": lambda f: text(f.rename(columns={"offset": "duration"})),
    "title rows": lambda f: inserted(f, 0, "Flows, March", "Rows,200", ""),
    "padded title rows": lambda f: inserted(f, 0, "Flows,,,,,", "Rows,200,,,,", ",,,,,"),
    "units row": lambda f: inserted(f, 1, "s,bytes,ms,-,-,name"),
    "blank rows": lambda f: inserted(f, 50, "", ",,,,,", "  ") + "\n\n",
    "blank first row": lambda f: inserted(f, 1, ""),
    "header again": lambda f: text(f[:80]) + text(f[80:]),
    "total row": lambda f: text(f) + "Total,123456,,,,\nEnd of report\n",
    "trailing separator": lambda f: text(f).replace("\n", ",\n"),
    "trailing separator below the header": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": lambda f: text(f.set_axis(np.arange(200)[::-1] * 7), index=True),
    "R row names": lambda f: text(f, index=True, index_label=False),
    "zeek": lambda f: "#separator \\x09\n#fields\t" + text(f, sep="\t") + "#close\t\n",
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2": lambda f: bz2.compress(text(f).encode(), 1),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zip": zipped,
    "parquet": parquet,
    "arff": arff,
    "utf-16": lambda f: text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 in gzip": lambda f: gzip.compress(("\ufeff" + text(f)).encode("utf-16-be")),
    "xlsx": workbook,
    "xlsx with a title": lambda f: workbook(f, title=True),
    "xlsx with numbers as text": lambda f: workbook(grouped(f, ",")),
    "iot-23": iot_23,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_table_gives_the_clean_result(spelling, flows, cleaned, saved):
    table = cleaned(saved(SPELLINGS[spelling](flows)))
    assert table.fingerprint() == cleaned(flows).fingerprint()
    assert table.labels.categories == ("normal", "dos", "probe")


@pytest.mark.parametrize("spelling", ["crlf", "all quoted", "decimal commas", "header again", "arff"])
def test_the_result_does_not_depend_on_where_blocks_end(spelling, flows, cleaned, saved, monkeypatch):
    monkeypatch.setattr(read, "BLOCK_BYTES", 1500)
    assert cleaned(saved(SPELLINGS[spelling](flows))).fingerprint() == cleaned(flows).fingerprint()


@pytest.mark.parametrize(
    ("encoding", "classes", "option"),
    [
        ("cp1251", ["кот", "лев", "мышь", "пёс"], None),
        ("cp1252", ["Bär", "Bör", "Bür", "élevé"], None),
        ("cp1250", ["běžný", "útok"], "cp1250"),
        ("cp932", ["攻撃", "正常"], "cp932"),
        ("utf-16-le", ["a", "b"], "utf-16-le"),
    ],
)
def test_classes_keep_their_names_in_any_encoding(encoding, classes, option, flows, cleaned, saved, monkeypatch):
    monkeypatch.setattr(read, "BLOCK_BYTES", 1500)
    flows["label"] = ["first"] * 100 + np.resize(classes, 100).tolist()
    table = cleaned(saved(text(flows).encode(encoding)), encoding=option)
    assert sorted(table.labels.categories) == sorted(["first", *classes])
    assert table.fingerprint() == cleaned(flows).fingerprint()


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "not text in utf-8"), ("klingon", "no text encoding")])
def test_a_wrong_encoding_is_refused(encoding, message, cleaned, saved):
    with pytest.raises(UsageError, match=message):
        cleaned(saved("a,label\n1,кот\n2,лев\n".encode("cp1251")), encoding=encoding)


def test_a_file_in_two_encodings_is_refused(cleaned, saved):
    path = saved("a,label\n1,été\n".encode() + "2,été\n".encode("cp1252"))
    with pytest.raises(UsageError, match="throughout"):
        cleaned(path)
    assert len(cleaned(path, encoding="utf8-lossy").labels.categories) == 2


def test_zeeks_closing_line_is_no_row_to_predict(flows, saved):
    parts = read.open_tables([saved(iot_23(flows) + "#close\t2019-03-15\n")])
    assert sum(batch.height for part in parts for batch in part.batches((), True)) == 200


def test_a_row_of_totals_is_no_class(flows, cleaned, saved):
    table = cleaned(saved(text(flows.assign(label=flows.secure * 1)) + "Total,123456,7,,,98\n"))
    assert table.labels.categories == ("0", "1")


def test_a_workbook_keeps_every_digit(flows, cleaned, saved):
    flows["duration"] = flows.duration * 1.234567e-12
    np.testing.assert_allclose(cleaned(saved(workbook(flows))).columns["duration"].values, flows.duration, rtol=1e-14)


def test_the_fingerprint_sees_one_changed_cell(flows, cleaned):
    changes = [("duration", 99.5), ("proto", "gre"), ("label", "worm")]
    tables = [flows.assign(**{name: flows[name].mask(flows.index == 7, to)}) for name, to in changes]
    assert len({cleaned(table).fingerprint() for table in [flows, *tables]}) == 4


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e30, 1e30), st.text('xz,;"\n\t|é', max_size=5).map("w{}w".format)),
        min_size=2,
        max_size=19,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, quoting, cleaned, saved, monkeypatch):
    monkeypatch.setattr(read, "BLOCK_BYTES", 200)
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerows([["size", "note", "label"], *([*row, "a"] for row in rows)])
    columns = cleaned(saved(content.getvalue())).columns
    assert columns["size"].values.tolist() == [size for size, _ in rows]
    assert [columns["note"].categories[code] for code in columns["note"].values] == [note for _, note in rows]


@pytest.mark.parametrize("token", ["-", "?", "Infinity", "-inf", "NaN", "#DIV/0!", "excel", " ", "1e999"])
@pytest.mark.parametrize("row", [0, 599])
def test_a_stray_token_is_a_missing_number_and_is_counted(token, row, flows, cleaned, saved):
    flows = pd.concat([flows] * 3, ignore_index=True)
    table = cleaned(saved(text(flows.assign(duration=flows.duration.astype(object).mask(flows.index == row, token)))))
    np.testing.assert_array_equal(table.columns["duration"].values, flows.duration.mask(flows.index == row))
    assert any("1 in duration" in note for note in table.notes)


def test_a_column_is_judged_by_all_of_its_rows(cleaned, saved):
    late = pd.DataFrame(
        {
            "mostly dashes": ["-"] * 990 + ["1.5", "2"] * 5,
            "codes": ["7"] * 300 + ["x", "z"] * 350,
            "doors": ["2", "3", "4", "5more"] * 250,
            "label": np.random.default_rng(0).choice(["a", "b"], 1000),
        }
    )
    columns = cleaned(saved(text(late))).columns
    assert np.nansum(columns["mostly dashes"].values) == 17.5
    for name in ("codes", "doors"):
        assert [columns[name].categories[code] for code in columns[name].values] == late[name].tolist()


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("late", ["1.234", "1,234"])
def test_a_first_fraction_far_down_is_a_fraction(separator, late, cleaned, saved):
    content = "a;label\n" + "5;x\n5;y\n" * 150 + f"{late};y\n"
    assert cleaned(saved(content.replace(";", separator))).columns["a"].values[-1] == 1.234


def test_durations_are_seconds_and_any_name_is_only_a_name(cleaned):
    spans = {"^a.*$": np.array([1500, 20], "timedelta64[ms]"), "*": ["u", "v"], "label": ["x", "y"]}
    for table in (pd.DataFrame(spans), pl.DataFrame(spans)):
        columns = cleaned(table).columns
        assert (columns["^a.*$"].values.tolist(), columns["*"].categories) == ([1.5, 0.02], ("u", "v"))


def test_true_and_false_count_as_numbers_among_numbers(cleaned, saved):
    assert cleaned(saved("a,label\nTRUE,x\n0,y\nfalse,x\n2,y\n")).columns["a"].values.tolist() == [1, 0, 0, 2]


def test_quotes_inside_a_cell_are_text(cleaned, saved):
    table = cleaned(saved('a,disk,label\n1,5" disk,x\n2,"big, old",y\n3,tape,x\n'))
    assert table.columns["disk"].categories == ('5" disk', "big, old", "tape")


def test_labels_keep_their_spelling_and_unlabelled_rows_are_counted(cleaned, saved):
    table = cleaned(saved("a,b,label\n1,1,01\n2,1,10\n3,1,\n4,1,2.0\n5,1,?\n6,1,2\n"))
    assert table.labels.categories == ("01", "2", "10")
    assert "Skipped rows: 2 unlabelled." in table.notes


def test_a_folder_is_read_by_column_name(flows, cleaned, saved):
    saved(text(flows[:120]), "days/1.csv")
    saved("Two days.", "days/README.txt")
    saved(text(flows[:0]), "days/2.csv")
    folder = saved(text(flows[120:][flows.columns[::-1]], sep="\t"), "days/3.TSV").parent
    assert cleaned(folder).fingerprint() == cleaned(flows).fingerprint()


def test_tables_in_memory_equal_the_file(flows, cleaned, saved):
    flows["duration"] = flows.duration.mask(flows.index == 3)
    flows["proto"] = flows.proto.mask(flows.index == 4)
    x, y = flows.drop(columns="label"), flows.label
    tables = [
        cleaned(flows.convert_dtypes()),
        cleaned(flows.astype({"proto": "category", "label": "category"})),
        cleaned(pl.read_csv(saved(text(flows)))),
        cleaned((x, y)),
        cleaned((x.to_numpy(), y.tolist())),
        cleaned(x, target=y),
        cleaned(flows.to_numpy(), target=5),
        cleaned(saved(text(flows, header=False)), target="5"),
    ]
    assert {table.fingerprint() for table in tables} == {cleaned(saved(text(flows))).fingerprint()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b,label\n", "no rows"),
        ("a,b,label\n1,2,\n3,4,\n", "no rows with a value in 'label'"),
        ("a,b,c\n1,2,x\n", "Which column .* a, b, c"),
        ("a,b,label\n1,2,x\n1,2,3,y\n4,5,x\n", "line 3 .* 4 cells"),
        ("a,b,label\n1,2,3,y\n1,2,x\n4,5,x\n", "line 2 .* 4 cells"),
        ('a,b,label\n1,2,x\n3,"4,y\n4,5,x\n', "line 3 .* quotes"),
        ("a;label\n1.234;x\n12;y\n", "1.234 could be a fraction"),
        ("a,label\n" + "".join(f"{n} kB,{n % 2}\n" for n in range(40)), "units, such as '0 kB'"),
        ("a,label\n" + "".join(f"{n % 2},{n}.5\n" for n in range(40)), "a measurement or an id"),
        ("a,label\n1,x\n".encode("utf-16-le"), "option encoding"),
        ('{"a": 1, "label": "x"}\n', "not a table"),
        (gzip.compress(b"a,label\n1,x\n" * 99)[:-12], "Cannot read"),
        (b"PAR1 and no more", "Cannot read"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(content, message, cleaned, saved):
    with pytest.raises(UsageError, match=message):
        cleaned(saved(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "lable"}, "Did you mean 'label'"),
        ({"drop": ["protos"]}, "Did you mean 'proto'"),
        ({"drop": "label"}, "is the target"),
        ({"task": "binary", "target": "proto"}, "task=multiclass"),
        ({"split": "official"}, "test file"),
        ({"split": "randon"}, "Did you mean 'random'"),
        ({"rows": 0}, "rows must be"),
        ({"target": [1, 2]}, "200 rows, but labels"),
        ({"test_data": "nowhere.csv"}, "no file, folder or data set 'nowhere.csv'"),
        ({"test_data": {"duration": [1], "label": ["dos"]}}, "'sent bytes'.* is missing"),
        ({"test_data": 5}, "not a table"),
    ],
)
def test_a_bad_option_gets_a_message_that_names_the_cause(options, message, flows, cleaned):
    with pytest.raises(UsageError, match=message):
        cleaned(flows, **options)


@pytest.mark.parametrize("unit", ["bytes", "rows", "columns", "cells", "classes"])
@pytest.mark.parametrize("spelling", ["plain", "gzip", "parquet"])
def test_a_table_past_a_limit_is_refused(unit, spelling, flows, cleaned, saved, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, unit, 2)
    with pytest.raises(UsageError, match=f"{unit}, and the limit is 2"):
        cleaned(saved(SPELLINGS[spelling](flows)))


def test_too_many_rows_are_refused_before_any_is_parsed(cleaned, saved, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "rows", 100_000)
    monkeypatch.delattr(read, "parse_block")
    with pytest.raises(UsageError, match="rows, and the limit"):
        cleaned(saved("a,label\n" + "1,x\n" * 500_000))
