"""YAHPO Gym's surrogate models (Pfisterer and others, arXiv 2109.03670), fetched on first use."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objectives.cache_folder import cache_folder
from objectives.data.declarations import Download
from objectives.data.fetch import fetch
from searchspaces.errors import optional_module

_SOURCE = "https://raw.githubusercontent.com/slds-lmu/yahpo_data/efdab9072f63bd680396cd4b78b927c4a0caaad3"
_HASHES = {
    "lcbench": {
        "model.onnx": "b45c0d85ae39abf8820c8bea5ac82f415763afcbaf3b725e36af452b09cb6dcd",
        "encoding.json": "d8af928f412bbeb07e58ecd69877fcab35fbc595333d1c1c3f76120d2f2508da",
    },
    "rbv2_xgboost": {
        "model.onnx": "85125b6d97f553d10cd50f9e632e1a3f1ad44bcb00300dd2880d70dfd043d9f3",
        "encoding.json": "0bd3cf9a4c9459a3148adf740f20b347fd11a6714f89348f41467a8f1206172a",
    },
}


class YahpoModel:
    """The model of one scenario. It carries the model's bytes, so a worker on another machine needs no file."""

    def __init__(self, scenario: str) -> None:
        self._model = _read(_file(scenario, "model.onnx"))
        _session(self._model)  # a missing onnxruntime is reported now, not by every trial

    def predict(self, categories: ArrayLike, numbers: ArrayLike) -> np.ndarray:
        """The outputs (rows, targets) for the categories' codes (rows, columns) and the numbers (rows, columns)."""
        inputs = {"x_cat": np.asarray(categories, np.int32), "x_cont": np.asarray(numbers, np.float32)}
        return _session(self._model).run(None, inputs)[0]


def category_codes(scenario: str) -> Mapping[str, Mapping[str, int]]:
    """For each categorical input of a scenario, the code of each of its values."""
    return json.loads(_read(_file(scenario, "encoding.json")))


def _file(scenario: str, name: str) -> Path:
    root = os.environ.get("HPO_DATA_DIR")
    if root and (own := Path(root, scenario, name).expanduser()).exists():
        return own
    download = Download(name, f"{_SOURCE}/{scenario}/{name}", _HASHES[scenario][name])
    return fetch(download, cache_folder() / scenario)


@cache
def _read(path: Path) -> bytes:
    """The tasks of a suite share one copy, in memory and when they are pickled together."""
    return path.read_bytes()


@cache
def _session(model: bytes) -> Any:
    onnxruntime = optional_module("onnxruntime", "suites")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)
