"""Checks of the arrays that a model is given as."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError


def array(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must be an array: {error}") from None


def indices(name: str, value: ArrayLike, count: int) -> NDArray[np.integer]:
    """Whole numbers from 0 to `count - 1`."""
    given = array(name, value)
    if given.size == 0:
        return given.astype(np.int64)
    if given.dtype.kind not in "iu":
        raise InputError(f"{name} must hold whole numbers, not {given.dtype}")
    checks.integer(f"the size of {name}", given.size, 1, limits.OUTCOMES + 1)
    for extreme in given.min(), given.max():
        checks.integer(name, int(extreme), 0, count - 1)
    return given


def flags(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    """True and False, or 1 and 0."""
    given = array(name, value)
    if given.dtype.kind not in "biuf" or not ((given == 0) | (given == 1)).all():
        raise InputError(f"{name} must hold only True and False")
    return given.astype(np.bool_)


def reals(name: str, value: ArrayLike) -> NDArray[Any]:
    """Real numbers, left in their own type, since a copy of a large array may not fit."""
    given = array(name, value)
    return given if given.dtype.kind in "biuf" else checks.floats(name, given)
