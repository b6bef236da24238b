"""Learning curves of small neural networks, from YAHPO Gym's surrogate of LCBench.

LCBench: Zimmer, Lindauer and Hutter, IEEE TPAMI 43(9), 2021. YAHPO Gym: Pfisterer and others, arXiv 2109.03670.
"""

from collections.abc import Sequence

import numpy as np

from objectives.yahpo import YahpoModel, category_codes
from searchspaces.errors import unknown
from searchspaces.parameters import Float, Int
from searchspaces.space import Config, Space

_NOT_TASKS = {"#na#", "167083"}  # codes that the surrogate's own search space leaves out


def task_codes() -> dict[str, int]:
    """The surrogate's code for each of its OpenML tasks."""
    codes = category_codes("lcbench")["OpenML_task_id"]
    return {task: code for task, code in codes.items() if task not in _NOT_TASKS}


class LCBench:
    """Validation accuracy (%) by epoch of a small network on an OpenML task, from a surrogate of LCBench."""

    direction = "maximize"
    max_steps = 52
    metric = "accuracy"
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
        codes = task_codes()
        if task not in codes:
            raise unknown("LCBench task", task, codes)
        self._code = codes[task]
        self._surrogate = YahpoModel("lcbench")
        self.notes = [f"OpenML task {task}."]

    def curves(self, configs: Sequence[Config]) -> np.ndarray:
        """Accuracies (configurations, epochs)."""
        rows = np.empty((len(configs), self.max_steps, 1 + len(self.space)), np.float32)
        rows[:, :, 0] = np.arange(1, self.max_steps + 1)
        rows[:, :, 1:] = [[[config[name] for name in self.space]] for config in configs]
        flat = rows.reshape(-1, rows.shape[2])
        outputs = self._surrogate.predict(np.full((len(flat), 1), self._code), flat)
        return outputs[:, 1].reshape(len(configs), -1)

    def start(self, config: Config, seed: int) -> "Replay":
        return Replay(self.curves([config])[0].tolist())


class Replay:
    """A trainer that reads its scores off a known curve."""

    picklable = True

    def __init__(self, curve: list[float]) -> None:
        self._left = iter(curve)

    def step(self) -> float:
        return next(self._left)
