"""One trial of DT-CNN."""

from typing import TYPE_CHECKING

import numpy as np

from objectives.cnn1d.settings import Settings
from objectives.neural.architecture import Architecture
from objectives.neural.trainer import Trainer
from searchspaces.errors import UsageError

if TYPE_CHECKING:
    from objectives.cnn_dt.dt_cnn import DtCnn


class SelectingTrainer(Trainer):
    """Takes whole encoded rows, of which its network reads only `columns`."""

    def __init__(
        self, objective: "DtCnn", columns: np.ndarray, architecture: Architecture, settings: Settings, seed: int
    ) -> None:
        super().__init__(objective, architecture, settings.batch_size, settings.learning_rate, seed, objective.device)
        self.columns, self.width = columns, len(objective.splits.features)

    def step(self) -> float:
        train, validation = self.objective.splits.train, self.objective.splits.validation
        loss = self.model.train_epoch(train.x.take(self.columns, 1), train.y, self.rng)
        score = self.objective.score(self.predict(validation.x)) if np.isfinite(loss) else np.nan
        self.metrics = {self.objective.metric: score, "train_loss": loss}
        return score

    def predict(self, x: np.ndarray) -> np.ndarray:
        if np.shape(x)[1:] != (self.width,):
            raise UsageError(f"This model takes encoded rows of shape (rows, {self.width}), not {np.shape(x)}.")
        return super().predict(np.take(x, self.columns, 1))
