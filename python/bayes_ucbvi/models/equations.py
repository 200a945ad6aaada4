"""A user's transition function, evaluated on batches of states, actions and events."""

import copy
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, concerning, users_code
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import LARGEST, ROUNDING, Variable
from bayes_ucbvi.models.events import TAIL, Events


class StepResults(NamedTuple):
    """What the equations gave, as arrays that broadcast against each other.

    Attributes:
        next_state: For each variable, its numbers as in a row. NaN stands for an unknown label.
        info: The numbers among what was reported, with NaN where one was not.
    """

    next_state: list[NDArray[Any]]
    reward: Floats
    terminated: Flags
    info: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Equations:
    """`function(state, action, event) -> (next_state, reward[, terminated[, info]])`.

    Attributes:
        memo: Gives `results` without calling the function, or None where it does not know them.
    """

    function: Callable[..., Any]
    states: Space
    actions: Space
    events: Events
    vectorized: bool
    memo: Callable[[Floats, Floats, Indices], StepResults | None] | None = None

    @classmethod
    def of(
        cls, function: Any, states: Any, actions: Any, events: Any, arrays: Any, tail: float = TAIL
    ) -> Self:
        """Check a user's function, its `events`, and whether it takes `arrays`."""
        if not callable(function):
            raise InputError(f"the equations must be a function, not {function!r}")
        checked = Events(events, states.variables + actions.variables, tail)
        return cls(function, states, actions, checked, checks.flag("vectorized", arrays))

    def results(
        self, states: Floats, actions: Floats, events: Indices, needed: Flags
    ) -> StepResults:
        """Evaluate the function, and refuse a next state or a reward that is impossible.

        The leading axes of the rows, and the events' combinations, broadcast to the shape of
        `needed`. The results mean nothing where that is False.
        """
        if self.memo and (known := self.memo(states, actions, events)):
            return known
        found = self.unchecked(states, actions, events, needed)
        faults: list[Any] = [(~(np.abs(found.reward) < LARGEST), needed, None)]
        going = needed & ~found.terminated if found.terminated.any() else needed
        for place, variable in enumerate(self.states.variables):
            faults.append((_outside(variable, found.next_state[place]), going, place))
        for wrong, matters, column in faults:
            if wrong.any() and (wrong := wrong & matters).any():
                at = np.unravel_index(wrong.argmax(), wrong.shape)
                state, action = (_at(rows, needed, at) for rows in (states, actions))
                self._refuse(state, action, int(_at(events[..., None], needed, at)[0]), column)
        return found

    def unchecked(
        self, states: Floats, actions: Floats, events: Indices, needed: Flags
    ) -> StepResults:
        """Return the same with no check of the values."""
        if not self.vectorized:
            return self._one_by_one(states, actions, events, needed)
        event = {
            each.variable.name: _array(each.variable)[positions[events]]
            for each, positions in zip(self.events.each, self.events.positions, strict=True)
        }
        given = as_arrays(self.states, states), as_arrays(self.actions, actions), event
        with users_code("the equations, which vectorized=True calls with arrays"):
            after, reward, ended, info = _padded(self.function(*given))
        with concerning("what the equations return"):
            found = StepResults(
                list(map(_numbers, self.states.variables, self.states.parts(after))),
                checks.floats("the reward", reward),
                checks.floats("terminated", ended) != 0,
                {k: np.asarray(v, float) for k, v in info.items() if _is_numeric(v)},
            )
        for array in (*found.next_state, found.reward, found.terminated, *found.info.values()):
            sizes = zip(array.shape[::-1], needed.shape[::-1], strict=False)
            if array.ndim not in (0, needed.ndim) or any(n not in (1, full) for n, full in sizes):
                raise InputError(
                    f"the equations return an array of shape {array.shape} for arguments that "
                    f"broadcast to {needed.shape}: with vectorized=True they must be elementwise"
                )
        return found

    def next_indices(self, found: StepResults) -> Indices:
        """Return the index of each next state. Terms are added from the smallest array up."""
        terms = []
        for variable, column, stride in zip(
            self.states.variables, found.next_state, self.states.strides, strict=True
        ):
            if column.dtype.kind == "i" and variable.extensible:
                terms.append((column - variable.values[0]) * stride)
            else:
                terms.append(variable.positions(np.nan_to_num(column)) * stride)
        return np.asarray(sum(sorted(terms, key=np.size)))

    def _one_by_one(
        self, states: Floats, actions: Floats, events: Indices, needed: Flags
    ) -> StepResults:
        def each(space: Space, rows: Floats) -> Any:
            values = space.values(rows.reshape(-1, space.width))
            places = np.arange(len(values)).reshape(rows.shape[:-1])
            chosen = map(values.__getitem__, np.broadcast_to(places, needed.shape)[needed].tolist())
            return map(copy.copy if "dict" not in space.form else dict.copy, chosen)

        def spread(values: Any) -> NDArray[Any]:
            whole = np.zeros(needed.shape, values.dtype)
            whole[needed] = values
            return whole

        chosen = np.broadcast_to(events, needed.shape)[needed].tolist()
        event = map(dict.copy, map(self.events.values.__getitem__, chosen))
        given = each(self.states, states), each(self.actions, actions), event
        with users_code("the equations"):
            answers = list(map(_padded, map(self.function, *given)))
        after, reward, ended, info = zip(*answers, strict=True) if answers else [()] * 4
        with concerning("what the equations return"):
            start = self.states.value(states.reshape(-1, self.states.width)[0])
            parts = [
                self.states.parts(start if e else a) for a, e in zip(after, ended, strict=True)
            ]
            columns = zip(*parts, strict=True) if parts else [()] * self.states.width
            latest = {name: value for entries in info for name, value in entries.items()}
            names = [name for name, value in latest.items() if _is_numeric(value)]
            return StepResults(
                list(map(spread, map(_numbers, self.states.variables, columns))),
                spread(checks.floats("the reward", reward)),
                spread(checks.floats("terminated", ended) != 0),
                {k: spread(checks.floats(k, [i.get(k, np.nan) for i in info])) for k in names},
            )

    def _refuse(self, state: Floats, action: Floats, event: int, column: int | None) -> None:
        given = self.states.value(state), self.actions.value(action), self.events.values[event]
        where = "in the state {!r}, with the action {!r} and the event {!r}".format(*given)
        after, reward, *_ = self.function(*given[:2], dict(given[2]))
        if column is None:
            raise InputError(f"the equations give the reward {reward} {where}: it must be finite")
        variable, value = self.states.variables[column], self.states.parts(after)[column]
        raise InputError(
            f"the equations make {variable.name} {np.asarray(value).tolist()!r} {where}, but its "
            f"values are {variable.real or variable.listing}: declare more, cap it in the "
            "equations, or rule the action out with allowed="
        )


def as_arrays(space: Space, rows: Floats) -> Any:
    """Return rows as the argument of a vectorised function: an array for each variable."""
    arrays = {
        v.name: rows[..., i].astype(float if v.real else np.int64)
        if v.real or isinstance(v.values, range)
        else _array(v)[v.positions(rows[..., i])]
        for i, v in enumerate(space.variables)
    }
    if "variable" in space.form:
        return arrays[space.names[0]]
    if [key for key, _ in space.form.get("dict", ())] != space.names:
        raise InputError(f"with vectorized=True, the {space.what} must be a flat dictionary")
    return arrays


def _array(variable: Variable) -> NDArray[Any]:
    plain = variable.numeric or all(isinstance(value, str) for value in variable.values)
    return np.array(variable.values) if plain else np.fromiter(variable.values, object)


def _padded(answer: Any) -> tuple[Any, ...]:
    if isinstance(answer, tuple) and 2 <= len(answer) <= 4:
        answer += (False, {})[len(answer) - 2 :]
        if type(answer[3]) is dict or isinstance(answer[3], Mapping):
            return answer  # type: ignore[no-any-return]
    raise InputError(
        "the equations must return (next_state, reward) or (next_state, reward, terminated, info), "
        f"not {answer!r:.200}"
    )


def _is_numeric(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return kind in "biuf" or isinstance(value, numbers.Real)


def _numbers(variable: Variable, values: Any) -> NDArray[Any]:
    """Return what stands in a row for each value, given as an array or a tuple of many."""
    if variable.numeric:
        whole = isinstance(values, np.ndarray) and values.dtype == np.int64
        return np.asarray(values) if whole else checks.floats(variable.name, values)
    labels = np.fromiter(values, object) if isinstance(values, tuple) else np.asarray(values)
    return np.vectorize(variable.find, [object])(labels).astype(np.float64)  # type: ignore[no-any-return]


def _outside(variable: Variable, column: NDArray[Any]) -> Flags:
    if column.dtype.kind == "i" and variable.extensible:
        return np.asarray((column < variable.values[0]) | (column > variable.values[-1]))
    nearest = variable.clip(np.nan_to_num(column))
    return np.asarray(~(np.abs(nearest - column) <= 2 * ROUNDING * np.abs(nearest) + 1e-12))


def _at(rows: NDArray[Any], like: Flags, place: tuple[Any, ...]) -> NDArray[Any]:
    return np.asarray(np.broadcast_to(rows, (*like.shape, rows.shape[-1]))[place])
