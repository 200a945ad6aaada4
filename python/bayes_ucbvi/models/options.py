"""Checks of a model's horizon, start, terminal states and available actions."""

from collections.abc import Callable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.settings import typed_value
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.objective import Steps, checked_horizon, is_infinite
from bayes_ucbvi.models import columns
from bayes_ucbvi.models.layout import Layout
from bayes_ucbvi.models.outcomes import TOLERANCE, Outcomes

Start = int | str | ArrayLike | Mapping[Any, Any]
FinalValues = ArrayLike | Mapping[Any, float] | Callable[[Any], float]

# A sum this near to 1 is left alone, so that a stored model comes back bit for bit.
_NORMALISED = 1e-13

NOT_GIVEN: int = type("NotGiven", (int,), {})(0)  # state 0, where it is the start only by default


def horizon(value: Steps | None, layout: Layout, outcomes: Outcomes) -> Steps:
    """Return the horizon, which a stage-dependent model implies. No return may overflow over it."""
    if value is None and layout.steps is None:
        raise InputError("the model needs a horizon: the number of steps in an episode, or inf")
    steps = checked_horizon(layout.steps if value is None else columns.whole(value))
    if layout.steps not in (None, steps):
        raise InputError(f"horizon is {steps}, but the model describes {layout.steps} steps")
    limit = limits.INFINITE_HORIZON_REWARD if is_infinite(steps) else limits.REWARD / steps
    if max(outcomes.reward.max(), -outcomes.reward.min()) > limit:
        entry = np.abs(outcomes.reward).argmax()
        raise InputError(
            f"a reward of {layout.describe(outcomes.pairs()[entry])} is {outcomes.reward[entry]:g}"
            f", and returns could overflow: over {steps:,} steps the limit is {limit:g}"
        )
    return steps


def final_values(value: FinalValues, layout: Layout, terminal: Flags) -> Floats | None:
    """Return `(S,)` values, or None where all are 0. A terminal state's is always 0."""
    if callable(value):
        if not (named := layout.variables):
            raise InputError("final_values may be a function only for a model from equations")
        with users_code("the function final_values"):
            value = list(map(value, named.states.values(named.states.rows(named.index))))
    values = _by_state("final_values", value, layout)
    if values.shape not in ((), (layout.states,)):
        raise InputError(f"final_values needs a number for each of the {layout.states:,} states")
    values = np.where(terminal, 0.0, values) + 0.0
    if (bad := ~(np.abs(values) <= limits.REWARD)).any():
        raise InputError(
            f"the final value of {layout.describe_state(int(bad.argmax()))} is "
            f"{values[bad][0]:g}: it must be finite, and within {limits.REWARD:g}"
        )
    return values if values.any() else None


def state(what: str, value: Any, layout: Layout) -> int:
    """Return the number of a state. Text is its name or, where there are no names, its number."""
    if named := layout.variables:
        return named.number(what, value)
    if isinstance(value, str):
        if names := layout.state_names:
            if value in names:
                return names.index(value)
            some = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
            raise InputError(f"{what} {value!r} is not one of the states: {some}")
        if value.isdecimal():
            value = typed_value(value)
    return checks.integer(what, columns.whole(value), 0, layout.states - 1)


def start(value: Start, layout: Layout) -> Floats:
    """Return the initial distribution, `(S,)`."""
    if layout.variables and not isinstance(value, np.ndarray):
        numbers = [state("initial_state", each, layout) for each in several(value)]
        value = np.bincount(numbers, minlength=layout.states) / len(numbers)
    elif not isinstance(value, Mapping) and columns.array("initial_state", value).ndim == 0:
        value = {np.asarray(value).item(): 1}
    weights = _by_state("initial_state", value, layout)
    if weights.shape != (layout.states,):
        raise InputError(f"initial_state must be a state or {layout.states:,} probabilities")
    if (bad := ~((weights >= 0) & (weights <= 1 + TOLERANCE))).any():
        where = layout.describe_state(int(bad.argmax()))
        raise InputError(f"initial_state gives {where} the probability {weights[bad][0]:g}")
    total = float(weights.sum())
    if abs(total - 1) > TOLERANCE:
        raise InputError(f"the probabilities of initial_state sum to {total:g}, not 1")
    return weights if abs(total - 1) < _NORMALISED else weights / total


def _by_state(name: str, value: Any, layout: Layout) -> Floats:
    """Return a new array, from an array or from a mapping of states to numbers."""
    if not isinstance(value, Mapping):
        return checks.floats(name, value) + 0.0
    values = np.zeros(layout.states)
    for key, number in value.items():
        values[state(name, key, layout)] += checks.number(name, number)
    return values


def several(states: Any) -> list[Any]:
    """Return a state on named variables, or a list of such states, as a list."""
    return states if isinstance(states, list) and states else [states]


def terminal(value: Any, layout: Layout) -> Flags:
    """Return an `(S,)` mask, from a mask or from the states' numbers or names."""
    mask = np.zeros(layout.states, np.bool_)
    if value is None:
        return mask
    value = list(value) if isinstance(value, Set) else value
    given = np.atleast_1d(columns.array("terminal", value))
    # As a list of states, one 0 or 1 for each state would repeat itself or leave no other state.
    like_mask = given.shape == mask.shape != (1,) and ((given == 0) | (given == 1)).all()
    if given.dtype == np.bool_ or like_mask:
        if given.shape != mask.shape:
            raise InputError(f"a terminal mask must have shape {mask.shape}, not {given.shape}")
        return given.astype(np.bool_)
    if given.dtype.kind == "U":
        given = np.array([state("terminal", str(name), layout) for name in given])
    mask[columns.indices("terminal", given, layout.states)] = True
    return mask


def available(value: ArrayLike | None, layout: Layout, terminal: Flags) -> Flags:
    """Return an `(S, A)` mask in which every state has an action."""
    shape = layout.states, layout.actions
    mask = np.ones(shape, np.bool_) if value is None else columns.flags("available", value)
    if mask.shape != shape:
        raise InputError(f"available must have shape {shape}, not {mask.shape}")
    stuck = ~mask.any(1)
    if (bad := stuck & ~terminal).any():
        where = layout.describe_state(int(bad.argmax()))
        raise InputError(f"{where} has no available action: give it one, or make it terminal")
    mask[stuck] = True
    return np.ascontiguousarray(mask)
