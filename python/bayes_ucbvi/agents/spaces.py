"""Numbering the points of Gymnasium's discrete spaces from 0."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_ucbvi.base.errors import InputError

if TYPE_CHECKING:
    import gymnasium


class Numbering(NamedTuple):
    size: int
    number_of: Callable[[Any], int]
    point_of: Callable[[int], Any]


def numberings(env: "gymnasium.Env[Any, Any]") -> tuple[Numbering, Numbering]:
    """Those of an environment's states and of its actions."""
    if not hasattr(env, "observation_space"):
        raise InputError(f"env must be an environment, as gymnasium.make returns, not {env!r}")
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
        )
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.flat, space.nvec.flat, strict=True)
        digits = [_range(int(start), int(size), what) for start, size in pairs]
    elif isinstance(space, spaces.MultiBinary):
        digits = [_range(0, 2, what)] * math.prod(space.shape)
    else:
        raise InputError(
            f"the {what} space is {space}, but a tabular agent needs a discrete one: "
            "see bu.deep, which takes vectors and images as observations"
        )
    return _product(
        digits, np.ravel, lambda parts: np.array(parts, space.dtype).reshape(space.shape)
    )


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

    return Numbering(math.prod(part.size for part in parts), number_of, point_of)
