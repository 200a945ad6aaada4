"""Checks of a policy, which is a table of actions or of their probabilities (shares)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_TOLERANCE = 0.0101  # takes shares typed as 0.33, 0.33, 0.33
_ROUNDING = 1e-12


def checked(value: Any, horizon: int, available: Flags, name: str = "policy") -> NDArray[Any]:
    """Return actions, `(H, S)`, or shares, `(H, S, A)`. Given with no H, they serve every step."""
    states, actions = available.shape
    table = checks.floats(name, value)
    as_actions = table.shape in ((horizon, states), (states,))
    as_shares = table.shape in ((horizon, states, actions), (states, actions))
    if as_actions and as_shares:  # H, S and A are equal
        as_actions = bool((table == np.floor(table)).all()) and (actions > 1 or not table.any())
        one_hot = ((table == 0) | (table == 1)).all() and (table.sum(1) == 1).all()
        if as_actions and one_hot and np.asarray(value).dtype.kind == "f":
            raise InputError(
                f"{name} may hold actions by step, or shares by state: give actions as integers, "
                f"or shares in the shape {(horizon, states, actions)}"
            )
    if as_actions:
        return _actions(name, table, horizon, available)
    if as_shares:
        return _shares(name, table, horizon, available)
    raise InputError(
        f"{name} must have shape {(horizon, states)} or {(states,)}, not {table.shape}; or, for "
        f"shares of actions, {(horizon, states, actions)} or {(states, actions)}"
    )


def stationary(value: Any, available: Flags, name: str = "policy") -> NDArray[Any]:
    """Return an infinite-horizon policy: actions, `(S,)`, or shares, `(S, A)`."""
    table = checks.floats(name, value)
    if table.shape not in (available.shape[:1], available.shape):
        raise InputError(
            f"with no horizon, {name} must have shape {available.shape[:1]} or, for shares of "
            f"actions, {available.shape}, not {table.shape}"
        )
    return np.asarray((_actions if table.ndim == 1 else _shares)(name, table, 1, available)[0])


def shares(value: Any, horizon: int, available: Flags, name: str = "policy") -> Floats:
    """Return any policy as shares, `(H, S, A)`."""
    table = checked(value, horizon, available, name)
    if table.ndim == 2:
        limits.require_memory(f"the {name}", 9 * horizon * available.size)
        return np.asarray(table[..., None] == np.arange(available.shape[1]), np.float64)
    return np.asarray(table, np.float64)


def actions(value: Any, horizon: int, available: Flags) -> NDArray[np.int32]:
    """Return a deterministic policy, `(H, S)`."""
    table = checked(value, horizon, available)
    if table.ndim == 3:
        raise InputError("policy must hold one action for each state, not shares")
    return np.asarray(table, np.int32)


def _actions(name: str, given: Floats, horizon: int, available: Flags) -> NDArray[np.int32]:
    states, actions = available.shape
    table = np.atleast_2d(checks.whole_numbers(name, given))
    allowed = (table >= 0) & (table < actions)
    allowed &= available[np.arange(states), table % actions]
    if not allowed.all():
        step, state = np.argwhere(~allowed)[0]
        raise InputError(
            f"{name} takes action {table[step, state]} at step {step} in state {state}, "
            "where it is not available"
        )
    limits.require_memory(f"the {name}", 4 * horizon * states)
    return np.ascontiguousarray(np.broadcast_to(table, (horizon, states)), np.int32)


def _shares(name: str, table: Floats, horizon: int, available: Flags) -> Floats:
    limits.require_memory(f"the {name}", 8 * horizon * available.size + 12 * table.size)
    table = table.reshape(-1, *available.shape)
    faults = {
        "which is no probability": ~((table >= 0) & (table <= 1 + _TOLERANCE)),
        "where it is not available": (table > 0) & ~available,
    }
    for fault, where in faults.items():
        if where.any():
            step, state, action = np.argwhere(where)[0]
            raise InputError(
                f"{name} gives action {action} the share {table[step, state, action]:g} at step "
                f"{step} in state {state}, {fault}"
            )
    totals = table.sum(2, keepdims=True)
    if (wrong := np.abs(totals - 1) > _TOLERANCE).any():
        step, state, _ = np.argwhere(wrong)[0]
        raise InputError(
            f"the shares of {name} at step {step} in state {state} sum to "
            f"{totals[step, state, 0]:g}, not 1"
        )
    table = table / np.where(np.abs(totals - 1) < _ROUNDING, 1, totals)
    return np.ascontiguousarray(np.broadcast_to(table, (horizon, *available.shape)))
