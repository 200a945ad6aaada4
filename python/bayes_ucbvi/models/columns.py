"""The rows of a model that is given as columns, with one entry for each outcome."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi import checks
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.outcomes import Rows


def indices(name: str, value: ArrayLike, count: int) -> NDArray[np.integer]:
    """Whole numbers from 0 to `count - 1`."""
    array = _array(name, value)
    if array.size == 0:
        return array.astype(np.int64)
    if array.dtype.kind not in "iu":
        raise ValueError(f"{name} must hold whole numbers, not {array.dtype}")
    for extreme in array.min(), array.max():
        checks.integer(name, int(extreme), 0, count - 1)
    return array


def flags(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    """True and False, or 1 and 0."""
    array = _array(name, value)
    if array.dtype.kind not in "biuf" or not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{name} must hold only True and False")
    return array.astype(np.bool_)


def _array(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be an array: {error}") from None


def read(layout: Layout, **columns: NDArray[Any]) -> Rows:
    """Rows from checked columns, which are broadcast against each other."""
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {c.shape}" for name, c in columns.items() if c.shape)
        raise ValueError(f"the columns differ in length: {shapes}") from None
    require_room(math.prod(shape))
    step, state, action = (columns[name].astype(np.int64) for name in ("step", "state", "action"))
    parts = (
        (step * layout.states + state) * layout.actions + action,
        columns["probability"],
        columns["next_state"].astype(np.int32, copy=False),
        columns["reward"],
        columns["terminated"],
    )
    return Rows(*(np.broadcast_to(part, shape).ravel() for part in parts))


def listed_cells(rows: Rows, layout: Layout) -> NDArray[np.bool_]:
    """Which cells have a row, as a (layers, S, A) mask."""
    listed = np.zeros(layout.cells, np.bool_)
    listed[rows.cell] = True
    return listed.reshape(layout.shape)


def idle_states(rows: Rows, layout: Layout, listed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A (layers, S) mask of the states that have no rows at a step, and are not entered then."""
    idle = np.asarray(~listed.any(2))
    if layout.steps:
        step = rows.cell // (layout.states * layout.actions)
        going = ~rows.terminated & (rows.probability > 0) & (step + 1 < layout.steps)
        idle[step[going] + 1, rows.next_state[going]] = False
    return idle
