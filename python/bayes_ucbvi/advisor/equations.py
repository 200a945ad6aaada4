"""What an advisor holds when it is given equations: the function, its events and their history."""

import copy
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import posterior_gain
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.base.text import printable
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import Variable, plain
from bayes_ucbvi.dynamics.equations.exact import SolvableModel
from bayes_ucbvi.dynamics.equations.independence import check
from bayes_ucbvi.dynamics.equations.observations import CENSORED
from bayes_ucbvi.files import values
from bayes_ucbvi.files.header import Wanted, checked_titles
from bayes_ucbvi.files.migrations import Record
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.files.sources import read_sheet
from bayes_ucbvi.logs.spelling import matcher
from bayes_ucbvi.models.equations import Equations
from bayes_ucbvi.models.events import Events
from bayes_ucbvi.models.options import several
from bayes_ucbvi.optimise.equations import EquationsPlanner, EquationsSettings

_SAME_TABLE = 20  # rows, from which a table that begins with the last one is that one, grown


class KnownEquations:
    """The arguments `equations`, `events`, `vectorized` and `initial_state` of an `Advisor`.

    Its methods take the advisor's problem, and its steps as `Problem.evidence` gives them.
    """

    def __init__(
        self,
        equations: Callable[..., Any],
        events: Mapping[str, Any] | None,
        vectorized: bool = False,
        initial_state: Any = None,
        settings: EquationsSettings | None = None,
    ) -> None:
        if events is None:
            raise InputError("equations need events=, as {'demand': range(21)}, or {} for none")
        self.equations, self.events = equations, events
        self.vectorized, self.initial_state = checks.flag("vectorized", vectorized), initial_state
        self.settings = settings or EquationsSettings()
        self._history: dict[str, list[Any]] = {}
        self._last_table = 0  # its rows, which end the history
        self._model: SolvableModel | None = None

    def observe_events(
        self,
        problem: Problem,
        table: Any,
        sheet: str | None = None,
        decimal: str | None = None,
        columns: Mapping[str, str] | None = None,
        censored: str | None = None,
    ) -> None:
        """Add a table's periods, in the order of its rows. A blank is an unseen event.

        `columns` gives other titles. `censored` is the title of a column of flags, which mark the
        rows where the event was at least its value.
        """
        events = self._unfitted(problem).equations.events.each
        if not (learned := [event.variable.name for event in events if not event.known]):
            raise InputError("every event has its distribution: list the values of one to learn it")
        variables = {v.name: v for e in events for v in (e.variable, *(g for _, g in e.given))}
        titles = checked_titles(columns, list(variables))
        titles |= {CENSORED: [censored]} if censored else {}
        wanted = Wanted(list(titles), [name for name in variables if name not in titles], titles)
        found = read_sheet(table, wanted, sheet, decimal=decimal).columns
        new = {name: _values(found[name], v) for name, v in variables.items() if name in found}
        if not (present := [name for name in learned if name in new]):
            raise InputError(
                f"the table needs a column for an event, {' or '.join(learned)}: name yours as in "
                f"columns={{{learned[0]!r}: 'Sales'}}"
            )
        if censored:
            if len(present) > 1 or not variables[present[0]].numeric:
                raise InputError("censored= is for a table of one event, which is a number")
            new[CENSORED + present[0]] = values.flags(found[CENSORED]).tolist()
        for event, given in ((e.variable.name, v.name) for e in events for _, v in e.given):
            if event in new and None in new.get(given, [None]):
                raise InputError(f"{event} depends on {given}, so the table needs that in each row")
        size, last = len(next(iter(new.values()))), self._last_table
        held = max(map(len, self._history.values()), default=0)
        repeats = all(v[:last] == self._history.get(k, [])[-last:] for k, v in new.items())
        held -= last * (repeats and last >= _SAME_TABLE)
        history = {
            name: self._history.get(name, [None] * held)[:held] + new.get(name, [None] * size)
            for name in self._history | new
        }
        self._model = self._new_model(problem, history)
        self._history, self._last_table = history, size

    def model(self, problem: Problem, data: Transitions) -> SolvableModel:
        """Return the model of the history and these steps."""
        model = self._unfitted(problem)
        old, new = model.data.to_arrays(), data.to_arrays()
        if old.keys() != new.keys() or not all(np.array_equal(old[k], new[k], True) for k in old):
            was_right, model = not model.unexplained, copy.copy(model).fit(data)
            if model.unexplained and was_right:
                warn(f"{model.unexplained[0]}. There is no verdict until they agree")
        self._model = model
        return model

    def optimiser(self, problem: Problem, data: Transitions, seed: int) -> EquationsPlanner | None:
        """Return the exact planner, or None where a variable is continuous."""
        continuous = problem.states.is_continuous or problem.actions.is_continuous
        return None if continuous else EquationsPlanner(problem, self.settings)

    def starts(self, problem: Problem, data: Transitions) -> Floats:
        return self.model(problem, data).starts()

    def improve(
        self,
        problem: Problem,
        data: Transitions,
        candidate: Policy,
        baseline: Policy,
        level: float,
        margin: float | None,
    ) -> Change:
        """Return the candidate's gain, from posterior draws of the events' distributions."""
        model = self.model(problem, data)
        return posterior_gain.improve(model, candidate, baseline, level, margin, self.settings)

    def explain(self, problem: Problem, data: Transitions) -> str:
        """Return what is known of each event, and which of their assumptions fail."""
        model, lines = self.model(problem, data), []
        events, seen = model.equations.events, model.observations
        for place, event in enumerate(events.each):
            positions = np.where(seen.possible, events.positions[place], np.nan)
            exact = int((np.nanmin(positions, 1) == np.nanmax(positions, 1)).sum())
            line = ", by ".join([event.variable.name, *(v.name for _, v in event.given)]) + ": "
            line += "known" if event.known else f"learned from {len(positions):,} periods"
            line += f", {exact:,} exact" * (not event.known)
            if event.variable.numeric and not event.known:
                share = np.bincount(seen.contexts[:, place], minlength=len(event.table)) + 1e-9
                means = share @ (event.variable.numbers @ model.tables[place]) / share.sum()
                low, middle, high = np.quantile(means, [0.05, 0.5, 0.95])
                line += f". Its mean is {middle:.3g} (90%: {low:.3g} to {high:.3g})"
            lines.append(line)
        return "\n".join(map(printable, [*lines, *model.unexplained[:5], *check(model)[0]]))

    def to_record(self) -> Record:
        """Return all but the function. The events are stored unless one of them is a function."""
        stored, start = None, self.initial_state
        if not any(
            callable(spec) and not hasattr(spec, "support") for spec in self.events.values()
        ):
            stored = [
                [e.variable.name, e.variable.to_record()["values"], e.known and e.table[0].tolist()]
                for e in Events(self.events, ()).each
            ]
        return {
            "events": stored,
            "vectorized": self.vectorized,
            "initial_state": None if start is None else list(map(_as_json, several(start))),
            "history": self._history,
            "last_table": self._last_table,
        }, {}

    @classmethod
    def from_record(
        cls, metadata: Mapping[str, Any], arrays: Any, equations: Any, events: Any = None
    ) -> "KnownEquations":
        """Undo `to_record`. Mended equations or events may be given: the data owes them nothing."""
        if equations is None or (events is None and metadata["events"] is None):
            raise InputError(f"a file has no code: pass {'events' if equations else 'equations'}=")
        if events is None:
            events = {
                name: dict(zip(plain(listed), chances, strict=True)) if chances else listed
                for name, listed, chances in metadata["events"]
            }
        known = cls(equations, events, metadata["vectorized"], metadata["initial_state"])
        known._history = {name: list(column) for name, column in metadata["history"].items()}
        known._last_table = int(metadata["last_table"])
        return known

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def _unfitted(self, problem: Problem) -> SolvableModel:
        """Return the last model, if it is of this problem, or else one of the history alone."""
        parts = attrgetter("states", "masks", "allowed")
        if self._model is not None and parts(self._model.problem) == parts(problem):
            return self._model
        return self._new_model(problem, self._history)

    def _new_model(self, problem: Problem, history: dict[str, list[Any]]) -> SolvableModel:
        spaces = problem.states, problem.actions
        equations = Equations.of(self.equations, *spaces, self.events, self.vectorized)
        return SolvableModel(problem, equations, history, self.initial_state)


def _values(column: Column, variable: Variable) -> list[Any]:
    """Return a column's entries as a variable's values, with None for a blank."""
    if variable.numeric and not isinstance(variable.values[0], bool):
        numbers = np.nan_to_num(np.asarray(values.as_numbers(column, insist=True)))
        places = list(map(variable.find, numbers.tolist()))
    else:
        by_text = list(map(matcher(variable.values), column.texts))
        places = [by_text[code] for code in column.codes]
    blank = values.missing(column)
    for entry in np.flatnonzero(~blank & [place is None for place in places])[:1].tolist():
        raise InputError(
            f"{variable.name} is {column.texts[column.codes[entry]]}, but its values are "
            f"{variable.listing}: declare more, or mend the table ({column.where([entry])})"
        )
    return [None if b else variable.values[p or 0] for p, b in zip(places, blank, strict=True)]


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_json(part) for name, part in value.items()}
    return plain(value)
