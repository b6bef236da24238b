"""The objective `cnn1d`: a 1D convolutional network that classifies a table's rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from objectives.cnn1d.settings import Cnn1dConfig
from objectives.neural.architecture import Architecture
from objectives.neural.cost import epoch_seconds
from objectives.neural.devices import check_device
from objectives.table import WeightedObjective
from searchspaces.checks import whole_number
from searchspaces.papers import cnn1d_space
from searchspaces.space import Config

if TYPE_CHECKING:
    from objectives.neural.trainer import NetworkTrainer


@dataclass(kw_only=True, eq=False)
class Cnn1d(WeightedObjective):
    """The 1D-CNN of Kilichev and Kim (2023, doi:10.3390/math11173724). One step is one epoch."""

    slow_imports = ("objectives.neural.trainer", "objectives.neural.first_conv", "objectives.neural.conv")
    max_steps: ClassVar[str] = "epochs"

    max_epochs: int = 100
    averaging: bool = True
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.max_epochs = whole_number("max_epochs", self.max_epochs)
        check_device(self.device)
        super().__post_init__()
        self.space = cnn1d_space(self.max_epochs)

    def cost(self, config: Config) -> float:
        """The estimated seconds of one epoch and its validation, on one CPU core."""
        settings = Cnn1dConfig.read(config)
        rows = len(self.splits.train.y)
        return epoch_seconds(self.architecture(settings), settings.batch_size, rows, len(self.splits.validation.y))

    def start(self, config: Config, seed: int = 0) -> "NetworkTrainer":
        from objectives.neural.trainer import NetworkTrainer  # loads Numba

        settings = Cnn1dConfig.read(config)
        architecture = self.architecture(settings)
        return NetworkTrainer(
            self, architecture, settings.batch_size, settings.learning_rate, seed, self.device, self.averaging
        )

    def architecture(self, settings: Cnn1dConfig) -> Architecture:
        return settings.architecture(self.splits.train.x.shape[1], len(self.splits.classes))
