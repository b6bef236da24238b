from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import platformdirs
import pytest

import hpo.store.cache
import objectives.cache_folder
from hpo import UsageError
from hpo.loading.options import bind_options, parse_assignments


def factory(
    rows: int | None = None,
    rate: float = 1.0,
    on: bool = False,
    split: Literal["random", "official"] = "random",
    drop: Sequence[str] = (),
    name: str = "",
    loose=0,
):
    pass


def test_text_becomes_the_annotated_type():
    text = ["rows=1e3", "rate=2", "on=True", "split=Official", "drop=a, b", "name=007", "loose=0.5"]
    assert repr(bind_options(factory, parse_assignments(text), "x")) == repr(
        dict(rows=1000, rate=2.0, on=True, split="official", drop=["a", "b"], name="007", loose=0.5)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (["row=3"], "Did you mean 'rows'"),
        (["rows=2.5"], "a whole number"),
        (["on=maybe"], "true or false"),
        (["split=both"], "one of random, official"),
        (["rows"], "KEY=VALUE"),
        (["rows=1", "rows=2"], "twice"),
    ],
)
def test_a_bad_option_is_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        bind_options(factory, parse_assignments(text), "x")


@pytest.mark.parametrize("setting", ["", "~/somewhere"])
def test_both_packages_cache_in_one_folder(monkeypatch, setting):
    monkeypatch.setenv("HPO_CACHE_DIR", setting)
    expected = Path.home() / "somewhere" if setting else platformdirs.user_cache_path("hpo-arena")
    assert hpo.store.cache.cache_folder() == objectives.cache_folder.cache_folder() == expected
