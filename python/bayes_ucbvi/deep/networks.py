"""Networks from a batch of inputs to values of shape (batch, heads, actions)."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.algorithms import BayesUCBDQN, DeepAlgorithm
from bayes_ucbvi.deep.equations import pseudo_weight, select, with_pseudo_outcome
from bayes_ucbvi.deep.layers import Convolution, OwnTorso, random_weights
from bayes_ucbvi.deep.patches import PatchedSpaces, PatchTorso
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


def default_torso(spaces: Spaces, generator: torch.Generator) -> nn.Module | None:
    """Return convolutions for images, and nothing for other observations."""
    if not spaces.is_image:
        return None
    if isinstance(spaces, PatchedSpaces):
        return PatchTorso(spaces, generator)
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


def _normalised_relu(x: Tensor) -> Tensor:
    return torch.layer_norm(x, x.shape[-1:]).relu_()


class Heads(nn.Module):
    """A torso, then layers that the heads share, then each head's own, with ReLUs between.

    `layer_norm` standardises a dense layer before its ReLU (Ba et al., 2016). With `dueling`, a
    head gives a state's value and the actions' advantages (Wang et al., 2016).
    """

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
        layer_norm: bool = False,
        dueling: bool = False,
    ) -> None:
        super().__init__()
        own = [*head_layers, spaces.actions + dueling]
        # The heads' first layers read the same features, so they are one wide layer.
        shared = [_features(torso, spaces.input_shape), *shared_layers, heads * own[0]]
        self.heads = heads
        self.torso = torso
        self.activate = _normalised_relu if layer_norm else torch.relu_
        n = spaces.actions
        # From a value and advantages to `value + advantage - mean advantage`.
        duel = torch.cat([torch.ones(1, n), torch.eye(n) - 1 / n]) if dueling else None
        self.duel: Tensor | None
        self.register_buffer("duel", duel, persistent=False)
        # Plain lists: a look-up through a module costs as much as a small layer's arithmetic.
        self.shared = [
            (random_weights((m, n), m, generator), nn.Parameter(torch.zeros(n)))
            for m, n in pairwise(shared)
        ]
        self.own = [
            (random_weights((heads, m, n), m, generator), nn.Parameter(torch.zeros(heads, 1, n)))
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
        x, activate = self._first_dense_layer(inputs), self.activate
        for weight, bias in self.shared[1:]:
            x = torch.addmm(bias, activate(x), weight)
        x = x.view(len(x), self.heads, -1)
        if self.own:
            x = x.transpose(0, 1)
            for weight, bias in self.own:
                x = torch.baddbmm(bias, activate(x), weight)
            x = x.transpose(0, 1)
        return x if (duel := self.duel) is None else x @ duel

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


def _unchanged(x: Inputs) -> Inputs:
    return x


class FadingPrior(nn.Module):
    """The pseudo-outcome's weight in each head, which fades where there is data.

    A student network learns a frozen random one on the state-action pairs in the replay,
    as in random network distillation (Burda et al., 2019).
    What it has not learnt stands in for the tabular weight, `Beta(prior count, visits)`.
    Beside the torso on patches it reads a thumbnail, which costs little and never drifts.
    """

    def __init__(self, spaces: Spaces, heads: int, generator: torch.Generator) -> None:
        super().__init__()
        self.view: Callable[[Any], Inputs] = _unchanged
        if isinstance(spaces, PatchedSpaces):
            self.view = spaces.thumbnails
            spaces = Spaces(spaces.actions, 0, spaces.input_shape[1:], "float32")
        shape = spaces, heads, None, (_NOVELTY_WIDTH,), ()
        self.frozen = Heads(*shape, generator).requires_grad_(False)
        weight, bias = self.frozen.shared[0]
        bias.normal_(0, _NOVELTY_BIAS / math.sqrt(len(weight)), generator=generator)
        self.student = Heads(*shape, generator)
        nn.init.zeros_(self.student.shared[-1][0])

    def forward(self, x: Inputs) -> Tensor:
        frozen = self.frozen.forward(x := self.view(x))
        return pseudo_weight(self.student.forward(x) - frozen, frozen)

    def loss(self, x: Inputs, actions: Tensor) -> Tensor:
        x = self.view(x)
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
            form = algorithm.layer_norm, algorithm.dueling
            return Heads(spaces, algorithm.heads, torso, *layers, generator, *form)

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
