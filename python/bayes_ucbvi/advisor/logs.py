"""Logs for an advisor: one that sets its variables, and those that follow them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.measured.spaces import MeasuredSpace
from bayes_ucbvi.advisor.rows import Flags, Rows
from bayes_ucbvi.advisor.rules import Allowed
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import MOST_VALUES, Codes, Space, Variable
from bayes_ucbvi.agents import log_steps
from bayes_ucbvi.agents.log_reading import Read, Request
from bayes_ucbvi.agents.log_steps import Steps
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import labels, values
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.logs.history import History
from bayes_ucbvi.logs.permissions import Permissions
from bayes_ucbvi.logs.readings import Reading
from bayes_ucbvi.logs.titles import Names


def variables(readings: Sequence[Reading]) -> dict[str, Variable]:
    for reading in readings:
        if len(reading.values) > MOST_VALUES:
            raise InputError(
                f"{reading.name} has {len(reading.values):,} values, and the limit is "
                f"{MOST_VALUES:,}: group them, or leave that column out"
            )
    return {r.name: Variable(r.name, r.values, edges=r.edges) for r in readings}


class Permitted:
    """A log's permissions as the function `allowed`, with the user's own if there is one."""

    def __init__(self, permissions: Permissions, also: Allowed | None) -> None:
        self._permissions, self._also = permissions, also
        self._states = Space.of(variables(permissions.states), "state")
        self._actions = Space.of(variables(permissions.actions), "action")
        self._last: tuple[int, Flags] | None = None

    def __call__(self, state: Any, action: Any) -> bool:
        code, last = self._states.code(state), self._last
        if last is None or last[0] != code:
            last = self._last = code, self._permissions.table(np.array([code]))[0]
        allows = last[1][self._actions.code(action)]
        return bool(allows and (self._also is None or self._also(state, action)))


def first_rows(setting: Setting, found: Read) -> Rows:
    return _checked(setting, found.history, found.steps)


def read(setting: Setting, table: Any, **keywords: Any) -> Rows:
    """Rows in order of episode and step. One whose next state is unknown is left out."""
    return later_rows(setting, table, True, **keywords)[0]


def later_rows(
    setting: Setting,
    table: Any,
    strict: bool,
    *,
    state: Names = None,
    action: Names = None,
    columns: Mapping[str, str] | None = None,
    **keywords: Any,
) -> tuple[Rows, History]:
    """Unless `strict`, rows are left out or completed as in the log that made the advisor."""
    states, renamed = setting.states, dict(columns or {})
    now, taken = _titles(states, state, renamed), _titles(setting.actions, action, renamed)
    for name, title in zip(states.names, now, strict=True):
        if f"next_{name}" in renamed:
            renamed[f"next_{title}"] = renamed.pop(f"next_{name}")
    if keywords.get("reward") == "reward" and "reward" in renamed:
        del keywords["reward"]
    request = Request(now, taken, columns=renamed, **keywords)
    history = request.opened(table, others=False).history(strict=strict)
    if history.shape == "decisions" and setting.horizon > 1:
        raise InputError(
            f"nothing in {history.source.path} says which row follows which: add the columns "
            f"episode and step, name them with unit= and time=, or add next_{now[0]}"
        )
    coded = [_codes(states, found) for found in (history.states, history.next_states) if found]
    chosen = _codes(setting.actions, history.actions)
    steps = log_steps.steps_of(
        history, np.concatenate(coded), chosen, setting.horizon, completes=not strict
    )
    return _checked(setting, history, steps), history


def _titles(space: Space, given: Names, renamed: dict[str, str]) -> list[str]:
    """It takes the variables' names out of `renamed`."""
    titles = [given] if isinstance(given, str) else list(given or space.names)
    if len(titles) != len(space.names):
        raise InputError(f"{space.what}= needs a column for each of {', '.join(space.names)}")
    if set(titles) != set(space.names):
        return titles
    return [renamed.pop(name, name) for name in space.names]


def _checked(setting: Setting, history: History, steps: Steps) -> Rows:
    rows = Rows.from_columns([*steps.rows, np.ones(len(steps.entry))])
    ends = np.flatnonzero(rows.terminated)
    for place in rows.reward.argmin(), rows.reward.argmax(), *ends[rows.step[ends].argsort()][:1]:
        try:
            setting.reward(float(rows.reward[place]))
            setting.ending(int(rows.step[place]), bool(rows.terminated[place]))
        except InputError as error:
            where = history.source.where([int(steps.entry[place])])
            raise InputError(f"{error} ({where})") from None
    return rows._replace(
        reward=rows.reward.clip(*setting.reward_range or (-np.inf, np.inf)),
        terminated=rows.terminated & (setting.terminates is not False),
    )


def _codes(space: Space, columns: list[Column]) -> Codes:
    pairs = zip(space.variables, columns, strict=True)
    if isinstance(space, MeasuredSpace):
        read = [(_measurements if v.real else _digits)(v, column) for v, column in pairs]
        return np.column_stack(read).astype(float)
    return space.codes(_digits(variable, column) for variable, column in pairs)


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
    if variable.edges:
        bands = np.searchsorted(variable.edges, values.distinct_numbers(column), "right")
        return np.array(bands, np.int64).take(column.codes)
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
