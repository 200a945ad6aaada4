"""The sparse table of outcomes inside every model, and how raw rows become one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.layout import Layout

# Wide enough for probabilities typed to three decimals.
TOLERANCE = 0.005
# Sums nearer to 1 than this are left alone, so that a stored model comes back bit for bit.
ROUNDING = 1e-13

# Other tools mark an impossible action with a row of zeros, or with a reward of -inf.
_IMPOSSIBLE = (
    ": if the action is impossible there, say so with available=, or in a list of outcomes or "
    "pairs, give it no row at any step"
)

_ROWS_AT_ONCE = 2**15  # few enough to stay in the cache


class Outcomes(NamedTuple):
    """Cell `c` owns entries `first[c]` to `first[c + 1]`, distinct and in order of next state."""

    first: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def cells(self) -> NDArray[np.int32]:
        """The cell of each entry."""
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))


class Rows(NamedTuple):
    """Outcomes as a source lists them: unchecked, in any order, perhaps repeated."""

    cell: NDArray[np.int32]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def take(self, index: NDArray[Any]) -> "Rows":
        return Rows(*(column[index] for column in self))


class CellError(InputError):
    """A fault in one cell. `rows` indexes the source's rows at fault, for a reader to name."""

    rows: NDArray[np.intp]


def _fault(message: str, rows: NDArray[np.intp]) -> CellError:
    error = CellError(message)
    error.rows = rows
    return error


def build(
    rows: Rows,
    layout: Layout,
    live: NDArray[np.bool_],
    ended: NDArray[np.bool_],
    terminal: NDArray[np.bool_],
) -> Outcomes:
    """Check the rows of `live` cells and put them in the one order that every source shares.

    Each `ended` cell gets a single outcome that ends the episode, and the others stay empty.
    The work goes a block of cells at a time, so it needs little memory beyond its result.
    """
    room = len(rows.cell) + np.count_nonzero(ended)
    first = np.zeros(layout.cells + 1, np.int64)
    table: list[NDArray[Any]] = [np.empty(room, column.dtype) for column in rows[1:]]
    for cells, entries in _blocks(rows.cell, layout.cells):
        entries = entries[live[rows.cell[entries]]]
        block = rows.take(entries)
        _check(block, entries, cells, layout, live)
        block.terminated[terminal[block.next_state]] = True
        if not block.probability.all():
            block = block.take(block.probability > 0)
        if ended[cells].any():
            block = _with_endings(block, cells.start + np.flatnonzero(ended[cells]), layout)
        block = _sorted_and_merged(block, layout)
        totals = _totals(block, cells, block.probability)
        totals[np.abs(totals - 1) < ROUNDING] = 1
        block.probability[:] /= totals[block.cell - cells.start]
        block.reward[:] += 0.0  # -0 becomes 0, so that equal models have equal bytes
        done = first[cells.start]
        first[1:][cells] = done + _totals(block, cells).cumsum()
        for place, column in enumerate(table, 1):
            column[done : done + len(block.cell)] = block[place]
    for column in table:
        column.resize(first[-1], refcheck=False)
    return Outcomes(first, *table)


def _blocks(cell: NDArray[np.int32], cells: int) -> Iterator[tuple[slice, NDArray[np.intp]]]:
    """Runs of cells that cover them all, each with the places of its rows."""
    order = None if (cell[1:] >= cell[:-1]).all() else cell.argsort(kind="stable")
    in_order = cell if order is None else cell[order]
    edges = np.unique(np.r_[0, in_order[_ROWS_AT_ONCE::_ROWS_AT_ONCE], cells]).astype(np.int32)
    places = in_order.searchsorted(edges)
    for run, (start, stop) in zip(pairwise(edges.tolist()), pairwise(places), strict=True):
        yield slice(*run), np.arange(start, stop) if order is None else order[start:stop]


def _totals(rows: Rows, cells: slice, weights: NDArray[np.float64] | None = None) -> NDArray[Any]:
    return np.bincount(rows.cell - cells.start, weights, cells.stop - cells.start)


def _check(
    rows: Rows, entries: NDArray[np.intp], cells: slice, layout: Layout, live: NDArray[np.bool_]
) -> None:
    for what, values, bad, rule in (
        ("probability", rows.probability, ~np.isfinite(rows.probability), "not finite"),
        ("probability", rows.probability, rows.probability < 0, "negative"),
        ("reward", rows.reward, ~np.isfinite(rows.reward), "not finite"),
    ):
        if bad.any():
            cell, value = rows.cell[bad.argmax()], values[bad.argmax()]
            raise _fault(
                f"a {what} of {layout.describe(cell)} is {value:g}, which is {rule}"
                + _IMPOSSIBLE * bool(what == "reward" and value == -np.inf),
                entries[bad & (rows.cell == cell)],
            )
    totals = _totals(rows, cells, rows.probability)
    if (bad := live[cells] & (np.abs(totals - 1) > TOLERANCE)).any():
        cell, total = cells.start + bad.argmax(), totals[bad.argmax()]
        raise _fault(
            f"the probabilities of {layout.describe(cell)} sum to {total:g}, not 1"
            + _IMPOSSIBLE * bool(total == 0),
            entries[rows.cell == cell],
        )


def _with_endings(rows: Rows, cells: NDArray[np.intp], layout: Layout) -> Rows:
    state = cells // layout.actions % layout.states
    endings = cells, 1, state, 0, True
    return Rows._make(
        np.append(rows[place], np.full(len(cells), ending, rows[place].dtype))
        for place, ending in enumerate(endings)
    )


def _sorted_and_merged(rows: Rows, layout: Layout) -> Rows:
    key = rows.cell.astype(np.int64) * layout.states + rows.next_state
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
    rows = rows.take(order)
    follows[1:] &= rows.reward[1:] == rows.reward[:-1]
    follows[1:] &= rows.terminated[1:] == rows.terminated[:-1]
    if not follows.any():
        return rows
    firsts = np.flatnonzero(~follows)
    return rows.take(firsts)._replace(probability=np.add.reduceat(rows.probability, firsts))
