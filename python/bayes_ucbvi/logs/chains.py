"""Putting a log's rows in order, unit by unit, and finding which row follows which."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import dates, labels, values
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs.periods import period_of

Flags = NDArray[np.bool_]
Places = NDArray[np.intp]

_MOSTLY = 0.9


class Chains(NamedTuple):
    """`order` sorts the rows by run and time. The other arrays are in the file's order.

    A run is a unit's rows, or an episode's.
    """

    order: Places
    run: Places
    following: Places  # the row that comes one period later, or -1
    number: NDArray[np.int64] | None  # where the times are steps: those, from 0
    first_number: int = 0
    period: str = "step"
    time: NDArray[np.float64] | None = None

    def only(self, kept: Flags) -> "Chains":
        """A row that followed one of those left out now follows none."""
        new = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return self._replace(
            order=new[self.order[kept[self.order]]],
            run=self.run[kept],
            following=new[self.following[kept]],
            number=None if self.number is None else self.number[kept],
            time=None if self.time is None else self.time[kept],
        )


def runs_of(sheet: Sheet) -> Places | None:
    ranks = [labels.ranks(sheet.columns[r]) for r in ("unit", "episode") if r in sheet.columns]
    if len(ranks) == 2:
        return np.unique(ranks[0] * (ranks[1].max() + 1) + ranks[1], return_inverse=True)[1]
    return ranks[0] if ranks else None


def by_step(sheet: Sheet, run: Places | None) -> Chains:
    """With no `run`, a new episode begins wherever the step does not rise."""
    steps, first = values.steps(sheet)
    run = np.append(0, np.cumsum(np.diff(steps) <= 0)) if run is None else run
    order = _sorted(run, steps)
    follows = (np.diff(run[order]) == 0) & (np.diff(steps[order]) == 1)
    return Chains(order, run, _following(order, follows), steps.astype(np.int64), first)


def times_of(column: Column, order: str | None) -> dates.Moments:
    """For each row."""
    found = dates.moments(column, order)
    if (bad := np.isnan(found.values)).any():
        raise column.fault(bad, "is not a date with its year, such as 2024-01-31, or a number")
    return dates.Moments(found.values[column.codes], found.are_dates)


def by_time(times: dates.Moments, run: Places, period: Any, column: Column) -> Chains:
    order = _sorted(run, times.values)
    same = np.diff(run[order]) == 0
    name, follows = period_of(times.values[order], same, times.are_dates, period, column)
    first = times.values.min()
    counts = not times.are_dates and first in (0, 1) and not (times.values % 1).any()
    number = (times.values - first).clip(0, 2**53).astype(np.int64) if counts else None
    return Chains(
        order, run, _following(order, follows), number, int(first) * counts, name, times.values
    )


def as_written(run: Places) -> Chains:
    order = run.argsort(kind="stable")
    return Chains(order, run, _following(order, np.diff(run[order]) == 0), None)


def by_states(states: list[Column], later: list[Column], ended: Flags) -> Chains | None:
    """Runs of rows that each begin where the one before ended. None unless most rows do."""
    follows = ~ended[:-1]
    for now, then in zip(states, later, strict=True):
        code = {text: place for place, text in enumerate(now.texts)}
        mine = np.take([code[text] for text in now.texts], now.codes)
        follows &= mine[1:] == np.take([code.get(text, -1) for text in then.texts], then.codes)[:-1]
    if follows.sum() < _MOSTLY * (~ended[:-1]).sum():
        return None
    return as_written(np.append(0, np.cumsum(~follows)))


def repeats(sheet: Sheet, run: Places, times: NDArray[Any], what: str) -> Flags:
    """Rows that repeat an earlier one in every column read. Any other at one time is refused."""
    order = _sorted(run, times)
    twins = np.flatnonzero((np.diff(run[order]) == 0) & (np.diff(times[order]) == 0))
    before, after = order[twins], order[twins + 1]
    for role, column in sheet.columns.items() if len(twins) else ():
        texts = np.array([text.strip() for text in column.texts], object)
        differs = texts[column.codes[before]] != texts[column.codes[after]]
        if role not in ("time", "step") and differs.any():
            pair = [int(before[differs.argmax()]), int(after[differs.argmax()])]
            raise InputError(f"{what} ({column.where(pair)})")
    marks = np.zeros(len(run), np.bool_)
    marks[after] = True
    return marks


def _sorted(run: Places, times: NDArray[Any]) -> Places:
    """By run, time and place. One key that holds all three sorts several times as fast."""
    count, ticks = len(run), (times - times.min()).clip(max=np.int64(2**62)).astype(np.int64)
    if (ticks != times - times.min()).any():
        return np.lexsort((times, run))
    ticks //= max(np.gcd.reduce(ticks), 1)
    span = int(ticks.max()) + 1
    if (int(run.max()) + 1) * span * count >= 2**63:
        return np.lexsort((times, run))
    return np.asarray(np.sort((run * span + ticks) * count + np.arange(count)) % count)


def _following(order: Places, follows: Flags) -> Places:
    following = np.full(len(order), -1, np.intp)
    following[order[:-1][follows]] = order[1:][follows]
    return following
