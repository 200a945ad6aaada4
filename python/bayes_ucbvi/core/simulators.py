"""Gymnasium's conventions: telling a simulator from a factory, and reading what it returns."""

import math
import numbers
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Literal

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, users_code, users_note
from bayes_ucbvi.core.variables import NotFiniteError

OnFailure = Literal["raise", "skip"] | float
"""What a failed episode does: stop the run, count for nothing, or end with this last reward."""

MASK_NAMES = "action_mask", "action_masks"


def is_simulator(env: Any) -> bool:
    return hasattr(env, "reset") and hasattr(env, "step") and not isinstance(env, type)


def is_factory(env: Any) -> bool:
    return callable(env) and not is_simulator(env)


def is_vector(env: Any) -> bool:
    return hasattr(env, "num_envs")


@contextmanager
def opened(given: Any) -> Iterator[Any]:
    """Yield the simulator given, or a new one from a factory, which is closed afterwards."""
    env = call("the simulator's factory", given) if is_factory(given) else given
    if not is_simulator(env):
        raise InputError(
            "a simulator needs reset and step, as gymnasium.make's has, or is a function that "
            f"makes one, not {env!r}"
        )
    with closing(env) if env is not given and hasattr(env, "close") else nullcontext():
        yield env


def call(what: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call the user's code. Its errors are marked as its own, and it cannot exit the program."""
    try:
        return function(*arguments, **keywords)
    except SystemExit as stop:
        with users_code(what):
            raise RuntimeError(f"{what} called sys.exit({stop.code!r})") from stop
    except Exception:
        with users_code(what):
            raise


def spaces(env: Any) -> tuple[Any, Any]:
    """Return the observation and action spaces of a simulator, or of one member of a vector."""
    prefix = "single_" * is_vector(env)
    states, actions = (getattr(env, f"{prefix}{n}_space", None) for n in ("observation", "action"))
    if states is None or actions is None:
        raise InputError(
            "the simulator has no observation_space or action_space: list its variables, as in "
            "Advisor(states, actions, horizon)"
        )
    return states, actions


def time_limit(env: Any) -> int | None:
    """Return the step at which a simulator, or each member of a vector, truncates."""
    from gymnasium.wrappers import TimeLimit

    if is_vector(env):
        inner = getattr(env, "unwrapped", env)
        if hasattr(inner, "envs"):
            return time_limit(inner.envs[0])
        if hasattr(inner, "get_attr"):  # its members are in other processes
            env = inner.env_fns[0]
            with opened(env) as member:
                return time_limit(member)
        if limit := getattr(inner, "max_episode_steps", None):
            return int(limit)
    stated, enforced = [], []
    while env is not None:
        stated.append(getattr(getattr(env, "spec", None), "max_episode_steps", None))
        enforced.append(env._max_episode_steps if isinstance(env, TimeLimit) else None)
        env = getattr(env, "__dict__", {}).get("env")
    return min(filter(None, enforced if any(enforced) else stated), default=None)


def mask_method(env: Any) -> Any:
    """Return the method that gives a mask, as sb3-contrib's does, through any wrappers, or None."""
    while env is not None:
        for name in MASK_NAMES:
            if callable(method := getattr(env, name, None)):
                return method
        env = getattr(env, "__dict__", {}).get("env")
    return None


def unpacked(answer: Any, method: str, parts: str) -> tuple[Any, ...]:
    """Return what `reset` or `step` gave, if it has the right number of `parts`."""
    if not isinstance(answer, tuple) or len(answer) != parts.count(",") + 1:
        raise InputError(f"the simulator's {method} must return ({parts}), not {answer!r}")
    return answer


def read_number(name: str, value: Any) -> float:
    """Return a reward or the like as a float. It may be any NumPy type with one element."""
    if type(value) is not float:
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = math.nan if np.ma.is_masked(value) else value.item()
        if not isinstance(value, numbers.Real):
            kind = NotFiniteError if value is None else InputError
            raise kind(f"{name} must be a number, not {value!r}")
    if not abs(value) < 1e308:
        raise NotFiniteError(f"{name} must be finite, not {value}")
    return float(value)


def read_flag(name: str, value: Any) -> bool:
    """Return `terminated` or the like as a bool. It may be any NumPy type with one element."""
    if type(value) is bool:
        return value
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, numbers.Real) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def member_info(infos: Any, place: int) -> Mapping[str, Any]:
    """Return one member's info from a vector's, which is a list or a dictionary of arrays."""
    if not isinstance(infos, Mapping):
        return dict(infos[place])
    return {
        key: member_info(held, place) if isinstance(held, Mapping) else held[place]
        for key, held in infos.items()
        if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][place])
    }


def checked_on_failure(value: Any) -> OnFailure:
    if value in ("raise", "skip"):
        return "raise" if value == "raise" else "skip"
    if isinstance(value, str):
        raise InputError(f"on_failure must be 'raise', 'skip' or a number, not {value!r}")
    return checks.number("on_failure", value, -1e100, 1e100)


def is_failure(error: BaseException) -> bool:
    """Return whether an error fails one episode: the simulator raised it, or gave a NaN."""
    return isinstance(error, NotFiniteError) or (users_note(error) or "").endswith("the simulator")
