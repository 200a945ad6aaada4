"""The user's functions in a file, which never holds code.

Where the states can be listed, a function's whole table is stored and stands in for it. Otherwise
its answers on some made-up states are, which tell whether the function given to `load` is the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.rules import Allowed, Rule
from bayes_ucbvi.core.space import Space

MAX_LISTED = 1_000_000  # state-action pairs
_PROBES = 200
_PROBED_ACTIONS = 16


class OtherFunctionError(InputError):
    """The function given to `load` does not answer as the one that was stored did."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"the function {name} is not the one that it was stored with: give that one"
        )
        self.name = name


def can_list(states: Space, actions: Space) -> bool:
    return not states.is_continuous and states.size * actions.size <= MAX_LISTED


def answers(function: Rule | Allowed, states: Floats) -> NDArray[Any]:
    """Return what a function says of each state. A rule sees them as one episode's steps."""
    if isinstance(function, Allowed):
        actions = probes(function.actions, _PROBED_ACTIONS)
        return np.array([[_allows(function, s, action) for action in actions] for s in states])
    if not (function.takes_step or function.takes_memory):
        return function.act(0, states)
    memory: dict[Any, Any] = {}
    return np.vstack(
        [function.act(i, state[None], None, [memory]) for i, state in enumerate(states)]
    )


def probes(space: Space, count: int = _PROBES) -> Floats:
    """Return valid rows, the same each time. An unbounded variable takes values of many sizes."""
    uniform = np.random.Generator(np.random.PCG64(0)).random((space.width, count))
    columns = []
    for variable, u in zip(space.variables, uniform, strict=True):
        if (real := variable.real) is None:
            columns.append(variable.numbers[(u * len(variable.values)).astype(np.int64)])
        elif np.isfinite(real.high - real.low):
            columns.append(real.low + u * (real.high - real.low))
        else:
            size = np.round(np.sinh(24 * u - 12) / 100, 6)
            above = real.low + abs(size) if np.isfinite(real.low) else size
            columns.append(real.high - abs(size) if np.isfinite(real.high) else above)
    return np.stack(columns, 1)


def to_arrays(function: Rule | Allowed, tuned: bool) -> dict[str, NDArray[Any]]:
    """Return the function's `table`, or else some `states` and its `answers` on them."""
    states = function.states
    if can_list(states, function.actions):
        if isinstance(function, Allowed):
            return {"table": function.table(states.grid)}
        if not (tuned or function.takes_step or function.takes_memory):
            return {"table": function.act(0, states.grid)}
    rows = probes(states)
    found = answers(function, rows)
    repeats = np.array_equal(found, answers(function, rows), equal_nan=True)  # or it is random
    return {"states": rows[: len(rows) * repeats], "answers": found[: len(rows) * repeats]}


def restored(
    name: str, function: Any, states: Space, actions: Space, arrays: Mapping[str, NDArray[Any]]
) -> Any:
    """Return `function` if it answers as the stored one did or, given None, the stored table."""
    kind = Rule if name == "baseline" else Allowed
    if "table" in arrays:
        stored = arrays["table"].reshape(states.size, -1)
        if function is None:
            return kind(_StoredTable(states, actions, stored), states, actions)
        given = kind(function, states, actions)
        now = to_arrays(given, False).get("table")
    else:
        if function is None:
            raise InputError(f"its function {name} could not be stored as a table: pass {name}=")
        given, stored = kind(function, states, actions), arrays["answers"]
        now = answers(given, states.checked_rows(arrays["states"])) if len(stored) else stored
    if now is None or now.shape != stored.shape or not np.allclose(now, stored, 1e-9, 0, True):
        raise OtherFunctionError(name)
    return given


def _allows(allowed: Allowed, state: Floats, action: Floats) -> bool:
    try:
        return allowed.allows(state, action)
    except Exception:
        return False


@dataclass(frozen=True, eq=False)
class _StoredTable:
    """Stands in for the baseline, given a state, or for `allowed`, given an action too."""

    states: Space
    actions: Space
    table: NDArray[Any]

    def __call__(self, state: Any, *action: Any) -> Any:
        row = self.table[self.states.index_of(state)]
        if action:
            return bool(row[self.actions.index_of(*action)])
        if np.isnan(row).any():
            raise InputError(f"the baseline failed on {state!r} when it was stored")
        return self.actions.value(row)
