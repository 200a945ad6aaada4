"""The parts from which the networks are made."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bayes_ucbvi.base import limits
from bayes_ucbvi.deep.spaces import Inputs, OneHot

# A float32 weight, its target copy, its gradient and the optimiser's two averages.
_BYTES_A_WEIGHT = 20


def random_weights(shape: Sequence[int], inputs: int, generator: torch.Generator) -> nn.Parameter:
    """Return normal weights of variance `1 / inputs`, or refuse more than there is memory for."""
    limits.require_memory("a layer of the network", _BYTES_A_WEIGHT * math.prod(shape))
    return nn.Parameter(torch.randn(shape, generator=generator).div_(math.sqrt(inputs)))


class Convolution(nn.Module):
    """A convolution and its ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.weight = random_weights(
            (outputs, inputs, kernel, kernel), inputs * kernel**2, generator
        )
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        return torch.conv2d(x, self.weight, self.bias, self.stride).relu_()


class OwnTorso(nn.Module):
    """The user's module, which always gets floats, and is in training mode only for the loss."""

    def __init__(self, module: nn.Module, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.module = module.cpu()
        self.shape = shape

    def forward(self, x: Inputs) -> Tensor:
        if isinstance(x, OneHot):
            rows = nn.functional.one_hot(x.columns, math.prod(self.shape)) * x.values
            x = rows.view(-1, *self.shape)
        features: Tensor = self.module.train(torch.is_grad_enabled())(x.contiguous())
        return features.flatten(1)
