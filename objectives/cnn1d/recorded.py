"""The objective `cnn1d-recorded`: `cnn1d` on NSL-KDD, answered by a surrogate of real trainings."""

from dataclasses import asdict

from objectives.cnn1d.settings import Cnn1dConfig
from objectives.cnn1d.surrogate import FILE, ROWS, SETTINGS, CurveModel
from objectives.data.cache import file_hash
from objectives.neural.cost import epoch_seconds
from searchspaces.checks import whole_number
from searchspaces.errors import UsageError
from searchspaces.papers import cnn1d_space
from searchspaces.space import Config

TRAINING_ROWS = 1000
FEATURES = 99
CLASSES = 2


class RecordedCnn1d:
    """A surrogate of cnn1d on 1,000 rows of NSL-KDD, fitted to real learning curves. One step is one epoch."""

    direction = "maximize"
    metric = "accuracy"
    max_steps = "epochs"
    score_range = (0.0, 1.0)
    notes = ("A surrogate of trainings on NSL-KDD's random split, with 1,000 training and 1,000 validation rows.",)
    test_note = "The surrogate predicts this score, for 3,000 test rows of a random split."

    def __init__(self, max_epochs: int = 100) -> None:
        self.space = cnn1d_space(whole_number("max_epochs", max_epochs))
        self.fingerprint = file_hash(FILE)
        self.surrogate = CurveModel.load()

    def cost(self, config: Config) -> float:
        """What `cnn1d` declares for one epoch on these rows."""
        settings = Cnn1dConfig.read(config)
        return epoch_seconds(settings.architecture(FEATURES, CLASSES), settings.batch_size, TRAINING_ROWS, int(ROWS[0]))

    def start(self, config: Config, seed: int = 0) -> "RecordedTrainer":
        settings = asdict(Cnn1dConfig.read(config))
        try:
            SETTINGS.key(settings)
        except UsageError as error:
            raise UsageError(f"cnn1d-recorded knows only the paper's space. {error}") from error
        validation, test = (1 - self.surrogate.sample(SETTINGS.encode(settings), seed) / ROWS).T
        return RecordedTrainer(validation.tolist(), test.tolist())

    def test(self, trainer: "RecordedTrainer") -> dict[str, float]:
        """The test accuracy of the epoch with the best validation accuracy so far."""
        return {"accuracy": trainer.test_accuracies[trainer.epochs - 1]}


class RecordedTrainer:
    """Reads one training's validation accuracies, an epoch a step."""

    picklable = True

    def __init__(self, accuracies: list[float], test_accuracies: list[float]) -> None:
        self.accuracies = accuracies
        self.test_accuracies = test_accuracies
        self.epochs = 0

    def step(self) -> float:
        if self.epochs == len(self.accuracies):
            raise UsageError(f"The curves of cnn1d-recorded end at epoch {self.epochs}.")
        self.epochs += 1
        return self.accuracies[self.epochs - 1]
