import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from objectives.data import cache, clean
from searchspaces.errors import UsageError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HPO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "prepared"


def test_equal_content_is_opened_as_read_only_maps_without_reading(flows, prepared, saved, monkeypatch):
    first = prepared(saved(flows.to_csv(), "one.csv"))
    monkeypatch.delattr(clean, "clean")
    again = prepared(saved(flows.to_csv(), "other.csv"))
    for array, dtype in ((again.train.x, np.float32), (again.test.y, np.int32)):
        assert isinstance(array, np.memmap)
        assert (array.dtype, array.flags.writeable, array.flags.c_contiguous) == (dtype, False, True)
    assert again.train.x.filename == first.train.x.filename
    assert again.notes == first.notes


def test_an_edit_is_seen_though_the_size_and_time_stay(flows, prepared, saved):
    path = saved(flows.to_csv())
    before, stat = prepared(path), path.stat()
    saved(flows.to_csv().replace("dos", "u2r"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (before.classes, prepared(path).classes) == (["normal", "dos", "probe"], ["normal", "probe", "u2r"])


def test_every_option_has_its_own_arrays_and_fingerprint(flows, prepared):
    flows["id"] = range(200)
    changes = [
        {},
        {"target": "proto"},
        {"drop": ["offset"]},
        {"keep": ["id"]},
        {"task": "binary"},
        {"duplicates": "keep"},
        {"rows": 50},
        {"validation_rows": 5},
        {"split_seed": 1},
        {"split_seed": "run"},
        {"normal": "dos"},
        {"folds": 3},
        {"group": "id"},
        {"time": "id"},
        {"validation_data": flows[:20]},
        {"recipe": "codes"},
        {"test_data": flows[:9]},
        {"test_data": flows[:9], "split": "pooled"},
    ]
    tables = [prepared(flows, **change) for change in changes] + [prepared(flows.assign(offset=-flows.offset))]
    tables.append(prepared(flows.assign(offset=flows.duration, duration=flows.offset)))
    assert len({table.train.x.filename for table in tables}) == len(tables)
    assert len({table.fingerprint for table in tables}) == len(tables)


def test_racing_writers_all_get_one_whole_entry(folder):
    together = Barrier(4)

    def write(draft):
        (draft / "a").write_text("a")
        together.wait(10)
        (draft / "b").write_text("b")

    with ThreadPoolExecutor(4) as pool:
        listings = list(pool.map(lambda _: sorted(os.listdir(cache.cached_folder("key", write))), range(4)))  # noqa: PTH208
    assert listings == [["a", "b"]] * 4
    assert [path.name for path in folder.iterdir()] == ["key"]


def test_a_failed_write_leaves_nothing(folder):
    def write(draft):
        (draft / "a").write_text("a")
        raise OSError(28, "No space left on device")

    with pytest.raises(UsageError, match=r"No space left.*HPO_CACHE_DIR"):
        cache.cached_folder("key", write)
    assert not list(folder.iterdir())


def test_the_least_recently_used_entries_go_when_the_cache_is_full(folder, monkeypatch):
    monkeypatch.setenv("HPO_CACHE_GB", "3.5e-6")
    (folder / ".killed").mkdir(parents=True)
    os.utime(folder / ".killed", (0, 0))

    def use(key, size=1000):
        return cache.cached_folder(key, lambda draft: (draft / "x").write_bytes(bytes(size)))

    for age, key in enumerate("abc"):
        os.utime(use(key), (age, age))
    use("a")
    use("d")
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c", "d"]
    use("large", 9000)
    assert [path.name for path in folder.iterdir()] == ["large"]


def test_arrays_in_use_outlive_their_eviction(flows, prepared, monkeypatch):
    monkeypatch.setenv("HPO_CACHE_GB", "0")
    first = prepared(flows)
    prepared(flows, split_seed=1)
    np.testing.assert_array_equal(first.train.x, prepared(flows).train.x)


def test_a_damaged_entry_is_named(flows, prepared, folder):
    prepared(flows)
    next(folder.glob("*/table.json")).write_text("{")
    with pytest.raises(UsageError, match="damaged"):
        prepared(flows)
