"""The objective `cnn-dt`: a decision tree on the features of a CNN with hybrid pooling."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from objectives.cnn_dt.convolutions import Convolutions, batches, output_size
from objectives.cnn_dt.runs import PerRun
from objectives.data.encode import Recipe
from objectives.neural.devices import check_device
from objectives.table import WeightedObjective
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.papers import pooling_space
from searchspaces.randomness import derive_seed
from searchspaces.space import Config

if TYPE_CHECKING:
    from objectives.cnn_dt.trainer import CnnDtTrainer

MAX_BINS = 16_000_000_000
"""Training rows times the tree's features. A trial holds one byte for each."""


@dataclass(kw_only=True, eq=False)
class CnnDt(WeightedObjective):
    """The hybrid-pooling CNN-DT of Qiu and others (2025, doi:10.3390/math13091459). One step grows the tree."""

    slow_imports = ("objectives.cnn_dt.trainer",)
    recipe: ClassVar[Recipe] = "codes"
    max_steps: ClassVar[int] = 1

    tree_depth: int = 10
    cnn_epochs: int = 10
    cnn_rows: int = 20_000
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.tree_depth = whole_number("tree_depth", self.tree_depth)
        self.cnn_epochs = whole_number("cnn_epochs", self.cnn_epochs, least=0)
        self.cnn_rows = whole_number("cnn_rows", self.cnn_rows)
        check_device(self.device)
        super().__post_init__()
        rows, features = self.splits.train.x.shape
        if rows * (outputs := output_size(features)) > MAX_BINS:
            raise UsageError(
                f"cnn-dt would hold {outputs:,} features for each of {rows:,} rows, and the limit is "
                f"{MAX_BINS:,} in all. Set rows={MAX_BINS // outputs} or fewer, or drop columns."
            )
        self.space = pooling_space()
        self._convolutions = PerRun(self._train)

    def prepare(self, run_seed: int) -> None:
        """Draws the run's convolutions and trains them, unless this process already has."""
        super().prepare(run_seed)
        self._convolutions.choose(run_seed)

    def cost(self, config: Config) -> float:
        """The estimated seconds of a trial on one CPU core, which are the same for any pooling."""
        rows, features = self.splits.train.x.shape
        return output_size(features) * (2e-4 + rows * (2e-8 + 1e-9 * min(self.tree_depth, 20)))

    def start(self, config: Config, seed: int = 0) -> "CnnDtTrainer":
        """A trial draws no random numbers, so its scores in one run differ by the pooling alone."""
        from objectives.cnn_dt.trainer import CnnDtTrainer  # loads Numba

        (pooling,) = self.space.key(config)
        return CnnDtTrainer(self, self._convolutions.current(), pooling, self.tree_depth)

    @cached_property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The training rows' x and y, and how many times each counts. Copies are merged under `duplicates=keep`."""
        x, y = np.asarray(self.splits.train.x), np.asarray(self.splits.train.y)
        if self.duplicates != "keep":
            return x, y, np.ones(len(y), np.int32)
        labelled = np.column_stack([x.view(np.int32), y])
        _, rows, copies = np.unique(labelled.view(f"V{labelled[0].nbytes}"), return_index=True, return_counts=True)
        return x[rows], y[rows], copies.astype(np.int32)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "distinct_rows"}

    def _train(self, run_seed: int) -> Convolutions:
        rng = np.random.default_rng(derive_seed("convolutions", run_seed))
        convolutions = Convolutions.initial(self.splits.train.x.shape[1], rng)
        x, y, _ = self.distinct_rows
        classes = len(self.splits.classes)
        training_batches = batches(x, y, self.cnn_epochs, self.cnn_rows, rng)
        if self.device == "cpu":
            from objectives.cnn_dt import backward  # loads Numba

            return backward.train(convolutions, classes, training_batches)
        from objectives.cnn_dt import torch_network

        return torch_network.train(convolutions, classes, training_batches, self.device)
