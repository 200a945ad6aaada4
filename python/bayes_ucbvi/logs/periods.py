"""The period of a log's rows, and where a unit's rows leave a gap."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files.dates import DAY
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.files.sheet import Column

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_MONTH = 30.44 * DAY
_SECONDS = {
    **{"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY},
    **{"month": _MONTH, "quarter": 3 * _MONTH, "year": 12 * _MONTH},
}
_GAP = 1.5  # periods
_IRREGULAR = 0.3  # of the rows that are not about one period after the one before


class Period(NamedTuple):
    name: str  # as in "profit per month"
    follows: Flags


def period_of(times: Floats, same: Flags, are_dates: bool, given: Any, column: Column) -> Period:
    """`times` are in order within a unit. `same[i]` says that row `i + 1` is of the same one."""
    spans = np.diff(times)
    moves = same & (spans > 0)
    if given == "any" or not moves.any():
        return Period("row", moves)
    length = _usual(spans[moves]) if given is None else _checked(given, are_dates)
    name = _name(length, are_dates, column.name)
    if are_dates and (calendar := _on_calendar(times, name, moves)) is not None:
        name, spans, length = calendar
    follows = moves & (spans <= _GAP * length)
    odd = moves & ~(follows & (spans >= length / 2))
    if given is None and odd.sum() > max(_IRREGULAR * moves.sum(), 2):
        warn(
            f"{column.name} is irregular: {odd.sum() / moves.sum():.0%} of the rows are not about "
            f"one {name} after the one before. If each row leads to its unit's next, however late, "
            f"give --period any (period='any' in Python) ({column.path})"
        )
    return Period(name, follows)


def _usual(spans: Floats) -> float:
    """The median of the shorter spans, since gaps may be as common as not."""
    return float(np.median(spans[spans <= _GAP * np.quantile(spans, 0.2, method="lower")]))


def _checked(given: Any, are_dates: bool) -> float:
    if isinstance(given, str):
        name = checks.choice("period", given, ("any", *_SECONDS))
        if not are_dates:
            raise InputError(f"the period is {name!r}, but the times are numbers: give a number")
        return _SECONDS[name]
    return checks.number("period", given, 1e-9) * (DAY if are_dates else 1)


def _name(length: float, are_dates: bool, title: str) -> str:
    if not are_dates:
        named = (name for name in (*_SECONDS, "shift", "step") if title_key(title).startswith(name))
        return next(named, "period") if length == 1 else "period"
    for name, seconds in _SECONDS.items():
        if abs(length / seconds - 1) < (0.15 if seconds >= _MONTH else 0.05):
            four_weeks = name == "month" and length == 28 * DAY
            return "4 weeks" if four_weeks else name
    name = next(
        n for n in ("day", "hour", "minute", "second") if length > _SECONDS[n] or n == "second"
    )
    return f"{length / _SECONDS[name]:.3g} {name}s"


def _on_calendar(times: Floats, name: str, moves: Flags) -> tuple[str, Floats, float] | None:
    """Rows may fall on any day of their month, and a weekend is no gap if no row ever has one."""
    days = (times // DAY).astype(np.int64).astype("M8[D]")
    if name == "month":
        spans = np.diff(days.astype("M8[M]").astype(float))
        return (name, spans, 1) if spans[moves].all() else None
    if name == "day":
        worked = np.bincount((days.astype(np.int64) + 3) % 7, minlength=7) > 0
        if worked[:5].all() and not worked.all() and np.ptp(times) > 7 * DAY:
            spans = np.busday_count(days[:-1], days[1:], weekmask=worked.tolist()).astype(float)
            return ("working day", spans, 1) if spans[moves].all() else None
    return None
