"""Checks on a saved model's arrays.

The compiled kernels check no index, so a model is rebuilt only from parts whose every shape and index fits.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from objectives.formats.archive import require

SavedFields = Mapping[str, Any]


def checked_array(saved: np.ndarray, dtype: type, *shape: int) -> np.ndarray:
    require(saved.shape == shape and saved.size, f"an array has the shape {saved.shape}, not {shape}")
    with np.errstate(over="ignore"):
        array: np.ndarray = saved.astype(dtype, order="C", casting="same_kind")
    require(np.isfinite(array).all(), "a number is not finite")
    return array


def checked_indices(saved: np.ndarray, limit: int, count: int | None = None, least: int = 0) -> np.ndarray:
    indices = checked_array(saved, np.intp, len(saved) if count is None else count)
    require(least <= indices.min() and indices.max() < limit, "an index is out of range")
    return indices


def checked_weights(layers: Sequence[Any], shapes: Sequence[tuple[int, ...]]) -> list[tuple[np.ndarray, np.ndarray]]:
    return [
        (checked_array(weight, np.float32, *shape), checked_array(bias, np.float32, shape[0]))
        for (weight, bias), shape in zip(layers, shapes, strict=True)
    ]
