"""The account of a log: which rows count, its likely slips, and what rules out a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.logs.discretisation import description, spelled_row
from bayes_ucbvi.logs.filtering import MANY_BLANKS, TOO_MANY_BLANKS, many_blanks
from bayes_ucbvi.logs.reader import DecisionLog
from bayes_ucbvi.logs.records import RowAccount
from bayes_ucbvi.logs.timeline import Timeline
from bayes_ucbvi.terminal.text import counted

_HABIT = 5  # rows of one action, from which it is no chance that a state has no other
_NAMED = 3
_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class LogSummary:
    """How a log was read. It prints as a few lines.

    Attributes:
        source: The names of its tables, without their folders.
        rows, used: The rows below the header that are not empty, and those counted as decisions.
        left_out: Each reason that rows were not used, with their count.
        columns: How each column was read.
        warnings: Likely mistakes, and where the log cannot answer.
        violations: Faults of the table that rule out any verdict, each with its cure.
        unit, units: What a run of rows belongs to, if that is named, and how many there are.
        period: What one step is, such as "month".
        quantity: What is to be raised or, if `is_cost`, lowered.
        first_step: What the log calls step 0.
        reading: How the rows were taken to follow one another.
        notes: What else was assumed, such as that hidden rows count.
    """

    source: str
    rows: int
    used: int
    left_out: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    unit: str = ""
    units: int = 0
    period: str = "step"
    quantity: str = "reward"
    is_cost: bool = False
    currency: str = ""
    first_step: int = 0
    reading: str = ""
    notes: list[str] = field(default_factory=list)

    def facts(self) -> list[tuple[str, str]]:
        """Return the account of the data, as pairs of a heading and a text."""
        return [
            ("log", f"{self.source}: {self.used:,} of {self.rows:,} rows used"),
            *(("not used", reason) for reason in self.left_out),
            *(("note", note) for note in self.notes),
            *[("order", self.reading)] * bool(self.reading),
            *self.columns.items(),
        ]

    def __str__(self) -> str:
        lines = [*self.facts(), *(("warning", text) for text in (*self.violations, *self.warnings))]
        return "\n".join(printable(f"{name}: {text}") for name, text in lines)


def summarise(log: DecisionLog) -> LogSummary:
    """Return the account of the data."""
    records, layout = log.timeline.records, log.records.layout
    account, warnings = _accounted(log.timeline)
    barred = log.timeline.decides.copy()
    barred[log.entry] = False
    account.leave_out("with an action that is not allowed", barred, records.row)
    for first in np.flatnonzero(barred)[:1]:
        action = spelled_row(log.actions, log.actions.grid[log.action_index(first[None])[0]])
        warnings.append(
            f"{action} where {spelled_row(log.states, log.timeline.states[first])}, which is "
            f"not allowed: such rows are not counted ({records.where([first])})"
        )
    return LogSummary(
        " and ".join(dict.fromkeys(account.sources)),
        account.rows,
        len(log.entry),
        account.left_out,
        _descriptions(log),
        [*warnings, *log.allowed.warnings, *_warnings(log)],
        [*account.violations, *_violations(log)],
        unit=layout.unit,
        units=int(log.rows.unit[-1]) + 1,
        period="decision" if log.stands_alone else log.timeline.spacing.name,
        quantity=layout.quantity,
        is_cost=layout.is_cost,
        currency=layout.currency,
        first_step=layout.first_step,
        reading="each row is a decision on its own" if log.stands_alone else _order(log),
        notes=account.notes,
    )


def _descriptions(log: DecisionLog) -> dict[str, str]:
    rows, unit, same = log.rows, log.records.layout.unit, ~log.rows.starts[1:]
    described = {}
    for variable, series in zip(log.states.variables, rows.of_kind("state"), strict=False):
        fixed = unit and same.any() and not np.diff(series.values)[same].any()
        never = f". It never changes within one {unit}" * bool(fixed and np.ptp(series.values))
        described[variable.name] = description(variable) + never
    for variable in log.actions.variables:
        name = variable.name + " (the action)" * (variable.name in described)
        described[name] = description(variable)
    for kind, heading in ("adjust", "adjusted for"), ("unnamed", "other columns"):
        if names := [series.name for series in rows.of_kind(kind)]:
            described.setdefault(heading, ", ".join(names))
    return described


def _order(log: DecisionLog) -> str:
    layout, period = log.records.layout, log.timeline.spacing.name
    if layout.shape == "steps":
        return "each row gives its own next state"
    runs = counted(int(log.records.unit[-1]) + 1, "run")
    whose = f", one for each {layout.unit}" * bool(layout.unit)
    order = f"by {layout.clock_name}" if layout.clock_name else "as in the file"
    order += ", each row leading to the next however late" * (period == "row")
    return f"{runs}{whose}, {order}" + f", one row per {period}" * (period not in ("row", "step"))


def _accounted(timeline: Timeline) -> tuple[RowAccount, list[str]]:
    """Return the account with the rows that hold no whole decision, and warnings of many blanks."""
    records, warnings = timeline.records, list[str]()
    account = records.account.plus(RowAccount([], 0, notes=timeline.notes))
    left = ~timeline.decides
    closing = left & ~records.blank("state") & records.blank("action") & np.isnan(records.reward)
    account.leave_out("with a state alone, which is where the last row led", closing, records.row)
    left &= ~closing
    needed = [(s.title, s.values) for s in records.of_kind("state", "action", "propensity")]
    for title, cells in *needed, (records.layout.reward_title, records.reward):
        blank = left & np.isnan(cells)
        account.leave_out(f"with no {title}", blank, records.row)
        if blank.sum() > max(MANY_BLANKS * len(blank), 2) and not timeline.notes:
            lines = account.violations if blank.mean() > TOO_MANY_BLANKS else warnings
            lines.append(many_blanks(title, blank, records.where([int(blank.argmax())])))
        left &= ~blank
    account.leave_out("with a weight of 0, or none", left, records.row)
    return account, warnings


def _violations(log: DecisionLog) -> Iterator[str]:
    """Yield a sentence, with its cure, for each fault that would bias any estimate."""
    records, rows = log.timeline.records, log.rows
    acts = ~(records.blank("action") | records.blank("state"))
    blank = np.isnan(records.reward[acts])
    if 2 < blank.sum() < len(blank) and not log.timeline.notes:
        from scipy.stats import chi2_contingency

        taken = np.unique(log.action_index(np.flatnonzero(acts)), return_inverse=True)[1]
        counts = [np.bincount(taken, marks) for marks in (blank, ~blank)]
        if chi2_contingency(counts).pvalue < _FALSE_ALARM:
            yield (
                f"{records.layout.reward_title} is blank more often after some actions, so the "
                "other rows may mislead: write 0 where nothing was earned, and fill in the rest "
                f"({records.where([int(np.flatnonzero(acts)[blank.argmax()])])})."
            )
    if log.actions.size == 1:
        yield "Only one action is ever taken, so the log cannot say what another would do: try one."
    pair = log.steps.state * log.actions.size + log.steps.action
    if rows.weight.max() > 1 and len(np.unique(pair)) == len(rows):
        yield (
            "Each state and action has one row, so if its reward is a mean, the spread about it is "
            "unknown: give a row for each value of the reward, with its count."
        )


def _warnings(log: DecisionLog) -> Iterator[str]:
    """Yield a line for each likely slip, and for states where one action is always taken."""
    timeline, records = log.timeline, log.timeline.records
    first, follows = records.layout.first_step, timeline.spacing.leads_on
    stated = np.flatnonzero(follows & (timeline.after >= len(records)))
    ended, began = timeline.states[timeline.after[stated]], timeline.states[stated + 1]
    jumps = np.flatnonzero((np.abs(ended - began) > 0).any(1))
    if len(jumps) and records.layout.keyed:
        one, other = (spelled_row(log.states, rows[jumps[0]]) for rows in (ended, began))
        yield (
            f"a step ends where {one}, but the next begins where {other}: all rows are counted as "
            f"written ({records.where([stated[jumps[0]], stated[jumps[0]] + 1])})"
        )
    if records.layout.clock == "steps" and (stray := _stray_step(log)) is not None:
        yield (
            f"step {records.time[stray] + first:.0f} lies outside the steps of the other episodes: "
            f"mend it if it is a slip ({records.where([stray])})"
        )
    length, horizon = int(log.steps.step.max()) + 1, log.objective.horizon
    if length < horizon and (log.steps.terminated & ~log.completed[0].terminated).any():
        yield (
            f"the episodes are marked as ended after {length} steps, which is read as a time limit "
            f"that a horizon of {horizon} lifts: if the task itself ends then, give that horizon"
        )
    yield from _one_action(log)


def _stray_step(log: DecisionLog) -> int | None:
    """One mistyped step can set the horizon, or the step that episodes start at."""
    records = log.timeline.records
    at_step, lengths = np.bincount(records.time.astype(np.int64)), np.bincount(records.unit)
    whole = lengths == records.time[np.append(records.starts[1:], True)] + 1
    if len(at_step) > 1 and 0 < 3 * at_step[0] <= at_step[1]:
        return int(records.time.argmin())
    if at_step.all() and 2 * whole.sum() >= len(whole) and lengths[whole].max() < len(at_step):
        return int(records.time.argmax())
    return None


def _one_action(log: DecisionLog) -> Iterator[str]:
    size = log.actions.size
    pairs, rows = np.unique(log.steps.state * size + log.steps.action, return_counts=True)
    state, action = np.divmod(pairs, size)
    alone = (np.diff(state, prepend=-1) != 0) & (np.diff(state, append=-1) != 0)
    # Among many states, a few short runs of one action come by chance.
    habit = _HABIT + np.log2(len(log.available) / 100).clip(0)
    fixed = np.flatnonzero(alone & (rows >= habit) & (log.available[state].sum(1) > 1))
    if len(fixed):
        named = "; ".join(
            f"where {spelled_row(log.states, log.distinct_states(state[[i]])[0])}, "
            f"{spelled_row(log.actions, log.actions.grid[action[i]])} in all {rows[i]:,} rows"
            for i in fixed[np.argsort(-rows[fixed], kind="stable")][:_NAMED]
        )
        more = f"; and so in {len(fixed) - _NAMED:,} more states" * (len(fixed) > _NAMED)
        yield (
            "one action is always taken, so the log cannot say what another would do: "
            f"{named}{more}. Try the others there, or rule them out with --allowed or --only-tried"
        )
