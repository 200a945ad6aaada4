"""Reading a table of steps, whose columns are named as the advisor's variables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.measured.spaces import MeasuredSpace
from bayes_ucbvi.advisor.rows import Flags, Rows
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Codes, Space, Variable
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import end_flags, labels, values
from bayes_ucbvi.files.header import Wanted, title_key
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.files.sources import read_sheet

_ROLES = "episode", "step", "reward", "terminated"


def read(
    setting: Setting,
    table: Any,
    *,
    state: str | Sequence[str] | None = None,
    action: str | Sequence[str] | None = None,
    reward: str = "reward",
    unit: str = "episode",
    time: str = "step",
    columns: Mapping[str, str] | None = None,
) -> Rows:
    """Rows in order of episode and step. One whose next state is unknown is left out."""
    renamed = {"reward": reward, "episode": unit, "step": time, **(columns or {})}
    now, taken = _titles(setting.states, state, renamed), _titles(setting.actions, action, renamed)
    later = [
        renamed.get(f"next_{n}", f"next_{t}")
        for n, t in zip(setting.states.names, now, strict=True)
    ]
    episode, step, paid, ended = (renamed.get(role, role) for role in _ROLES)
    _check_titles(setting, renamed, [*now, *taken, *later, episode, step, paid, ended])
    required = [*now, *taken, paid, *[step] * (setting.horizon > 1)]
    optional = [title for title in (*later, episode, step, ended) if title not in required]
    sheet = read_sheet(table, Wanted(required, optional, {}, end_flags.may_mark_ends))
    found = sheet.columns
    if 0 < len(missing := [title for title in later if title not in found]) < len(later):
        raise InputError(f"the log has some of the next state's columns, but not {missing[0]}")

    # A row with neither action nor reward only says where its episode ended.
    acts = ~np.all([found[title].blank() for title in (*taken, paid)], axis=0)
    steps = np.zeros(len(acts), np.int64)
    if step in found:
        steps[:] = values.steps(Sheet({"step": found[step]}, []))[0]
    if (late := acts & (steps >= setting.horizon)).any():
        where = found[paid].where([int(late.argmax())])
        raise InputError(f"a step is past the horizon of {setting.horizon} ({where})")
    order, follows = _chained(steps, found.get(episode), found[paid], step in found)
    last = np.empty_like(acts)
    last[order] = ~(follows & np.roll(acts[order], -1))
    flags = Sheet(
        {"terminated": found[ended]} if ended in found else {"": found[paid]}, sheet.stand_ins
    )
    terminated = end_flags.terminated(flags, steps + 1 < setting.horizon, last) & acts
    if (passed := terminated & ~last).any():
        where = found[paid].where([int(passed.argmax())])
        raise InputError(f"an episode goes on after it has terminated ({where})")

    here = _codes(setting.states, [found[title] for title in now], np.ones_like(acts))
    after = np.empty_like(order)  # places in `states`, or -1
    after[order], states = np.where(follows, np.roll(order, -1), -1), here
    if not missing:
        given = acts & ~np.all([found[title].blank() for title in later], axis=0)
        stated = _codes(setting.states, [found[title] for title in later], given)
        after[given], states = len(here) + np.flatnonzero(given), np.concatenate([here, stated])
    stays = (after < 0) & (terminated | (setting.horizon == 1))
    after[stays] = np.flatnonzero(stays)
    chosen = _codes(setting.actions, [found[title] for title in taken], acts)
    rewards = _rewards(setting, found[paid], acts)
    for entry in np.flatnonzero(terminated).tolist():
        terminated[entry] = setting.ending(int(steps[entry]), True)
    weights = np.ones(len(acts))
    rows = Rows.from_columns([steps, here, chosen, rewards, states[after], terminated, weights])
    rows = rows.take(order[(acts & (after >= 0))[order]])
    if not rows.size:
        raise InputError(f"no row of the log has a next state: add the columns {', '.join(later)}")
    return rows


def _titles(
    space: Space, given: str | Sequence[str] | None, renamed: Mapping[str, str]
) -> list[str]:
    titles = [given] if isinstance(given, str) else list(given or space.names)
    if len(titles) != len(space.names):
        raise InputError(f"{space.what}= needs a column for each of {', '.join(space.names)}")
    if set(titles) != set(space.names):
        return titles
    return [renamed.get(name, name) for name in space.names]


def _check_titles(setting: Setting, renamed: Mapping[str, str], titles: list[str]) -> None:
    states = setting.states.names
    known = [*_ROLES, *states, *setting.actions.names, *(f"next_{name}" for name in states)]
    if unknown := [name for name in renamed if name not in known]:
        raise InputError(f"columns= names {unknown[0]!r}, which is none of {', '.join(known)}")
    keys = [title_key(str(title)) for title in titles]
    if twice := [title for title, key in zip(titles, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(
            f"the column {twice[0]} would mean two things: tell them apart with state=, action= "
            "or columns="
        )


def _chained(
    steps: Codes, episode: Column | None, any_column: Column, has_steps: bool
) -> tuple[Codes, Flags]:
    """The rows in order, and for each in that order whether the next row is its next step."""
    if episode is None or not has_steps:
        runs = np.append(0, np.cumsum(np.diff(steps) <= 0))
    else:
        runs = labels.ranks(episode)
    order = np.lexsort((steps, runs))
    same, moves = np.diff(runs[order]) == 0, np.diff(steps[order])
    if (twice := same & (moves == 0)).any():
        entries = sorted(order[twice.argmax() :][:2].tolist())
        raise InputError(f"an episode has one step twice ({any_column.where(entries)})")
    return order, np.append(same & (moves == 1), False)


def _codes(space: Space, columns: list[Column], used: Flags) -> Codes:
    pairs = zip(space.variables, columns, strict=True)
    if isinstance(space, MeasuredSpace):
        rows: Any = np.zeros((len(used), len(columns)))
        read = [(_measurements if v.real else _digits)(v, c.only(used)) for v, c in pairs]
        rows[used] = np.column_stack(read)
        return rows  # type: ignore[no-any-return]
    codes = np.zeros(len(used), np.int64)
    codes[used] = space.codes(_digits(v, column.only(used)) for v, column in pairs)
    return codes


def _measurements(variable: Variable, column: Column) -> Any:
    numbers = values.distinct_numbers(column)
    for place in (numbers.argmin(), numbers.argmax()) if variable.real and len(numbers) else ():
        try:
            variable.digit(numbers[place])
        except InputError as error:
            where = column.where([int((column.codes == place).argmax())])
            raise InputError(f"{error} ({where})") from None
    real = variable.real
    return (numbers.clip(real.low, real.high) if real and real.strict else numbers)[column.codes]


def _digits(variable: Variable, column: Column) -> Codes:
    """A cell matches a value by its text, else as a truth value or a number, else in any case."""
    texts = [labels.label(text) for text in column.texts]
    own = [labels.label(str(value)) for value in variable.values]
    exact = {text: digit for digit, text in enumerate(own)}
    folded = [" ".join(text.casefold().split()) for text in own]
    loose = {text: digit for digit, text in enumerate(folded) if folded.count(text) == 1}
    read: Sequence[Any] = [labels.whole_number(text, column.delimiter) for text in texts]
    if set(variable.values) <= {False, True}:
        read = [values.truth(text) if text else None for text in texts]
    elif variable.numeric and texts:
        read = values.distinct_numbers(column).tolist()
    digits = []
    for text, value in zip(texts, read, strict=True):
        digit = None if variable.numeric else exact.get(text)
        if digit is None and value is not None:
            digit = variable.find(value)
        digits.append(loose.get(" ".join(text.casefold().split()), -1) if digit is None else digit)
    if -1 in digits:
        raise column.fault(np.equal(digits, -1), f"is not one of {variable.listing}")
    return np.array(digits, np.int64).take(column.codes)


def _rewards(setting: Setting, column: Column, used: Flags) -> Any:
    column, rewards = column.only(used), np.zeros(len(used))
    numbers = values.distinct_numbers(column)
    for place in (numbers.argmin(), numbers.argmax()) if len(numbers) else ():
        try:
            setting.reward(float(numbers[place]))
        except InputError as error:
            where = column.where([int((column.codes == place).argmax())])
            raise InputError(f"{error} ({where})") from None
    rewards[used] = numbers[column.codes].clip(*setting.reward_range or (-np.inf, np.inf))
    return rewards
