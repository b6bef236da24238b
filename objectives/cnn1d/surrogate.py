"""A model of the 1D-CNN's learning curves, fitted to real trainings by benchmarks/recording/fit.py.

Small neural networks predict a configuration's typical curves. A seed adds the noise of one real training: its
difference from its own typical curves. That training is drawn from the nearest in settings and typical curve.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from searchspaces.papers import cnn1d_space
from searchspaces.space import Space

SETTINGS = Space({name: parameter for name, parameter in cnn1d_space().items() if name != "epochs"})
"""What shapes a learning curve. `epochs` only says where it ends."""
FILE = Path(__file__).with_name("surrogate.npz")
EPOCHS = np.arange(1, 101)
ROWS = np.array([1000, 3000])
"""The validation rows and the test rows. The last axis of every array of curves has these two splits."""
NEIGHBOURS = 32
"""How many similar trainings a seed draws its noise from."""
_COMPARED_EPOCHS = np.array([1, 2, 4, 8, 16, 32, 64, 100])
_KERNEL_AND_POOL = [list(SETTINGS).index(name) for name in ("kernel_size", "pool_size")]
_SIZES = 5  # of kernels, and of pools


def to_quality(errors: np.ndarray) -> np.ndarray:
    """The scale that the model works on. It spreads out the low error rates, among which a search must choose."""
    return (errors / ROWS * 10) ** -0.5


def to_errors(quality: np.ndarray) -> np.ndarray:
    return quality**-2 * ROWS / 10


def network_inputs(points: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """One row for each point of the unit cube at each of these epochs."""
    # Kernel and pool decide which features share a window, and that effect is not smooth. So each pair has an input.
    kernel, pool = (points[:, _KERNEL_AND_POOL] * _SIZES).astype(int).T
    pairs = np.eye(_SIZES**2)[kernel * _SIZES + pool]
    settings = np.column_stack([4 * points - 2, 1.5 * pairs])
    progress = 4 * np.log(epochs) / np.log(EPOCHS[-1]) - 2
    rows = np.column_stack([np.repeat(settings, len(epochs), axis=0), np.tile(progress, len(points))])
    return rows.astype(np.float32)


@dataclass(frozen=True, eq=False)
class CurveModel:
    points: np.ndarray
    """The real trainings' settings in the unit cube: (trainings, dimensions)."""
    errors: np.ndarray
    """Their counts of wrong rows: (trainings, epochs, 2)."""
    first_layers: np.ndarray
    """Each of the three layers is (networks, inputs + 1, outputs). Its last row holds the biases."""
    second_layers: np.ndarray
    output_layers: np.ndarray

    @classmethod
    def load(cls, path: Path = FILE) -> "CurveModel":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path = FILE) -> None:
        np.savez_compressed(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    def typical(self, points: np.ndarray, epochs: np.ndarray = EPOCHS) -> np.ndarray:
        """The quality without noise, as the mean of the networks: (points, epochs, 2)."""
        hidden = np.tanh(_affine(network_inputs(points, epochs), self.first_layers))
        hidden = np.tanh(_affine(hidden, self.second_layers))
        return _affine(hidden, self.output_layers).mean(axis=0).reshape(len(points), len(epochs), 2)

    def sample(self, point: np.ndarray, seed: int) -> np.ndarray:
        """One training's counts of wrong rows: (epochs, 2)."""
        rng = np.random.default_rng(seed)
        neighbour = rng.choice(self._neighbours(point))
        own, neighbours = self.typical(np.stack([point, self.points[neighbour]]))
        noise = to_quality(self.errors[neighbour]) - neighbours
        errors = to_errors(np.maximum(own + noise, self._worst_quality))
        # One random offset for the whole curve rounds it without bias, and adds no jitter between epochs.
        return np.floor(errors + rng.random()).astype(int)

    def _neighbours(self, point: np.ndarray) -> np.ndarray:
        distances = np.square(self._recorded_profiles - self._profiles(point[None])).sum(axis=1)
        return np.argsort(distances, kind="stable")[:NEIGHBOURS]

    def _profiles(self, points: np.ndarray) -> np.ndarray:
        """What neighbours have in common: their settings, and their typical validation curve at a few epochs."""
        return np.column_stack([points, self.typical(points, _COMPARED_EPOCHS)[:, :, 0]])

    @cached_property
    def _recorded_profiles(self) -> np.ndarray:
        return self._profiles(self.points)

    @cached_property
    def _worst_quality(self) -> np.ndarray:
        return to_quality(self.errors.max(axis=(0, 1)))


def _affine(rows: np.ndarray, layers: np.ndarray) -> np.ndarray:
    return rows @ layers[:, :-1] + layers[:, -1:]
