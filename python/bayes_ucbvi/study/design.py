"""The arguments of `compare`, checked and crossed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from bayes_ucbvi.agents.algorithms import check_suits
from bayes_ucbvi.agents.experiment import Default
from bayes_ucbvi.agents.task import checked_half_life
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.models.errors import NoHorizonError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study import simulators
from bayes_ucbvi.study.learners import OBJECTIVE, Learner, Tabular, learner_for
from bayes_ucbvi.study.simulated import SimulatedTrial
from bayes_ucbvi.study.simulators import Simulator
from bayes_ucbvi.study.store import Entry
from bayes_ucbvi.study.trial import Trial

T = TypeVar("T")
ByModel: TypeAlias = T | Mapping[str, T]
"""One value for every model, or one for each model's name."""
World: TypeAlias = MDP | Simulator
AnyTrial: TypeAlias = Trial | SimulatedTrial

EPISODES, STEPS = Default(1000), Default(10_000)
MOST_SEEDS = 1_000_000
# Each episode's regret and return, twice: the results, and the arrays made from them.
_BYTES_AN_EPISODE = 32
_BYTES_A_RUN = 1000
_A_WORLD = "an MDP, the name of one, a Gymnasium id, or a function that makes an environment"
_AN_ALGORITHM = "an algorithm, such as PSRL(), deep.DoubleDQN() or Advisor.for_env"


def cross(
    models: Mapping[str, Any],
    algorithms: Mapping[str, Any],
    episodes: ByModel[int],
    seeds: ByModel[int | Iterable[int]],
    known_rewards: ByModel[bool],
    max_return: ByModel[float | None],
    steps: ByModel[int] = STEPS,
    forget: ByModel[float | None] = None,
    objective: Mapping[str, Any] | None = None,
    hints: Mapping[str, Any] | None = None,
) -> list[tuple[Entry, AnyTrial]]:
    """One entry, and the trial behind it, for each model and algorithm.

    `objective` and `hints` hold the keywords of `for_env` that have no argument here.
    """
    _check_named("models", models, _is_world, _A_WORLD)
    _check_named("algorithms", algorithms, learner_for, _AN_ALGORITHM)
    learners = {name: it for name in algorithms if (it := learner_for(algorithms[name]))}
    worlds = _worlds(models, objective or {}, learners.values())
    lengths = _lengths(worlds, "episode", episodes) | _lengths(worlds, "step", steps)
    seed_lists = _by_model("seeds", seeds, models, _seeds)
    known = _by_model("known_rewards", known_rewards, models, _known_rewards, default=False)
    told = _keywords({"max_return": max_return, "forget": forget, **(hints or {})}, models)
    size = sum(len(seed_lists[m]) * (_BYTES_A_RUN + _BYTES_AN_EPISODE * lengths[m]) for m in models)
    limits.require_memory("the study", size * len(algorithms))

    design = []
    for model, world in worlds.items():
        fingerprint = world.fingerprint() if isinstance(world, MDP) else world.fingerprint
        for name, learner in learners.items():
            with concerning(f"{name} on {model}"):
                trial = _trial(world, learner, lengths[model], known[model], told[model])
                settings = trial.settings()
                if isinstance(trial, SimulatedTrial):
                    trial.check()
                    key = trial.key(fingerprint, settings)
                else:
                    key = trial.key(fingerprint)
            entry = Entry(model, name, trial.episodes, seed_lists[model], key, settings)
            design.append((entry, trial))
    return design


def _trial(
    world: World, learner: Learner, length: int, known_rewards: bool, told: Mapping[str, Any]
) -> AnyTrial:
    for name in learner.keywords.keys() & OBJECTIVE:
        if (own := learner.keywords[name]) not in (None, getattr(world.objective, name)):
            raise InputError(
                f"its {name} is {own!r}, but the task's is {getattr(world.objective, name)!r}: "
                f"give {name} to compare, so that all play the same task"
            )
    learner = learner.told(told)
    if isinstance(world, MDP) and isinstance(learner, Tabular):
        check_suits(learner.algorithm, world.objective, "forget" in told)
        bound, forget = told.get("max_return"), told.get("forget")
        return Trial(world, learner.algorithm, length, known_rewards, bound, forget)
    if known_rewards:
        raise InputError("only a tabular algorithm on a model can be given known_rewards")
    if isinstance(world, MDP):
        return SimulatedTrial(Simulator.of_model(world), world, learner, length)
    return SimulatedTrial(world, None, learner, length)


def _worlds(
    models: Mapping[str, Any], objective: Mapping[str, Any], learners: Iterable[Learner]
) -> dict[str, World]:
    """A keyword with one value is for the simulators, or for the models if there are only those,
    and for any that has no horizon without it. One that only an advisor's partial gives is for the
    simulators too.
    """
    named = _keywords({k: v for k, v in objective.items() if isinstance(v, Mapping)}, models)
    every = _keywords(objective, models)
    fixed = {k: v for it in learners for k, v in it.keywords.items() if k in OBJECTIVE}
    matters = fixed or any(every.values())
    played = {name for name in models if matters and simulators.is_simulator(models[name])}
    worlds = {}
    for name, given in models.items():
        keywords = fixed | every[name] if name in played else named[name] if played else every[name]
        with concerning(f"the model {name!r}"):
            try:
                worlds[name] = simulators.load(given, **keywords)
            except NoHorizonError:
                worlds[name] = simulators.load(given, **fixed | every[name])
    return worlds


def _keywords(values: Mapping[str, Any], models: Collection[str]) -> dict[str, dict[str, Any]]:
    """For each model, those of the keywords that are not None."""
    found = {
        name: _by_model(name, value, models, _CHECKS.get(name, lambda same: same), default=None)
        for name, value in values.items()
    }
    return {m: {k: each[m] for k, each in found.items() if each[m] is not None} for m in models}


def _is_world(given: Any) -> bool:
    is_env = hasattr(given, "step") and not isinstance(given, type)
    return isinstance(given, MDP | Simulator | str) or (callable(given) and not is_env)


def _check_named(what: str, items: Any, suits: Callable[[Any], object], expected: str) -> None:
    if not isinstance(items, Mapping) or not items:
        raise InputError(f"{what} must be a dictionary of one or more by name, not {items!r}")
    for name, item in items.items():
        if not isinstance(name, str):
            raise InputError(f"the names of {what} must be text, not {name!r}")
        if not suits(item):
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


def _lengths(worlds: Mapping[str, World], unit: str, value: Any) -> dict[str, int]:
    """For the models whose runs are counted in this unit."""
    counted = [name for name, world in worlds.items() if world.objective.unit == unit]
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


def _reward_range(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    ends = checks.floats("reward_range", value)
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError(f"reward_range must be a pair (lowest, greatest), not {value!r}")
    return float(ends[0]), float(ends[1])


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "max_return": _max_return,
    "forget": checked_half_life,
    "reward_range": _reward_range,
    "terminates": lambda value: None if value is None else checks.flag("terminates", value),
}
