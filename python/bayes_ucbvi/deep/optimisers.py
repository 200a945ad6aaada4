"""Adam and RMSProp, with their state as plain tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

# Where the gradient is 0 an average decays into denormal numbers, which slow a CPU many times
# over. From this size it cannot reach them before the next sweep.
_NEGLIGIBLE = 1e-24
_UPDATES_BETWEEN_SWEEPS = 100


class Optimiser:
    """PyTorch's optimisers as functions: their classes cost more than a small step does."""

    def __init__(self, kind: str, learning_rate: float, parameters: Mapping[str, Tensor]) -> None:
        self._kind = kind
        self._learning_rate = learning_rate
        self._names = list(parameters)
        self._parameters = list(parameters.values())
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self._means = [torch.zeros_like(p) for p in self._parameters if kind == "adam"]
        self._steps = [
            p.new_zeros(()) if kind == "adam" else torch.zeros(()) for p in self._squares
        ]

    def state(self) -> dict[str, Tensor]:
        kinds = {"square": self._squares, "mean": self._means, "step": self._steps}
        return {
            f"{name}.{kind}": tensor
            for kind, tensors in kinds.items()
            for name, tensor in zip(self._names, tensors, strict=False)
        }

    def descend(self, loss: Tensor, update: int) -> None:
        """Take step number `update` down the gradient of `loss`."""
        found = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        # The fused kernel walks memory in order, so a gradient must be laid out as its weight is.
        gradients = [gradient.contiguous() for gradient in found]
        with torch.no_grad():
            if self._kind == "adam":
                self._adam(gradients)
            else:
                self._rmsprop(gradients)
            if update % _UPDATES_BETWEEN_SWEEPS == 0:
                for average in self._means + self._squares:
                    average.copy_(average.hardshrink(_NEGLIGIBLE))

    def _adam(self, gradients: list[Tensor]) -> None:
        adam(
            *(self._parameters, gradients, self._means, self._squares, [], self._steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _rmsprop(self, gradients: list[Tensor]) -> None:
        rmsprop(
            *(self._parameters, gradients, self._squares, [], [], self._steps),
            lr=self._learning_rate,
            alpha=0.95,
            eps=1e-5,
            weight_decay=0.0,
            momentum=0.0,
            centered=False,
        )
