"""CNN-DT's convolutions in torch: for a GPU, and as the answer that the compiled kernels are tested against."""

import math
from collections.abc import Iterable

import torch
from torch import nn

from objectives.cnn_dt.convolutions import LEARNING_RATE, Batch, Convolutions, Pooling, grid, output_size
from objectives.cnn_dt.pooling import HybridPool2d
from objectives.neural.adam import BETAS, EPSILON
from objectives.neural.torch_network import repeatable


class TorchFeatures(nn.Module):
    """Maps rows (batch, features) to what the tree reads, flattened by row, column and channel."""

    def __init__(self, convolutions: Convolutions, pooling: Pooling = (1 / 3, 1 / 3, 1 / 3)) -> None:
        super().__init__()
        self.features = convolutions.features
        self.grid = grid(convolutions.features)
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


def train(start: Convolutions, classes: int, batches: Iterable[Batch], device: str) -> Convolutions:
    """`backward.train` on a torch device."""
    network = TorchFeatures(start).to(device)
    shapes = (classes, output_size(start.features)), (classes,)
    head = [torch.zeros(shape, device=device, requires_grad=True) for shape in shapes]
    adam = torch.optim.Adam([*network.parameters(), *head], LEARNING_RATE, BETAS, EPSILON, fused=True)
    with torch.enable_grad(), repeatable():
        for x, y, pooling in batches:
            network.pool.weights.copy_(torch.tensor(pooling))
            logits = nn.functional.linear(network(torch.tensor(x, device=device)), *head)
            nn.functional.cross_entropy(logits, torch.tensor(y, device=device).long()).backward()
            adam.step()
            adam.zero_grad()
    return network.convolutions()
