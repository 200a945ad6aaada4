"""A log's other columns: those to adjust for, and those that the user gave no role."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.files import dates, labels, values
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.logs.ordering import likely_unit
from bayes_ucbvi.logs.records import LogRecords, Series, digests, mixed
from bayes_ucbvi.logs.roles import REST, LogSheet, Roles, listed_titles

_COUNTS = "count", "counts", "n", "freq", "frequency", "rows"
_PROPENSITIES = "propensity", "propensityscore", "pscore", "actionprob", "actionprobability"
_STANDARD_ERRORS, _TESTED_ROWS = 4.5, 10_000


def added(records: LogRecords, found: LogSheet, roles: Roles, like: Sequence[Series]) -> LogRecords:
    """Return the records, which are still in the file's order, with the table's other columns.

    One that is plainly a count of rows or a propensity takes that role. Those that can confound
    nothing are left out: constants, names of rows, and flags that mark the end of a run.
    """
    series = list(records.series)
    for key in found.of_kind("adjust"):
        series.append(_covariate("adjust", found.name(key), found.sheet.columns[key], roles)[0])
    taken = [title_key(each.title) for each in records.of_kind("limit")]
    wanted, has_none = {each.name: each.kind for each in like}, not roles.propensity
    adjusts, ignores = (REST in listed_titles("", given) for given in (roles.adjust, roles.ignore))
    for column in () if ignores else found.sheet.others:
        title = title_key(column.name)
        if title in taken or column.blank().all():
            continue
        try:
            other, is_date = _covariate("unnamed", column.name, column, roles)
        except InputError:  # a few words among numbers, or marks that could be read two ways
            numbers = np.array(list(map(values.any_number, column.texts)))[column.codes]
            other, is_date = Series("unnamed", column.name, column.name, numbers), False
        if is_date and not adjusts:
            records.account.violations += _unused_dates(records, found, other)
        elif not adjusts and records.layout.shape == "decisions" and _is_unit(records, other):
            records.account.violations.append(
                f"The rows are read as one decision each, though an action bears on the next state "
                f"of the same {column.name}: name that with --unit, or with --adjust."
            )
        if title in _COUNTS and "weight" not in found.named and _counts_rows(records, other):
            records = replace(records, weight=other.values)
            records.account.notes.append(f"each row stands for {column.name} decisions")
        elif title in _PROPENSITIES and has_none and _chances(records, other) is not None:
            series.append(other._replace(kind="propensity", name="propensity"))
            records.account.notes.append(f"{column.name} is read as the propensity")
        elif other.name in wanted or _may_confound(records, other):
            kind = wanted.get(other.name, "adjust" if adjusts else "unnamed")
            series.append(other._replace(kind=kind))
    for place, each in enumerate(series):
        if each.kind == "propensity" and (chances := _chances(records, each)) is not None:
            series[place] = each._replace(values=chances)
    return replace(records, series=tuple(series))


def _covariate(kind: str, name: str, column: Column, roles: Roles) -> tuple[Series, bool]:
    """Return a column as numbers, as days or as digests of labels, and whether it holds dates."""
    if (numbers := values.as_numbers(column)) is not None:
        return Series(kind, name, column.name, numbers), False
    if all(dates.looks_like_date(text) or not text.strip() for text in column.texts[:5]):
        with suppress(InputError):
            days = dates.moments(column, roles.dates).local[column.codes] / dates.DAY
            return Series(kind, name, column.name, days), True
    codes = digests(labels.label(text).casefold() for text in column.texts)[column.codes]
    cells = np.where(values.missing(column), np.nan, codes)
    return Series(kind, name, column.name, cells, ()), False


def _may_confound(records: LogRecords, column: Series) -> bool:
    distinct, counts = np.unique(column.values, return_counts=True)
    if len(distinct) == 2 and records.layout.shape in ("episodes", "runs"):
        rarer = column.values == distinct[counts.argmin()]
        _, run = np.unique(records.run, return_inverse=True)
        end = np.full(run.max() + 1, -np.inf)
        np.maximum.at(end, run, records.time)
        if (records.time == end[run])[rarer].all():
            return False
    if column.labels is not None:
        return 1 < len(distinct) <= len(records) / 2
    numbers_rows = len(distinct) == len(records) and (np.diff(distinct) == 1).all()
    return len(distinct) > 1 and not numbers_rows


def _is_unit(records: LogRecords, column: Series) -> bool:
    """Test whether, among rows with one value of this column, an action tells more of the next
    row's state than of the last's. Independent rows look the same in reverse."""
    order = column.values[:_TESTED_ROWS].argsort(kind="stable")
    head = records.take(order)
    action, state = head.matrix("action")[:, :1], np.nan_to_num(head.matrix("state"))
    taken = action == np.sort(action, 0)[len(order) // 2]
    taken, state = taken - taken.mean(), state - state.mean(0)
    lead = (taken[:-1] * state[1:] - taken[1:] * state[:-1])[np.diff(column.values[order]) == 0]
    return bool((np.abs(lead.sum(0)) > _STANDARD_ERRORS * np.linalg.norm(lead, axis=0)).any())


def _counts_rows(records: LogRecords, column: Series) -> bool:
    """Say whether this is a table of distinct, unordered rows with how often each came."""
    if records.layout.unit or records.layout.keyed or column.labels is not None:
        return False
    time = records.time * (records.layout.clock != "places")
    rows = mixed([time, records.reward, *(each.values for each in records.series)])
    are_counts = ((column.values >= 0) & (column.values % 1 == 0)).all()
    return bool(are_counts and len(np.unique(rows)) == len(rows))


def _chances(records: LogRecords, column: Series) -> Floats | None:
    """Return the chance of each row's own action, or None if the column is no propensity.

    With two actions it may be the chance of either one, whichever was taken. The true chances are
    those whose inverses, summed over the rows of one action, estimate the number of all rows.
    """
    rows = ~(np.isnan(column.values) | records.blank("action") | np.isnan(records.weight))
    given, weight = column.values[rows], records.weight[rows]
    if column.labels is not None or not len(given) or ((given <= 0) | (given > 1)).any():
        return None
    action = mixed([each.values for each in records.of_kind("action")])
    distinct, taken = np.unique(action[rows], return_inverse=True)
    candidates = [column.values]
    if len(distinct) == 2 and (given < 1).all():
        candidates += [np.where(action == a, column.values, 1 - column.values) for a in distinct]
    for chances in candidates:
        sums, squares = (np.bincount(taken, weight / chances[rows] ** power) for power in (1, 2))
        if (np.abs(sums - weight.sum()) <= _STANDARD_ERRORS * np.sqrt(squares)).all():
            return chances
    return None


def _unused_dates(records: LogRecords, found: LogSheet, days: Series) -> list[str]:
    """Return a violation if a column of dates contradicts how the rows were taken to follow."""
    layout, when = records.layout, days.values
    if layout.clock != "places" or layout.shape == "steps":
        return []
    if layout.shape == "decisions":
        is_series = len(np.unique(when)) == len(when) and not (when % 1).any()
        others = [column for column in found.sheet.others if column.name != days.name]
        misread = is_series or (not layout.unit and likely_unit(others, when))
    else:
        order = np.lexsort((records.time, records.run))
        misread = ((np.diff(when[order]) < 0) & (np.diff(records.run[order]) == 0)).any()
    read = "as one decision each" if layout.shape == "decisions" else "in the file's order"
    return [
        f"The rows are read {read}, though {days.name} seems to tell which row follows which: name "
        f"it with --time, and any machine or customer with --unit, or give --adjust {days.name}."
    ] * bool(misread)
