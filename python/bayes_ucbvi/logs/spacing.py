"""The period of a log's rows, and where a unit's rows leave a gap."""

from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.files.dates import DAY
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.logs.records import LogRecords

_MONTH = 30.44 * DAY
_SECONDS = {
    **{"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY},
    **{"month": _MONTH, "quarter": 3 * _MONTH, "year": 12 * _MONTH},
}
_GAP = 1.5  # periods
_IRREGULAR = 0.3  # the share of spacings that may be no whole number of periods


class Spacing(NamedTuple):
    """A log's clock.

    Attributes:
        name: What one period is, as in "profit per month". It is "row" where times are irregular.
        period: `(rows,)`: whole periods since the log began. It rises by 1 unless there is a gap.
        leads_on: `(rows,)`: whether the next row is the same unit's, one period later.
    """

    name: str
    period: Indices
    leads_on: Flags


def spacing_of(records: LogRecords, given: Any) -> Spacing:
    """Return the clock of these rows. `given` is the user's `period`, or None."""
    layout, same, times = records.layout, ~records.starts[1:], records.time
    if layout.clock in ("steps", "places"):
        follows = same & (np.diff(times) == 1)
        return Spacing("step", times.astype(np.int64), np.append(follows, False))
    are_dates = layout.clock == "dates"
    spans = np.diff(times)[same] if same.any() else np.diff(np.unique(times))
    if given is None or given == "any":
        # The median of the shorter spans, since gaps may be as common as not.
        short = _GAP * np.quantile(spans, 0.2, method="lower") if len(spans) else 0
        length = float(np.median(spans[spans <= short])) if short else 1.0
    else:
        length = _checked(given, are_dates)
    name, clock = _name(length, are_dates, layout.clock_name), times / length
    if are_dates and length > 0.9 * DAY:
        name, clock = _on_calendar(records.local, name, same) or (name, records.local / length)
    spans = np.diff(clock)
    uneven, gaps = np.abs(spans - np.rint(spans).clip(1)) > 0.25, spans > _GAP
    if given is None and same.sum() > 4:
        is_irregular = uneven[same].mean() > _IRREGULAR or gaps[same].mean() > 0.5
        given = "any" if is_irregular else None
    follows = same & (~gaps | (given == "any"))
    elapsed = np.append(0, np.where(follows, 1, np.rint(spans).clip(2, 1e9)).cumsum())
    first = np.flatnonzero(records.starts)[records.unit]
    period = np.rint(clock[first] - clock.min()).clip(max=1e15) + elapsed - elapsed[first]
    name = "row" if given == "any" else name
    return Spacing(name, period.astype(np.int64), np.append(follows, False))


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
            return "4 weeks" if length == 28 * DAY else name
    name = next((n for n in ("day", "hour", "minute") if length > _SECONDS[n]), "second")
    return f"{length / _SECONDS[name]:.3g} {name}s"


def _on_calendar(local: Floats, name: str, same: Flags) -> tuple[str, Floats] | None:
    """Rows may fall on any day of their month, and a weekend is no gap if no row ever has one."""
    days = (local // DAY).astype(np.int64).astype("M8[D]")
    worked = np.bincount((days.astype(np.int64) + 3) % 7, minlength=7) > 0
    if name == "month":
        clock = days.astype("M8[M]").astype(np.float64)
    elif name == "day" and 5 <= worked.sum() < 7 and np.ptp(local) > 7 * DAY:
        name = "working day"
        clock = np.busday_count(days.min(), days, weekmask=worked.tolist()).astype(np.float64)
    else:
        return None
    return (name, clock) if np.diff(clock)[same].all() else None
