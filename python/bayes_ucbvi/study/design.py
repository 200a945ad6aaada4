"""The arguments of `compare`, checked and crossed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study.store import Entry
from bayes_ucbvi.study.trial import Trial

T = TypeVar("T")
ByModel: TypeAlias = T | Mapping[str, T]
"""One value for every model, or one for each model's name."""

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
) -> list[tuple[Entry, Trial]]:
    """One entry, and the trial behind it, for each model and algorithm."""
    _check_named("models", models, (MDP, str), "an MDP or the name of one")
    _check_named("algorithms", algorithms, (Algorithm,), "an algorithm, such as PSRL()")
    lengths = _by_model("episodes", episodes, models, _episodes)
    seed_lists = _by_model("seeds", seeds, models, _seeds)
    known = _by_model("known_rewards", known_rewards, models, _known_rewards, default=False)
    bounds = _by_model("max_return", max_return, models, _max_return, default=None)
    size = sum(len(seed_lists[m]) * (_BYTES_A_RUN + _BYTES_AN_EPISODE * lengths[m]) for m in models)
    limits.require_memory("the study", size * len(algorithms))

    design = []
    for model, source in models.items():
        mdp = envs.load(source) if isinstance(source, str) else source
        fingerprint = mdp.fingerprint()
        for name, algorithm in algorithms.items():
            trial = Trial(mdp, algorithm, lengths[model], known[model], bounds[model])
            settings = {
                "algorithm": algorithm.to_dict(),
                "horizon": mdp.horizon,
                "known_rewards": trial.known_rewards,
                "max_return": trial.max_return,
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


def _episodes(value: Any) -> int:
    return checks.integer("episodes", value, 1, limits.EPISODES)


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
