"""Arrays of transitions or of pseudo-counts, as columns that the engine reads in place."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.models.columns import flags, reals


class TransitionColumns(NamedTuple):
    """Transitions. Each column has one dimension and the same length."""

    step: NDArray[np.signedinteger]
    state: NDArray[np.signedinteger]
    action: NDArray[np.signedinteger]
    reward: Floats
    next_state: NDArray[np.signedinteger]
    terminated: Flags


class PseudoCounts(NamedTuple):
    """Weighted outcomes of state-action pairs, as arrays that broadcast to one shape.

    A `weight` is in visits, so an observed transition is a row of weight 1. It is at most 1e9, and
    a row with under 1e-12 is ignored. Rows may come in any order, and may repeat.
    """

    state: Any
    action: Any
    reward: Any
    next_state: Any
    weight: Any
    terminated: Any = False


def transitions(*given: Any) -> TransitionColumns:
    """Return the columns of the arguments of `observe`: arrays of one shape, and scalars."""
    return TransitionColumns(*_flat(given, bytes_a_row=130, broadcast=False))


def weighted(*given: Any, weight: Any, layers: int = 1) -> tuple[TransitionColumns, Floats]:
    """Return columns and weights, from arrays that broadcast. A plan holds `layers` copies."""
    *columns, weights = _flat((*given, weight), bytes_a_row=40 + 12 * layers, broadcast=True)
    return TransitionColumns(*columns), weights


def mask(given: Any, actions: int) -> Flags:
    if (allowed := flags("mask", given)).shape != (actions,):
        raise InputError(f"mask must have one entry for each action, not shape {allowed.shape}")
    return allowed


def _flat(given: tuple[Any, ...], bytes_a_row: int, broadcast: bool) -> list[NDArray[Any]]:
    names = *TransitionColumns._fields, "weight"
    for name, value in zip(names, given, strict=False):
        if hasattr(value, "filled") and np.ma.is_masked(value):
            raise InputError(f"{name} is a masked array: leave its hidden rows out of every array")
    arrays = {name: reals(name, value) for name, value in zip(names, given, strict=False)}
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if not broadcast and len(set(shapes.values())) > 1:
        raise InputError(f"the arrays of a batch must have one shape, not {shapes}")
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise InputError(f"the arrays must broadcast to one shape, but have {shapes}") from None
    limits.require_memory("this batch", bytes_a_row * math.prod(shape))
    return [np.broadcast_to(_typed(*each), shape).reshape(-1) for each in arrays.items()]


def _typed(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if name in ("reward", "weight"):
        return checks.floats(name, array)
    if name == "terminated":
        return flags(name, array)
    return array if array.dtype in (np.int32, np.int64) else checks.whole_numbers(name, array)
