"""Tables for variables that are already fixed: declared by the user, or set by an earlier log."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.files import sources
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.logs.discretisation import lower_edges
from bayes_ucbvi.logs.parsing import among, numbers_in, parse
from bayes_ucbvi.logs.reader import DecisionLog
from bayes_ucbvi.logs.records import LogLayout, LogRecords, RowAccount, Series, mixed
from bayes_ucbvi.logs.roles import LogSheet, Roles, listed_titles
from bayes_ucbvi.logs.spacing import spacing_of
from bayes_ucbvi.logs.summary import LogSummary
from bayes_ucbvi.logs.timeline import Timeline, require_fit

_ENOUGH = 20  # rewards, to show their range


def read_steps(
    problem: Problem, table: Any, seen: Indices | None = None, **keywords: Any
) -> tuple[Transitions, Indices]:
    """Return a table's steps on a problem's variables, and `seen` with their fingerprints.

    A blank cell is an error, and a row with no next state is left out. So is a keyed row that is
    among those `seen` in earlier tables, an `(n, 2)` array. `keywords` are those of `Roles`.
    """
    states, actions, horizon = problem.states, problem.actions, problem.horizon
    keywords |= {"limits": problem.limits, "strict": True}
    roles = _roles(states.names, actions.names, keywords)
    variables = {(s.what, v.name): v for s in (states, actions) for v in s.variables}
    like = [Series(*key, v.name, np.empty(0), _labels(v)) for key, v in variables.items()]
    records = parse(LogSheet.read(table, roles), roles, like, closed=True)
    if records.layout.shape == "decisions" and horizon > 1:
        raise InputError(
            f"nothing in {records.account.sources[0]} says which row follows which: add columns "
            f"episode and step, name them with unit= and time=, or add next_{states.names[0]}"
        )
    series = [
        each._replace(values=_checked(records, each, variable))
        if (variable := variables.get((each.kind.removeprefix("next_"), each.name)))
        else each
        for each in records.series
    ]
    timeline = Timeline.of(replace(records, series=tuple(series)), roles.period)
    records, place = timeline.records, timeline.places(horizon, cuts=False)[0]
    usable = (timeline.after >= 0) | records.terminated | (horizon == 1)
    entry = np.flatnonzero(timeline.decides & usable)
    _require_like(records, entry, np.flatnonzero(timeline.decides & ~usable))
    ends_early = (records.terminated & (place + 1 != horizon))[entry]
    rows = records.take(entry)
    require_fit(rows, ends_early, problem.objective, problem.reward_range, problem.terminates)
    reward = rows.reward.clip(*problem.reward_range or (-np.inf, np.inf))
    action, ended = rows.matrix("action"), rows.terminated & (problem.terminates is not False)
    data = timeline.transitions(entry, horizon, action=action, reward=reward, terminated=ended)
    seen = np.empty((0, 2), np.int64) if seen is None else seen
    if not records.layout.keyed:
        return data, seen
    new = ~np.isin(rows.fingerprints[:, 1], seen[:, 1]) | rows.reuses_names(seen)
    return data.take(new), np.vstack([seen, rows.fingerprints[new]])


def extended(
    log: DecisionLog, table: Any, first: Mapping[str, Any], **keywords: Any
) -> DecisionLog:
    """Return the log with a later table's rows. A keyed row that it repeats counts once.

    `first` has the keywords that the log was read with. They hold unless others are given, or the
    table has the usual titles instead.
    """
    earlier = log.records
    states, actions = ([s.name for s in earlier.of_kind(kind)] for kind in ("state", "action"))
    named = partial(_roles, states, actions)
    renamed = keywords.keys() & {"reward", "cost", "unit", "time", "columns"}
    kept = {"adjust", "limits", "weight", "propensity", "allowed", "dates", "decimal", "period"}
    roles = named({k: v for k, v in first.items() if k in kept} | keywords)
    try:
        found = LogSheet.read(table, roles if renamed else named({**first, **keywords}))
    except InputError:
        found = LogSheet.read(table, roles)
    later = parse(found, replace(roles, strict=earlier.layout.strict), earlier.series)
    if later.layout.keyed and not earlier.layout.keyed and _holds_all(later, earlier):
        return log.with_records(later, roles.period)
    if (later.layout.clock, later.layout.keyed) != (earlier.layout.clock, earlier.layout.keyed):
        earlier, later = _unkeyed(earlier, first.get("period")), _unkeyed(later, roles.period)
    return log.with_records(earlier.joined(later), roles.period)


def read_states(
    log: DecisionLog, table: Any, keywords: Mapping[str, Any]
) -> tuple[Sheet, Floats, Indices | None]:
    """Return a table, each of its rows' states, and their steps from 0 if it has that column.

    A blank is NaN, and so is a label that the log has never seen.
    """
    like, layout = log.records.of_kind("state"), log.records.layout
    wanted = {f"state {i}": [each.name, each.title] for i, each in enumerate(like)}
    optional = {} if layout.clock != "steps" else {"step": [layout.clock_name]}
    asked = Wanted([*wanted], [*optional], wanted | optional, whole_rows=True)
    sheet = sources.read_sheet(table, asked, decimal=keywords.get("decimal"))
    states = np.zeros((len(sheet.any_column), log.states.width))
    for place, key in enumerate(wanted):
        if known := like[place].labels:
            cells = among([sheet.columns[key]], known, closed=False)[0]
            states[:, place] = np.where(cells < len(known), cells, np.nan)
        else:
            states[:, place] = numbers_in(sheet.columns[key])
    if "step" not in sheet.columns:
        return sheet, states, None
    step = np.nan_to_num(numbers_in(sheet.columns["step"]) - layout.first_step)
    return sheet, states, step.clip(0, 2**53).astype(np.int64)


def records_of(problem: Problem, data: Transitions, told: LogSummary) -> LogRecords:
    """Return the records of a log of which only the transitions and the summary were kept.

    The other columns are gone, so a warning that one of them confounds rules out a verdict.
    """

    series = tuple(
        Series(kind, v.name, v.name, lower_edges(v, cells), None if v.numeric else (*v.values,))
        for kind in ("state", "next_state", "action")
        for space in [problem.actions if kind == "action" else problem.states]
        for v, cells in zip(space.variables, getattr(data, kind).T, strict=True)
    )
    horizon, time = problem.horizon, data.step.astype(np.float64)
    shape = "decisions" if horizon == 1 else "runs" if problem.objective.infinite else "episodes"
    run, zeros = np.cumsum(np.diff(data.step, prepend=0) != 1), np.zeros(len(data), np.int64)
    arrays = run, time, time, data.reward, data.terminated, data.weight, np.arange(len(data)) + 1
    words = {f.name: getattr(told, f.name) for f in fields(LogLayout) if hasattr(told, f.name)}
    hidden = [line for line in told.warnings if "predicts both the action and the outcome" in line]
    violations = [
        f"Read the log again, so that this can be allowed for: {line}." for line in hidden
    ]
    left_out = [reason.partition(", in ")[0] for reason in told.left_out]  # which names a path
    account = RowAccount([PureWindowsPath(told.source).name], told.rows, left_out, [], violations)
    return LogRecords(LogLayout(shape, "steps", **words), account, series, *arrays, zeros, zeros)


def _require_like(records: LogRecords, kept: Indices, dropped: Indices) -> None:
    """Refuse to drop a last row whose reward, such as that of a wreck, is unlike all the others."""
    if len(kept) >= _ENOUGH:
        low, high = records.reward[kept].min(), records.reward[kept].max()
        unlike = dropped[np.abs(records.reward[dropped] - (low + high) / 2) > 1.5 * (high - low)]
        if len(unlike):
            raise InputError(
                "a run's last reward is unlike the others, and would be lost for want of a next "
                f"state: add that, or mark the row as terminated ({records.where([unlike[0]])})"
            )


def _holds_all(later: LogRecords, earlier: LogRecords) -> bool:
    """Say whether a table repeats rows whose keys were not stored, beyond any chance."""
    if earlier.layout.clock != "steps" or not earlier.of_kind("next_state"):
        return False
    old, new = (rows.reward for rows in (earlier, later))
    if len(np.unique(old)) > len(old) / 2:
        return bool(np.isin(old, new).all())
    held, given = (mixed([rows.reward, *rows.matrix("action").T]) for rows in (earlier, later))
    return np.array_equal(held, given[: len(held)])


def _unkeyed(records: LogRecords, period: Any) -> LogRecords:
    """Count time in steps from each run's start, so that tables on different clocks can join."""
    ticks = spacing_of(records, period).period.astype(np.float64)
    if records.layout.clock != "steps":
        ticks = ticks - ticks[records.starts][records.unit]
    layout = replace(records.layout, clock="steps", keyed=False)
    return replace(records, layout=layout, time=ticks, local=ticks)


def _roles(states: list[str], actions: list[str], keywords: dict[str, Any]) -> Roles:
    """Columns are named as the variables are, unless the keywords give other titles."""
    renamed = dict(keywords.get("columns") or {})
    for kind, names in ("state", states), ("action", actions):
        titles = listed_titles(kind, keywords.get(kind)) or names
        if len(titles) != len(names):
            raise InputError(f"{kind}= needs a column for each of {', '.join(names)}")
        if set(titles) == set(names):
            titles = [renamed.pop(name, name) for name in names]
        for name, title in zip(names, titles, strict=True):
            if f"next_{name}" in renamed:
                renamed[f"next_{title}"] = renamed.pop(f"next_{name}")
        keywords[kind] = None if titles == [kind] else titles  # which the usual titles then fit
    if keywords.get("reward") == "reward" and "reward" in renamed:
        del keywords["reward"]
    return replace(Roles(**keywords), columns=renamed, actions=None)


def _labels(variable: Variable) -> Any:
    """A variable of 0 and 1 is read as labels, since a sheet may hold it as yes and no."""
    is_listed = variable.real is None and not variable.edges
    are_flags = is_listed and len(variable.values) <= 2 and set(variable.values) <= {False, True}
    return tuple(variable.values) if are_flags or not variable.numeric else None


def _checked(records: LogRecords, column: Series, variable: Variable) -> Floats:
    """Return a column as it stands in rows of its space, or refuse a value that is none of its."""
    given = ~np.isnan(column.values)
    distinct, place = np.unique(column.values[given], return_inverse=True)
    if column.labels:
        numbers = variable.numbers[distinct.astype(np.int64)]
    else:
        is_real = variable.real is not None or variable.edges
        numbers = variable.clip(distinct) if is_real else distinct.copy()
        for i in (0, -1)[: len(distinct)] if is_real else range(len(distinct)):
            try:
                numbers[i] = variable.number(float(distinct[i]), extend=column.kind != "action")
            except InputError as error:
                where = records.where([int((column.values == distinct[i]).argmax())])
                raise InputError(f"{error} ({where})") from None
    cells = column.values.copy()
    cells[given] = numbers[place]
    return cells
