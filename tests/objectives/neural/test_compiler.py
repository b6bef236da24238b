import os
import runpy

import numba
import pytest

SOURCE = """
from objectives.neural.compiler import compiled

@compiled()
def double(x):
    return 2 * x
"""


@pytest.mark.parametrize("cache_is_writable", [True, False])
def test_a_read_only_installation_compiles_into_our_cache_or_without_one(tmp_path, monkeypatch, cache_is_writable):
    # Permissions do not bind root, so a file stands in the way of each folder that Numba would make.
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "kernels.py").write_text(SOURCE)
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    monkeypatch.setenv("HPO_CACHE_DIR", str(tmp_path / "cache" if cache_is_writable else blocked))
    assert runpy.run_path(str(tmp_path / "kernels.py"))["double"](2) == 4
    assert bool(list(tmp_path.glob("cache/numba/*/*.nbi"))) == cache_is_writable
    assert numba.config.CACHE_DIR == ""
