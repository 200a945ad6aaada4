"""A model from the transition table `P` of a Gymnasium environment."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.models.data import Grid, ModelData
from bayes_ucbvi.models.errors import NoHorizonError, NoModelError
from bayes_ucbvi.models.gym_env import ModelEnv
from bayes_ucbvi.models.options import Start

Env = gymnasium.Env[Any, Any]

# These watch an environment or limit its time, and leave its table true.
_WATCHERS = (
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
_TRIAL_RESETS = 64


class UnknownIdError(InputError):
    """Gymnasium cannot make an environment of this id."""


def read_table(env: str | Env, horizon: Steps | None, initial_state: Start | None) -> ModelData:
    """Return the model of an environment or an id, unless its table may not be the truth."""
    if isinstance(env, str):
        with make(env) as made:
            return read_table(made, horizon, initial_state)
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"env must be a Gymnasium environment or its id, not {env!r}")
    base: Any = env.unwrapped
    name = base.spec.id if base.spec else type(base).__name__
    if flaw := _flaw(env):
        cure = "use Agent.learn on it instead"
        if isinstance(env.observation_space, gymnasium.spaces.Box):
            cure = f"use `bayes-ucbvi learn {name}` or bu.Advisor.for_env, or bu.deep for images"
        raise NoModelError(f"{name} {flaw}, so it has no exact model: {cure}")
    if isinstance(base, ModelEnv):
        horizon = min([base.mdp.horizon, *_time_limits(env)]) if horizon is None else horizon
        return base.mdp.with_options(horizon, initial_state)
    if horizon is None and (horizon := min(_time_limits(env), default=None)) is None:
        raise NoHorizonError(f"{name} has no time limit: give a horizon")
    *outcomes, terminated = _columns(base, name)
    return ModelData.from_outcomes(
        *outcomes,
        terminated=terminated,
        horizon=horizon,
        initial_state=_start(base, name) if initial_state is None else initial_state,
        states=int(base.observation_space.n),
        actions=int(base.action_space.n),
        grid=_grid(base),
    )


def make(name: str, **options: Any) -> Env:
    """Return `gymnasium.make(name)`, or raise an `UnknownIdError`."""
    try:
        with warnings.catch_warnings(), users_code("the simulator"):
            warnings.simplefilter("ignore", DeprecationWarning)  # the error says the same
            return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise UnknownIdError(f"Gymnasium cannot make {name!r}: {error}") from None


def _wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _time_limits(env: Env) -> list[int]:
    return [w._max_episode_steps for w in _wrappers(env) if isinstance(w, wrappers.TimeLimit)]


def _acts_as(env: Env, kinds: tuple[type[Env], ...]) -> bool:
    return any(type(env).step is kind.step and type(env).reset is kind.reset for kind in kinds)


def _flaw(env: Env) -> str | None:
    """Return why the table may not be the truth about this environment, or None."""
    base = env.unwrapped
    if not isinstance(base, ModelEnv) and not hasattr(base, "P"):
        return "has no transition table"
    spaces = base.observation_space, base.action_space
    if not all(isinstance(space, gymnasium.spaces.Discrete) for space in spaces):
        return "has spaces that are not Discrete"
    if getattr(base, "fickle_passenger", False):
        return "has a fickle_passenger, whom its table leaves out"
    stock = tuple(k for k in type(base).__mro__ if k.__module__.startswith("gymnasium.envs."))
    if stock and not _acts_as(base, stock):
        return f"overrides the step or reset of {stock[0].__name__}, whose table it inherits"
    for wrapper in _wrappers(env):
        if not _acts_as(wrapper, (*_WATCHERS, gymnasium.Wrapper)):
            return f"is wrapped in {type(wrapper).__name__}, which may change what a step does"
    return None


def _columns(base: Any, name: str) -> list[tuple[Any, ...]]:
    first_state, first_action = int(base.observation_space.start), int(base.action_space.start)

    def items(table: Any) -> Any:
        return table.items() if isinstance(table, Mapping) else enumerate(table)

    try:
        rows = [
            (state - first_state, action - first_action, after - first_state, chance, reward, over)
            for state, actions in items(base.P)
            for action, outcomes in items(actions)
            for chance, after, reward, over in outcomes
        ]
    except (TypeError, ValueError):
        rows = []
    if not rows:
        raise NoModelError(
            f"P[state][action] of {name} does not list (probability, next state, reward, "
            "terminated): use Agent.learn on it instead"
        )
    return list(zip(*rows, strict=True))


def _start(base: Any, name: str) -> Any:
    if hasattr(base, "initial_state_distrib"):
        return base.initial_state_distrib
    starts = {int(base.reset(seed=seed)[0]) for seed in range(_TRIAL_RESETS)}
    if len(starts) > 1:
        raise InputError(
            f"{name} starts at random and has no initial_state_distrib: give initial_state"
        )
    return starts.pop() - int(base.observation_space.start)


def _grid(base: Any) -> Grid | None:
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    if isinstance(base, FrozenLakeEnv):
        shape, moves = (base.nrow, base.ncol), [(0, -1), (1, 0), (0, 1), (-1, 0)]
    elif isinstance(base, CliffWalkingEnv):
        shape, moves = base.shape, [(-1, 0), (0, 1), (1, 0), (0, -1)]
    else:
        return None
    return Grid(shape, np.argwhere(np.ones(shape)), np.array(moves))
