"""CNN-DT's convolutions in torch, which trains them."""

import math

import numpy as np
import torch
from torch import nn

from objectives.cnn_dt.convolutions import Convolutions, Pooling, grid, output_size
from objectives.cnn_dt.pooling import HybridPool2d

BATCH_SIZE = 64
LEARNING_RATE = 3e-3


class TorchFeatures(nn.Module):
    """Maps rows (batch, features) to what the tree reads, flattened by row, column and channel."""

    def __init__(self, convolutions: Convolutions, pooling: Pooling = (1 / 3, 1 / 3, 1 / 3)) -> None:
        super().__init__()
        self.features, self.grid = convolutions.features, grid(convolutions.features)
        self.kernels = nn.ParameterList(
            torch.tensor(kernel).to(memory_format=torch.channels_last) for kernel in convolutions.kernels
        )
        self.biases = nn.ParameterList(map(torch.tensor, convolutions.biases))
        self.pool = HybridPool2d(pooling)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.pad(x, (0, math.prod(self.grid) - self.features)).reshape(-1, 1, *self.grid)
        for layer, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            size = kernel.shape[-1]
            padded = nn.functional.pad(self.pool(x) if layer else x, ((size - 1) // 2, size // 2) * 2)
            x = nn.functional.conv2d(padded, kernel, bias).relu()
        return x.permute(0, 2, 3, 1).flatten(1)

    def convolutions(self) -> Convolutions:
        kernels, biases = ([p.numpy(force=True).copy() for p in group] for group in (self.kernels, self.biases))
        return Convolutions(self.features, kernels, biases)


def train(
    start: Convolutions, x: np.ndarray, y: np.ndarray, epochs: int, rows: int, rng: np.random.Generator, device: str
) -> Convolutions:
    """Trains under a linear head by Adam, with new pooling weights for each batch, so that any will suit.

    Each epoch draws at most `rows` of the rows.
    """
    network, classes = TorchFeatures(start).to(device), int(y.max()) + 1
    head = [
        torch.zeros(shape, device=device, requires_grad=True)
        for shape in ((classes, output_size(start.features)), (classes,))
    ]
    adam = torch.optim.Adam([*network.parameters(), *head], LEARNING_RATE, fused=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # sums, and so the weights, depend on the number of threads
    try:
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            for _ in range(epochs):
                drawn = rng.permutation(len(x))[:rows]
                batches = (torch.tensor(array[drawn], device=device).split(BATCH_SIZE) for array in (x, y))
                for batch, labels in zip(*batches, strict=True):
                    network.pool.weights.copy_(torch.tensor(rng.dirichlet(np.ones(3))))
                    logits = nn.functional.linear(network(batch), *head)
                    nn.functional.cross_entropy(logits, labels.long()).backward()
                    adam.step()
                    adam.zero_grad()
    finally:
        torch.set_num_threads(threads)
    return network.convolutions()
