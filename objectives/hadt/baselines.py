"""The objectives `a3c-ffnn` and `a3c-cnn`: an A3C network alone. `hadt` builds on their base."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from objectives.data.encode import Recipe
from objectives.hadt.settings import A3C, A3C_CNN, Hyperparameter, with_defaults
from objectives.neural.architecture import Architecture, Conv, Dense
from objectives.neural.cost import epoch_seconds
from objectives.neural.devices import check_device
from objectives.table import WeightedObjective
from searchspaces.checks import whole_number
from searchspaces.space import Config, Space

if TYPE_CHECKING:
    from objectives.hadt.trainer import A3cTrainer

MAX_ACTORS = 256


@dataclass(kw_only=True, eq=False)
class A3cObjective(WeightedObjective, ABC):
    """A classifier that `actors` workers train by advantage actor-critic. One step is one epoch."""

    slow_imports: ClassVar[tuple[str, ...]] = ("objectives.hadt.trainer",)
    recipe: ClassVar[Recipe] = "unit"
    settings: ClassVar[Mapping[str, Hyperparameter]] = A3C

    max_epochs: int = 50
    patience: int = 5
    actors: int = 4
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.max_steps = whole_number("max_epochs", self.max_epochs)
        self.patience = whole_number("patience", self.patience)
        self.actors = whole_number("actors", self.actors, 1, MAX_ACTORS)
        check_device(self.device)
        super().__post_init__()
        self.space = Space(**{name: setting.searched for name, setting in self.settings.items()})
        self.default_config = with_defaults({}, self.settings)

    @abstractmethod
    def architecture(self, config: Config) -> Architecture:
        """The A3C network of a complete configuration. Its outputs are a logit for each class, then the value."""

    def cost(self, config: Config) -> float:
        """The estimated seconds of one epoch and its validation, on one CPU core."""
        config = with_defaults(config, self.settings)
        splits = self.splits
        shape = config["batch_size"], len(splits.train.y), len(splits.validation.y)
        return sum(epoch_seconds(network, *shape) for network in self._networks(config))

    def start(self, config: Config, seed: int = 0) -> "A3cTrainer":
        """Parameters that `config` leaves out are those of `default_config`."""
        from objectives.hadt.trainer import A3cTrainer  # loads Numba

        return A3cTrainer(self, with_defaults(config, self.settings), seed)

    def _networks(self, config: Config) -> list[Architecture]:
        return [self.architecture(config)]


@dataclass(kw_only=True, eq=False)
class A3cFfnn(A3cObjective):
    """A3C on three dense layers, a baseline of Khako and Alhomdy (2025). One step is one epoch."""

    def architecture(self, config: Config) -> Architecture:
        hidden = (Dense(config["units"], config["dropout"]),) * 3
        return Architecture(len(self.splits.features), (), hidden, len(self.splits.classes) + 1)


@dataclass(kw_only=True, eq=False)
class A3cCnn(A3cObjective):
    """A3C on three convolutions, a baseline of Khako and Alhomdy (2025). One step is one epoch."""

    slow_imports = ("objectives.hadt.trainer", "objectives.neural.first_conv", "objectives.neural.conv")
    settings: ClassVar[Mapping[str, Hyperparameter]] = A3C_CNN

    def architecture(self, config: Config) -> Architecture:
        convs = (Conv(config["filters"], config["kernel_size"], pool=2),) * 3
        hidden = (Dense(config["units"], config["dropout"]),)
        return Architecture(len(self.splits.features), convs, hidden, len(self.splits.classes) + 1)
