"""Which rows of a table belong to one run, and in what order they come."""

from typing import Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.files import dates, end_flags, labels, values
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs.records import LogLayout, Series, digests, mixed, places_in_runs

_MOSTLY = 0.9


def order_of(
    sheet: Sheet, series: list[Series], acts: Flags, date_order: str | None
) -> tuple[LogLayout, Indices, tuple[Indices, Floats, Floats, Flags]]:
    """Return a sheet's layout, each row's run as its place among the sorted names, and the `run`,
    `time`, `local` and `terminated` of `LogRecords`. `acts` marks the rows with an action."""
    columns, places = sheet.columns, np.arange(len(acts))
    rank = run = np.zeros(len(acts), np.int64)
    time: Any
    local: Any
    named = [columns[key] for key in ("unit", "episode") if key in columns]
    for column in named:
        own = labels.ranks(column)
        spelling = np.zeros(own.max() + 1, np.int64)
        spelling[own] = column.codes
        names = digests(map(_id, column.texts))[spelling]
        rank, run = rank * len(names) + own, mixed([run, names[own]])
    shape, first_step, keyed = "episodes" if "episode" in columns else "runs", 0, True
    # Steps that never start again, in a log with no episodes, are the times of one long run.
    if "step" in columns and (named or len(columns["step"].distinct) < len(acts)):
        steps, first_step = values.steps(sheet)
        shape, clock, time, local = "episodes", "steps", steps * 1.0, steps * 1.0
        if not named:
            rank, keyed = np.append(0, np.cumsum(np.diff(steps) <= 0)), False
    elif timing := columns.get("step") or columns.get("time"):
        clock, time, local = _times(timing, date_order)
        if not named and _share_times(time, series):
            if unit := likely_unit(sheet.others, time):
                raise InputError(
                    f"several rows have the same {timing.name}: name the machine or customer with "
                    f"--unit, or give --ignore {unit} if each row stands alone ({timing.path})"
                )
            shape, rank, keyed = "decisions", time.argsort(kind="stable").argsort(), False
    elif named:
        order, time, clock, keyed = rank.argsort(kind="stable"), places * 1.0, "places", False
        local = time
        time[order] = places_in_runs(rank[order])
    else:
        terminated = end_flags.terminated(sheet, np.zeros_like(acts), np.ones_like(acts)) & acts
        shape, rank = _unnamed_runs(series, terminated)
        time = places_in_runs(rank) * 1.0
        return LogLayout(shape), rank, (rank, time, time, terminated)
    terminated = _terminated(sheet, rank, time, acts)
    if terminated.any() and shape == "runs":
        shape = "episodes"
    if named and clock != "steps" and len(np.unique(rank)) == len(rank) > 1:
        shape = "decisions"
    layout = LogLayout(shape, clock, keyed, first_step=first_step)
    return layout, rank, (run if named else rank, time, local, terminated)


def likely_unit(others: list[Column], time: Floats) -> str:
    """Return the title of a column whose values each come at many times, and once at each."""
    for column in others:
        distinct = int(column.codes.max()) + 1
        if 1 < distinct <= len(time) / 3:
            pairs = np.unique(mixed([column.codes, time]))
            crowded = len(np.unique(time)) * distinct < 4 * len(time)  # so it is not by chance
            if crowded and len(pairs) > (1 + _MOSTLY) / 2 * len(time):
                return column.name
    return ""


def _id(text: str) -> str:
    """A data frame writes 3 as 3.0 once its column has held a gap."""
    return " ".join(text.split()).removesuffix(".0")


def _times(column: Column, order: str | None) -> tuple[str, Floats, Floats]:
    found = dates.moments(column, order and checks.choice("dates", order, dates.ORDERS))
    if (bad := np.isnan(found.values)).any():
        raise column.fault(bad, "is not a date with its year, such as 2024-01-31, or a number")
    clock = "dates" if found.are_dates else "counts"
    return clock, found.values[column.codes], found.local[column.codes]


def _share_times(time: Floats, series: list[Series]) -> bool:
    """Say whether different rows have one time, as a few slips in a regular series would not."""
    different = len(np.unique(mixed([time, *(each.values for each in series)])))
    spans = np.diff(np.unique(time))
    is_regular = len(spans) < 2 or np.mean(np.abs(spans / np.median(spans) - 1) < 0.15) > 0.5
    return len(spans) + 1 < different * (_MOSTLY if is_regular else 1)


def _unnamed_runs(series: list[Series], terminated: Flags) -> tuple[str, Indices]:
    """A run ends where a row terminates, or where its next state is not the next row's state."""
    states, later = ([s.values for s in series if s.kind == k] for k in ("state", "next_state"))
    follows = ~terminated[:-1]
    for now, then in zip(states, later, strict=False):
        follows &= now[1:] == then[:-1]
    if follows.sum() < _MOSTLY * (~terminated[:-1]).sum():
        return "steps", np.arange(len(terminated))
    shape = "episodes" if terminated.any() else "runs" if later else "decisions"
    return shape, np.append(0, np.cumsum(~follows))


def _terminated(sheet: Sheet, rank: Indices, time: Floats, acts: Flags) -> Flags:
    """Return the end flags, which may stand under another title than `terminated`."""
    if "terminated" in sheet.columns or not sheet.others:
        return np.asarray(end_flags.terminated(sheet) & acts)
    order = np.lexsort((time, rank))
    order = order[acts[order]]
    last, place = np.ones(len(acts), np.bool_), np.zeros(len(acts), np.int64)
    last[order[:-1]] = np.diff(rank[order]) != 0
    place[order] = places_in_runs(rank[order])
    return np.asarray(end_flags.terminated(sheet, place < place.max(), last) & acts)
