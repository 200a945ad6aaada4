"""Whole-number facts about a transition: its variables, and sums of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.rows import Floats, Rows
from bayes_ucbvi.advisor.variables import Digits, Space
from bayes_ucbvi.base.forks import cached_property

MOST_LEVELS = 64
_MOST_GAPS = 6


@dataclass(frozen=True, eq=False)
class Column:
    """A digit from 0 to `size - 1`, which stands for one of `amounts`.

    A column with no `parts` is a variable, given by a `Frame`. Any other is the sum of a table
    of each part's digit, cut off at the ends.
    """

    name: str
    amounts: Floats
    parts: tuple[tuple["Column", Digits], ...] = ()
    is_next: bool = False

    @classmethod
    def sum(
        cls, name: str, parts: Iterable[tuple["Column", Any]], ends: tuple[int, int] | None = None
    ) -> "Column":
        (first, table), *rest = tables = [(c, np.asarray(t, np.int32)) for c, t in parts]
        low, high = ends or (sum(t.min() for _, t in tables), sum(t.max() for _, t in tables))
        amounts = np.arange(low, high + 1, dtype=float)
        is_next = any(column.is_next for column, _ in tables)
        return cls(name, amounts, ((first, table - np.int32(low)), *rest), is_next)

    @property
    def size(self) -> int:
        return len(self.amounts)

    @cached_property
    def variables(self) -> frozenset["Column"]:
        if not self.parts:
            return frozenset([self])
        return frozenset().union(*(column.variables for column, _ in self.parts))

    @cached_property
    def coarse(self) -> "Column":
        """This column on few enough levels to try a test between any two."""
        if self.size <= MOST_LEVELS:
            return self
        return Column.sum(self.name, [(self, np.arange(self.size) * MOST_LEVELS // self.size)])


class Variables:
    """The columns that a frame gives."""

    def __init__(self, states: Space, actions: Space) -> None:
        self.states, self.actions = states, actions
        self.state = [Column(v.name, v.amounts) for v in states.variables]
        self.action = [Column(v.name, v.amounts) for v in actions.variables]
        self.next = [Column(f"next {v.name}", v.amounts, is_next=True) for v in states.variables]
        self.ended = Column("termination", np.arange(2.0), is_next=True)
        self.now = dict(zip(self.next, self.state, strict=True))

    @cached_property
    def gaps(self) -> list[Column]:
        """Differences of counts whose ranges overlap, such as those of a stock and a demand."""
        return list(islice(_gaps(self.state + self.action), _MOST_GAPS))

    def cells(self, state: NDArray[np.int64], action: NDArray[np.int64]) -> "Frame":
        digits = *self.states.digits(state), *self.actions.digits(action)
        known = dict(zip(self.state + self.action, digits, strict=True))
        return Frame(known, np.arange(len(state), dtype=np.int32))

    def frame(self, rows: Rows) -> "Frame":
        frame = self.cells(rows.state, rows.action)
        frame.later.update(zip(self.next, self.states.digits(rows.next_state), strict=True))
        frame.later[self.ended] = rows.terminated.astype(np.int32)
        return frame


@dataclass
class Frame:
    """Outcomes of some cells. What does not depend on the outcome is held once for each cell."""

    of_cells: dict[Column, Digits]
    cell: Digits
    later: dict[Column, Digits] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cell)

    def __getitem__(self, column: Column) -> Digits:
        if not column.is_next:
            return self.by_cell(column).take(self.cell)
        if column not in self.later:
            self.later[column] = _total(column, self.__getitem__)
        return self.later[column]

    def by_cell(self, column: Column) -> Digits:
        if column not in self.of_cells:
            self.of_cells[column] = _total(column, self.by_cell)
        return self.of_cells[column]

    def cells(self) -> "Frame":
        """With a row for each cell, and no outcomes."""
        count = len(next(iter(self.of_cells.values())))
        return Frame(self.of_cells, np.arange(count, dtype=np.int32))

    def take(self, rows: NDArray[np.integer]) -> "Frame":
        later = {c: digits.take(rows) for c, digits in self.later.items() if not c.parts}
        return Frame(self.of_cells, self.cell.take(rows), later)


def _gaps(columns: Sequence[Column]) -> Iterator[Column]:
    counts = [
        c
        for c in columns
        if c.size > 3 and not (c.amounts % 1).any() and np.abs(c.amounts).max() < 4 * MOST_LEVELS
    ]
    for one, other in combinations(sorted(counts, key=lambda column: -column.size), 2):
        a, b = one.amounts, other.amounts
        if 2 * (min(a.max(), b.max()) - max(a.min(), b.min())) >= max(np.ptp(a), np.ptp(b)):
            yield Column.sum(f"{one.name} - {other.name}", [(one, a), (other, -b)])


def _total(column: Column, digits_of: Any) -> Digits:
    total = sum(table.take(digits_of(part)) for part, table in column.parts)
    return np.asarray(np.minimum(np.maximum(total, 0), column.size - 1))
