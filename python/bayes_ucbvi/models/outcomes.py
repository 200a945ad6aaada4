"""The sparse table of outcomes inside every model, and how raw rows become one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.models.layout import Layout

# Wide enough for probabilities typed to three decimals.
TOLERANCE = 0.005
# Sums nearer to 1 than this are left alone, so that a stored model comes back bit for bit.
ROUNDING = 1e-13


class Outcomes(NamedTuple):
    """Cell `c` owns entries `first[c]` to `first[c + 1]`, distinct and in order of next state."""

    first: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def cells(self) -> NDArray[np.int64]:
        """The cell of each entry."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))


class Rows(NamedTuple):
    """Outcomes as a source lists them: unchecked, in any order, perhaps repeated."""

    cell: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def take(self, index: NDArray[Any]) -> "Rows":
        return Rows(*(column[index] for column in self))

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        return self if mask.all() else self.take(mask)


class CellError(ValueError):
    """A fault in one cell. `rows` indexes the source's rows at fault, for a reader to name."""

    rows: NDArray[np.intp]


def _fault(message: str, rows: NDArray[np.bool_]) -> CellError:
    error = CellError(message)
    error.rows = np.flatnonzero(rows)
    return error


def build(
    rows: Rows, layout: Layout, live: NDArray[np.bool_], ended: NDArray[np.bool_]
) -> Outcomes:
    """Check the rows of `live` cells and put them in the one order that every source shares.

    Each `ended` cell gets a single outcome that ends the episode, and the others stay empty.
    """
    _check(rows, layout, live)
    rows = rows.where(live[rows.cell] & (rows.probability > 0))
    if ended.any():
        pairs: Iterable[tuple[Any, Any]] = zip(rows, _endings(layout, ended), strict=True)
        rows = Rows(*(np.concatenate(pair) for pair in pairs))
    rows = _sorted_and_merged(rows, layout)
    first = np.zeros(layout.cells + 1, np.int64)
    np.cumsum(np.bincount(rows.cell, minlength=layout.cells), out=first[1:])
    totals = np.bincount(rows.cell, rows.probability, layout.cells)
    totals[np.abs(totals - 1) < ROUNDING] = 1
    probability = rows.probability / totals[rows.cell]
    # These are copies, which the caller cannot change later. Adding 0 also turns -0 into 0.
    return Outcomes(
        first, probability, rows.next_state.copy(), rows.reward + 0.0, rows.terminated.copy()
    )


def _check(rows: Rows, layout: Layout, live: NDArray[np.bool_]) -> None:
    counted = live[rows.cell]
    for what, values, good, rule in (
        ("probability", rows.probability, np.isfinite(rows.probability), "not finite"),
        ("probability", rows.probability, rows.probability >= 0, "negative"),
        ("reward", rows.reward, np.isfinite(rows.reward), "not finite"),
    ):
        if (bad := counted & ~good).any():
            cell, value = rows.cell[bad.argmax()], values[bad.argmax()]
            raise _fault(
                f"a {what} of {layout.describe(cell)} is {value:g}, which is {rule}",
                bad & (rows.cell == cell),
            )
    totals = np.bincount(rows.cell, rows.probability, layout.cells)
    if (bad := live & (np.abs(totals - 1) > TOLERANCE)).any():
        cell = int(bad.argmax())
        raise _fault(
            f"the probabilities of {layout.describe(cell)} sum to {totals[cell]:g}, not 1",
            rows.cell == cell,
        )


def _endings(layout: Layout, ended: NDArray[np.bool_]) -> Rows:
    cell = np.flatnonzero(ended)
    state = (cell // layout.actions % layout.states).astype(np.int32)
    return Rows(cell, np.ones(len(cell)), state, np.zeros(len(cell)), np.ones(len(cell), np.bool_))


def _sorted_and_merged(rows: Rows, layout: Layout) -> Rows:
    key = rows.cell * layout.states + rows.next_state
    if (key[1:] > key[:-1]).all():
        return rows
    order = key.argsort(kind="stable")
    key = key[order]
    follows = np.append(False, key[1:] == key[:-1])
    # Only the few rows that share a next state pay for a sort on every column.
    tied = np.flatnonzero(follows | np.append(follows[1:], False))
    ties = rows.take(order[tied])
    order[tied] = order[tied][
        np.lexsort((ties.probability, ties.reward, ties.terminated, key[tied]))
    ]
    del key
    rows = rows.take(order)
    follows[1:] &= rows.reward[1:] == rows.reward[:-1]
    follows[1:] &= rows.terminated[1:] == rows.terminated[:-1]
    if not follows.any():
        return rows
    del order
    merged = np.add.reduceat(rows.probability, np.flatnonzero(~follows))
    return Rows(
        rows.cell[~follows],
        merged,
        rows.next_state[~follows],
        rows.reward[~follows],
        rows.terminated[~follows],
    )
