"""What the user says of each state: the actions allowed, and the rule of thumb."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.masks import Masks
from bayes_ucbvi.advisor.rows import Flags
from bayes_ucbvi.advisor.variables import Codes, Space
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.files.archive import Record, nest, under

Baseline = Callable[[Any], Any]
Allowed = Callable[[Any, Any], Any]

MOST_LISTED = 1_000_000  # cells, for a file to hold the functions' tables
_REMEMBERED = 2**19  # states whose answers are kept


class Rules:
    """Calls each function once for a state.

    The model may foresee a state that cannot occur, and the functions need not handle those: a
    state where one of them fails is planned without it, and the failure is raised if it occurs.
    """

    _masks_type = Masks

    def __init__(
        self, states: Space, actions: Space, baseline: Baseline | None, allowed: Allowed | None
    ) -> None:
        for name, function in ("baseline", baseline), ("allowed", allowed):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function, not {function!r}")
        self.states, self.actions = states, actions
        self.baseline, self.allowed = baseline, allowed
        self.masks = self._masks_type(states, actions)
        self._allowed: dict[int, Flags] = {}
        self._baseline: dict[int, int] = {}
        self._everything = np.ones(actions.size, np.bool_)

    def permitted(self, state: int, mask: Flags | None = None) -> Flags:
        """The actions allowed in a state that has occurred, under `mask` or those seen."""
        allowed = self._ask_allowed(state)
        if mask is None:
            mask = self.masks.safe(np.array([state]))[0]
            mask = mask if (mask & allowed).any() else allowed
        if not (permitted := allowed & mask).any():
            raise InputError(f"no action is allowed where {self.states.describe(state)}")
        return permitted

    def rule(self, state: int) -> int:
        """The baseline's action, or -1 where there is none."""
        if self.baseline is None:
            return -1
        if (action := self._baseline.get(state)) is None:
            with users_code("the baseline"):
                given = self.baseline(self.states.value(state))
            try:
                action = self.actions.code(given)
            except InputError as error:
                where = self.states.describe(state)
                raise InputError(f"the baseline's action where {where}: {error}") from None
            self._remember(self._baseline, state, action)
        return action

    def fallback(self, state: int, mask: Flags | None = None) -> int:
        """The baseline's action if it is allowed, and else the first that is."""
        permitted, action = self.permitted(state, mask), self.rule(state)
        return action if action >= 0 and permitted[action] else int(permitted.argmax())

    def is_possible(self, state: int) -> bool:
        """False where the user's functions fail, or allow nothing."""
        return answers(self.fallback, np.array([state]), None) != [None]

    def table(self, states: Codes, masks: Flags | None = None) -> Flags:
        """`(states, A)`: what may be planned. No row is empty."""
        table = np.ones((len(states), self.actions.size), np.bool_)
        if self.allowed is not None:
            table[:] = answers(self._ask_allowed, states, self._everything)
        table[~table.any(1), 0] = True
        if masks is not None:
            table &= masks | ~(table & masks).any(1, keepdims=True)
        return table

    def rule_table(self, states: Codes, allowed: Flags) -> Codes:
        """`fallback` for each state, under the rows of `allowed`."""
        action = np.array(answers(self.rule, states, -1), np.int64)
        usable = (action >= 0) & allowed[np.arange(len(states)), action]
        return np.where(usable, action, allowed.argmax(1))

    def to_record(self) -> Record:
        """Functions are not stored. Their tables are, if the states are few enough to list."""
        given = {"baseline": self.baseline is not None, "allowed": self.allowed is not None}
        return given, self._tables | nest("masks", self.masks.to_arrays())

    @cached_property
    def _tables(self) -> dict[str, NDArray[Any]]:
        if self.states.size * self.actions.size > MOST_LISTED:
            return {}
        states, tables = np.arange(self.states.size), {}
        if self.baseline is not None:
            tables["baseline"] = np.array(answers(self.rule, states, -1))
        if self.allowed is not None:
            tables["allowed"] = np.array(answers(self._ask_allowed, states, self._everything))
        return tables

    @classmethod
    def from_record(
        cls,
        states: Space,
        actions: Space,
        record: Record,
        baseline: Baseline | None,
        allowed: Allowed | None,
    ) -> Self:
        given, arrays = record
        for name, function in ("baseline", baseline), ("allowed", allowed):
            if given[name] and function is None and name not in arrays:
                raise InputError(f"its function {name} has too many states to store: pass {name}=")
        if baseline is None and given["baseline"]:
            table = checks.whole_numbers("baseline", arrays["baseline"]).reshape(states.size)
            baseline = partial(_stored_rule, states, actions, table)
        if allowed is None and given["allowed"]:
            flags = arrays["allowed"].reshape(states.size, actions.size) != 0
            allowed = partial(_stored_permission, states, actions, flags)
        rules = cls(states, actions, baseline, allowed)
        rules.masks = cls._masks_type.from_arrays(
            rules.states, rules.actions, under("masks", arrays)
        )
        return rules

    def has_baseline_of(self, record: Record) -> bool:
        """False if the baseline's table differs from the one stored."""
        stored = record[1].get("baseline")
        return stored is None or np.array_equal(stored, self._tables["baseline"])

    def with_baseline(self, baseline: Baseline | None) -> Self:
        other = type(self)(self.states, self.actions, baseline, self.allowed)
        other.masks = self.masks
        return other

    def snapshot(self) -> Self:
        """These rules, with masks that no longer change."""
        frozen = copy.copy(self)
        frozen.masks = self.masks.copy()
        return frozen

    def _ask_allowed(self, state: int) -> Flags:
        if self.allowed is None:
            return self._everything
        if (row := self._allowed.get(state)) is None:
            value, actions = self.states.value(state), self.actions.all_values
            with users_code("the function allowed"):
                row = np.array([bool(self.allowed(value, action)) for action in actions])
            self._remember(self._allowed, state, row)
        return row

    def _remember(self, known: dict[int, Any], state: int, answer: Any) -> None:
        if len(known) >= _REMEMBERED:
            known.clear()
        known[state] = answer


def _stored_rule(states: Space, actions: Space, table: Codes, state: Any) -> Any:
    if (action := table[states.code(state)]) < 0:
        raise InputError(f"the baseline failed on {state!r} when it was stored")
    return actions.value(action)


def _stored_permission(states: Space, actions: Space, table: Flags, state: Any, action: Any) -> Any:
    return table[states.code(state), actions.code(action)]


def answers(ask: Callable[[Any], Any], states: NDArray[Any], otherwise: Any) -> list[Any]:
    """For states that may never occur, so a failure gives `otherwise`."""
    found = []
    for state in states.tolist():
        try:
            found.append(ask(state))
        except Exception:
            found.append(otherwise)
    return found
