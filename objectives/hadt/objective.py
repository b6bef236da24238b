"""The objective `hadt`: an A3C network and decision trees, joined by a fusion network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from objectives.hadt.baselines import A3cObjective
from objectives.hadt.feature_split import Branches, split_features
from objectives.hadt.settings import HADT, Hyperparameter, with_defaults
from objectives.neural.architecture import Architecture, Dense
from searchspaces.checks import whole_number
from searchspaces.space import Config

if TYPE_CHECKING:
    from objectives.hadt.folds import FoldTrees
    from objectives.hadt.trainer import HadtTrainer

MAX_FOLDS = 100


@dataclass(kw_only=True, eq=False)
class Hadt(A3cObjective):
    """HADT (Khako and Alhomdy, 2025, doi:10.55214/2576-8484.v9i11.11054). One step is one epoch."""

    settings: ClassVar[Mapping[str, Hyperparameter]] = HADT

    tree_folds: int = 5

    def __post_init__(self) -> None:
        self.tree_folds = whole_number("tree_folds", self.tree_folds, 2, MAX_FOLDS)
        super().__post_init__()
        self._branches: dict[str, Branches] = {}
        self._trees: dict[tuple[int, ...], FoldTrees] = {}

    def prepare(self, run_seed: int) -> None:
        """Grows the trees. They depend on the data and `split_seed` alone, so all runs share them."""
        super().prepare(run_seed)
        for rule in self.space["feature_split"].choices:  # type: ignore[union-attr]
            self.trees(rule)

    def start(self, config: Config, seed: int = 0) -> "HadtTrainer":
        """Parameters that `config` leaves out have the paper's values."""
        from objectives.hadt.trainer import HadtTrainer  # loads Numba

        return HadtTrainer(self, with_defaults(config, self.settings), seed)

    def branches(self, rule: str) -> Branches:
        if rule not in self._branches:
            self._branches[rule] = split_features(self.splits, rule)
        return self._branches[rule]

    def trees(self, rule: str) -> "FoldTrees":
        """The full-depth trees of a feature split, which each trial cuts to its own depth."""
        from objectives.hadt.folds import FoldTrees

        columns = self.branches(rule).trees
        splits = self.splits
        if columns not in self._trees:
            self._trees[columns] = FoldTrees(
                splits.train, columns, len(splits.classes), self.tree_folds, splits.seed, self.class_weights()
            )
        return self._trees[columns]

    def architecture(self, config: Config) -> Architecture:
        features = len(self.branches(config["feature_split"]).network)
        return Architecture(features, (), (Dense(config["units"], config["dropout"]),), len(self.splits.classes) + 1)

    def fusion_architecture(self, config: Config) -> Architecture:
        """It reads the network's probabilities, then the trees'."""
        classes = len(self.splits.classes)
        hidden = Dense(config["fusion_units"], config["fusion_dropout"])
        return Architecture(2 * classes, (), (hidden,), 1 if classes == 2 else classes)

    def _networks(self, config: Config) -> list[Architecture]:
        return [self.architecture(config), self.fusion_architecture(config)]
