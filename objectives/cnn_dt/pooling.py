"""Hybrid pooling as a torch module."""

from collections.abc import Sequence

import torch
from torch import nn

from searchspaces.errors import UsageError


class HybridPool2d(nn.Module):
    """`a1 * max + a2 * average + a3 * global max` (Qiu and others, 2025, doi:10.3390/math13091459).

    Maps (..., channels, height, width) to windows of `size` x `size` that do not overlap. Sides round up,
    and a window that overhangs the edge pools only its real cells. The global maximum is each channel's own.

    Args:
        weights: The weights of max, average and global max pooling.
        size: The side of a window.
        trainable: Whether the weights are a parameter rather than a buffer. Training does not keep their sum at 1.

    Example:
        >>> import torch
        >>> from objectives.cnn_dt.pooling import HybridPool2d
        >>> HybridPool2d((0.5, 0.5, 0))(torch.tensor([[[1.0, 2.0], [3.0, 6.0]]]))
        tensor([[[4.5000]]])
    """

    weights: torch.Tensor

    def __init__(
        self, weights: Sequence[float] = (1 / 3, 1 / 3, 1 / 3), size: int = 2, trainable: bool = False
    ) -> None:
        super().__init__()
        if len(weights) != 3:
            raise UsageError(f"Hybrid pooling takes three weights (max, average, global max), not {weights!r}.")
        self.size = size
        values = torch.tensor([float(weight) for weight in weights])
        self.weights = nn.Parameter(values) if trainable else nn.Buffer(values)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        largest = nn.functional.max_pool2d(x, self.size, ceil_mode=True)
        average = nn.functional.avg_pool2d(x, self.size, ceil_mode=True)
        a1, a2, a3 = self.weights
        return a1 * largest + a2 * average + a3 * largest.amax((-2, -1), keepdim=True)

    def extra_repr(self) -> str:
        return f"weights={[round(weight, 4) for weight in self.weights.tolist()]}, size={self.size}"
