"""Which rows of a table belong to one run, and in what order they come."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.files import dates, end_flags, labels, values
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs.records import LogRecords, Series, digests, mixed, places_in_runs

_MOSTLY = 0.9


class RowOrder(NamedTuple):
    """Arrays are in the file's order, and the other fields are those of `LogLayout`.

    Attributes:
        rank, run: Each row's run, as its place among the sorted names and as a digest of its name.
    """

    shape: str
    clock: str
    keyed: bool
    first_step: int
    rank: Indices
    run: Indices
    time: Floats
    local: Floats
    terminated: Flags


def order_of(sheet: Sheet, series: list[Series], acts: Flags, date_order: str | None) -> RowOrder:
    """Return the order of a sheet's rows. `acts` marks those that have an action."""
    columns, places = sheet.columns, np.arange(len(acts))
    rank = run = np.zeros(len(acts), np.int64)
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
        return RowOrder(shape, "places", False, 0, rank, rank, time, time, terminated)
    terminated = _terminated(sheet, rank, time, acts)
    if terminated.any() and shape == "runs":
        shape = "episodes"
    if (
        named
        and clock != "steps"
        and rank.max() + 1 >= len(rank) > 1
        and len(np.unique(rank)) == len(rank)
    ):
        shape = "decisions"
    run = run if named else rank
    return RowOrder(shape, clock, keyed, first_step, rank, run, time, local, terminated)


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


def realigned(records: LogRecords, leads_on: Flags) -> tuple[LogRecords, list[str]]:
    """Move back by one row the actions and rewards that stand beside the state they led to.

    Such a log lacks them in the first row of each run, and seldom elsewhere. Also returns a note
    for the account, if any were moved.
    """
    firsts, others = records.starts & leads_on, ~records.starts

    def is_late(blank: Flags) -> bool:
        tolerated = (1 - _MOSTLY) * (firsts.sum() > 1)
        return bool(blank[firsts].mean() > _MOSTLY and blank[others].mean() <= tolerated)

    def moved(column: Floats, filler: float = np.nan) -> Floats:
        return np.where(leads_on, np.roll(column, -1), filler)

    if not firsts.any() or records.layout.shape == "decisions":
        return records, []
    late_action = is_late(records.blank("action"))
    if not (late_action or is_late(np.isnan(records.reward))):
        return records, []
    paid = records.reward[firsts & records.blank("action")]
    if records.of_kind("next_state") or np.nan_to_num(paid).any():
        raise InputError(
            "the first row of each run has no action or no reward, so the others may be a row "
            "late: put each action and its reward beside the state in which it was taken, or "
            f"delete those first rows ({records.where([int(firsts.argmax())])})"
        )
    kinds = ("action", "propensity", "limit") if late_action else ("limit",)
    series = [s._replace(values=moved(s.values)) if s.kind in kinds else s for s in records.series]
    reward, terminated = moved(records.reward), moved(records.terminated * 1.0, 0) > 0
    what = "action and reward" if late_action else "reward"
    note = (
        f"the first rows have no {what}, so each is read as following the state in the row before"
    )
    return replace(records, series=tuple(series), reward=reward, terminated=terminated), [note]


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
    """Say whether many different rows have one time, as a few slips or pasted rows would not."""
    different = len(np.unique(mixed([time, *(each.values for each in series)])))
    return bool(len(np.unique(time)) < _MOSTLY * different)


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
