"""Every parameter of HADT and its baselines: where it is searched, where it starts, and what it may be."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from searchspaces.checks import below, whole_number
from searchspaces.errors import unknown
from searchspaces.parameters import Categorical, Float, Ordinal
from searchspaces.space import Config


@dataclass(frozen=True)
class Hyperparameter:
    """One parameter's search range and default.

    A user's number may lie outside `searched`. A count may go up to `limit`, and any other number must be below it.
    """

    searched: Categorical | Float | Ordinal
    default: Any
    limit: int | None = None

    def read(self, name: str, value: Any) -> Any:
        if isinstance(self.searched, Categorical):
            if value not in self.searched.choices:
                raise unknown(name, value, self.searched.choices)
            return value
        if isinstance(self.searched, Ordinal):
            return None if value is None and self.default is None else whole_number(name, value, 1, self.limit or 2**31)
        return below(name, value, self.limit or math.inf)


_WIDTHS = Ordinal([16, 32, 64, 128, 256])

A3C = {
    "units": Hyperparameter(_WIDTHS, 64, 4096),
    "dropout": Hyperparameter(Float(0, 0.5), 0.5, 1),
    "learning_rate": Hyperparameter(Float(3e-4, 1e-2, log=True), 1e-3),
    "entropy_weight": Hyperparameter(Float(0.01, 1, log=True), 0.3),
    "policy_loss": Hyperparameter(Categorical(["advantage", "cross_entropy"]), "advantage"),
    "batch_size": Hyperparameter(Ordinal([64, 128, 256, 512]), 512),
}
A3C_CNN = A3C | {
    "filters": Hyperparameter(Ordinal([16, 32, 64]), 32, 1024),
    "kernel_size": Hyperparameter(Ordinal([3, 5, 7]), 3, 64),
}
HADT = A3C | {
    "feature_split": Hyperparameter(Categorical(["paper", "cardinality", "shared"]), "paper"),
    "tree_depth": Hyperparameter(Ordinal([6, 8, 12, 16, 24, None]), None),
    "fusion_units": Hyperparameter(_WIDTHS, 256, 4096),
    "fusion_dropout": Hyperparameter(Float(0, 0.5), 0.5, 1),
    "fusion_learning_rate": Hyperparameter(Float(1e-4, 1e-2, log=True), 5e-4),
    "fusion_l2": Hyperparameter(Float(1e-7, 1e-3, log=True), 1e-5),
}


def with_defaults(config: Config, settings: Mapping[str, Hyperparameter]) -> dict[str, Any]:
    """Validate `config`, and add the defaults of the parameters that it leaves out."""
    for name in config:
        if name not in settings:
            raise unknown("parameter", name, settings)
    return {name: setting.read(name, config.get(name, setting.default)) for name, setting in settings.items()}
