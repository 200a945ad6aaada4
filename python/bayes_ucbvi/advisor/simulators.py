"""Telling a simulator from a factory, and what it says of itself."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from bayes_ucbvi.base.errors import InputError, users_code


def is_simulator(env: Any) -> bool:
    return hasattr(env, "reset") and hasattr(env, "step") and not isinstance(env, type)


def is_factory(env: Any) -> bool:
    return callable(env) and not is_simulator(env)


@contextmanager
def opened(given: Any) -> Iterator[Any]:
    """The simulator given, or a new one from a factory, which is closed afterwards."""
    with users_code("the simulator's factory"):
        env = given() if is_factory(given) else given
    if not is_simulator(env):
        raise InputError(
            "a simulator needs reset and step, as gymnasium.make's has, or is a function that "
            f"makes one, not {env!r}"
        )
    with closing(env) if env is not given and hasattr(env, "close") else nullcontext():
        yield env


def spaces(env: Any) -> tuple[Any, Any]:
    prefix = "single_" * hasattr(env, "num_envs")
    states, actions = (getattr(env, f"{prefix}{n}_space", None) for n in ("observation", "action"))
    if states is None or actions is None:
        raise InputError(
            "the simulator has no observation_space or action_space: list its variables, as in "
            "Advisor(states, actions, horizon)"
        )
    return states, actions


def time_limit(env: Any) -> int:
    from gymnasium.wrappers import TimeLimit

    found, layer = [], getattr(env, "envs", [env])[0]
    while layer is not None:
        found.append(getattr(getattr(layer, "spec", None), "max_episode_steps", None))
        found.append(layer._max_episode_steps if isinstance(layer, TimeLimit) else None)
        layer = vars(layer).get("env")
    if not any(found):
        raise InputError("the simulator states no time limit: give horizon=")
    return int(min(filter(None, found)))
