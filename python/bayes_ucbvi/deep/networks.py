"""Networks from a batch of inputs to values of shape (batch, heads, actions)."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.algorithms import BayesUCBDQN, DeepAlgorithm
from bayes_ucbvi.deep.equations import pseudo_weight, select, with_pseudo_outcome
from bayes_ucbvi.deep.spaces import Inputs, OneHot, Spaces
from bayes_ucbvi.deep.sparse_stem import WIDTH_STEP, sparse_stem
from bayes_ucbvi.files.migrations import Arrays

# Channels, kernel and stride of each layer: DQN's for Atari, and MinAtar's for small images.
_LARGE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALL_CONVOLUTIONS = ((16, 3, 1),)
_NOVELTY_WIDTH = 64
# Against a weight's size: enough to make an observation of zeros novel, and too little to make
# all observations look alike.
_NOVELTY_BIAS = 0.3
# A float32 weight, its target copy, its gradient and the optimiser's two averages.
_BYTES_A_WEIGHT = 20


def _weights(shape: Sequence[int], inputs: int, generator: torch.Generator) -> nn.Parameter:
    limits.require_memory("a layer of the network", _BYTES_A_WEIGHT * math.prod(shape))
    return nn.Parameter(torch.randn(shape, generator=generator).div_(math.sqrt(inputs)))


class Convolution(nn.Module):
    """A convolution and its ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.weight = _weights((outputs, inputs, kernel, kernel), inputs * kernel**2, generator)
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


def default_torso(spaces: Spaces, generator: torch.Generator) -> nn.Module | None:
    """Return convolutions for images, and nothing for other observations."""
    if not spaces.is_image:
        return None
    channels, large = spaces.input_shape[0], spaces.is_large_image
    torso = nn.Sequential()
    for outputs, kernel, stride in _LARGE_CONVOLUTIONS if large else _SMALL_CONVOLUTIONS:
        torso.append(Convolution(channels, outputs, kernel, stride, generator))
        channels = outputs
    return torso


def _features(torso: nn.Module | None, shape: tuple[int, ...]) -> int:
    if torso is None:
        return math.prod(shape)
    try:
        with torch.no_grad():
            return int(torso(torch.zeros(1, *shape)).flatten(1).shape[1])
    except (RuntimeError, TypeError, AttributeError, IndexError) as error:
        raise InputError(
            f"network must turn a batch of inputs of shape {shape} into one of features: {error}"
        ) from error


class Heads(nn.Module):
    """A torso, then layers that the heads share, then each head's own, with ReLUs between."""

    # The parameters of the convolution and the first dense layer, where `sparse_stem` can run them.
    stem: tuple[Tensor, ...] = ()

    def __init__(
        self,
        spaces: Spaces,
        heads: int,
        torso: nn.Module | None,
        shared_layers: Sequence[int],
        head_layers: Sequence[int],
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        own = [*head_layers, spaces.actions]
        # The heads' first layers read the same features, so they are one wide layer.
        shared = [_features(torso, spaces.input_shape), *shared_layers, heads * own[0]]
        self.heads = heads
        self.torso = torso
        # Plain lists: a look-up through a module costs as much as a small layer's arithmetic.
        self.shared = [
            (_weights((m, n), m, generator), nn.Parameter(torch.zeros(n)))
            for m, n in pairwise(shared)
        ]
        self.own = [
            (_weights((heads, m, n), m, generator), nn.Parameter(torch.zeros(heads, 1, n)))
            for m, n in pairwise(own)
        ]
        for depth, (weight, bias) in enumerate(self.shared + self.own):
            self.register_parameter(f"weight{depth}", weight)
            self.register_parameter(f"bias{depth}", bias)
        binary = spaces.dtype == "uint8" and spaces.scale == 1
        small = isinstance(torso, nn.Sequential) and not spaces.is_large_image
        if torso and binary and small and shared[1] % WIDTH_STEP == 0:
            self.stem = *torso.parameters(), *self.shared[0]

    def forward(self, inputs: Inputs) -> Tensor:
        x = self._first_dense_layer(inputs)
        for weight, bias in self.shared[1:]:
            x = torch.addmm(bias, x.relu_(), weight)
        by_head = x.shape[0], self.heads, -1
        if not self.own:
            return x.view(by_head)
        (weight, bias), *own = self.own
        x = torch.baddbmm(bias, x.relu_().view(by_head).transpose(0, 1), weight)
        for weight, bias in own:
            x = torch.baddbmm(bias, x.relu_(), weight)
        return x.transpose(0, 1)

    def _first_dense_layer(self, inputs: Inputs) -> Tensor:
        if self.stem and isinstance(inputs, Tensor) and inputs.is_cpu:
            return sparse_stem(inputs, *self.stem)
        weight, bias = self.shared[0]
        if (torso := self.torso) is not None:
            inputs = torso.forward(inputs)
        if isinstance(inputs, OneHot):
            return torch.addcmul(bias, weight.index_select(0, inputs.columns), inputs.values)
        # Images lie in memory with their channels last, and are flattened without a copy.
        features = inputs.permute(0, 2, 3, 1) if inputs.ndim == 4 else inputs
        return torch.addmm(bias, features.flatten(1), weight)


class FadingPrior(nn.Module):
    """The pseudo-outcome's weight in each head, which fades where there is data.

    A student network learns a frozen random one on the state-action pairs in the replay,
    as in random network distillation (Burda et al., 2019).
    What it has not learnt stands in for the tabular weight, `Beta(prior count, visits)`.
    """

    def __init__(self, spaces: Spaces, heads: int, generator: torch.Generator) -> None:
        super().__init__()
        shape = spaces, heads, None, (_NOVELTY_WIDTH,), ()
        self.frozen = Heads(*shape, generator).requires_grad_(False)
        weight, bias = self.frozen.shared[0]
        bias.normal_(0, _NOVELTY_BIAS / math.sqrt(len(weight)), generator=generator)
        self.student = Heads(*shape, generator)
        nn.init.zeros_(self.student.shared[-1][0])

    def forward(self, x: Inputs) -> Tensor:
        frozen = self.frozen.forward(x)
        return pseudo_weight(self.student.forward(x) - frozen, frozen)

    def loss(self, x: Inputs, actions: Tensor) -> Tensor:
        return nn.functional.mse_loss(
            select(self.student.forward(x), actions), select(self.frozen.forward(x), actions)
        )


class QNetwork(nn.Module):
    """The trained heads, with the priors that an algorithm adds to them."""

    def __init__(
        self, algorithm: DeepAlgorithm, spaces: Spaces, module: nn.Module | None, seed: int
    ) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def heads(torso: nn.Module | None) -> Heads:
            layers = algorithm.shared_layers, algorithm.head_layers
            return Heads(spaces, algorithm.heads, torso, *layers, generator)

        own = None if module is None else OwnTorso(module, spaces.input_shape)
        self.trained = heads(default_torso(spaces, generator) if own is None else own)
        self.prior_scale = algorithm.prior_scale
        self.random_prior = None
        if algorithm.prior_scale:
            self.random_prior = heads(default_torso(spaces, generator)).requires_grad_(False)
        self.fading_prior = None
        if isinstance(algorithm, BayesUCBDQN) and algorithm.fading_prior:
            self.fading_prior = FadingPrior(spaces, algorithm.heads, generator)
        self.pseudo_value = nn.Buffer(torch.tensor(algorithm.pseudo_value(0.0)))

    def forward(self, x: Inputs, trained: Heads | None = None) -> Tensor:
        """Return the values of the heads, or of a `trained` copy, plus any random prior."""
        values = (trained or self.trained).forward(x)
        if self.random_prior is None:
            return values
        return values.add(self.random_prior.forward(x), alpha=self.prior_scale)

    def posterior(self, x: Inputs, trained: Heads | None = None) -> Tensor:
        """Return the same values, with the optimistic pseudo-outcome mixed in."""
        values = self.forward(x, trained)
        if self.fading_prior is None:
            return values
        return with_pseudo_outcome(values, self.fading_prior.forward(x), self.pseudo_value)


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Return copies of the tensors, to store."""
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


@torch.no_grad()
def fill(tensors: Mapping[str, Tensor], arrays: Arrays) -> None:
    """Copy `arrays` into the tensors of the same names and shapes."""
    for name in sorted(tensors.keys() | arrays.keys()):
        if name not in tensors or name not in arrays or arrays[name].shape != tensors[name].shape:
            raise InputError(f"its weights are another network's: they differ at {name}")
        tensors[name].copy_(torch.tensor(arrays[name]))
