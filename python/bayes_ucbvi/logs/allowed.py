"""Which actions a state allows: by a small table, by a column of the log, or by what was tried."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.files import sources, values
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.logs.discretisation import shown
from bayes_ucbvi.logs.records import Series
from bayes_ucbvi.logs.roles import LogSheet
from bayes_ucbvi.logs.spelling import matcher

_SEPARATORS = re.compile(r"[;,|/+\n]")
_ANY = "", "*", "any", "all"
_NOTES = "note", "notes", "reason", "why", "comment"


class AllowedRow(NamedTuple):
    """A row of a table of allowed actions: a cell for each state column and each action column."""

    states: Sequence[str]
    actions: Sequence[str]
    allows: bool
    where: str


def read_allowed_table(table: Any, sheet_name: str | None, log: LogSheet) -> list[AllowedRow]:
    """Return the rows that count: those that forbid or, if none does, all."""
    states, actions = log.of_kind("state"), log.of_kind("action")
    titles = {key: [*log.titles[key], key] for key in (*states, *actions)}
    titles["allowed"] = ["allowed", "available", "possible"]
    hint = "A table of allowed actions has the log's titles for the state and the action"
    wanted = Wanted(actions, [*states, "allowed"], titles, hint=hint)
    sheet = sources.read_sheet(table, wanted, sheet_name)
    columns, source = sheet.columns, sheet.any_column
    if states and not columns.keys() & set(states):
        raise InputError(f"{source.path} has no column {' or '.join(map(log.name, states))}")
    for other in sheet.others:
        if other.name.casefold() not in _NOTES:
            warn(f"the column {other.name} of the allowed actions is ignored ({source.path})")
    says = values.flags(columns["allowed"]) if "allowed" in columns else np.ones(len(source), bool)

    def cells(keys: list[str], row: int) -> list[str]:
        return [columns[k].texts[columns[k].codes[row]] if k in columns else "" for k in keys]

    return [
        AllowedRow(cells(states, row), cells(actions, row), bool(says[row]), source.where([row]))
        for row in np.flatnonzero(says.all() | ~says).tolist()
    ]


@dataclass
class AllowedActions:
    """All that a log's reader was told of what is allowed. It serves as the function `allowed`.

    Attributes:
        also: The user's own function, which must agree too.
        warnings: What was said that has no effect, or less than it seems to.
    """

    states: Space
    actions: Space
    also: Callable[[Any, Any], Any] | None = None
    warnings: list[str] = field(default_factory=list)
    _rules: list[tuple[list[int], Flags, bool]] = field(default_factory=list)
    _by_state: list[tuple[Indices, Flags]] = field(default_factory=list)
    _last: tuple[Any, Any] = (None, None)

    def __bool__(self) -> bool:
        return bool(self._rules or self._by_state)

    def __call__(self, state: Any, action: Any) -> bool:
        row, (last, flags) = self.states.row(state), self._last
        if row != last:  # a state is asked about each action in turn
            _, flags = self._last = row, self.table(np.array([row]))[0]
        is_listed = flags[self.actions.index_of(action)]
        return bool(is_listed and (not self.also or self.also(state, action)))

    def table(self, states: Floats) -> Flags:
        """Return `(states, A)` flags, apart from the user's function."""
        listed, banned = np.zeros((2, len(states), self.actions.size), np.bool_)
        positions = self.states.positions(states) if self else states
        for pattern, actions, allows in self._rules:
            fits = ((positions == pattern) | np.less(pattern, 0)).all(1)
            (listed if allows else banned)[fits] |= actions
        table: Flags = (listed | ~listed.any(1, keepdims=True)) & ~banned
        for known, flags in self._by_state:
            index = positions @ self.states.strides
            place = known.searchsorted(index).clip(max=len(known) - 1)
            narrowed = table & (flags[place] | (known[place] != index)[:, None])
            table = np.where(narrowed.any(1, keepdims=True), narrowed, table)
        return table

    def add_table(self, rows: Sequence[AllowedRow]) -> None:
        """Let a listed state take only the actions listed, or forbid the pairs that say no."""
        finders = [matcher(shown(v), v.edges) for v in self.states.variables]
        for states, actions, allows, where in rows:
            pattern = [-1] * self.states.width
            for place, text in enumerate(states):
                if (found := finders[place](text)) is not None:
                    pattern[place] = found
                elif text.strip().casefold() not in _ANY:
                    self.warnings.append(f"{text!r} is not in the log, so has no effect ({where})")
                    pattern[place] = self.states.sizes[place]
            pairs = zip(self.actions.variables, actions, strict=True)
            flags = reduce(np.outer, (_listed(*pair, where) for pair in pairs)).ravel()
            self._rules.append((pattern, flags, allows))

    def add_column(self, column: Series, states: Floats) -> None:
        """Let a state take what all its rows list in this column."""
        if self.actions.width > 1:
            raise InputError("with several action columns, give the allowed actions as a table")
        texts = column.labels or ()
        flags = np.array([_listed(self.actions.variables[0], t, column.title) for t in texts])
        text = np.nan_to_num(column.values, nan=-1).astype(np.int64)
        stated = np.array([*map(bool, texts), False])[text]
        known, place = np.unique(self.states.index(states[stated]), return_inverse=True)
        place, text = np.divmod(np.unique(place * len(texts) + text[stated]), len(texts))
        ever, barred = np.zeros((2, len(known), self.actions.size), np.bool_)
        np.logical_or.at(ever, place, flags[text])
        np.logical_or.at(barred, place, ~flags[text])
        if (ever & barred).any():
            self.warnings.append(
                f"{column.title} differs between rows of one state, so only what all of them allow "
                "is advised: add what it depends on to the state"
            )
        if len(known):
            self._by_state.append((known, np.where(barred.all(1, keepdims=True), ever, ~barred)))

    def add_tried(self, states: Floats, actions: Indices) -> None:
        """Let each of these states take only the actions that it has taken."""
        known, place = np.unique(self.states.index(states), return_inverse=True)
        tried = np.zeros((len(known), self.actions.size), np.bool_)
        tried[place, actions] = True
        self._by_state.append((known, tried))


def _listed(variable: Variable, text: str, where: str) -> Flags:
    """Return a flag for each value. A cell names one, or several with separators between."""
    find, flags = matcher(shown(variable), variable.edges), np.zeros(len(variable.values), np.bool_)
    found = [find(text)]
    if found == [None] and text.strip().casefold() in _ANY:
        return ~flags
    for parts in _SEPARATORS.split(text), text.split():
        if None in found:
            found = [find(part.strip("[]()'\" ")) for part in parts if part.strip()]
    if None in found:
        raise InputError(
            f"{text.strip()!r} names an action that the log lacks: mend it, or add that with "
            f"--actions ({where})"
        )
    flags[np.array(found, np.int64)] = True
    return flags
