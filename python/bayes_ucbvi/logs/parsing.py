"""From a table's cells to a log's typed columns."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.variables import LARGEST
from bayes_ucbvi.files import labels, values
from bayes_ucbvi.files.header import title_key
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs import covariates, filtering, ordering, spelling
from bayes_ucbvi.logs.records import LogRecords, RowAccount, Series
from bayes_ucbvi.logs.roles import LogSheet, Roles


def parse(
    found: LogSheet, roles: Roles, like: Sequence[Series] = (), closed: bool = False
) -> LogRecords:
    """Return a table's rows in order, without totals and repeats.

    Args:
        like: The columns of an earlier table. States and actions take their names and the
            positions of their labels, and other columns their kinds.
        closed: Whether a label that `like` lacks is an error.
    """
    source = found.sheet.any_column
    account = RowAccount([source.path], len(source.rows), notes=list(found.sheet.notes))
    if hidden := int(found.sheet.hidden.sum()):
        account.notes.append(f"hidden rows are read like the others, and there are {hidden:,}")
    strict = _is_whole_episodes(found, roles) if roles.strict is None else roles.strict
    found = replace(found, sheet=filtering.placeable(found, account, strict))
    sheet, columns = found.sheet, found.sheet.columns
    paid = found.of_kind("reward", "cost")
    acts = ~np.all([columns[key].blank() for key in found.of_kind("action") + paid], axis=0)
    if strict:
        _require_filled(found, acts)
    series = _decision_columns(found, roles, like, closed, as_labels=strict)
    reward = sum(_paid(columns[key], key) for key in paid) + np.zeros(len(acts))
    telling = [*series, Series("reward", "", "", reward)]
    layout, rank, (run, time, local, ended) = ordering.order_of(sheet, telling, acts, roles.dates)
    weight = _within(columns["weight"], 0, 1e15) if "weight" in columns else np.ones(len(acts))
    series += _limited(sheet, roles)
    if "propensity" in columns:
        chances = _within(columns["propensity"], 1e-12, 1)
        series.append(Series("propensity", "propensity", columns["propensity"].name, chances))
    if "allowed" in columns:
        known = next((each.labels for each in like if each.kind == "allowed"), None) or ()
        listed = _texts(columns["allowed"], known)
        series.append(Series("allowed", "allowed", columns["allowed"].name, *listed))
    layout = replace(
        layout,
        strict=strict,
        unit=found.name("episode") or found.name("unit"),
        clock_name=found.name("step") or found.name("time"),
        quantity=" less ".join(map(found.name, paid)),
        reward_title=" or ".join(columns[key].name for key in paid),
        is_cost=paid == ["cost"],
        currency=values.currency(columns[paid[0]]),
    )
    zeros = np.zeros(len(acts), np.int64)
    arrays = run, time, local, reward, ended, weight, sheet.any_column.rows, zeros, zeros
    records = LogRecords(layout, account, tuple(series), *arrays)
    if not closed:
        records = covariates.added(records, found, roles, like)
    places = np.lexsort((time, rank))
    return (records.take(places) if (np.diff(places) < 0).any() else records).without_repeats()


def _is_whole_episodes(found: LogSheet, roles: Roles) -> bool:
    columns = found.sheet.columns
    if roles.bands or found.named & {"state", "action", "cost", "unit", "time"}:
        return False
    return {"episode", "step", "next_state"} <= columns.keys() and not (
        columns["next_state"].blank() & ~columns["state"].blank()
    ).any()


def _require_filled(found: LogSheet, acts: Flags) -> None:
    for key in found.of_kind("state", "action", "reward", "cost"):
        column = found.sheet.columns[key]
        blank = values.missing(column) if key in ("reward", "cost") else column.blank()
        if (blank := blank & (acts | key.startswith("state"))).any():
            raise InputError(f"{column.name} is empty ({column.where([int(blank.argmax())])})")


def _decision_columns(
    found: LogSheet, roles: Roles, like: Sequence[Series], closed: bool, as_labels: bool
) -> list[Series]:
    """Return the columns of the state, the next state and the action."""
    columns, series, more = found.sheet.columns, [], roles.untried_actions
    if more and len(found.of_kind("action")) > 1:
        raise InputError("actions= adds values to one action column, and there are several")
    banded = [title_key(str(name)) for name, how in dict(roles.bands or {}).items() if np.any(how)]
    for kind in "state", "action":
        earlier = [each for each in like if each.kind == kind]
        if earlier and not found.of_kind(kind):
            raise InputError(f"{found.sheet.any_column.path} has no column {earlier[0].name}")
        for place, key in enumerate(found.of_kind(kind)):
            group = [columns[k] for k in (key, f"next_{key}") if k in columns]
            name = earlier[place].name if like else found.name(key)
            extra = more if kind == "action" else []
            if like and (known := earlier[place].labels):
                cells, names = among(group, known, closed)
            elif like or title_key(name) in banded:
                cells, names = numbers_in(*group), None
            else:
                cells, names = _read(group, extra, as_labels)
            parts = zip((kind, "next_state"), group, np.split(cells, len(group)), strict=False)
            series += [Series(role, name, column.name, part, names) for role, column, part in parts]
    if isinstance(roles.actions, Integral) and not like:
        action = series[-1]
        if action.labels or not np.isin(action.values, [*range(len(more)), np.nan]).all():
            raise InputError(
                f"actions is {roles.actions}, but the actions in {columns['action'].path} are not "
                "all numbers below that: list the actions by name"
            )
    return series


def _read(group: list[Column], more: list[str], as_labels: bool) -> tuple[Floats, Any]:
    """Return the cells of columns that hold one variable, end to end, and its labels or None."""
    may_be_numbers = not (as_labels or group[0].order) and all(map(values.is_number, more))
    if may_be_numbers and (numbers := values.as_numbers(*group)) is not None:
        return numbers, None
    present = [~(c.blank() if as_labels else values.missing(c)) for c in group]
    filled = [column.only(kept) for column, kept in zip(group, present, strict=True)]
    _, names, places = labels.numbered(filled, more)
    cells = np.full(sum(map(len, present)), np.nan)
    cells[np.concatenate(present)] = np.concatenate(places)
    return cells, names


def among(group: list[Column], known: tuple[Any, ...], closed: bool) -> tuple[Floats, Any]:
    """Return cells as positions among the `known` labels and any new ones, and all those labels."""
    find, cells = spelling.matcher(known), []
    new: dict[str, int] = {}
    for column in group:
        present = ~(column.blank() if closed else values.missing(column))
        filled = column.only(present)
        places = list(map(find, filled.texts))
        if closed and None in places:
            listing = ", ".join(map(repr, known[:8])) + ", ..." * (len(known) > 8)
            raise filled.fault([place is None for place in places], f"is not one of {listing}")
        for i, text in enumerate(filled.texts):
            if places[i] is None:
                places[i] = new.setdefault(labels.label(text), len(known) + len(new))
        cells.append(np.full(len(present), np.nan))
        cells[-1][present] = np.array(places, np.float64)[filled.codes]
    return np.concatenate(cells), (*known, *new)


def numbers_in(*columns: Column) -> Floats:
    """Return the cells end to end, with NaN for a blank. Any other text is refused."""
    numbers = values.as_numbers(*columns, insist=True)
    assert numbers is not None
    return numbers


def _within(column: Column, low: float, high: float) -> Floats:
    """Return a column of numbers within these bounds. One of yes and no is read as 1 and 0."""
    if len(column.distinct) <= 8 and all(values.truth(text) is not None for text in column.texts):
        return np.where(column.blank(), np.nan, values.flags(column))
    numbers = numbers_in(column)
    if (outside := (numbers < low) | (numbers > high)).any():
        bad = np.bincount(column.codes, outside) > 0
        raise column.fault(bad, f"is not from {low:g} to {high:g}")
    return numbers


def _paid(column: Column, key: str) -> Floats:
    amounts = _within(column, -LARGEST, LARGEST)
    if key == "cost" and (amounts < 0).any() and not (amounts > 0).any():
        raise InputError(
            f"no {column.name} is above 0, and as a cost the lowest would count as the best: if "
            f"costs are written as negative, name the column as the reward ({column.path})"
        )
    return amounts if key == "reward" else -amounts


def _limited(sheet: Sheet, roles: Roles) -> list[Series]:
    """A limit may be on a column that has another role too."""
    by_title, series = {title_key(column.title): column for column in sheet.in_order()}, []
    for name in roles.limits or ():
        if (column := by_title.get(title_key(str(name)))) is None:
            raise InputError(f"the limit {name!r} is no column of {sheet.any_column.path}")
        series.append(Series("limit", name, column.name, _within(column, -LARGEST, LARGEST)))
    return series


def _texts(column: Column, known: tuple[str, ...]) -> tuple[Floats, tuple[str, ...]]:
    places = {text: place for place, text in enumerate(known)}
    codes = [places.setdefault(text.strip(), len(places)) for text in column.texts]
    return np.array(codes, np.float64)[column.codes], tuple(places)
