"""The arguments of `compare`, checked and crossed into one trial for each model and algorithm."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar, cast

from bayes_ucbvi.agents.algorithms import check_suits
from bayes_ucbvi.agents.experiment import Default
from bayes_ucbvi.agents.task import checked_half_life
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.core.problem import checked_reward_range
from bayes_ucbvi.core.simulators import checked_on_failure, is_factory
from bayes_ucbvi.models.errors import NoHorizonError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study import simulators
from bayes_ucbvi.study.learners import OBJECTIVE, LearnerAdapter, TabularLearner, learner_for
from bayes_ucbvi.study.simulators import SimulatorSource
from bayes_ucbvi.study.store import Entry
from bayes_ucbvi.study.trials import ModelTrial, SimulatorTrial, StudyTrial

T = TypeVar("T")
ByModel: TypeAlias = T | Mapping[str, T]
"""One value for every model, or one for each model's name."""
ModelOrSimulator: TypeAlias = MDP | SimulatorSource

EPISODES, STEPS = Default(1000), Default(10_000)
MAX_SEEDS = 1_000_000
# Each episode's regret and return, twice: the results, and the arrays made from them.
_BYTES_AN_EPISODE = 32
_BYTES_A_RUN = 1000
_A_TASK = "an MDP, the name of one, a Gymnasium id, or a function that makes an environment"
_TABULAR_REWARD_RANGE = 0.0, 1.0  # what `Agent.for_env` takes unless it is told


def cross(
    models: Mapping[str, Any],
    algorithms: Mapping[str, Any],
    episodes: ByModel[int],
    seeds: ByModel[int | Iterable[int]],
    steps: ByModel[int] = STEPS,
    **keywords: Any,
) -> list[tuple[Entry, StudyTrial]]:
    """Return an entry and its trial for each model and algorithm. The rest is as for `compare`."""
    for name, given in _named("models", models).items():
        if not (isinstance(given, MDP | SimulatorSource | str) or is_factory(given)):
            raise InputError(f"models[{name!r}] must be {_A_TASK}, not {given!r}")
    learners = {
        name: given if isinstance(given, StudyTrial) else learner_for(name, given)
        for name, given in _named("algorithms", algorithms).items()
    }
    objective = {name: keywords.pop(name, None) for name in OBJECTIVE}
    tasks = _tasks(models, objective, learners.values())
    lengths = _lengths(tasks, "episode", episodes) | _lengths(tasks, "step", steps)
    seed_lists, told = _by_model("seeds", seeds, models, _seeds), _keywords(keywords, models)
    size = sum(len(seed_lists[m]) * (_BYTES_A_RUN + _BYTES_AN_EPISODE * lengths[m]) for m in models)
    limits.require_memory("the study", size * len(algorithms))

    design = []
    for model, task in tasks.items():
        fingerprint = task.fingerprint() if isinstance(task, MDP) else task.fingerprint
        for name, learner in learners.items():
            with concerning(f"{name} on {model}"):
                if isinstance(learner, StudyTrial):
                    trial = replace(cast(Any, learner), model=model, episodes=lengths[model])
                else:
                    trial = _trial(task, learner, lengths[model], **told[model])
                key, settings = trial.key(fingerprint), trial.settings()
            entry = Entry(model, name, trial.episodes, seed_lists[model], key, settings)
            design.append((entry, trial))
    return design


def _trial(
    task: ModelOrSimulator,
    learner: LearnerAdapter,
    length: int,
    known_rewards: bool = False,
    on_failure: Any = "raise",
    **told: Any,
) -> StudyTrial:
    for name in learner.keywords.keys() & OBJECTIVE:
        if (own := learner.keywords[name]) not in (None, getattr(task.objective, name)):
            raise InputError(
                f"its {name} is {own!r}, but the task's is {getattr(task.objective, name)!r}: "
                f"give {name} to compare, so that all play the same task"
            )
    learner = learner.told(told)
    if isinstance(task, MDP) and isinstance(learner, TabularLearner):
        check_suits(learner.algorithm, task.objective, "forget" in told)
        bound, forget = told.get("max_return"), told.get("forget")
        return ModelTrial(task, learner.algorithm, length, known_rewards, bound, forget)
    if known_rewards:
        raise InputError("only a tabular algorithm on a model can be given known_rewards")
    if isinstance(task, MDP):
        source = SimulatorSource("model", task.to_gymnasium, task.objective)
        trial = SimulatorTrial(source, task, learner, length)
    else:
        if not isinstance(on_failure, str):
            learner = _with_penalty(learner, on_failure)
        trial = SimulatorTrial(task, None, learner, length, on_failure)
    trial.check()
    return trial


def _with_penalty(learner: LearnerAdapter, penalty: float) -> LearnerAdapter:
    """Return the learner with a reward range that holds the penalty of a failed episode."""
    told = dict(learner.keywords)
    if told.get("terminates") is False:
        raise InputError("a penalised failure ends its episode, so terminates cannot be False")
    if "reward_range" in told or isinstance(learner, TabularLearner):
        low, high = checked_reward_range(told.get("reward_range", _TABULAR_REWARD_RANGE))
        told["reward_range"] = min(low, penalty), max(high, penalty)
    return replace(learner, keywords=told)


def _tasks(
    models: Mapping[str, Any], objective: Mapping[str, Any], learners: Iterable[Any]
) -> dict[str, ModelOrSimulator]:
    """Load each model with its objective.

    A keyword with one value is for the simulators, or for the models if there are only those, and
    for any that has no horizon without it. One that an advisor's partial gives is for simulators.
    """
    named = _keywords({k: v for k, v in objective.items() if isinstance(v, Mapping)}, models)
    every = _keywords(objective, models)
    own = (learner.keywords for learner in learners if isinstance(learner, LearnerAdapter))
    fixed = {k: v for keywords in own for k, v in keywords.items() if k in OBJECTIVE}
    found, tasks = {}, {}
    for name, given in models.items():
        with concerning(f"the model {name!r}"):
            found[name] = simulators.resolve(given)
    played = {name for name in models if isinstance(found[name], SimulatorSource)}
    for name, given in found.items():
        keywords = fixed | every[name] if name in played else named[name] if played else every[name]
        with concerning(f"the model {name!r}"):
            try:
                tasks[name] = simulators.load(given, **keywords)
            except NoHorizonError:
                tasks[name] = simulators.load(given, **fixed | every[name])
    return tasks


def _keywords(values: Mapping[str, Any], models: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return, for each model, those of the keywords that are not None, checked."""
    found: dict[str, dict[str, Any]] = {model: {} for model in models}
    for name, given in values.items():
        for model, value in _by_model(name, given, models, lambda same: same, None).items():
            if value is not None:
                found[model][name] = _CHECKS[name](value) if name in _CHECKS else value
    return found


def _named(what: str, items: Any) -> Mapping[str, Any]:
    if not isinstance(items, Mapping) or not items:
        raise InputError(f"{what} must be a dictionary of one or more by name, not {items!r}")
    if others := [name for name in items if not isinstance(name, str)]:
        raise InputError(f"the names of {what} must be text, not {others[0]!r}")
    return items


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


def _lengths(tasks: Mapping[str, ModelOrSimulator], unit: str, value: Any) -> dict[str, int]:
    """Return the length of a run on each model whose runs are counted in this unit."""
    counted = [name for name, task in tasks.items() if task.objective.unit == unit]
    if not counted and not isinstance(value, Default) and value != {}:
        which, other = ("no", "steps") if unit == "episode" else ("every", "episodes")
        raise InputError(f"{unit}s is given, but {which} model has a horizon: give {other}")
    return _by_model(
        f"{unit}s", value, counted, lambda n: checks.integer(f"{unit}s", n, 1, limits.EPISODES)
    )


def _seeds(value: Any) -> tuple[int, ...]:
    if not isinstance(value, Iterable) or isinstance(value, str):
        return tuple(range(checks.integer("seeds", value, 1, MAX_SEEDS)))
    seeds = tuple(map(checks.seed, islice(value, MAX_SEEDS + 1)))
    checks.integer("the number of seeds", len(seeds), 1, MAX_SEEDS)
    if len(set(seeds)) < len(seeds):
        raise InputError("seeds must not repeat: equal runs would make the intervals too narrow")
    return seeds


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "known_rewards": partial(checks.flag, "known_rewards"),
    "terminates": partial(checks.flag, "terminates"),
    "max_return": partial(checks.number, "max_return"),
    "forget": checked_half_life,
    "reward_range": checked_reward_range,
    "on_failure": checked_on_failure,
}
KEYWORDS = (*_CHECKS, *OBJECTIVE, "baseline", "allowed", "grid")
"""The arguments of `compare` that describe the task to its learners."""
