"""Checks of the arrays that a model is given as."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError


def array(name: str, value: ArrayLike) -> NDArray[Any]:
    if type(value).__name__ == "MaskedArray" and np.ma.is_masked(value):  # np.ma loads on first use
        raise InputError(
            f"{name} has masked values: fill them in, and mark impossible actions with available="
        )
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} must be an array: {error}") from None


def whole(value: Any) -> Any:
    """Return 3 for 3.0, as a table of floats holds it. Anything else is left to be checked."""
    return int(value) if isinstance(value, float | np.floating) and value.is_integer() else value


def indices(name: str, value: ArrayLike, count: int) -> NDArray[np.integer]:
    """Check whole numbers from 0 to `count - 1`, which may be written as floats."""
    given = array(name, value)
    if given.size == 0:
        return given.astype(np.int64)
    if given.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold whole numbers, not {given.dtype}")
    checks.integer(f"the size of {name}", given.size, 1, limits.OUTCOMES + 1)
    if given.dtype.kind == "f":
        limits.require_memory(f"reading {name}", 32 * given.size)
        given = checks.whole_numbers(name, given)
    for extreme in given.min(), given.max():
        checks.integer(name, int(extreme), 0, count - 1)
    return given


def flags(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    """Check True and False, or 1 and 0."""
    given = array(name, value)
    if given.dtype.kind not in "biuf" or not ((given == 0) | (given == 1)).all():
        raise InputError(f"{name} must hold only True and False")
    return given.astype(np.bool_)


def reals(name: str, value: ArrayLike) -> NDArray[Any]:
    """Check real numbers, left in their own type, since a copy of a large array may not fit."""
    given = array(name, value)
    return given if given.dtype.kind in "biuf" else checks.floats(name, given)
