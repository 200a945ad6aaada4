"""The one reader of logs: a table in, and out its variables, its transitions and its account."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.rules import Allowed
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.files import values
from bayes_ucbvi.logs import discretisation, time_limits
from bayes_ucbvi.logs.allowed import AllowedActions, AllowedRow, read_allowed_table
from bayes_ucbvi.logs.discretisation import BandSettings, spelled_row
from bayes_ucbvi.logs.parsing import parse
from bayes_ucbvi.logs.records import LogRecords, Series
from bayes_ucbvi.logs.roles import LogSheet, Roles
from bayes_ucbvi.logs.timeline import Timeline

_BANDS = BandSettings()


@dataclass(frozen=True, eq=False)
class DecisionLog:
    """A log that has been read. Its arrays have an entry for each of `rows`, unless they say not.

    Attributes:
        records: The rows as they were written.
        table_rules, only_tried, also: What is allowed, by a table, by what was tried, and by the
            user's function.
    """

    records: LogRecords
    timeline: Timeline
    states: Space
    actions: Space
    objective: Objective
    table_rules: list[AllowedRow] = field(default_factory=list)
    only_tried: bool = False
    also: Callable[[Any, Any], Any] | None = None

    @cached_property
    def allowed(self) -> AllowedActions:
        """What the log's reader was told is allowed."""
        allowed, timeline = AllowedActions(self.states, self.actions, self.also), self.timeline
        entry = np.flatnonzero(timeline.decides)
        allowed.add_table(self.table_rules)
        for column in timeline.records.of_kind("allowed"):
            allowed.add_column(column._replace(values=column.values[entry]), timeline.states[entry])
        if self.only_tried:
            allowed.add_tried(timeline.states[entry], self.action_index(entry))
        return allowed

    @cached_property
    def _numbering(self) -> tuple[Indices, Indices]:
        """A place in the timeline's states for each distinct one, and the number of each, or -1."""
        states, number = self.timeline.states, np.full(len(self.timeline.states), -1)
        known = np.flatnonzero(~np.isnan(states).any(1))
        rows = states if len(known) == len(states) else states[known]
        example, number[known] = discretisation.discrete_states(self.states, rows)
        return known[example], number

    def distinct_states(self, numbers: Any = slice(None)) -> Floats:
        """Return `(S, variables)`: the states seen, or some, with each band as its median."""
        pairs = zip(self.states.variables, self.timeline.states.T, strict=True)
        rows = self._numbering[0][numbers]
        return np.stack([v.numbers[v.positions(column[rows])] for v, column in pairs], -1)

    @cached_property
    def available(self) -> Flags:
        """`(S, A)`: the actions allowed in each of `distinct_states`."""
        limits.require_memory("so many actions", 8 * len(self.records) * self.actions.size)
        table = np.ones((len(self._numbering[0]), self.actions.size), np.bool_)
        if self.allowed:
            table &= self.allowed.table(self.distinct_states())
        if self.also is not None:
            table &= Allowed(self.also, self.states, self.actions).table(self.distinct_states())
        return table

    @cached_property
    def entry(self) -> Indices:
        """The places in the timeline of the decisions that count: those that were allowed."""
        entry = np.flatnonzero(self.timeline.decides)
        state = self._numbering[1][entry]
        if not (some := (self.available.sum(1) > 0)[state]).all():
            where = spelled_row(self.states, self.timeline.states[entry[some.argmin()]])
            raise InputError(f"no action is allowed where {where}")
        if not (obeyed := self.available[state, self.action_index(entry)]).any():
            raise InputError(f"no row of {self.records.account.sources[0]} takes an allowed action")
        return np.asarray(entry[obeyed])

    @cached_property
    def rows(self) -> LogRecords:
        """Every decision, a unit's last included."""
        every = len(self.entry) == len(self.records)
        return self.timeline.records if every else self.timeline.records.take(self.entry)

    @cached_property
    def steps(self) -> time_limits.NumberedSteps:
        """Each decision as it was written. Its next state is -1 where that is not known."""
        entry, number, after = self.entry, self._numbering[1], self.timeline.after[self.entry]
        place = self.timeline.places(self.objective.horizon)[0][entry]
        outcome = self.rows.reward, np.where(after < 0, -1, number[after]), self.rows.terminated
        return time_limits.NumberedSteps(place, number[entry], self.action_index(entry), *outcome)

    def action_index(self, entry: Indices) -> Indices:
        """Return the action of each of these rows of the timeline."""
        return self.actions.index(self.timeline.records.matrix("action")[entry])

    @cached_property
    def completed(self) -> tuple[time_limits.NumberedSteps, Flags]:
        """`steps` without the marks of a time limit, and which now have a next state."""
        steps, horizon = self.steps, self.objective.horizon
        unknown, episodic = steps.next_state < 0, self.timeline.places(horizon)[1]
        steps = steps._replace(next_state=np.where(unknown, steps.state, steps.next_state))
        usable = np.ones(len(unknown), np.bool_)
        if unknown.any() and horizon > 1:
            steps, usable = time_limits.completed(steps, unknown, episodic, horizon)
        if episodic:
            length = int(steps.step.max()) + 1
            steps = time_limits.without_time_limit(steps, horizon if length <= horizon else length)
        return steps, usable

    @property
    def ends_early(self) -> Flags:
        """Which decisions end the task before the horizon."""
        steps = self.completed[0]
        return np.asarray(steps.terminated & (steps.step + 1 != self.objective.horizon))

    def transitions(self, by_time: bool = False, reward: Floats | None = None) -> Transitions:
        """Return the decisions whose next state is known or imputed.

        They come unit by unit or, for a learner that forgets, `by_time`. A `reward` for each of
        `rows` takes the place of the log's.
        """
        steps, usable = self.completed
        entry = self.entry[usable]
        columns = {
            "action": self.actions.rows(steps.action[usable]),
            "reward": (steps.reward if reward is None else reward)[usable],
            "terminated": steps.terminated[usable],
        }
        data = self.timeline.transitions(entry, self.objective.horizon, **columns)
        if self.objective.horizon > 1:
            imputed = (steps.next_state != self.steps.next_state)[usable]
            data.next_state[imputed] = self.distinct_states(steps.next_state[usable][imputed])
        if by_time and self.records.layout.clock in ("dates", "counts"):
            return data.take(self.timeline.records.time[entry].argsort(kind="stable"))
        return data

    @property
    def stands_alone(self) -> bool:
        """Whether each row is a decision on its own."""
        return bool(self.records.layout.shape == "decisions" and self.objective.horizon == 1)

    def with_records(self, records: LogRecords, period: Any) -> "DecisionLog":
        """Return the log of other rows, whose values the variables are widened to take."""
        states = discretisation.widened(self.states, _all_states(records))
        actions = discretisation.widened(self.actions, records.of_kind("action"))
        timeline = Timeline.of(records, period)
        return replace(self, records=records, timeline=timeline, states=states, actions=actions)


def read_log(table: Any, roles: Roles, settings: BandSettings = _BANDS) -> DecisionLog:
    """Read a table of past decisions: a CSV, workbook or Parquet file, or a data frame."""
    import pyarrow

    also = roles.allowed if callable(roles.allowed) else None
    roles = replace(roles, allowed=None) if also else roles
    found = LogSheet.read(table, roles)
    source = roles.allowed_table(table)
    rules = [] if source is None else read_allowed_table(*source, found)
    numbered = "state" not in found.named
    records = parse(found, roles)
    del found  # a large table's text would otherwise be held beside its numbers
    pyarrow.default_memory_pool().release_unused()
    timeline = Timeline.of(records, roles.period)
    objective = timeline.objective(roles.horizon, roles.discount, roles.average)

    taken = records.of_kind("action")
    states = _all_states(records)
    bands = discretisation.checked_bands(roles.bands, [each.name for each in (*states, *taken)])
    for each in [*states, *taken * records.layout.strict] if numbered else ():
        if not (np.nan_to_num(each.values) % 1).any():  # numbered states are names, however many
            bands.setdefault(each.name, 0)
    if (more := roles.untried_actions) and not taken[0].labels:
        bands.setdefault(taken[0].name, 0)
        numbers = np.append(taken[0].values, list(map(values.any_number, more)))
        taken = [taken[0]._replace(values=numbers)]
    actions = discretisation.space_of(taken, "action", bands, settings.action_bands, settings)
    room = timeline.decides.sum() / settings.rows_a_pair / actions.size
    space = discretisation.space_of(states, "state", bands, room, settings)
    only_tried = checks.flag("only_tried", roles.only_tried)
    return DecisionLog(records, timeline, space, actions, objective, rules, only_tried, also)


def _all_states(records: LogRecords) -> list[Series]:
    """Return the state's columns, each followed by that of the next state."""
    pairs = zip(states := records.of_kind("state"), records.of_kind("next_state"), strict=False)
    return [s._replace(values=np.append(s.values, t.values)) for s, t in pairs] or states
