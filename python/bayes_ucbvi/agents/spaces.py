"""Numbering the points of Gymnasium's discrete spaces from 0."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError, warn

if TYPE_CHECKING:
    import gymnasium


class Numbering(NamedTuple):
    size: int
    number_of: Callable[[Any], int]
    point_of: Callable[[int], Any]
    parts: "tuple[Numbering, ...]" = ()  # of a compound space
    keys: tuple[str, ...] = ()  # of a Dict's parts


def numberings(env: "gymnasium.Env[Any, Any]") -> tuple[Numbering, Numbering]:
    """Those of an environment's states and of its actions."""
    if not hasattr(env, "observation_space"):
        raise InputError(f"env must be an environment, as gymnasium.make returns, not {env!r}")
    if hasattr(env, "single_observation_space") and hasattr(env, "num_envs"):
        raise InputError(
            f"env is a vector environment of {env.num_envs} copies, but an agent plays one episode "
            "at a time: pass a single environment, as gymnasium.make returns"
        )
    return numbering(env.observation_space, "observation"), numbering(env.action_space, "action")


def numbering(space: "gymnasium.Space[Any]", what: str) -> Numbering:
    """Compound spaces count like digits: the last part changes fastest."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return _range(int(space.start), int(space.n), what)
    if isinstance(space, spaces.Tuple):
        return _product([numbering(part, what) for part in space.spaces], tuple, tuple)
    if isinstance(space, spaces.Dict):
        keys = list(space.spaces)
        return _product(
            [numbering(space[key], what) for key in keys],
            lambda point: [point[key] for key in keys],
            lambda parts: dict(zip(keys, parts, strict=True)),
        )._replace(keys=tuple(keys))
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.flat, space.nvec.flat, strict=True)
        digits = [_range(int(start), int(size), what) for start, size in pairs]
    elif isinstance(space, spaces.MultiBinary):
        digits = [_range(0, 2, what)] * math.prod(space.shape)
    else:
        raise InputError(
            f"the {what} space is {space}, but a tabular agent needs a discrete one: "
            "bu.Advisor.for_env and `bayes-ucbvi learn` take measurements, and bu.deep takes "
            "long vectors and images"
        )
    return _product(
        digits, np.ravel, lambda parts: np.array(parts, space.dtype).reshape(space.shape)
    )


def action_mask(info: Any, actions: Numbering) -> NDArray[np.bool_] | None:
    """The numbered actions that `info["action_mask"]` allows, where there is one."""
    if not isinstance(info, Mapping) or (given := info.get("action_mask")) is None:
        return None
    try:
        allowed = _allowed(given, actions)
    except (TypeError, ValueError, LookupError):
        warn(
            f"info['action_mask'] is ignored: it must have a 0 or a 1 for each of the "
            f"{actions.size} actions, or one such array for each part of an action"
        )
        return None
    if not allowed.any():
        warn("info['action_mask'] is ignored where it allows no action, yet the episode goes on")
        return None
    return allowed


def _allowed(mask: Any, space: Numbering) -> NDArray[np.bool_]:
    """A compound space's mask may be one for each part, as its `sample` takes it."""
    if isinstance(mask, Mapping):
        mask = [mask[key] for key in space.keys]
    if np.isscalar(mask[0]):
        flags = np.asarray(mask)
        if flags.shape != (space.size,) or ((flags != 0) & (flags != 1)).any():
            raise ValueError("not a mask")
        return flags.astype(np.bool_)
    allowed = np.ones(1, np.bool_)
    for part_mask, part in zip(mask, space.parts, strict=True):
        allowed = np.outer(allowed, _allowed(part_mask, part)).ravel()
    return allowed


def _range(start: int, size: int, what: str) -> Numbering:
    def number_of(point: Any) -> int:
        if not start <= point < start + size:
            raise InputError(f"the environment gave the {what} {point}, which is outside its space")
        return int(point) - start

    return Numbering(size, number_of, lambda number: number + start)


def _product(
    parts: list[Numbering], split: Callable[[Any], Any], join: Callable[[list[Any]], Any]
) -> Numbering:
    def number_of(point: Any) -> int:
        number = 0
        for part, value in zip(parts, split(point), strict=True):
            number = number * part.size + part.number_of(value)
        return number

    def point_of(number: int) -> Any:
        values = []
        for part in reversed(parts):
            number, digit = divmod(number, part.size)
            values.append(part.point_of(digit))
        return join(values[::-1])

    return Numbering(math.prod(part.size for part in parts), number_of, point_of, tuple(parts))
