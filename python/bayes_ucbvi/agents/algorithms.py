"""The tabular algorithms' settings. Each names one of the engine's backups."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, Self, TypedDict, cast

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective

Backup = Literal[
    "sample",
    "incremental",
    "fitted",
    "exact",
    "practical",
    "hoeffding",
    "bernstein",
    "rlsvi",
    "psrl",
    "ucrl",
    "eqo",
    "k_learning",
    "q_learning",
    "custom",
]


class Settings(TypedDict, total=False):
    """What the backups read, as `cpp/engine/recipe.hpp` describes it."""

    tail: float
    rising: bool
    follows_data: bool
    samples: int | None
    prior_count: float
    pseudo_reward: float | None
    delta: float | None
    episodes: int | None
    reward_prior: float
    reward_scale: float
    transition_scale: float
    scale: float
    growth: float
    temperature: float
    epsilon: float
    initial: float
    learning_rate: float | None
    rate_horizon: float | None


class Recipe(NamedTuple):
    """One of the engine's backups, and its settings. Stored studies are keyed by its JSON."""

    backup: Backup
    settings: Settings


_TAKE_BORROWED = "sample", "incremental", "fitted", "exact", "custom"
_NEED_A_HORIZON = "practical", "hoeffding", "bernstein", "rlsvi", "eqo", "k_learning"
_PAPER: dict[str, Any] = {"quantile": 0.85, "samples": 64, "prior_count": 1, "pseudo_reward": 1}
# What `BayesUCBVI` leaves out when it is stored, as release 0.1.0 did, which had no other choice.
UNSTORED: dict[str, Any] = {"hope": "told"}
_FIRST_TAIL = 0.3
_LEAST_FITTED_TAIL = 1e-6


@dataclass(frozen=True)
class Algorithm:
    """What every tabular algorithm has.

    Args:
        stage_dependent: True keeps counts for each step and False pools them. None follows the
            model, and pools where there is none.
    """

    _: KW_ONLY
    stage_dependent: bool | None = None

    def __post_init__(self) -> None:
        if self.stage_dependent is not None:
            self._check("stage_dependent", checks.flag)

    def _check(self, name: str, check: Callable[..., Any], *arguments: Any) -> None:
        object.__setattr__(self, name, check(name, getattr(self, name), *arguments))

    def _default(self, name: str, value: Any) -> None:
        if getattr(self, name) is None:
            object.__setattr__(self, name, value)

    def recipe(self) -> Recipe:
        """The name of the engine's backup, and its settings."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return {"name": type(self).__name__, **dataclasses.asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Algorithm":
        """Undo `to_dict`, for any built-in algorithm."""
        settings = dict(fields)
        name = checks.choice("the algorithm's name", settings.pop("name", None), BUILT_IN)
        if name == BayesUCBVI.__name__:
            settings = UNSTORED | settings
        return _build(name, BUILT_IN[name], settings)


@dataclass(frozen=True)
class BayesUCBVI(Algorithm):
    """Plan on an upper quantile of each cell's Dirichlet posterior.

    Args:
        quantile: A fixed level for every cell. By default it is 0.7, and rises as the cell's
            share of its state's visits falls.
        samples: Posterior draws for the "sample" method, 64 by default.
        prior_count: The pseudo-outcome's count.
        pseudo_reward: The pseudo-outcome's target, from 0 for the lowest return to 1 for the
            greatest, or beyond. By default it is the best outcome that `hope` allows.
        method: How the quantile is taken: "sample", "fitted" or "exact". By default "fitted",
            or "sample" where `samples` is given.
        delta: Use the regret theorem's levels, for this probability of failure. See `theory`.
        hope: "seen" lets the pseudo-outcome follow the rewards and the values seen. "told" keeps
            it at the greatest reward, then the state that the plan values most: the default of
            release 0.1.0. It is "told" wherever `quantile`, `pseudo_reward` or `delta` is given.
    """

    quantile: float | None = None
    samples: int | None = None
    prior_count: float = 0.25
    pseudo_reward: float | None = None
    method: str | None = None
    delta: float | None = None
    _: KW_ONLY
    hope: str = "seen"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("hope", checks.choice, ("seen", "told"))
        if not self.may_follow_data:
            object.__setattr__(self, "hope", "told")
        self._default("method", "fitted" if self.samples is None else "sample")
        self._check("method", checks.choice, ("sample", "fitted", "exact"))
        if self.method == "sample":
            self._default("samples", 64)
        if self.samples is not None:
            self._check("samples", checks.integer, 1, limits.SAMPLES)
        _check_prior(self)
        if self.quantile is not None:
            self._check("quantile", checks.fraction)
            _check_reach(self.quantile, self.method, self.samples)
        if self.delta is not None:
            self._check("delta", checks.fraction)
            if self.quantile is not None:
                raise InputError("delta sets the quantile, so give only one of the two")
            if self.method != "exact":
                raise InputError(
                    f"the theorem's tail, near 1e-24, is out of reach for method={self.method!r}: "
                    "use method='exact'"
                )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(UNSTORED | state)

    @property
    def may_follow_data(self) -> bool:
        """Whether `hope` has a say. Without the rising quantile, "seen" would lock in."""
        return self.quantile is None and self.pseudo_reward is None and self.delta is None

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        if self.hope == "told":
            del fields["hope"]
        return fields

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published experiment's settings."""
        return cls(**{**_PAPER, "method": "sample", **changes})

    @classmethod
    def theory(cls, episodes: int, delta: float = 0.05, **changes: Any) -> Self:
        """The regret theorem's settings. They explore for a very long time."""
        episodes = checks.integer("episodes", episodes, 1, 10**18)
        prior_count = math.ceil(698.361 + math.log(episodes) / math.log(17 / 16))
        settings = {"prior_count": prior_count, "pseudo_reward": 2, "stage_dependent": True}
        return cls(delta=delta, **{**settings, "method": "exact", **changes})

    def recipe(self) -> Recipe:
        settings = _quantile_settings(self, self.quantile, self.samples)
        if self.hope == "seen":
            settings["follows_data"] = True
        return Recipe(cast(Backup, self.method), {**settings, "delta": self.delta})


@dataclass(frozen=True)
class IncrBayesUCBVI(Algorithm):
    """Bayes-UCBVI on `samples` tables of weights that grow with the data and are never redrawn.

    The settings mean what they do for `BayesUCBVI`, and default to the paper's.
    """

    quantile: float = 0.85
    samples: int = 64
    prior_count: float = 1.0
    pseudo_reward: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("quantile", checks.fraction)
        self._check("samples", checks.integer, 1, limits.SAMPLES)
        _check_prior(self)
        _check_reach(self.quantile, "sample", self.samples)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published experiment's settings."""
        return cls(**{**_PAPER, **changes})

    def recipe(self) -> Recipe:
        return Recipe("incremental", _quantile_settings(self, self.quantile, self.samples))


@dataclass(frozen=True)
class OptimisticPSRL(Algorithm):
    """The largest of a few draws from Bayes-UCBVI's posterior (Tiapkin et al., 2022)."""

    samples: int = 8
    prior_count: float = 1.0
    pseudo_reward: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("samples", checks.integer, 1, limits.SAMPLES)
        _check_prior(self)

    def recipe(self) -> Recipe:
        return Recipe("sample", _quantile_settings(self, 1, self.samples))


@dataclass(frozen=True)
class UCBVI(Algorithm):
    """The empirical model plus a bonus.

    Args:
        bonus: "practical", "hoeffding" or "bernstein".
        delta, episodes: The failure probability and the T in the last two bonuses' logarithm.
            T defaults to the number of the episode about to begin.
    """

    bonus: str = "practical"
    delta: float = 0.05
    episodes: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("bonus", checks.choice, ("practical", "hoeffding", "bernstein"))
        self._check("delta", checks.fraction)
        if self.episodes is not None:
            self._check("episodes", checks.integer, 1, 10**18)

    def recipe(self) -> Recipe:
        return Recipe(cast(Backup, self.bonus), {"delta": self.delta, "episodes": self.episodes})


@dataclass(frozen=True)
class PSRL(Algorithm):
    """Posterior sampling: plan on one draw of the model.

    With no horizon its episodes are dynamic (Ouyang et al., 2017): it draws again once a cell's
    visits have doubled, or the draw has outlasted the one before.

    Args:
        prior_count: The total of the Dirichlet prior on a cell's transitions, spread evenly.
        reward_prior: Both parameters of the Beta prior on a cell's rescaled mean reward.
    """

    prior_count: float = 1.0
    reward_prior: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("prior_count", checks.number, 1e-6, 100)
        self._check("reward_prior", checks.number, 0.01, 1e9)

    def recipe(self) -> Recipe:
        return Recipe("psrl", {"prior_count": self.prior_count, "reward_prior": self.reward_prior})


@dataclass(frozen=True)
class RLSVI(Algorithm):
    """The empirical model plus Gaussian noise whose deviation is UCBVI's practical bonus."""

    def recipe(self) -> Recipe:
        return Recipe("rlsvi", {})


@dataclass(frozen=True)
class UCRL2(Algorithm):
    """Plan on the best model in a confidence set (Jaksch, Ortner and Auer, 2010).

    With no horizon it plans again once the cell about to be used has doubled its visits.

    Args:
        delta: The failure probability in the radii.
        reward_scale, transition_scale: Factors on the two radii. At 1, the theorem's, it explores
            for a very long time.
    """

    delta: float = 0.05
    reward_scale: float = 1.0
    transition_scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("delta", checks.fraction)
        self._check("reward_scale", checks.number, 0, 1e6)
        self._check("transition_scale", checks.number, 0, 1e6)

    def recipe(self) -> Recipe:
        scales: Settings = {
            "reward_scale": self.reward_scale,
            "transition_scale": self.transition_scale,
        }
        return Recipe("ucrl", {"delta": self.delta, **scales})


@dataclass(frozen=True)
class EQO(Algorithm):
    """The empirical model plus a bonus of `c / n` (Lee and Oh, 2025). The defaults are tuned.

    Args:
        scale, growth: Before episode `k`, `c` is the range of returns times the greater of
            `scale` and `growth * sqrt(k / (S * A))`.
    """

    scale: float = 0.003
    growth: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("scale", checks.number, 0, 1e6)
        self._check("growth", checks.number, 0, 1e6)

    def recipe(self) -> Recipe:
        return Recipe("eqo", {"scale": self.scale, "growth": self.growth})


@dataclass(frozen=True)
class KLearning(Algorithm):
    """A Boltzmann policy on soft values with a bonus (O'Donoghue, 2021). The defaults are tuned.

    Args:
        scale: A factor on the deviations, and so on both the bonus and the temperature.
        temperature: A factor on the temperature alone, which divides the bonus. With both at 1 it
            has the theorem's schedule, and explores for a very long time.
    """

    scale: float = 1e-4
    temperature: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("scale", checks.number, 1e-6, 1e3)
        self._check("temperature", checks.number, 1e-6, 1e3)

    def recipe(self) -> Recipe:
        return Recipe("k_learning", {"scale": self.scale, "temperature": self.temperature})


@dataclass(frozen=True)
class OptimisticQLearning(Algorithm):
    """Q-learning with Hoeffding's bonus (Jin et al., 2018). The defaults are tuned.

    Args:
        scale: The constant in the bonus. At 1 it explores for a very long time.
        rate_horizon: The `m` in the learning rate `(m + 1) / (m + n)`. None is the paper's, the
            horizon.
        delta, episodes: The failure probability and the run's length, in the bonus's logarithm.
            The length defaults to the number of the episode about to begin.
    """

    scale: float = 1e-5
    rate_horizon: float | None = None
    delta: float = 0.05
    episodes: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("scale", checks.number, 0, 1e6)
        if self.rate_horizon is not None:
            self._check("rate_horizon", checks.number, 0, 1e9)
        self._check("delta", checks.fraction)
        if self.episodes is not None:
            self._check("episodes", checks.integer, 1, 10**18)

    def recipe(self) -> Recipe:
        bonus: Settings = {"scale": self.scale, "delta": self.delta, "episodes": self.episodes}
        return Recipe("q_learning", {"rate_horizon": self.rate_horizon, **bonus})


@dataclass(frozen=True)
class QLearning(Algorithm):
    """Epsilon-greedy Q-learning (Watkins, 1989). The defaults are tuned.

    Args:
        epsilon: The chance, at each step, of an action drawn evenly from those allowed.
        learning_rate: A constant one, or None for `(H + 1) / (H + n)`.
        initial: Q at first, from 0 for the lowest return to 1 for the greatest.
    """

    epsilon: float = 0.001
    learning_rate: float | None = None
    initial: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("epsilon", checks.number, 0, 1)
        if self.learning_rate is not None:
            self._check("learning_rate", checks.number, 1e-9, 1)
        self._check("initial", checks.number, 0, 1)

    def recipe(self) -> Recipe:
        table: Settings = {"learning_rate": self.learning_rate, "initial": self.initial}
        return Recipe("q_learning", {"epsilon": self.epsilon, **table})


_WithPseudoOutcome = BayesUCBVI | IncrBayesUCBVI | OptimisticPSRL


def _check_prior(algorithm: _WithPseudoOutcome) -> None:
    algorithm._check("prior_count", checks.number, 1e-6, 1e9)
    if algorithm.pseudo_reward is not None:
        algorithm._check("pseudo_reward", checks.number, 0, 1e6)


def _check_reach(quantile: float, method: str | None, samples: int | None) -> None:
    tail = min(quantile, 1 - quantile)
    if method == "sample" and samples is not None and tail * samples < 0.1:
        raise InputError(
            f"{samples} samples cannot reach a quantile of {quantile}: "
            "take more samples, or use method='exact'"
        )
    if method == "fitted" and tail < _LEAST_FITTED_TAIL * 0.999:
        raise InputError(
            f"method='fitted' cannot reach a quantile of {quantile}, since its tables stop at a "
            f"tail of {_LEAST_FITTED_TAIL:g}: use method='exact'"
        )


def _quantile_settings(
    algorithm: _WithPseudoOutcome, quantile: float | None, samples: int | None
) -> Settings:
    return {
        "tail": _FIRST_TAIL if quantile is None else 1 - quantile,
        "rising": quantile is None,
        "samples": samples,
        "prior_count": algorithm.prior_count,
        "pseudo_reward": algorithm.pseudo_reward,
    }


ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    "bayes-ucbvi": BayesUCBVI,
    "paper": BayesUCBVI.paper,
    "theory": BayesUCBVI.theory,
    "incr-bayes-ucbvi": IncrBayesUCBVI,
    "incr-paper": IncrBayesUCBVI.paper,
    "ucbvi": UCBVI,
    "psrl": PSRL,
    "optimistic-psrl": OptimisticPSRL,
    "rlsvi": RLSVI,
    "ucrl2": UCRL2,
    "eqo": EQO,
    "k-learning": KLearning,
    "optimistic-q-learning": OptimisticQLearning,
    "q-learning": QLearning,
}
BUILT_IN = {kind.__name__: kind for kind in ALGORITHMS.values() if isinstance(kind, type)}


def check_takes_borrowed(algorithm: Algorithm) -> None:
    if algorithm.recipe()[0] not in _TAKE_BORROWED:
        raise InputError(
            f"{type(algorithm).__name__} cannot use borrowed outcomes, since its formula needs "
            "counts of real visits: use BayesUCBVI, IncrBayesUCBVI, OptimisticPSRL or Custom"
        )


def check_suits(algorithm: Algorithm, objective: Objective, forgets: bool) -> None:
    """Refuse an algorithm whose formula has no meaning in this kind of task."""
    backup, name = algorithm.recipe()[0], type(algorithm).__name__
    if objective.infinite and backup in _NEED_A_HORIZON:
        raise InputError(
            f"{name} scales its bonus by the steps left, so it needs a horizon: with none, "
            "use BayesUCBVI, PSRL or UCRL2"
        )
    if objective.infinite and backup == "q_learning":
        raise InputError(
            f"{name} keeps a table for each step, so it needs a horizon: with none, "
            "use BayesUCBVI, PSRL or UCRL2"
        )
    if forgets and backup == "q_learning":
        raise InputError(f"{name} plans on no counts, so forget would do nothing: leave it out")
    if forgets and backup == "incremental":
        raise InputError(f"{name} never redraws its weights, so it cannot forget: use BayesUCBVI")


def named(name: str, /, **settings: Any) -> Algorithm:
    """The algorithm with this name on the command line."""
    return _build(name, ALGORITHMS[checks.choice("algorithm", name, ALGORITHMS)], settings)


def _build(name: str, make: Callable[..., Algorithm], settings: Mapping[str, Any]) -> Algorithm:
    try:
        return make(**settings)
    except TypeError as error:
        cause = str(error).partition("() ")[2] or str(error)
        raise InputError(
            f"the algorithm {name} {cause.replace('keyword argument', 'setting')}"
        ) from None
