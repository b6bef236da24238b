"""A configuration of the 1D-CNN, checked and turned into an architecture."""

import math
from dataclasses import dataclass, fields

from objectives.neural.architecture import Architecture, Conv, Dense
from searchspaces.checks import below, whole_number
from searchspaces.errors import UsageError, unknown
from searchspaces.space import Config

MAX_WEIGHTS = 500_000_000
_RANGES = {
    "filters": (1, 4096),
    "kernel_size": (1, 128),
    "pool_size": (1, 32),
    "dense_layers": (0, 100),
    "dense_units": (1, 65536),
    "batch_size": (1, 2**31),
}


@dataclass(frozen=True)
class Cnn1dConfig:
    """All of a configuration but `epochs`, which is the caller's to count."""

    filters: int
    kernel_size: int
    pool_size: int
    dense_layers: int
    dense_units: int
    dropout: float
    learning_rate: float
    batch_size: int

    @classmethod
    def read(cls, config: Config) -> "Cnn1dConfig":
        """Takes any workable values, inside the paper's space or not."""
        names = [field.name for field in fields(cls)]
        for name in config:
            if name not in (*names, "epochs"):
                raise unknown("cnn1d parameter", name, [*names, "epochs"])
        if missing := [name for name in names if name not in config]:
            raise UsageError(f"A cnn1d configuration also needs {', '.join(missing)}.")
        return cls(
            **{name: whole_number(name, config[name], *ends) for name, ends in _RANGES.items()},
            dropout=below("dropout", config["dropout"], 1),
            learning_rate=below("learning_rate", config["learning_rate"]),
        )

    def architecture(self, features: int, classes: int) -> Architecture:
        architecture = Architecture(
            features,
            tuple(Conv(self.filters * factor, self.kernel_size, self.pool_size) for factor in (1, 2)),
            (Dense(self.dense_units, self.dropout),) * self.dense_layers,
            outputs=1 if classes == 2 else classes,
        )
        if (weights := sum(map(math.prod, architecture.weight_shapes()))) > MAX_WEIGHTS:
            raise UsageError(
                f"This network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Lower filters or dense_units, or raise pool_size."
            )
        return architecture
