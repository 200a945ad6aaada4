"""The tabular algorithms. Each names one of the engine's Bellman backups, and its settings."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective


class Recipe(NamedTuple):
    """A backup and its settings, as in `cpp/engine/recipe.hpp`. Its JSON keys stored studies."""

    backup: str
    settings: dict[str, Any]


_TAKE_PSEUDO_COUNTS = "sample", "incremental", "fitted", "exact", "custom"
_NEED_A_HORIZON = "practical", "hoeffding", "bernstein", "rlsvi", "eqo", "k_learning", "q_learning"
_PAPER: dict[str, Any] = {"quantile": 0.85, "samples": 64, "prior_count": 1, "pseudo_reward": 1}
# The value that `BayesUCBVI.to_dict` leaves out.
UNSTORED: dict[str, Any] = {"hope": "told"}
_FIRST_TAIL = 0.3
_LEAST_FITTED_TAIL = 1e-6


@dataclass(frozen=True)
class Algorithm:
    """The base class of the tabular algorithms, which are frozen settings.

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

    def _settings(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def recipe(self) -> Recipe:
        """Return the name of the engine's backup, and its settings."""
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
    """Plan on an upper quantile of each state-action pair's Dirichlet posterior.

    This is Bayes-UCBVI (Tiapkin et al., 2022). The optimistic prior is one pseudo-outcome.

    Args:
        quantile: A fixed level for every pair. By default it is 0.7, and rises as the pair's
            share of its state's visits falls.
        samples: Posterior draws for the "sample" method, 64 by default.
        prior_count: The pseudo-outcome's count.
        pseudo_reward: The pseudo-outcome's target, from 0 for the lowest return to 1 for the
            greatest, or beyond. By default it is the best outcome that `hope` allows.
        method: How the quantile is taken: "sample", "fitted" or "exact". By default "fitted",
            or "sample" where `samples` is given.
        delta: Use the regret theorem's levels, for this probability of failure. See `theory`.
        hope: With "seen", the optimistic prior is empirical: it follows the rewards and the values
            seen. With "told", it pays the greatest reward and leads to the best state. It is
            "told" wherever `quantile`, `pseudo_reward` or `delta` is given.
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
        # Without the rising quantile, an empirical prior would lock in.
        if (self.quantile, self.pseudo_reward, self.delta) != (None, None, None):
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

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        if self.hope == "told":
            del fields["hope"]
        return fields

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return the published experiment's settings."""
        return cls(**{**_PAPER, "method": "sample", **changes})

    @classmethod
    def theory(cls, episodes: int, delta: float = 0.05, **changes: Any) -> Self:
        """Return the regret theorem's settings. They explore for a very long time."""
        episodes = checks.integer("episodes", episodes, 1, 10**18)
        prior_count = math.ceil(698.361 + math.log(episodes) / math.log(17 / 16))
        settings = {"prior_count": prior_count, "pseudo_reward": 2, "stage_dependent": True}
        return cls(delta=delta, **{**settings, "method": "exact", **changes})

    def recipe(self) -> Recipe:
        settings = _quantile_settings(self, self.quantile, self.samples)
        if self.hope == "seen":
            settings["empirical_prior"] = True
        return Recipe(str(self.method), {**settings, "delta": self.delta})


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
        """Return the published experiment's settings."""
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
    """Plan on the empirical model plus a bonus (Azar, Osband and Munos, 2017).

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
        return Recipe(self.bonus, self._settings("delta", "episodes"))


@dataclass(frozen=True)
class PSRL(Algorithm):
    """Posterior sampling: plan on one draw of the model (Osband, Russo and Van Roy, 2013).

    With an infinite horizon its episodes are dynamic (Ouyang et al., 2017): it draws again once a
    pair's visits have doubled, or the draw has outlasted the one before.

    Args:
        prior_count: The total of the Dirichlet prior on a pair's transitions, spread evenly.
        reward_prior: Both parameters of the Beta prior on a pair's rescaled mean reward.
    """

    prior_count: float = 1.0
    reward_prior: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("prior_count", checks.number, 1e-6, 100)
        self._check("reward_prior", checks.number, 0.01, 1e9)

    def recipe(self) -> Recipe:
        return Recipe("psrl", self._settings("prior_count", "reward_prior"))


@dataclass(frozen=True)
class RLSVI(Algorithm):
    """Plan on the empirical model plus Gaussian noise the size of UCBVI's practical bonus."""

    def recipe(self) -> Recipe:
        return Recipe("rlsvi", {})


@dataclass(frozen=True)
class UCRL2(Algorithm):
    """Plan on the best model in a confidence set (Jaksch, Ortner and Auer, 2010).

    With an infinite horizon it plans again once the pair about to be used has doubled its visits.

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
        return Recipe("ucrl", self._settings("delta", "reward_scale", "transition_scale"))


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
        return Recipe("eqo", self._settings("scale", "growth"))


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
        return Recipe("k_learning", self._settings("scale", "temperature"))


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
        return Recipe("q_learning", self._settings("rate_horizon", "scale", "delta", "episodes"))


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
        return Recipe("q_learning", self._settings("epsilon", "learning_rate", "initial"))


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
) -> dict[str, Any]:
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


def check_takes_pseudo_counts(algorithm: Algorithm) -> None:
    if algorithm.recipe()[0] not in _TAKE_PSEUDO_COUNTS:
        raise InputError(
            f"{type(algorithm).__name__} cannot use borrowed outcomes, since its formula needs "
            "counts of real visits: use BayesUCBVI, IncrBayesUCBVI, OptimisticPSRL or Custom"
        )


def check_suits(algorithm: Algorithm, objective: Objective, forgets: bool) -> None:
    """Refuse an algorithm whose formula has no meaning in this kind of task."""
    backup, name = algorithm.recipe()[0], type(algorithm).__name__
    if objective.infinite and backup in _NEED_A_HORIZON:
        cause = (
            "keeps a table for each step"
            if backup == "q_learning"
            else "scales its bonus by the steps left"
        )
        raise InputError(
            f"{name} {cause}, so it needs a horizon: with none, use BayesUCBVI, PSRL or UCRL2"
        )
    if forgets and backup == "q_learning":
        raise InputError(f"{name} plans on no counts, so forget would do nothing: leave it out")
    if forgets and backup == "incremental":
        raise InputError(f"{name} never redraws its weights, so it cannot forget: use BayesUCBVI")


def named(name: str, /, **settings: Any) -> Algorithm:
    """Return the algorithm with this name on the command line."""
    return _build(name, ALGORITHMS[checks.choice("algorithm", name, ALGORITHMS)], settings)


def _build(name: str, make: Callable[..., Algorithm], settings: Mapping[str, Any]) -> Algorithm:
    try:
        return make(**settings)
    except TypeError as error:
        cause = str(error).partition("() ")[2] or str(error)
        raise InputError(
            f"the algorithm {name} {cause.replace('keyword argument', 'setting')}"
        ) from None
