"""A log's rows as decisions in order, each with what it earned and what came next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files import dates as calendar
from bayes_ucbvi.files import end_flags, values
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.logs import chains, cleaning
from bayes_ucbvi.logs.account import CLOSING, REPEATS, TOTALS, Account
from bayes_ucbvi.logs.chains import Chains, Flags, Places
from bayes_ucbvi.logs.titles import Titles, roles

_ORDERING = "unit", "episode", "time", "step"


@dataclass(frozen=True, eq=False)
class History:
    """Arrays have an entry for each row of `sheet`, which holds the rows that have a state.

    Attributes:
        acts: The rows with an action and a reward. The others only say where a step led.
        stated: The rows that give their own next state.
        shape: `"episodes"`; `"runs"`, of units with no end; `"steps"`, each with its next state,
            in no known order; or `"decisions"`, each alone.
    """

    titles: Titles
    sheet: Sheet
    account: Account
    chains: Chains
    shape: str
    acts: Flags
    stated: Flags
    reward: NDArray[np.float64]
    terminated: Flags

    @classmethod
    def of(
        cls,
        titles: Titles,
        sheet: Sheet,
        dates: str | None = None,
        period: Any = None,
        *,
        strict: bool = False,
    ) -> "History":
        """If `strict`, a blank cell or a repeated row is an error, and not a row left out."""
        if dates is not None:
            checks.choice("dates", dates, calendar.ORDERS)
        account = Account(len(sheet.any_column.rows))
        sheet = _with_one_clock(cleaning.without_totals(sheet, account))
        if not strict:
            sheet = _placeable(titles, sheet, account)
        sheet, found = _chained(sheet, account, dates, period, strict)
        if not strict:
            sheet, found = _with_states(titles, sheet, found, account)
        acts = _acting(titles, sheet, account, strict)
        later = _columns(sheet, "next_state", len(titles.states))
        lacking = [cleaning.missing(column) for column in later] or [acts]
        stated = acts & ~(np.all if strict else np.any)(lacking, axis=0)
        terminated = _terminated(sheet, found, acts)
        shape = "runs"
        if found is None and later:
            states = _columns(sheet, "state", len(later))
            found = chains.by_states(states, later, terminated)
            if found is None:
                shape, alone = "steps", np.arange(len(acts))
                found = chains.as_written(alone)
        elif found is None:
            shape = "runs" if terminated.any() else "decisions"
            found = chains.as_written(np.append(0, terminated[:-1].cumsum()))
            if any(reason != TOTALS for reason in account.left_out):
                found.following[:-1][np.diff(sheet.any_column.rows) > 1] = -1
        elif "episode" in sheet.columns or "step" in sheet.columns:
            shape = "episodes"
        if shape == "runs" and terminated.any():
            shape = "episodes"
        if "time" not in sheet.columns and "step" not in sheet.columns:
            _warn_of_unused_dates(sheet, shape)
        reward = _rewards(sheet, acts)
        return cls(titles, sheet, account, found, shape, acts, stated, reward, terminated)

    @cached_property
    def states(self) -> list[Column]:
        return _columns(self.sheet, "state", len(self.titles.states))

    @cached_property
    def next_states(self) -> list[Column]:
        """Of the rows `stated`, or none."""
        later = _columns(self.sheet, "next_state", len(self.titles.states))
        return [column.only(self.stated) for column in later]

    @cached_property
    def actions(self) -> list[Column]:
        """Of the rows that act."""
        taken = _columns(self.sheet, "action", len(self.titles.actions))
        return [column.only(self.acts) for column in taken]

    @cached_property
    def after(self) -> Places:
        """Each row's next state, as a place in `states` followed by `next_states`, or -1."""
        after = self.chains.following.copy()
        after[self.stated] = len(after) + np.arange(self.stated.sum())
        return after

    @cached_property
    def place(self) -> NDArray[np.int64]:
        """The step of each row, or else how many of its run's rows come before it."""
        if "step" in self.sheet.columns and self.chains.number is not None:
            return self.chains.number
        order = self.chains.order
        place = np.empty(len(order), np.int64)
        place[order] = places_in_runs(self.chains.run[order])
        return place

    @property
    def length(self) -> int:
        """The most steps that a run has."""
        return int(self.place[self.acts].max()) + 1

    @property
    def source(self) -> Column:
        """To name the file and its rows with."""
        return self.sheet.any_column


def places_in_runs(run: Places) -> NDArray[np.int64]:
    """For sorted runs: how many entries of its own come before each."""
    places = np.arange(len(run), dtype=np.int64)
    return places - np.maximum.accumulate(np.where(np.diff(run, prepend=-1) != 0, places, 0))


def _columns(sheet: Sheet, kind: str, count: int) -> list[Column]:
    return [sheet.columns[role] for role in roles(kind, count) if role in sheet.columns]


def _with_one_clock(sheet: Sheet) -> Sheet:
    """Steps that never start again, in a log with no episodes, are the times of one long run."""
    columns = dict(sheet.columns)
    if "step" not in columns:
        return sheet
    if columns.keys() & {"episode", "unit"} or len(columns["step"].texts) < len(
        columns["step"].rows
    ):
        columns.pop("time", None)
    else:
        columns["time"] = columns.pop("step")
    return Sheet(columns, sheet.stand_ins, sheet.others)


def _placeable(titles: Titles, sheet: Sheet, account: Account) -> Sheet:
    """The rows that can be placed."""
    states = roles("state", len(titles.states))
    wordless = np.all([sheet.columns[role].blank() for role in (*states, "action")], axis=0)
    if "time" in sheet.columns:  # totals in any language
        idle = sheet.columns["action"].blank()
        times = sheet.columns["time"].only(idle)
        wordless[idle] |= times.marks(lambda text: not any(map(str.isdigit, text)))
    if not wordless.all():
        account.note(TOTALS, wordless, sheet.any_column)
        sheet = sheet.only(~wordless)
    placing = [role for role in _ORDERING if role in sheet.columns]
    return cleaning.without_blanks(sheet, placing, account)


def _with_states(
    titles: Titles, sheet: Sheet, found: Chains | None, account: Account
) -> tuple[Sheet, Chains | None]:
    """A row with no state goes only once the rows are chained, so that it leaves a gap."""
    kept = ~cleaning.blanks(sheet, roles("state", len(titles.states)), account)
    return cleaning.only(sheet, kept), found and found.only(kept)


def _chained(
    sheet: Sheet, account: Account, dates: str | None, period: Any, strict: bool
) -> tuple[Sheet, Chains | None]:
    columns, run = sheet.columns, chains.runs_of(sheet)
    if "time" in columns:
        times = chains.times_of(columns["time"], dates)
        whose = columns.get("unit") or columns.get("episode")
        what = f"two rows have the same {columns['time'].name}"
        what += f" and {whose.name}" if whose else ": name the machine or customer with --unit"
        run = np.zeros(len(times.values), np.intp) if run is None else run
        kept = _unrepeated(sheet, account, run, times.values, what, strict)
        times = times._replace(values=times.values[kept])
        return sheet.only(kept), chains.by_time(times, run[kept], period, columns["time"])
    if "step" not in columns:
        return sheet, None if run is None else chains.as_written(run)
    found = chains.by_step(sheet, run)
    assert found.number is not None
    what = "an episode has one step twice"
    if (kept := _unrepeated(sheet, account, found.run, found.number, what, strict)).all():
        return sheet, found
    return sheet.only(kept), chains.by_step(sheet.only(kept), found.run[kept])


def _unrepeated(
    sheet: Sheet, account: Account, run: Places, times: NDArray[Any], what: str, strict: bool
) -> Flags:
    again = chains.repeats(sheet, run, times, what)
    if strict and again.any():
        raise InputError(f"{what} ({sheet.any_column.where([int(again.argmax())])})")
    account.note(REPEATS, again, sheet.any_column)
    return ~again


def _acting(titles: Titles, sheet: Sheet, account: Account, strict: bool) -> Flags:
    paid = [role for role in ("reward", "cost") if role in sheet.columns]
    needed = [*roles("action", len(titles.actions)), *paid]
    acts: Flags = ~np.all([sheet.columns[role].blank() for role in needed], axis=0)
    account.note(CLOSING, ~acts, sheet.any_column)
    if not strict:
        acts &= ~cleaning.blanks(sheet, needed, account, acts)
    if not acts.any():
        raise InputError(f"no row of {sheet.any_column.path} has both an action and a reward")
    return acts


def _rewards(sheet: Sheet, acts: Flags) -> NDArray[np.float64]:
    paid: dict[str, Column] = {
        role: sheet.columns[role].only(acts) for role in ("reward", "cost") if role in sheet.columns
    }
    reward = np.zeros(len(acts))
    for role, amounts in zip(paid, values.numbers(Sheet(paid, []), *paid), strict=True):
        if (huge := np.abs(amounts) > 1e100).any():
            where = paid[role].where([int(huge.argmax())])
            raise InputError(f"{paid[role].name} is past the limit of 1e100 ({where})")
        if role == "cost" and amounts.max() <= 0 > amounts.min():
            warn(
                f"no {paid[role].name} is above 0, and as a cost the lowest counts as the best: if "
                f"costs are written as negative, name the column as the reward ({paid[role].path})"
            )
        reward[acts] += amounts if role == "reward" else -amounts
    return reward


def _terminated(sheet: Sheet, found: Chains | None, acts: Flags) -> Flags:
    if found is None or not (sheet.stand_ins or "terminated" in sheet.columns):
        return end_flags.terminated(sheet) & acts
    order, last = found.order, np.ones(len(acts), np.bool_)
    acting = order[acts[order]]
    last[acting[:-1]] = np.diff(found.run[acting]) != 0
    place = np.zeros(len(acts), np.int64)
    place[acting] = places_in_runs(found.run[acting])
    terminated: Flags = end_flags.terminated(sheet, place < place.max(), last) & acts
    if (passed := terminated & ~last).any():
        where = sheet.any_column.where([int(passed.argmax())])
        raise InputError(f"an episode goes on after it has terminated ({where})")
    return terminated


def _warn_of_unused_dates(sheet: Sheet, shape: str) -> None:
    for column in sheet.others if shape != "steps" else ():
        if all(map(calendar.looks_like_date, column.texts[:5])):
            read = "as one decision each" if shape == "decisions" else "in the file's order"
            warn(
                f"the rows are read {read}: if {column.name} tells which row follows which, name "
                f"it with --time, and the machine or customer with --unit ({column.path})"
            )
            return
