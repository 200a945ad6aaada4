"""The arguments of `compare`, checked and crossed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import Algorithm, check_suits
from bayes_ucbvi.agents.experiment import Default
from bayes_ucbvi.agents.task import checked_half_life
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.store import Entry
from bayes_ucbvi.study.trial import Trial

T = TypeVar("T")
ByModel: TypeAlias = T | Mapping[str, T]
"""One value for every model, or one for each model's name."""

EPISODES, STEPS = Default(1000), Default(10_000)
MOST_SEEDS = 1_000_000
# Each episode's regret and return, twice: the results, and the arrays made from them.
_BYTES_AN_EPISODE = 32
_BYTES_A_RUN = 1000


def cross(
    models: Mapping[str, MDP | str],
    algorithms: Mapping[str, Algorithm],
    episodes: ByModel[int],
    seeds: ByModel[int | Iterable[int]],
    known_rewards: ByModel[bool],
    max_return: ByModel[float | None],
    steps: ByModel[int] = STEPS,
    forget: ByModel[float | None] = None,
) -> list[tuple[Entry, Trial]]:
    """One entry, and the trial behind it, for each model and algorithm."""
    _check_named("models", models, (MDP, str), "an MDP or the name of one")
    _check_named("algorithms", algorithms, (Algorithm,), "an algorithm, such as PSRL()")
    mdps = {name: envs.load(it) if isinstance(it, str) else it for name, it in models.items()}
    lengths = _lengths(mdps, "episode", episodes) | _lengths(mdps, "step", steps)
    half_lives = _by_model("forget", forget, models, checked_half_life, default=None)
    seed_lists = _by_model("seeds", seeds, models, _seeds)
    known = _by_model("known_rewards", known_rewards, models, _known_rewards, default=False)
    bounds = _by_model("max_return", max_return, models, _max_return, default=None)
    size = sum(len(seed_lists[m]) * (_BYTES_A_RUN + _BYTES_AN_EPISODE * lengths[m]) for m in models)
    limits.require_memory("the study", size * len(algorithms))

    design = []
    for model, mdp in mdps.items():
        fingerprint = mdp.fingerprint()
        for name, algorithm in algorithms.items():
            with concerning(f"{name} on {model}"):
                check_suits(algorithm, mdp.objective, half_lives[model] is not None)
            trial = Trial(
                mdp, algorithm, lengths[model], known[model], bounds[model], half_lives[model]
            )
            settings = {
                "algorithm": algorithm.to_dict(),
                **mdp.objective.to_record(),
                "known_rewards": trial.known_rewards,
                "max_return": trial.max_return,
                **({} if trial.forget is None else {"forget": trial.forget}),
            }
            key = trial.key(fingerprint)
            entry = Entry(model, name, trial.episodes, seed_lists[model], key, settings)
            design.append((entry, trial))
    return design


def _check_named(what: str, items: Any, types: tuple[type, ...], expected: str) -> None:
    if not isinstance(items, Mapping) or not items:
        raise InputError(f"{what} must be a dictionary of one or more by name, not {items!r}")
    for name, item in items.items():
        if not isinstance(name, str):
            raise InputError(f"the names of {what} must be text, not {name!r}")
        if not isinstance(item, types):
            raise InputError(f"{what}[{name!r}] must be {expected}, not {item!r}")


def _by_model(
    what: str, value: Any, models: Collection[str], check: Callable[[Any], T], default: Any = ...
) -> dict[str, T]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(models, check(value))
    for name in value:
        checks.choice(f"a name in {what}", name, models)
    if default is ... and (missing := [name for name in models if name not in value]):
        raise InputError(f"{what} has no entry for the model {missing[0]!r}")
    return {name: check(value.get(name, default)) for name in models}


def _lengths(mdps: Mapping[str, MDP], unit: str, value: Any) -> dict[str, int]:
    """For the models whose runs are counted in this unit."""
    counted = [name for name, mdp in mdps.items() if mdp.objective.unit == unit]
    if not counted and not isinstance(value, Default) and value != {}:
        which, other = ("no", "steps") if unit == "episode" else ("every", "episodes")
        raise InputError(f"{unit}s is given, but {which} model has a horizon: give {other}")
    return _by_model(
        f"{unit}s", value, counted, lambda n: checks.integer(f"{unit}s", n, 1, limits.EPISODES)
    )


def _seeds(value: Any) -> tuple[int, ...]:
    if not isinstance(value, Iterable) or isinstance(value, str):
        return tuple(range(checks.integer("seeds", value, 1, MOST_SEEDS)))
    seeds = tuple(map(checks.seed, islice(value, MOST_SEEDS + 1)))
    checks.integer("the number of seeds", len(seeds), 1, MOST_SEEDS)
    if len(set(seeds)) < len(seeds):
        raise InputError("seeds must not repeat: equal runs would make the intervals too narrow")
    return seeds


def _known_rewards(value: Any) -> bool:
    return checks.flag("known_rewards", value)


def _max_return(value: Any) -> float | None:
    return None if value is None else checks.number("max_return", value)
