"""Adam and two kinds of RMSProp, with their state as plain tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

# Where the gradient is 0 an average decays into denormal numbers, which slow a CPU many times
# over. From this size it cannot reach them before the next sweep.
_NEGLIGIBLE = 1e-24
_UPDATES_BETWEEN_SWEEPS = 100
_RMSPROP_DECAY = 0.95
# DQN Zoo's, which is added to the variance.
_CENTRED_EPSILON = 0.01 / 32**2


class GradientOptimiser:
    """PyTorch's optimisers as functions: their classes cost more than a small step does."""

    def __init__(
        self,
        kind: str,
        learning_rate: float,
        parameters: Mapping[str, Tensor],
        adam_epsilon: float = 1e-8,
    ) -> None:
        self._kind = kind
        self._learning_rate = learning_rate
        self._adam_epsilon = adam_epsilon
        self._names = list(parameters)
        self._parameters = list(parameters.values())
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self._means = [torch.zeros_like(p) for p in self._parameters if kind != "rmsprop"]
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
        gradients = [
            gradient if gradient.stride() == p.stride() else torch.empty_like(p).copy_(gradient)
            for gradient, p in zip(found, self._parameters, strict=True)
        ]
        with torch.no_grad():
            if self._kind == "adam":
                self._adam(gradients)
            elif self._kind == "rmsprop":
                self._rmsprop(gradients)
            else:
                self._centred_rmsprop(gradients)
            if update % _UPDATES_BETWEEN_SWEEPS == 0:
                for average in self._means + self._squares:
                    average.masked_fill_(average.abs() <= _NEGLIGIBLE, 0)

    def _adam(self, gradients: list[Tensor]) -> None:
        adam(
            *(self._parameters, gradients, self._means, self._squares, [], self._steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0.0,
            eps=self._adam_epsilon,
            maximize=False,
        )

    def _rmsprop(self, gradients: list[Tensor]) -> None:
        rmsprop(
            *(self._parameters, gradients, self._squares, [], [], self._steps),
            lr=self._learning_rate,
            alpha=_RMSPROP_DECAY,
            eps=1e-5,
            weight_decay=0.0,
            momentum=0.0,
            centered=False,
        )

    def _centred_rmsprop(self, gradients: list[Tensor]) -> None:
        """PyTorch's own adds epsilon after taking the root, which makes small steps far larger."""
        rows = zip(self._parameters, gradients, self._means, self._squares, strict=True)
        for weight, gradient, mean, square in rows:
            mean.lerp_(gradient, 1 - _RMSPROP_DECAY)
            square.mul_(_RMSPROP_DECAY).addcmul_(gradient, gradient, value=1 - _RMSPROP_DECAY)
            # Rounding can take the variance of a large and steady gradient below 0.
            variance = torch.addcmul(square, mean, mean, value=-1).relu_()
            scale = variance.add_(_CENTRED_EPSILON).rsqrt_()
            weight.addcmul_(gradient, scale, value=-self._learning_rate)
