"""The rows of a model that is given as columns, with one entry for each outcome."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.outcomes import Rows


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


def read(layout: Layout, **columns: NDArray[Any]) -> Rows:
    """Rows from checked columns, which are broadcast against each other."""
    try:
        shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {c.shape}" for name, c in columns.items() if c.shape)
        raise InputError(f"the columns differ in length: {shapes}") from None
    require_room(math.prod(shape))
    step, state, action = (columns[name].astype(np.int32) for name in ("step", "state", "action"))
    parts = (
        (step * layout.states + state) * layout.actions + action,
        columns["probability"].astype(np.float64, copy=False),
        columns["next_state"].astype(np.int32, copy=False),
        columns["reward"].astype(np.float64, copy=False),
        columns["terminated"],
    )
    return Rows(*(np.broadcast_to(part, shape).reshape(-1) for part in parts))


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
