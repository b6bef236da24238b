"""The objective `dt-cnn`: a decision tree selects features, and a CNN classifies."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from objectives.cnn1d.objective import Cnn1d
from objectives.cnn1d.settings import Cnn1dConfig
from objectives.cnn_dt.runs import PerRun
from objectives.data.encode import Recipe
from objectives.neural.architecture import Architecture
from objectives.neural.cost import epoch_seconds
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.papers import cnn1d_space
from searchspaces.parameters import Int
from searchspaces.randomness import derive_seed
from searchspaces.space import Config, Space

if TYPE_CHECKING:
    from objectives.neural.trainer import NetworkTrainer


@dataclass(kw_only=True, eq=False)
class DtCnn(Cnn1d):
    """A tree selects features for a 1D-CNN: the reverse of cnn-dt (Qiu and others, 2025). One step is one epoch."""

    recipe: ClassVar[Recipe] = "codes"

    tree_depth: int = 10

    def __post_init__(self) -> None:
        self.tree_depth = whole_number("tree_depth", self.tree_depth)
        super().__post_init__()
        width = len(self.splits.features)
        self.space: Space = Space(features=Int(math.ceil(width / 10), width), **cnn1d_space(self.max_epochs))
        self._ranking = PerRun(self._rank)

    def prepare(self, run_seed: int) -> None:
        """Ranks the features for this run, unless this process already has."""
        super().prepare(run_seed)
        self._ranking.choose(run_seed)

    def cost(self, config: Config) -> float:
        """The estimated seconds of one epoch and its validation, on one CPU core."""
        settings, architecture = self._read(config)
        return epoch_seconds(architecture, settings.batch_size, len(self.splits.train.y), len(self.splits.validation.y))

    def start(self, config: Config, seed: int = 0) -> "NetworkTrainer":
        from objectives.neural.trainer import NetworkTrainer  # loads Numba

        settings, architecture = self._read(config)
        columns = np.sort(self._ranking.current()[: architecture.features])
        return NetworkTrainer(
            self, architecture, settings.batch_size, settings.learning_rate, seed, self.device, self.averaging, columns
        )

    def _read(self, config: Config) -> tuple[Cnn1dConfig, Architecture]:
        network = dict(config)
        width = len(self.splits.features)
        features = whole_number("features", network.pop("features", None))
        if self.split_seed == "run":  # the space is of one split, and another may have fewer features
            features = min(features, width)
        if features > width:
            raise UsageError(f"features={features} is too many: this table has {width}.")
        settings = Cnn1dConfig.read(network)
        return settings, settings.architecture(features, len(self.splits.classes))

    def _rank(self, run_seed: int) -> np.ndarray:
        """Columns by the Gini impurity that their splits remove, most first."""
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_depth=self.tree_depth, random_state=derive_seed("ranking", run_seed))
        train = self.splits.train
        importances = tree.fit(train.x, train.y).feature_importances_
        return np.lexsort((np.ptp(train.x, axis=0) == 0, -importances))  # constant columns come last
