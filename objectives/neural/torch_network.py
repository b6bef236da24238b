"""An architecture in torch: for a GPU, and as the answer that the compiled kernels are tested against."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from objectives.neural.adam import BETAS, EPSILON
from objectives.neural.architecture import Architecture, Conv, Weights
from objectives.neural.averaging import Samples

_PREDICTION_ROWS = 1024


class TorchNetwork(nn.Module):
    """Maps rows (batch, features) to outputs. Building and running it draw no global random numbers."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self.specs = [spec for spec, _, _ in architecture.layers()]
        self.padding = architecture.length - architecture.features
        self.kernels = nn.ParameterList(torch.tensor(weight) for weight, _ in weights)
        self.biases = nn.ParameterList(torch.tensor(bias) for _, bias in weights)

    def forward(self, x: torch.Tensor, generator: torch.Generator | None = None) -> torch.Tensor:
        """Dropout is on if `generator` is given."""
        x = nn.functional.pad(x, (0, self.padding)).unsqueeze(1)
        for spec, weight, bias in zip(self.specs, self.kernels, self.biases, strict=True):
            if isinstance(spec, Conv):
                x = nn.functional.max_pool1d(nn.functional.conv1d(x, weight, bias).relu(), spec.pool)
                continue
            x = nn.functional.linear(x.flatten(1), weight, bias)
            if spec.relu:
                x = x.relu()
            if generator is not None and spec.dropout:
                x = x * torch.empty_like(x).bernoulli_(1 - spec.dropout, generator=generator) / (1 - spec.dropout)
        return x

    def weights(self) -> Weights:
        return [
            (weight.numpy(force=True).copy(), bias.numpy(force=True).copy())
            for weight, bias in zip(self.kernels, self.biases, strict=True)
        ]


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    if logits.shape[1] == 1:
        return nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels.to(logits.dtype))
    return nn.functional.cross_entropy(logits, labels.long())


def weighted(outputs: torch.Tensor, labels: torch.Tensor, class_weights: np.ndarray | None) -> torch.Tensor:
    """The same outputs (rows, any), whose gradient is now multiplied by the weight of each row's class."""
    if class_weights is not None:
        weights = torch.tensor(class_weights, dtype=outputs.dtype, device=outputs.device)[labels.long(), None]
        outputs.register_hook(lambda gradient: gradient * weights)
    return outputs


class TorchClassifier:
    """`network.Classifier` on a torch device."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Weights,
        batch_size: int,
        learning_rate: float,
        device: str,
        averaging: bool = False,
    ) -> None:
        self.batch_size = batch_size
        self.device = device
        self.network = TorchNetwork(architecture, weights).to(device)
        self.predictor = TorchNetwork(architecture, weights).to(device) if averaging else self.network
        self.samples = Samples() if averaging else None
        self.adam = torch.optim.Adam(self.network.parameters(), learning_rate, BETAS, EPSILON, fused=True)

    def train_epoch(
        self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, class_weights: np.ndarray | None = None
    ) -> float:
        """One pass over the rows in a random order. Returns the unweighted mean loss, or NaN if training diverged."""
        order = rng.permutation(len(x))
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        rows, labels = (torch.tensor(a[order], device=self.device).split(self.batch_size) for a in (x, y))
        total = torch.zeros((), device=self.device)
        with repeatable():
            for number, (batch, truth) in enumerate(zip(rows, labels, strict=True)):
                loss = cross_entropy(weighted(self.network(batch, generator), truth, class_weights), truth)
                loss.backward()
                self.adam.step()
                self.adam.zero_grad()
                total += loss.detach() * len(batch)
                if self.samples and (share := self.samples.share(number, len(rows))):
                    for mean, sample in zip(self.predictor.parameters(), self.network.parameters(), strict=True):
                        mean.data.lerp_(sample.data, share)
        finite = all(parameter.isfinite().all() for parameter in self.network.parameters())
        return total.item() / len(x) if finite else math.nan

    def logits(self, x: np.ndarray) -> np.ndarray:
        parts = np.split(x, range(_PREDICTION_ROWS, len(x), _PREDICTION_ROWS))
        with torch.no_grad(), repeatable():
            outputs = [self.predictor(torch.tensor(p, dtype=torch.float32, device=self.device)) for p in parts]
        return torch.cat(outputs).numpy(force=True)

    def weights(self) -> Weights:
        return self.predictor.weights()


def repeatable() -> Any:
    """Has cuDNN use repeatable float32 algorithms, and puts its settings back afterwards."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
