"""The tabular algorithms. Each names one of the engine's Bellman backups, and its settings."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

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
# The value that `BayesUCBVI.to_dict` leaves out, as that dictionary keys stored studies.
UNSTORED: dict[str, Any] = {"hope": "told"}
_FIRST_TAIL = 0.3
_LEAST_FITTED_TAIL = 1e-6


def _within(low: float, high: float) -> Callable[[str, Any], float]:
    return partial(checks.number, low=low, high=high)


def _one_of(*options: str) -> Callable[[str, Any], str]:
    return partial(checks.choice, options=options)


# A setting is annotated with its check, which `Algorithm` applies.
_SAMPLES = partial(checks.integer, low=1, high=limits.SAMPLES)
Probability = Annotated[float, checks.fraction]
Factor = Annotated[float, _within(0, 1e6)]
Episodes = Annotated[int | None, partial(checks.integer, low=1, high=10**18)]
PriorCount = Annotated[float, _within(1e-6, 1e9)]
PseudoReward = Annotated[float | None, _within(0, 1e6)]


@dataclass(frozen=True)
class Algorithm:
    """The base class of the tabular algorithms, which are frozen settings.

    Args:
        stage_dependent: True keeps counts for each step and False pools them. None follows the
            model, and pools where there is none.
    """

    _backup: ClassVar[str]
    _: KW_ONLY
    stage_dependent: Annotated[bool | None, checks.flag] = None

    def __post_init__(self) -> None:
        for name, hint in self._annotations().items():
            value = getattr(self, name)
            if value is not None or not isinstance(None, hint.__origin__):
                vars(self)[name] = hint.__metadata__[0](name, value)

    def _annotations(self) -> dict[str, Any]:
        """Return those of the built-in settings. A user's subclass may have others."""
        kinds = [kind for kind in type(self).__mro__ if kind.__module__ == __name__]
        hints = [hint for kind in kinds for hint in inspect.get_annotations(kind).items()]
        return {name: hint for name, hint in hints if hasattr(hint, "__metadata__")}

    def recipe(self) -> Recipe:
        """Return the name of the engine's backup, and its settings."""
        names = [name for name in self._annotations() if name != "stage_dependent"]
        return Recipe(self._backup, {name: getattr(self, name) for name in names})

    def to_dict(self) -> dict[str, Any]:
        """Return the class's name and the settings."""
        return {"name": type(self).__name__, **dataclasses.asdict(self)}

    def to_json(self) -> str:
        """Return `to_dict()` as JSON."""
        return json.dumps(self.to_dict())

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Algorithm":
        """Undo `to_dict`, for any built-in algorithm."""
        settings = dict(fields)
        name = checks.choice("the algorithm's name", settings.pop("name", None), BUILT_IN)
        return _build(name, BUILT_IN[name], (UNSTORED if name == "BayesUCBVI" else {}) | settings)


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

    quantile: Annotated[float | None, checks.fraction] = None
    samples: Annotated[int | None, _SAMPLES] = None
    prior_count: PriorCount = 0.25
    pseudo_reward: PseudoReward = None
    method: Annotated[str | None, _one_of("sample", "fitted", "exact")] = None
    delta: Annotated[float | None, checks.fraction] = None
    _: KW_ONLY
    hope: Annotated[str, _one_of("seen", "told")] = "seen"

    def __post_init__(self) -> None:
        super().__post_init__()
        # Without the rising quantile, an empirical prior would lock in.
        if (self.quantile, self.pseudo_reward, self.delta) != (None, None, None):
            vars(self)["hope"] = "told"
        vars(self)["method"] = self.method or ("fitted" if self.samples is None else "sample")
        if self.method == "sample":
            vars(self)["samples"] = self.samples or 64
        if self.quantile is not None:
            _check_reach(self.quantile, self.method, self.samples)
        if self.delta is not None and self.quantile is not None:
            raise InputError("delta sets the quantile, so give only one of the two")
        if self.delta is not None and self.method != "exact":
            raise InputError("the theorem's tail, near 1e-24, is out of reach: use method='exact'")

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
        settings = _quantile_settings(self, self.quantile)
        if self.hope == "seen":
            settings |= {"empirical_prior": True, "lazy": self.method == "fitted"}
        return Recipe(str(self.method), {**settings, "delta": self.delta})


@dataclass(frozen=True)
class IncrBayesUCBVI(Algorithm):
    """Bayes-UCBVI on `samples` tables of weights that grow with the data and are never redrawn.

    The settings mean what they do for `BayesUCBVI`, and default to the paper's.
    """

    quantile: Probability = 0.85
    samples: Annotated[int, _SAMPLES] = 64
    prior_count: PriorCount = 1.0
    pseudo_reward: PseudoReward = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_reach(self.quantile, "sample", self.samples)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return the published experiment's settings."""
        return cls(**{**_PAPER, **changes})

    def recipe(self) -> Recipe:
        return Recipe("incremental", _quantile_settings(self, self.quantile))


@dataclass(frozen=True)
class OptimisticPSRL(Algorithm):
    """The largest of a few draws from Bayes-UCBVI's posterior (Tiapkin et al., 2022)."""

    samples: Annotated[int, _SAMPLES] = 8
    prior_count: PriorCount = 1.0
    pseudo_reward: PseudoReward = 1.0

    def recipe(self) -> Recipe:
        return Recipe("sample", _quantile_settings(self, 1))


@dataclass(frozen=True)
class UCBVI(Algorithm):
    """Plan on the empirical model plus a bonus (Azar, Osband and Munos, 2017).

    Args:
        bonus: "practical", "hoeffding" or "bernstein".
        delta, episodes: The failure probability and the T in the last two bonuses' logarithm.
            T defaults to the number of the episode about to begin.
    """

    bonus: Annotated[str, _one_of("practical", "hoeffding", "bernstein")] = "practical"
    delta: Probability = 0.05
    episodes: Episodes = None

    def recipe(self) -> Recipe:
        return Recipe(self.bonus, {"delta": self.delta, "episodes": self.episodes})


@dataclass(frozen=True)
class PSRL(Algorithm):
    """Posterior sampling: plan on one draw of the model (Osband, Russo and Van Roy, 2013).

    With an infinite horizon its episodes are dynamic (Ouyang et al., 2017): it draws again once a
    pair's visits have doubled, or the draw has outlasted the one before.

    Args:
        prior_count: The total of the Dirichlet prior on a pair's transitions, spread evenly.
        reward_prior: Both parameters of the Beta prior on a pair's rescaled mean reward.
    """

    _backup = "psrl"
    prior_count: Annotated[float, _within(1e-6, 100)] = 1.0
    reward_prior: Annotated[float, _within(0.01, 1e9)] = 1.0


@dataclass(frozen=True)
class RLSVI(Algorithm):
    """Plan on the empirical model plus Gaussian noise the size of UCBVI's practical bonus."""

    _backup = "rlsvi"


@dataclass(frozen=True)
class UCRL2(Algorithm):
    """Plan on the best model in a confidence set (Jaksch, Ortner and Auer, 2010).

    With an infinite horizon it plans again once the pair about to be used has doubled its visits.

    Args:
        delta: The failure probability in the radii.
        reward_scale, transition_scale: Factors on the two radii. At 1, the theorem's, it explores
            for a very long time.
    """

    _backup = "ucrl"
    delta: Probability = 0.05
    reward_scale: Factor = 1.0
    transition_scale: Factor = 1.0


@dataclass(frozen=True)
class EQO(Algorithm):
    """The empirical model plus a bonus of `c / n` (Lee and Oh, 2025). The defaults are tuned.

    Args:
        scale, growth: Before episode `k`, `c` is the range of returns times the greater of
            `scale` and `growth * sqrt(k / (S * A))`.
    """

    _backup = "eqo"
    scale: Factor = 0.003
    growth: Factor = 0.0


@dataclass(frozen=True)
class KLearning(Algorithm):
    """A Boltzmann policy on soft values with a bonus (O'Donoghue, 2021). The defaults are tuned.

    Args:
        scale: A factor on the deviations, and so on both the bonus and the temperature.
        temperature: A factor on the temperature alone, which divides the bonus. With both at 1 it
            has the theorem's schedule, and explores for a very long time.
    """

    _backup = "k_learning"
    scale: Annotated[float, _within(1e-6, 1e3)] = 1e-4
    temperature: Annotated[float, _within(1e-6, 1e3)] = 0.01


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

    _backup = "q_learning"
    scale: Factor = 1e-5
    rate_horizon: Annotated[float | None, _within(0, 1e9)] = None
    delta: Probability = 0.05
    episodes: Episodes = None


@dataclass(frozen=True)
class QLearning(Algorithm):
    """Epsilon-greedy Q-learning (Watkins, 1989). The defaults are tuned.

    Args:
        epsilon: The chance, at each step, of an action drawn evenly from those allowed.
        learning_rate: A constant one, or None for `(H + 1) / (H + n)`.
        initial: Q at first, from 0 for the lowest return to 1 for the greatest.
    """

    _backup = "q_learning"
    epsilon: Annotated[float, _within(0, 1)] = 0.001
    learning_rate: Annotated[float | None, _within(1e-9, 1)] = None
    initial: Annotated[float, _within(0, 1)] = 1.0


def _check_reach(quantile: float, method: str | None, samples: int | None) -> None:
    tail = min(quantile, 1 - quantile)
    if method == "sample" and samples is not None and tail * samples < 0.1:
        raise InputError(f"{samples} samples cannot reach a quantile of {quantile}: take more")
    if method == "fitted" and tail < _LEAST_FITTED_TAIL * 0.999:
        raise InputError(f"method='fitted' cannot reach a quantile of {quantile}: use 'exact'")


def _quantile_settings(algorithm: Any, quantile: float | None) -> dict[str, Any]:
    return {
        "tail": _FIRST_TAIL if quantile is None else 1 - quantile,
        "rising": quantile is None,
        "samples": algorithm.samples,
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
            f"{type(algorithm).__name__} cannot borrow pseudo-counts, since its formula needs "
            "counts of real visits: use BayesUCBVI, IncrBayesUCBVI, OptimisticPSRL or Custom"
        )


def check_suits(algorithm: Algorithm, objective: Objective, forgets: bool) -> None:
    """Refuse an algorithm whose formula has no meaning in this kind of task."""
    backup, name = algorithm.recipe()[0], type(algorithm).__name__
    if objective.infinite and backup in _NEED_A_HORIZON:
        raise InputError(f"{name} needs a horizon: with none, use BayesUCBVI, PSRL or UCRL2")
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
        cause = str(error).rpartition("() ")[2].replace("keyword argument", "setting")
        raise InputError(f"the algorithm {name} {cause}") from None
