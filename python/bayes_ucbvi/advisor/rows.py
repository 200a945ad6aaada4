"""Transitions as columns of codes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.agents.time_limit import Transitions, without_time_limit

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_TYPES = np.int64, np.int64, np.int64, np.float64, np.int64, np.bool_, np.float64


class Rows(NamedTuple):
    """Where the state holds measurements, each state and action is a row of numbers."""

    step: Codes
    state: NDArray[Any]
    action: NDArray[Any]
    reward: Floats
    next_state: NDArray[Any]
    terminated: Flags
    weight: Floats

    @classmethod
    def of(cls, transitions: Iterable[tuple[int, int, int, float, int, bool]]) -> "Rows":
        columns = list(zip(*transitions, strict=True)) or [()] * 6
        return cls.from_columns([*columns, np.ones(len(columns[0]))])

    @classmethod
    def from_columns(cls, columns: Iterable[Any]) -> "Rows":
        pairs = zip(map(np.asarray, columns), _TYPES, strict=True)
        return cls._make(np.asarray(c, kind if c.ndim < 2 else np.float64) for c, kind in pairs)

    @property
    def size(self) -> int:
        return len(self.step)

    def take(self, chosen: Any) -> "Rows":
        return Rows._make(column[chosen] for column in self)

    def then(self, later: "Rows") -> "Rows":
        if not (self.size and later.size):
            return later if later.size else self
        return Rows._make(map(np.concatenate, zip(self, later, strict=True)))

    def without_time_limits(self, horizon: int) -> "Rows":
        """A flag that only marks the horizon says nothing of earlier steps."""
        if not self.terminated[self.step == horizon - 1].any():
            return self
        if self.state.ndim > 1:
            return self._replace(terminated=self.terminated & (self.step < horizon - 1))
        codes, places = np.unique([self.state, self.next_state], return_inverse=True)
        state, after = places.reshape(2, -1)
        columns: list[Any] = [self.step, state, self.action, self.reward, after, self.terminated]
        mended = without_time_limit(Transitions(*columns), horizon)
        return self._replace(next_state=codes[mended.next_state], terminated=mended.terminated)


class Distinct(NamedTuple):
    """Rows with each outcome once, sorted by cell. Its reward is the mean of those merged."""

    rows: Rows
    cell: Codes  # counted from 0
    scatter: Floats  # each outcome's weighted sum of squares about its mean reward

    @classmethod
    def of(cls, rows: Rows) -> "Distinct":
        rows = rows.take(np.lexsort((rows.terminated, rows.next_state, rows.action, rows.state)))
        new_cell = _changes(rows.state) | _changes(rows.action)
        new = new_cell | _changes(rows.next_state) | _changes(rows.terminated)
        outcome, first = new.cumsum() - 1, rows.take(new)
        weight = np.bincount(outcome, rows.weight).astype(float)
        extra = rows.reward - first.reward[outcome]  # so that equal rewards keep their bits
        shift = np.bincount(outcome, rows.weight * extra) / weight
        scatter = np.bincount(outcome, rows.weight * (extra - shift[outcome]) ** 2).astype(float)
        merged = first._replace(reward=first.reward + shift, weight=weight)
        return cls(merged, new_cell.cumsum()[new] - 1, scatter)

    def take(self, chosen: Flags) -> "Distinct":
        cell = _changes(self.cell[chosen]).cumsum() - 1
        return Distinct(self.rows.take(chosen), cell, self.scatter[chosen])

    @property
    def firsts(self) -> Rows:
        """One row of each cell."""
        return self.rows.take(_changes(self.cell))

    def by_cell(self, values: Any = 1.0) -> Floats:
        """Each cell's weighted sum."""
        return np.bincount(self.cell, self.rows.weight * values).astype(float)


def _changes(column: NDArray[Any]) -> Flags:
    return np.concatenate([np.ones(min(len(column), 1), np.bool_), column[1:] != column[:-1]])


def places(table: Codes, codes: Any) -> Codes:
    """Where each code stands in a sorted table, or -1."""
    if not len(table):
        return np.full(np.shape(codes), -1)
    found = np.minimum(table.searchsorted(codes), len(table) - 1)
    return np.where(table[found] == codes, found, -1)


class CellIndex:
    """Finds cells in a list that is sorted by state and action."""

    def __init__(self, state: Codes, action: Codes, actions: int) -> None:
        self._states, place = np.unique(state, return_inverse=True)
        self._actions, self._keys = actions, place * actions + action

    def find(self, state: Codes, action: Codes) -> Codes:
        """Each cell's place in the list, or -1."""
        return places(self._keys, places(self._states, state) * self._actions + action)
