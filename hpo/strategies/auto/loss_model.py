"""A model of one goal's loss, or of one limit's excess."""

import numpy as np

from hpo.strategies.auto.gaussian_process import GaussianProcess, Inputs
from hpo.strategies.auto.warp import Warp

OFFSET = 0.5
OFFSET_SPREAD = 1.0
"""The median and the spread of the log-normal prior of the warp's offset."""
_OFFSET_SCORES = np.linspace(-4, 4, 17)


class LossModel:
    """A Gaussian process of warped losses. Tuning chooses the warp too."""

    def __init__(self, process: GaussianProcess) -> None:
        self.process = process
        self._offset = OFFSET

    def fit(self, x: Inputs, losses: np.ndarray, tune: bool) -> None:
        self._x = x
        self.process.observe(x)
        if tune:
            self._offset = self._likeliest_offset(losses)
        self.warp = Warp(losses, self._offset)
        if tune:
            self.process.tune(self.warp.targets)
        self.process.fit(self.warp.targets)

    def _likeliest_offset(self, losses: np.ndarray) -> float:
        offsets = OFFSET * np.exp(OFFSET_SPREAD * _OFFSET_SCORES)
        warps = [Warp(losses, offset) for offset in offsets]
        fit_losses = [self.process.negative_log_likelihood(warp.targets) - warp.log_jacobian for warp in warps]
        return offsets[np.argmin(fit_losses + _OFFSET_SCORES**2 / 2)]

    def condition_on_predictions(self, x: Inputs) -> None:
        """Take the predictions at `x` as if they had been observed."""
        predicted = self.process.predict(x)[0]
        self.process.observe(self._x.joined(x))
        self.process.fit(np.append(self.warp.targets, predicted))
