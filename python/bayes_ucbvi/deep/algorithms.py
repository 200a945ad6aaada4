"""The three deep algorithms: their settings, how they act, and how they weight and form targets."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.equations import upper_quantile

MAX_STEPS = 10**12
_MAX_LAYERS = 32

_ATARI: dict[str, Any] = {
    "shared_layers": (512,),
    "head_layers": (),
    "loss": "huber",
    "optimiser": "centred-rmsprop",
    "learning_rate": 2.5e-4,
    "batch_size": 32,
    "replay_size": 1_000_000,
    "learning_starts": 50_000,
    "update_every": 4,
    "target_every": 30_000,
    "double": True,
    "clip_rewards": True,
    "episodic_life": True,
}
_MINATAR: dict[str, Any] = {
    "shared_layers": (128,),
    "head_layers": (),
    "return_steps": 3,
    "learning_rate": 1.5e-3,
    "adam_epsilon": 1e-3,
    "batch_size": 128,
    "learning_starts": 5_000,
    "update_every": 16,
    "target_every": 1_000,
    "double": True,
}
# Data-Efficient Rainbow's, with a quarter of its updates and DrQ's returns of 10 steps.
_ATARI_100K: dict[str, Any] = {
    "torso": "data-efficient",
    "shared_layers": (256,),
    "head_layers": (),
    "layer_norm": True,
    "dueling": True,
    "return_steps": 10,
    "loss": "huber",
    "learning_rate": 1.5e-4,
    "adam_epsilon": 1.5e-4,
    "batch_size": 32,
    "learning_starts": 1_600,
    "update_every": 4,
    "target_every": 1_000,
    "double": True,
    "epsilon": 0.01,
    "epsilon_steps": 5_000,
    "clip_rewards": True,
    "episodic_life": True,
}
PRESETS = "default", "paper", "minatar", "atari100k"


def _widths(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple | list) or len(value) > _MAX_LAYERS:
        raise InputError(f"{name} must list at most {_MAX_LAYERS} widths, not {value!r}")
    return tuple(checks.integer(f"a width in {name}", width, 1, 65_536) for width in value)


# The check of each setting, by the names of those that share it.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "heads": partial(checks.integer, low=1, high=1024),
    "batch_size": partial(checks.integer, low=1, high=65_536),
    "return_steps": partial(checks.integer, low=1, high=1000),
    "replay_size": partial(checks.integer, low=2, high=MAX_STEPS),
    "update_every target_every": partial(checks.integer, low=1, high=MAX_STEPS),
    "learning_starts epsilon_steps": partial(checks.integer, low=0, high=MAX_STEPS),
    "discount epsilon pseudo_probability": partial(checks.number, low=0, high=1),
    "prior_scale learning_rate optimism": partial(checks.number, low=0, high=1e30),
    "adam_epsilon": partial(checks.number, low=1e-30, high=1e30),
    "mask_probability": partial(checks.number, low=0.001, high=1),
    "quantile": checks.fraction,
    "double clip_rewards episodic_life fading_prior layer_norm dueling": checks.flag,
    "shared_layers head_layers": _widths,
    "torso": partial(checks.choice, options=("dqn", "data-efficient")),
    "backup": partial(checks.choice, options=("quantile", "mean")),
    "loss": partial(checks.choice, options=("squared", "huber")),
    "optimiser": partial(checks.choice, options=("adam", "centred-rmsprop", "rmsprop")),
}


@dataclass(frozen=True, kw_only=True)
class DeepAlgorithm:
    """The settings that the deep algorithms share. Intervals count the agent's steps."""

    name: ClassVar[str]
    _atari: ClassVar[Mapping[str, Any]]
    _minatar: ClassVar[Mapping[str, Any]] = {}
    _atari_100k: ClassVar[Mapping[str, Any]] = {}

    heads: int = 10
    torso: str = "dqn"
    shared_layers: tuple[int, ...] = (64, 64)
    head_layers: tuple[int, ...] = ()
    layer_norm: bool = False
    dueling: bool = False
    prior_scale: float = 0.0
    discount: float = 0.99
    return_steps: int = 1
    loss: str = "squared"
    optimiser: str = "adam"
    learning_rate: float = 1e-3
    adam_epsilon: float = 1e-8
    batch_size: int = 128
    replay_size: int = 100_000
    learning_starts: int = 128
    update_every: int = 1
    target_every: int = 4
    double: bool = True
    epsilon: float = 0.0
    epsilon_steps: int = 0
    clip_rewards: bool = False
    episodic_life: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            (check,) = (check for names, check in _CHECKS.items() if name in names.split())
            object.__setattr__(self, name, check(name, value))

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return the settings of the published Atari experiment."""
        return cls(**{**_ATARI, **cls._atari, **changes})

    @classmethod
    def minatar(cls, **changes: Any) -> Self:
        """Return settings for MinAtar on a CPU."""
        return cls(**{**_MINATAR, **cls._minatar, **changes})

    @classmethod
    def atari100k(cls, **changes: Any) -> Self:
        """Return settings for 100,000 steps of Atari on a CPU."""
        return cls(**{**_ATARI_100K, **cls._atari_100k, **changes})

    def to_dict(self) -> dict[str, Any]:
        """Return the name and the settings, as JSON."""
        settings = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        return {"name": self.name, **settings}

    @staticmethod
    def from_dict(settings: Mapping[str, Any]) -> "DeepAlgorithm":
        """Return the algorithm that `to_dict` described."""
        return named(**settings)

    def epsilon_at(self, step: int) -> float:
        """Return the probability of a random action: 1 until learning starts, then falling."""
        if step < self.learning_starts:
            return 1.0
        left = max(0.0, 1 - step / self.epsilon_steps) if self.epsilon_steps else 0.0
        return self.epsilon + (1 - self.epsilon) * left

    def pseudo_value(self, best_return: float) -> float:
        """Return the value of the optimistic pseudo-outcome, for the algorithms that have one."""
        return 0.0

    def acting_values(self, values: Tensor, head: int) -> Tensor:
        """Return the values to act greedily on. `head` is drawn afresh for each episode."""
        return values[:, head : head + 1] if self.heads > 1 else values

    def target_values(self, values: Tensor) -> Tensor:
        """Return the next state's values for the targets: every head's own, or one for all."""
        return values

    def draw_weights(self, rng: np.random.Generator) -> NDArray[Any]:
        """Return a new transition's weight in each head's loss, which it keeps for good."""
        return np.ones(self.heads)


@dataclass(frozen=True, kw_only=True)
class BayesUCBDQN(DeepAlgorithm):
    """Bayes-UCBDQN (Tiapkin et al., 2022), whose heads form a Bayesian bootstrap.

    It acts on their upper `quantile`. Its `backup` is that too, or their mean, as in MeanQ.
    The pseudo-outcome is worth `optimism` times the best discounted return seen, or times 1 if
    that is more. `fading_prior` gives it the weight of what is still novel, and
    `pseudo_probability` stores it in the replay, as Tiapkin's lecture does.
    """

    name = "bayes-ucbdqn"
    _atari: ClassVar[Mapping[str, Any]] = {"heads": 10, "quantile": 0.85, "fading_prior": False}
    _minatar: ClassVar[Mapping[str, Any]] = {
        "heads": 16,
        "epsilon": 0.03,
        "epsilon_steps": 20_000,
        "fading_prior": False,
    }
    _atari_100k: ClassVar[Mapping[str, Any]] = {
        "heads": 8,
        "shared_layers": (),
        "head_layers": (64,),
        "backup": "mean",
        "double": False,
        "learning_rate": 2e-4,
        "optimism": 0.25,
    }

    double: bool = False
    quantile: float = 0.85
    backup: str = "quantile"
    optimism: float = 2.0
    fading_prior: bool = True
    pseudo_probability: float = 0.0

    def pseudo_value(self, best_return: float) -> float:
        return self.optimism * max(1.0, best_return)

    def acting_values(self, values: Tensor, head: int) -> Tensor:
        return upper_quantile(values, self.quantile)

    def target_values(self, values: Tensor) -> Tensor:
        if self.backup == "mean":
            return values.mean(1, keepdim=True)
        return upper_quantile(values, self.quantile)

    def draw_weights(self, rng: np.random.Generator) -> NDArray[Any]:
        return rng.standard_exponential(self.heads)


@dataclass(frozen=True, kw_only=True)
class BootstrappedDQN(DeepAlgorithm):
    """Bootstrapped DQN with randomised prior functions (Osband et al., 2016 and 2018).

    It follows one head for an episode. Each has a frozen random prior, and its own targets.
    """

    name = "bootstrapped-dqn"
    _atari: ClassVar[Mapping[str, Any]] = {"heads": 10}
    _atari_100k: ClassVar[Mapping[str, Any]] = {"heads": 10, "prior_scale": 0.0}

    heads: int = 20
    shared_layers: tuple[int, ...] = ()
    head_layers: tuple[int, ...] = (50, 50)
    prior_scale: float = 3.0
    double: bool = False
    mask_probability: float = 1.0

    def draw_weights(self, rng: np.random.Generator) -> NDArray[Any]:
        return rng.random(self.heads) < self.mask_probability


@dataclass(frozen=True, kw_only=True)
class DoubleDQN(DeepAlgorithm):
    """Double DQN (van Hasselt et al., 2016), with one head and epsilon-greedy exploration."""

    name = "double-dqn"
    _atari: ClassVar[Mapping[str, Any]] = {"epsilon": 0.01, "epsilon_steps": 1_000_000}
    _minatar: ClassVar[Mapping[str, Any]] = {
        "adam_epsilon": 3e-4,
        "epsilon": 0.01,
        "epsilon_steps": 50_000,
    }

    heads: int = 1
    epsilon: float = 0.05
    epsilon_steps: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heads != 1:
            raise InputError(f"heads must be 1 for DoubleDQN, not {self.heads}")


ALGORITHMS = {kind.name: kind for kind in (BayesUCBDQN, BootstrappedDQN, DoubleDQN)}


def named(name: str, preset: str = "default", **settings: Any) -> DeepAlgorithm:
    """Return an algorithm by its command-line name, with a preset's settings and then these."""
    kind = ALGORITHMS[checks.choice("algorithm", name, ALGORITHMS)]
    for setting in settings:
        checks.choice(f"a setting of {name}", setting, [field.name for field in fields(kind)])
    make = kind if checks.choice("preset", preset, PRESETS) == "default" else getattr(kind, preset)
    return make(**settings)
