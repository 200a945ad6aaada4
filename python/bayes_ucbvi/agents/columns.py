"""Arrays of transitions or of pseudo-counts, as columns that the engine reads in place."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError


class TransitionColumns(NamedTuple):
    """Transitions. Each column has one dimension and the same length."""

    step: NDArray[np.signedinteger]
    state: NDArray[np.signedinteger]
    action: NDArray[np.signedinteger]
    reward: NDArray[np.float64]
    next_state: NDArray[np.signedinteger]
    terminated: NDArray[np.bool_]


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
    arrays = _arrays(dict(zip(TransitionColumns._fields, given, strict=True)))
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if len(set(shapes.values())) > 1:
        raise InputError(f"the arrays of a batch must have one shape, not {shapes}")
    return TransitionColumns(**_flat(arrays, bytes_a_row=130))


def weighted(
    *given: Any, weight: Any, layers: int = 1
) -> tuple[TransitionColumns, NDArray[np.float64]]:
    """Return columns and weights, from arrays that broadcast. A plan holds `layers` copies."""
    arrays = _arrays(dict(zip(TransitionColumns._fields, given, strict=True), weight=weight))
    columns = _flat(arrays, bytes_a_row=40 + 12 * layers)
    weights = columns.pop("weight")
    return TransitionColumns(**columns), weights


def mask(given: Any, actions: int) -> NDArray[np.bool_]:
    allowed = _flags("mask", _arrays({"mask": given})["mask"])
    if allowed.shape != (actions,):
        raise InputError(
            f"mask must have one entry for each action, {actions}, not {allowed.shape}"
        )
    return allowed


def _arrays(given: dict[str, Any]) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, value in given.items():
        if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
            raise InputError(
                f"{name} is a masked array, and its hidden entries would count: "
                "leave those rows out of every array"
            )
        numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        arrays[name] = np.asarray(value) if numeric else checks.floats(name, value)
    return arrays


def _flat(arrays: dict[str, NDArray[Any]], bytes_a_row: int) -> dict[str, NDArray[Any]]:
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
        raise InputError(f"the arrays must broadcast to one shape, but have {shapes}") from None
    limits.require_memory("this batch", bytes_a_row * math.prod(shape))
    return {
        name: np.broadcast_to(_typed(name, array), shape).reshape(-1)
        for name, array in arrays.items()
    }


def _typed(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if name in ("reward", "weight"):
        return checks.floats(name, array)
    if name == "terminated":
        return _flags(name, array)
    if array.dtype in (np.int32, np.int64):
        return array
    return checks.whole_numbers(name, array)


def _flags(name: str, array: NDArray[Any]) -> NDArray[np.bool_]:
    if array.dtype != np.bool_ and ((array != 0) & (array != 1)).any():
        raise InputError(f"{name} must hold only True and False")
    return array.astype(np.bool_, copy=False)
