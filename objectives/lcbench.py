"""Learning curves of small neural networks, from YAHPO Gym's surrogate of LCBench.

LCBench: Zimmer, Lindauer and Hutter, IEEE TPAMI 43(9), 2021. YAHPO Gym: Pfisterer and others, arXiv 2109.03670.
"""

import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from objectives.data.declarations import Download
from objectives.data.fetch import fetch
from searchspaces.cache import cache_folder
from searchspaces.errors import optional_module, unknown
from searchspaces.parameters import Float, Int
from searchspaces.space import Config, Space

_SOURCE = "https://raw.githubusercontent.com/slds-lmu/yahpo_data/efdab9072f63bd680396cd4b78b927c4a0caaad3/lcbench/"
_HASHES = {
    "model.onnx": "b45c0d85ae39abf8820c8bea5ac82f415763afcbaf3b725e36af452b09cb6dcd",
    "encoding.json": "d8af928f412bbeb07e58ecd69877fcab35fbc595333d1c1c3f76120d2f2508da",
}
_NOT_TASKS = {"#na#", "167083"}  # codes that the surrogate's own search space leaves out


def _file(name: str) -> Path:
    root = os.environ.get("HPO_DATA_DIR")
    if root and (own := Path(root, "lcbench", name).expanduser()).exists():
        return own
    return fetch(Download(name, _SOURCE + name, _HASHES[name]), cache_folder() / "lcbench")


@cache
def _session(model: bytes) -> Any:
    onnxruntime = optional_module("onnxruntime", "suites")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


class LCBench:
    """Validation accuracy (%) by epoch of a small network on an OpenML task, from a surrogate of LCBench."""

    direction, max_steps, metric = "maximize", 52, "accuracy"
    score_range = (0.0, 100.0)
    space = Space(  # in the order of the model's inputs
        batch_size=Int(16, 512, log=True),
        learning_rate=Float(1e-4, 0.1, log=True),
        momentum=Float(0.1, 0.99),
        weight_decay=Float(1e-5, 0.1),
        num_layers=Int(1, 5),
        max_units=Int(64, 1024, log=True),
        max_dropout=Float(0, 1),
    )

    def __init__(self, task: str = "3945") -> None:
        codes = json.loads(_file("encoding.json").read_bytes())["OpenML_task_id"]
        if task not in (tasks := codes.keys() - _NOT_TASKS):
            raise unknown("LCBench task", task, tasks)
        self._code, self._model = codes[task], _file("model.onnx").read_bytes()
        self.notes = [f"OpenML task {task}."]
        _session(self._model)

    def curves(self, configs: Sequence[Config]) -> np.ndarray:
        """Accuracies (configurations, epochs)."""
        rows = np.empty((len(configs), self.max_steps, 1 + len(self.space)), np.float32)
        rows[:, :, 0] = np.arange(1, self.max_steps + 1)
        rows[:, :, 1:] = [[[config[name] for name in self.space]] for config in configs]
        flat = rows.reshape(-1, rows.shape[2])
        inputs = {"x_cat": np.full((len(flat), 1), self._code, np.int32), "x_cont": flat}
        return _session(self._model).run(None, inputs)[0][:, 1].reshape(len(configs), -1)

    def start(self, config: Config, seed: int) -> "Replay":
        return Replay(self.curves([config])[0].tolist())


class Replay:
    """A trainer that reads its scores off a known curve."""

    picklable = True

    def __init__(self, curve: list[float]) -> None:
        self._left = iter(curve)

    def step(self) -> float:
        return next(self._left)
