"""Which actions a state allows: by a small table, by a column of the log, or by what was tried."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files import sources, values
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.logs.readings import Digits, Reading
from bayes_ucbvi.logs.titles import Titles, roles

Flags = NDArray[np.bool_]

_SEPARATORS = re.compile(r"[;,|/+\n]")
_ANY = "", "*", "any", "all"
_TABLES = ".csv", ".tsv", ".txt", *sources.WORKBOOKS, *sources.PARQUET


@dataclass(frozen=True)
class Allowed:
    """What `allowed=` names: a column of the log, or a table and maybe its sheet."""

    column: str | None = None
    table: Any = None
    sheet: str | None = None

    @classmethod
    def of(cls, given: Any, log: Any) -> "Allowed":
        if not isinstance(given, str) or Path(given).suffix.lower() in _TABLES:
            return cls(table=given)
        if sources.has_sheet(log, given):
            return cls(table=log, sheet=given)
        return cls(column=given)


@dataclass
class Permissions:
    """States and actions are codes over their readings. All that is said must hold at once."""

    states: Sequence[Reading]
    actions: Sequence[Reading]
    _rules: list[tuple[list[int], Flags, bool]] = field(default_factory=list)
    _by_state: list[tuple[NDArray[np.integer], Flags]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._rules or self._by_state)

    @property
    def _shape(self) -> list[int]:
        return [len(reading.values) for reading in self.actions]

    def table(self, states: Digits) -> Flags:
        """`(states, A)`."""
        digits = np.unravel_index(states, [len(reading.values) for reading in self.states])
        listed, banned = np.zeros((2, len(states), np.prod(self._shape)), np.bool_)
        for pattern, actions, allows in self._rules:
            fits = np.all(
                [(d == p) | (p < 0) for d, p in zip(digits, pattern, strict=True)], axis=0
            )
            (listed if allows else banned)[fits] |= actions
        table: Flags = (listed | ~listed.any(1, keepdims=True)) & ~banned
        for known, flags in self._by_state:
            place = known.searchsorted(states).clip(max=len(known) - 1)
            narrowed = table & (flags[place] | (known[place] != states)[:, None])
            table = np.where(narrowed.any(1, keepdims=True), narrowed, table)
        return table

    def add_table(self, allowed: Allowed, titles: Titles) -> None:
        """A state that it lists takes only the actions listed, unless it has rows that say no."""
        states, actions = roles("state", len(self.states)), roles("action", len(self.actions))
        choices = {role: [*titles.choices[role], role] for role in (*states, *actions)}
        choices["allowed"] = ["allowed", "available", "possible"]
        hint = "A table of allowed actions has the log's titles for the state and the action"
        wanted = Wanted(actions, [*states, "allowed"], choices, samples_others=True, hint=hint)
        sheet = sources.read_sheet(allowed.table, wanted, allowed.sheet)
        columns, source = sheet.columns, sheet.any_column
        if not columns.keys() & set(states):
            raise InputError(f"{source.path} has none of the columns {', '.join(titles.states)}")
        for other in sheet.others:
            if other.name.casefold() not in ("note", "notes", "reason", "why", "comment"):
                warn(f"the column {other.name} of the allowed actions is ignored ({source.path})")
        count = len(source.rows)
        says = (
            values.flags(columns["allowed"]) if "allowed" in columns else np.ones(count, np.bool_)
        )
        places = [
            _places(r, columns.get(role), count)
            for r, role in zip(self.states, states, strict=True)
        ]
        parts = [
            _listed(r, columns[role])[columns[role].codes]
            for r, role in zip(self.actions, actions, strict=True)
        ]
        for row in range(count):
            flags = np.ones(1, np.bool_)
            for part in parts:
                flags = np.outer(flags, part[row]).ravel()
            if says.all() or not says[row]:
                self._rules.append(([each[row] for each in places], flags, bool(says[row])))

    def add_column(self, column: Column, state: Digits) -> None:
        """Each cell lists what its row could have done. A state allows what all its rows do."""
        if len(self.actions) > 1:
            raise InputError("with several action columns, give the allowed actions as a table")
        flags = _listed(self.actions[0], column)
        known, place = np.unique(state, return_inverse=True)
        pairs = np.unique(place * len(flags) + column.codes)
        always, ever = (
            np.ones((len(known), flags.shape[1]), np.bool_),
            np.zeros((len(known), flags.shape[1]), np.bool_),
        )
        stated = ~np.array([not text.strip() for text in column.texts])[pairs % len(flags)]
        at, text = np.divmod(pairs[stated], len(flags))
        np.logical_and.at(always, at, flags[text])
        np.logical_or.at(ever, at, flags[text])
        if (ever & ~always).any():
            warn(
                f"{column.name} differs between rows of one state, so only what all of them allow "
                f"is advised: add what it depends on to the state ({column.path})"
            )
        self._by_state.append((known, np.where(always.any(1, keepdims=True), always, ever)))

    def add_tried(self, state: NDArray[np.integer], action: NDArray[np.integer]) -> None:
        known, place = np.unique(state, return_inverse=True)
        tried = np.zeros((len(known), np.prod(self._shape)), np.bool_)
        tried[place, action] = True
        self._by_state.append((known, tried))

    def obeyed(self, state: Digits, action: Digits) -> Flags:
        """For each row. A state that allows nothing is refused."""
        known, place = np.unique(state, return_inverse=True)
        table = self.table(known)
        if not table.any(1).all():
            where = describe(self.states, int(known[table.any(1).argmin()]))
            raise InputError(f"no action is allowed where {where}")
        return np.asarray(table[place, action])


def describe(readings: Sequence[Reading], code: int) -> str:
    digits = np.unravel_index(code, [len(reading.values) for reading in readings])
    return " and ".join(f"{r.name} is {r.shown[d]}" for r, d in zip(readings, digits, strict=True))


def _places(reading: Reading, column: Column | None, count: int) -> list[int]:
    """-1 fits any value, and one past the last fits none."""
    if column is None:
        return [-1] * count
    found = [reading.find(text) for text in column.texts]
    pairs = zip(found, column.texts, strict=True)
    places = [-1 if p is None and text.strip().casefold() in _ANY else p for p, text in pairs]
    if None in places:
        warn(str(column.fault([p is None for p in places], "is not in the log, so has no effect")))
    return [len(reading.values) if places[c] is None else places[c] for c in column.codes]


def _listed(reading: Reading, column: Column) -> Flags:
    """`(texts, values)`: a cell names one action, or several with separators between."""
    flags = np.zeros((len(column.texts), len(reading.values)), np.bool_)
    for place, text in enumerate(column.texts):
        found = [reading.find(text)]
        if found == [None] and text.strip().casefold() in _ANY:
            flags[place] = True
            continue
        for parts in _SEPARATORS.split(text), text.split():
            if None in found:
                found = [reading.find(part.strip("[]()'\" ")) for part in parts if part.strip()]
        if None in found:
            cause = "names an action that the log lacks: mend it, or add that with --actions"
            raise column.fault(np.arange(len(flags)) == place, cause)
        flags[place, found] = True  # type: ignore[index]
    return flags
