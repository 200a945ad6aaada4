"""The torso of Data-Efficient Rainbow (van Hasselt et al., 2019), as matrix products on patches.

Its two convolutions have a stride equal to their size, so each reads patches that do not overlap.
A frame's pixels are put in the order of those patches once, when it is stored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bayes_ucbvi.deep.layers import random_weights
from bayes_ucbvi.deep.spaces import Spaces

_SIDE = 5
_PATCH = _SIDE**2
_CHANNELS = 32, 64


@dataclass(frozen=True)
class PatchedSpaces(Spaces):
    """Large images as `(a patch's pixels, patches)`, without the border that fills no patch.

    The 25 patches that the second convolution reads together are neighbours.
    """

    @cached_property
    def input_shape(self) -> tuple[int, ...]:
        channels, height, width = self._plain.input_shape
        return channels * _PATCH, (height // _PATCH) * (width // _PATCH) * _PATCH

    @cached_property
    def frame_shape(self) -> tuple[int, ...]:
        return self.input_shape[0] // self.stack, self.input_shape[1]

    @cached_property
    def is_large_image(self) -> bool:
        return True

    def frames(self, observation: Any) -> NDArray[Any]:
        planes = super().frames(observation)
        if self._channels_last:
            planes = planes.transpose(0, 3, 1, 2)
        (rows, top), (columns, left) = (divmod(side, _PATCH) for side in planes.shape[-2:])
        middle = planes[..., top // 2 :, left // 2 :][..., : rows * _PATCH, : columns * _PATCH]
        nested = middle.reshape(-1, rows, _SIDE, _SIDE, columns, _SIDE, _SIDE)
        return nested.transpose(0, 3, 6, 1, 4, 2, 5).reshape(self.stack, *self.frame_shape)

    def inputs(self, frames: NDArray[Any], device: torch.device) -> Tensor:
        """Return floats that are not scaled: the first layer scales its weights, which are few."""
        return torch.from_numpy(frames).to(device).view(-1, *self.input_shape).float()

    def thumbnails(self, inputs: Tensor) -> Tensor:
        """Return the mean of each patch in the newest frame, scaled, `(batch, patches)`."""
        return inputs[:, -self.frame_shape[0] :].mean(1).mul_(self.scale)

    @cached_property
    def _plain(self) -> Spaces:
        return Spaces(self.actions, 0, self.shape, self.dtype, self.stack, self.scale)


class PatchTorso(nn.Module):
    """Two convolutions of size and stride 5, with 32 and 64 channels, each with a ReLU."""

    def __init__(self, spaces: PatchedSpaces, generator: torch.Generator) -> None:
        super().__init__()
        first, second = (spaces.input_shape[0], _CHANNELS[0]), (_PATCH * _CHANNELS[0], _CHANNELS[1])
        self.weight0 = random_weights(first, first[0], generator)
        self.weight1 = random_weights(second, second[0], generator)
        self.bias0, self.bias1 = (nn.Parameter(torch.zeros(n)) for n in _CHANNELS)
        self.scale = spaces.scale

    def forward(self, x: Tensor) -> Tensor:
        weight = (self.weight0 * self.scale).expand(len(x), -1, -1)
        hidden = torch.bmm(x.mT, weight).add_(self.bias0).relu_()
        hidden = torch.addmm(self.bias1, hidden.view(-1, len(self.weight1)), self.weight1).relu_()
        return hidden.view(len(x), -1)
