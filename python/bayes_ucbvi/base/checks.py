"""Checks of arguments. Each returns the plain value, or raises InputError naming the argument."""

import math
import numbers
from collections.abc import Collection
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import limits, machine
from bayes_ucbvi.base.errors import InputError


def integer(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}")
    return int(value)


def seed(value: Any) -> int:
    return integer("seed", value, 0, 2**64 - 1)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    if not abs(cast(float, value)) < 1e308:  # float() would overflow on a huge integer
        raise InputError(f"{name} must be finite, not {value}")
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return float(value)


def fraction(name: str, value: Any) -> float:
    """Check a number strictly between 0 and 1."""
    if not 0 < number(name, value) < 1:
        raise InputError(f"{name} must be strictly between 0 and 1, not {value}")
    return float(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    return value


def floats(name: str, value: ArrayLike) -> NDArray[np.float64]:
    """Check an array of real numbers, which may still hold NaN or infinity."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def whole_numbers(name: str, value: Any) -> NDArray[np.int64]:
    """Check an array of integers, which may be written as floats."""
    array = floats(name, value)
    bad = ~(np.abs(array) < 2**53) | (array != np.floor(array))
    if bad.any():
        raise InputError(f"{name} must hold whole numbers, not {array[bad].flat[0]}")
    return array.astype(np.int64)


def threads(value: Any) -> int:
    """Return the number of threads to use: by default, every core that this process may."""
    return machine.cores() if value is None else integer("threads", value, 1, limits.THREADS)
