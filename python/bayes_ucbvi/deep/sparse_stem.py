"""The first two layers on small binary images, by the extension's passes that skip zeros."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from bayes_ucbvi.base import _core

# The dense layer's width must be a multiple of this.
WIDTH_STEP = 16


def sparse_stem(images: Tensor, *parameters: Tensor) -> Tensor:
    """Apply a 3x3 convolution of 16 channels, a ReLU and a dense layer, on a CPU.

    `parameters` are each layer's weight and bias. No pixel may be negative.
    """
    pixels = images.numpy().transpose(0, 2, 3, 1)
    if torch.is_grad_enabled():
        outputs: Tensor = _Stem.apply(pixels, *parameters)  # type: ignore[no-untyped-call]
        return outputs
    return torch.from_numpy(_core.stem_forward(pixels, *(p.numpy() for p in parameters))[1])


class _Stem(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pixels: NDArray[Any], *parameters: Tensor) -> Tensor:
        features, outputs = _core.stem_forward(pixels, *(p.numpy() for p in parameters))
        ctx.save_for_backward(parameters[2])
        ctx.pixels, ctx.features = pixels, features
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (weight,) = ctx.saved_tensors
        found = _core.stem_backward(ctx.pixels, weight.numpy(), ctx.features, gradient.numpy())
        return None, *map(torch.from_numpy, found)
