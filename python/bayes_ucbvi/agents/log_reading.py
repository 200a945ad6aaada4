"""From a table and the user's keywords to coded steps, with an account of how it was read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bayes_ucbvi.agents import log_steps
from bayes_ucbvi.agents.log_steps import Steps
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.logs import cautions, readings
from bayes_ucbvi.logs.history import History
from bayes_ucbvi.logs.permissions import Allowed, Permissions
from bayes_ucbvi.logs.readings import Coded
from bayes_ucbvi.logs.summary import Summary
from bayes_ucbvi.logs.titles import Names, Titles
from bayes_ucbvi.terminal.text import counted

_ROWS_A_CELL = 50  # that bands aim to leave each state and action
_ACTION_BANDS = 5


@dataclass(frozen=True)
class Request:
    """How to read a log. `Advisor.from_log` explains the keywords."""

    state: Names = None
    action: Names = None
    reward: str | None = None
    cost: str | None = None
    unit: str | None = None
    time: str | None = None
    columns: Mapping[str, str] | None = None
    sheet: str | None = None
    dates: str | None = None
    period: Any = None
    bands: Any = None
    actions: Any = None
    allowed: Any = None
    only_tried: bool = False

    def opened(self, table: Any, *, others: bool = True) -> "Opened":
        checks.flag("only_tried", self.only_tried)
        allowed = Allowed.of(self.allowed, table)
        named = self.state, self.action, self.reward, self.cost, self.unit, self.time
        titles = Titles.of(*named, self.columns, allowed.column)
        return Opened(self, titles, allowed, titles.read(table, self.sheet, others=others))


@dataclass(frozen=True)
class Opened:
    """A table whose columns have been found."""

    request: Request
    titles: Titles
    allowed: Allowed
    sheet: Sheet

    @property
    def is_complete(self) -> bool:
        """Whether it is a log of format 1, with episodes, steps and next states in every row."""
        columns = self.sheet.columns
        if not {"episode", "step", "next_state"} <= columns.keys() or self.request.bands:
            return False
        if self.titles.named & {"state", "action", "cost", "unit", "time"}:
            return False
        blank = columns["next_state"].blank() & ~columns["state"].blank()
        flags = [columns["terminated"]] if "terminated" in columns else self.sheet.stand_ins
        ends = (column.only(blank).marks(values.truth).all() for column in flags)
        return not blank.any() or (blank.sum() == 1 and not any(ends))

    def history(self, *, strict: bool = False) -> History:
        request = self.request
        return History.of(self.titles, self.sheet, request.dates, request.period, strict=strict)

    def permissions(self, blank: Permissions, sheet: Sheet, state: Any) -> Permissions:
        """`state` codes the rows of `sheet`."""
        if self.allowed.table is not None:
            blank.add_table(self.allowed, self.titles)
        if self.allowed.column is not None:
            blank.add_column(sheet.columns["allowed"], state)
        return blank


@dataclass(frozen=True)
class Read:
    """A log of any shape. States and actions are codes over the readings of `permissions`."""

    history: History
    objective: Objective
    steps: Steps
    permissions: Permissions
    summary: Summary


def read(opened: Opened, horizon: Any, discount: Any, average: Any, forgets: bool) -> Read:
    """For a learner that `forgets`, the steps are in order of time, whatever their unit."""
    history = opened.history()
    objective = log_steps.objective_of(history, horizon, discount, average)
    states, actions = _coded(history, opened.request)
    state = states.codes
    steps = log_steps.steps_of(history, state, actions.codes, objective.horizon)
    blank = Permissions(states.readings, actions.readings)
    permissions = opened.permissions(blank, history.sheet, state[: len(history.acts)])
    taken = steps.rows.state, steps.rows.action, history.source, steps.entry
    steps = steps.take(log_steps.obeying(permissions, *taken, history.account))
    if forgets and history.chains.time is not None:
        steps = steps.take(history.chains.time[steps.entry].argsort(kind="stable"))
    rows: Any = steps.rows
    if opened.request.only_tried:
        permissions.add_tried(rows.state, rows.action)

    sheet = history.sheet
    others = [*sheet.others, *(sheet.columns[r] for r in ("unit", "time") if r in sheet.columns)]
    measured = {name: numbers[steps.entry] for name, numbers in states.measured.items()}
    outcomes = rows.reward, rows.next_state
    warnings = cautions.one_action(permissions, rows.state, rows.action)
    warnings += cautions.hidden_causes(
        others, measured, steps.entry, rows.state, rows.action, outcomes
    )
    summary = _summary(history, steps, states, actions, objective, warnings)
    return Read(history, objective, steps, permissions, summary)


def action_labels(actions: Any) -> list[str]:
    """From names, or from a count of numbered actions."""
    if actions is None:
        return []
    if isinstance(actions, str):
        actions = [actions]
    elif isinstance(actions, Integral) or not isinstance(actions, Iterable):
        actions = range(checks.integer("actions", actions, 1, limits.ACTIONS))
    labels = list(map(str, actions))
    if not all(map(str.strip, labels)):
        raise InputError("each of actions must be a name that is not blank")
    return labels


def _coded(history: History, request: Request) -> tuple[Coded, Coded]:
    titles, more = history.titles, action_labels(request.actions)
    bands = readings.checked_bands(request.bands, [*titles.states, *titles.actions])
    if more and len(titles.actions) > 1:
        raise InputError("actions= adds values to one action column, and there are several")
    if "state" not in titles.named and history.states[0].marks(str.isdigit).all():
        bands.setdefault("state", 0)  # numbered states are names, however many
    taken = {name: [c] for name, c in zip(titles.actions, history.actions, strict=True)}
    actions = readings.coded(taken, bands, _ACTION_BANDS, more)
    groups = {
        name: [history.states[place], *history.next_states[place : place + 1]]
        for place, name in enumerate(titles.states)
    }
    room = len(history.acts) / _ROWS_A_CELL / np.prod(actions.sizes, dtype=float)
    return readings.coded(groups, bands, room), actions


def _summary(
    history: History,
    steps: Steps,
    states: Coded,
    actions: Coded,
    objective: Objective,
    warnings: list[str],
) -> Summary:
    columns, account, chains = history.sheet.columns, history.account, history.chains
    whose = _called(history, "episode", "unit")
    described = {reading.name: str(reading) for reading in (*states.readings, *actions.readings)}
    same = np.diff(chains.run[chains.order]) == 0
    for reading, digits in zip(states.readings, states.digits, strict=True):
        if (
            whose
            and same.any()
            and len(reading.values) > 1
            and not np.diff(digits[chains.order])[same].any()
        ):
            described[reading.name] += f". It never changes within one {whose}"
    paid = [role for role in ("reward", "cost") if role in columns]
    return Summary(
        history.source.path,
        account.rows,
        account.used,
        account.reasons(),
        described,
        warnings,
        unit=whose,
        units=int(np.count_nonzero(np.bincount(chains.run[steps.entry]))),
        period="decision"
        if history.shape == "decisions" and objective.horizon == 1
        else chains.period,
        quantity=" less ".join(_called(history, role) for role in paid),
        is_cost="reward" not in columns,
        currency=values.currency(columns[paid[0]]),
        first_step=chains.first_number if "step" in columns else 0,
        reading=_order(history, objective),
    )


def _called(history: History, *roles: str) -> str:
    """The user's word for the first of these columns that the log has, or nothing."""
    for role in roles:
        if role in history.sheet.columns:
            return history.titles.choices.get(role, ["step"])[0]
    return ""


def _order(history: History, objective: Objective) -> str:
    if history.shape == "decisions" and objective.horizon == 1:
        return "each row is a decision on its own"
    if history.shape == "steps":
        return "each row gives its own next state"
    whose, clock = _called(history, "episode", "unit"), _called(history, "time", "step")
    runs = counted(int(np.count_nonzero(np.bincount(history.chains.run))), "run")
    order = f"by {clock}" if clock else "as in the file"
    pace = f", one row per {history.chains.period}" * (history.chains.period not in ("row", "step"))
    return f"{runs}{f', one for each {whose}' if whose else ''}, {order}{pace}"
