import gzip
import hashlib
import json
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hpo.loading.options import read_options
from objectives.data import command, declarations
from objectives.data.catalog import NSL_KDD, UNSW_NB15
from objectives.data.declarations import Dataset, Download
from searchspaces.errors import UsageError

main = partial(command.main, read_options=read_options)


@pytest.fixture(autouse=True)
def no_real_downloads(monkeypatch):
    connect = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return connect(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def inspect(capsys):
    def run(data, *settings):
        main(["inspect", str(data), "--json", *(f"--set={setting}" for setting in settings)])
        return json.loads(capsys.readouterr().out)

    return run


def made_up(layout, rows, **columns):
    numbers = np.random.default_rng(rows).random((rows, len(layout.header))).round(2)
    frame = pd.DataFrame(numbers, columns=layout.header)
    return frame.assign(**{name: np.resize(values, rows) for name, values in columns.items()})


KDD = made_up(NSL_KDD.layouts[0], 40, protocol_type=["tcp", "udp", "tcp"], label=["normal", "smurf", "mscan", "ps"])
KDD_COPIES = {
    "as published": KDD.to_csv(index=False, header=False),
    "1999": KDD.drop(columns="difficulty").assign(label=KDD.label + ".").to_csv(index=False, header=False),
    "semicolons": KDD.to_csv(index=False, header=False, sep=";", decimal=","),
    "trailing separator": KDD.to_csv(index=False, header=False, lineterminator=",\n"),
    "numbered by pandas": KDD.set_axis(range(43), axis=1).to_csv(index=False),
    "numbered, with an index": KDD.set_axis(range(43), axis=1).to_csv(),
    "named": KDD.rename(columns={"label": "Attack", "difficulty": "level"}).to_csv(index=False),
}


@pytest.mark.parametrize("copy", KDD_COPIES)
def test_a_layout_is_recognised_by_its_columns(copy, inspect, saved, cleaned):
    summary = inspect(saved(KDD_COPIES[copy]))
    assert (summary["layout"], summary["features"]) == ("KDD", 41)
    assert summary["classes"] == {"normal": 10, "attack": 30}
    assert summary["fingerprint"] == cleaned(KDD).fingerprint()
    families = inspect(saved(KDD_COPIES[copy]), "task=multiclass")["classes"]
    assert families == {"normal": 10, "dos": 10, "probe": 10, "u2r": 10}


def test_a_table_that_is_merely_as_wide_as_a_layout_is_the_users_own(cleaned, saved):
    table = cleaned(saved(KDD.assign(protocol_type=1).to_csv(index=False, header=False)), target=41)
    assert (table.layout, len(table.columns)) == (None, 42)


def test_numbered_attacks_are_not_guessed_at(cleaned):
    with pytest.raises(UsageError, match="task=multiclass"):
        cleaned(KDD.assign(label=np.arange(40) % 4))


def unsw(rows):
    kinds = ["", " Fuzzers ", "Fuzzers", "Backdoors", "Backdoor"]
    addresses = {"srcip": ["10.0.0.1"], "dstip": ["10.0.0.2"], "sport": ["0x000b", "80"]}
    return made_up(UNSW_NB15.layouts[0], rows, **addresses, attack_cat=kinds, label=[0, 1, 1, 1, 1])


def test_raw_unsw_files_get_tidy_classes_and_network_bytes(inspect, saved, prepared):
    path = saved(unsw(50).to_csv(index=False, header=False))
    assert inspect(path)["classes"] == {"normal": 10, "attack": 40}
    summary = inspect(path, "target=attack_cat")
    assert summary["classes"] == {"Normal": 10, "Backdoor": 20, "Fuzzers": 20}
    assert set(summary["dropped"]) == {"srcip", "sport", "dstip", "dsport", "stime", "ltime", "label"}
    splits = prepared(path, test_data=path)
    total = (unsw(50).sbytes + unsw(50).dbytes).to_numpy()
    assert np.corrcoef(splits.test.x[:, splits.features.index("network_bytes")], total)[0, 1] > 0.9999


@pytest.mark.parametrize("names", [("training", "testing"), ("testing", "training")])
def test_the_longer_unsw_file_is_for_training_whatever_its_name(names, inspect, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_DATA_DIR", str(tmp_path))
    for name, rows in zip(names, (100, 45), strict=True):
        saved(unsw(rows).to_csv(index=False), f"unsw-nb15/UNSW_NB15_{name}-set.csv")
    for data in ("unsw-nb15", tmp_path / "unsw-nb15"):
        assert (inspect(data)["rows"], inspect(data)["test_file_rows"]) == (145, 45)
    assert inspect("unsw-nb15", "split=random")["rows"] == 100
    train, test = (tmp_path / f"unsw-nb15/UNSW_NB15_{name}-set.csv" for name in ("training", "testing"))
    assert inspect(train, f"test_data={test}")["test_file_rows"] == 45


def test_a_row_cut_short_changes_no_other_rows_class(inspect, saved):
    summary = inspect(saved(unsw(50).to_csv(index=False, header=False)[:-60]))
    assert summary["classes"] == {"normal": 10, "attack": 39}


def test_cic_day_files_are_joined_whatever_their_dashes_and_blank_rows(inspect, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_DATA_DIR", str(tmp_path))
    header = b" Destination Port, Flow Duration, Flow IAT Mean, Fwd IAT Mean,Fwd PSH Flags, Label\r\n"
    for day, dash in enumerate([b"\x96", "\ufffd".encode(), "\u2013".encode(), b"-", "ï¿½".encode()]):
        rows = b"80,%d,Infinity,1,0,BENIGN\r\n80,9,2,1,0,Web Attack %s XSS\r\n,,,,,\r\n" % (day, dash)
        saved(header + rows, f"cic-ids2017/{day}.pcap_ISCX.csv")
    summary = inspect("cic-ids2017", "task=multiclass")
    assert summary["classes"] == {"BENIGN": 5, "Web Attack - XSS": 5}
    assert summary["dropped"] == {"Destination Port": "identifier"}
    assert summary["duplicate_share"] == 0.4
    assert "Skipped rows: 5 blank." in summary["notes"]


@pytest.mark.parametrize(
    ("name", "where"), [("cic-ids2017", "unb.ca"), ("x-iiotid", "DataPort"), ("unsw-nb15", "unsw")]
)
def test_a_missing_data_set_says_where_to_get_and_put_it(name, where, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_DATA_DIR", str(tmp_path))
    saved("a,label\n1,x\n", f"{name}/sample/part.csv")
    for action in ("fetch", "inspect"):
        with pytest.raises(UsageError, match=f"{tmp_path / name}.*{where}"):
            main([action, name])


@pytest.mark.parametrize("action", ["fetch", "inspect"])
def test_a_misspelt_data_set_gets_the_nearest_name(action):
    with pytest.raises(UsageError, match="Did you mean 'nsl-kdd'"):
        main([action, "nsl-kd"])


@pytest.fixture
def plugin(flows, saved, tmp_path, monkeypatch):
    """A data set that a plugin declares, with its files on a local server."""
    train, test = flows[:150].to_csv().encode(), flows[150:].to_csv().encode()
    saved(train, "site/train.csv")
    saved(gzip.compress(test), "site/test.csv.gz")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    downloads = tuple(
        Download(name, f"http://127.0.0.1:{server.server_port}/{name}", hashlib.sha256(content).hexdigest())
        for name, content in (("train.csv", train), ("test.csv.gz", test))
    )
    dataset = Dataset(train=("train.csv",), test=("test.csv.gz",), downloads=downloads)
    entry = SimpleNamespace(name="mine", load=lambda: dataset)
    monkeypatch.setattr(declarations, "entry_points", lambda group: [entry])
    monkeypatch.setenv("HPO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("HPO_DATA_DIR", str(tmp_path / "data"))
    declarations.datasets.cache_clear()

    def stop():
        server.shutdown()
        server.server_close()

    yield SimpleNamespace(stop=stop, folder=tmp_path / "cache" / "mine")
    stop()
    declarations.datasets.cache_clear()


def test_first_use_downloads_once_with_progress(plugin, prepared, capsys, tmp_path):
    assert len(prepared("mine").test.y) == 50
    assert "100%" in capsys.readouterr().err
    plugin.stop()
    main(["fetch", "mine"])
    assert str(plugin.folder / "test.csv.gz") in capsys.readouterr().out
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("damage", [gzip.compress(b"other"), gzip.compress(b"cut short" * 99)[:-9], b"<html>", None])
def test_a_broken_download_leaves_nothing_and_is_tried_again(damage, plugin, prepared, tmp_path):
    served = tmp_path / "site" / "test.csv.gz"
    good = served.read_bytes()
    served.write_bytes(damage) if damage else served.unlink()
    with pytest.raises(UsageError, match=r"Could not download test\.csv\.gz"):
        main(["fetch", "mine"])
    assert [path.name for path in plugin.folder.iterdir()] == ["train.csv"]
    served.write_bytes(good)
    assert len(prepared("mine").test.y) == 50


def test_offline_the_message_gives_the_address_and_the_place(plugin, prepared):
    plugin.stop()
    with pytest.raises(UsageError, match=f"refused.*http://127.0.0.1.*{plugin.folder / 'train.csv'}"):
        prepared("mine")
    assert not list(plugin.folder.iterdir())


def test_a_training_file_alone_gives_a_random_split(plugin, prepared, flows, saved):
    plugin.stop()
    saved(flows.to_csv(), "data/mine/train.csv")
    assert prepared("mine").notes[0].startswith("Split: random")


def test_inspect_prints_counts_and_no_control_codes(flows, saved, capsys):
    main(["inspect", str(saved(pd.concat([flows, flows[:50]]).replace("dos", "\x1b[2Jdos").to_csv()))])
    printed = capsys.readouterr().out
    assert "50 rows (20.0%)" in printed
    assert "Dropped Unnamed: 0: row id." in printed
    assert "\x1b" not in printed


def test_nsl_kdd_has_the_published_counts_in_all_three_splits(data_dir, prepared, inspect):
    official = prepared("nsl-kdd", task="multiclass")
    assert official.classes == ["normal", "dos", "probe", "r2l", "u2r"]
    assert np.bincount(official.test.y).tolist() == [9711, 7458, 2421, 2754, 200]
    assert official.train.x.shape[1] == 100
    for split, rows in (("random", 125_964), ("pooled", 147_888)):
        splits = prepared("nsl-kdd", split=split)
        assert splits.classes == ["normal", "attack"]
        assert sum(len(side.y) for side in (splits.train, splits.validation, splits.test)) == rows
    text, arff = (inspect(data_dir / "nsl-kdd" / f"KDDTest+.{kind}") for kind in ("txt", "arff"))
    assert text["fingerprint"] == arff["fingerprint"]


def test_kdd_cup_has_the_published_counts(data_dir, prepared):
    splits = prepared("kddcup99", "codes", task="multiclass")
    assert np.bincount(splits.test.y).tolist() == [60_593, 229_853, 4166, 16_189, 228]
    assert splits.train.x.shape[1] == 41


@pytest.mark.parametrize(
    ("path", "rows", "features", "classes"),
    [
        ("unsw-nb15/UNSW_NB15_testing-set.csv", 82_332, 42, 10),
        ("unsw-nb15/sample/UNSW-NB15_1.csv", 3000, 41, 6),
        ("cic-ids2017/sample/all-classes.csv", 48_121, 76, 15),
        ("cic-ids2017/sample/labelled-flows-head.csv", 299, 77, 1),
        ("x-iiotid/sample/X-IIoTID dataset.csv", 1672, 59, 17),
    ],
)
def test_the_publishers_files_lose_no_row_or_class(path, rows, features, classes, data_dir, inspect):
    summary = inspect(data_dir / path, "task=multiclass")
    assert (summary["rows"], summary["features"], len(summary["classes"])) == (rows, features, classes)
    assert {name.lower() for name in summary["categorical"]} <= {"proto", "protocol", "service", "state"}
    assert list(inspect(data_dir / path)["classes"]) == ["normal", "attack"][:classes]
