"""What steps and histories say about the events: each leaves a set of them possible."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import ROUNDING, Real, Variable
from bayes_ucbvi.models.equations import Equations

_CENT = 0.0051  # a logged amount may have been rounded to two decimals
_BATCH = 2**17  # outcomes

CENSORED = "at least "  # before an event's name, it titles the flags of a history's lower bounds

History = Mapping[str, list[Any]]  # columns of events and variables, with None for a blank


class Observations(NamedTuple):
    """Periods, in the order of time.

    Attributes:
        possible: `(n, combinations)`: the combinations of events that may have occurred.
        pair: `(n, variables)`: the state and then the action, with NaN for what is unknown.
    """

    possible: Flags
    pair: Floats
    weight: Floats
    step: Floats


def of_history(equations: Equations, history: History) -> Observations:
    """Return the periods of a history. A blank leaves every value of its event possible."""

    def column(name: str, convert: Any) -> Floats:
        values = history.get(name, [None] * size)
        return np.array([np.nan if value is None else convert(value) for value in values])

    events, size = equations.events, max(map(len, history.values()), default=0)
    pair = np.full((size, equations.states.width + equations.actions.width), np.nan)
    limits.require_memory("the history of events", 20 * size * events.size)
    possible = np.ones((size, events.size), np.bool_)
    for event, positions in zip(events.each, events.positions, strict=True):
        seen = column(event.variable.name, event.variable.position)[:, None]
        bound = column(CENSORED + event.variable.name, float)[:, None] == 1
        possible &= np.isnan(seen) | (seen == positions) | (bound & (seen < positions))
        for place, variable in event.given:
            pair[:, place] = column(variable.name, variable.number)
    states, actions = np.hsplit(np.nan_to_num(pair), [equations.states.width])
    possible &= events.probabilities(states, actions) > 0
    if not possible.any(1).all():
        entry = {name: values[possible.any(1).argmin()] for name, values in history.items()}
        raise InputError(f"the events' values rule out the period {entry}")
    return Observations(possible, pair, np.ones(size), np.full(size, np.nan))


def explain(equations: Equations, data: Transitions, last: Flags) -> list[tuple[Flags, str]]:
    """Return, for each step, the events that give just its outcome, and why none does, if so.

    A step whose next state is explained, though not its reward, keeps the events that give that
    state. At the `last` step of an episode, termination is not checked.
    """
    limits.require_memory("explaining the steps", 20 * len(data) * equations.events.size)
    size = max(_BATCH // equations.events.size, 1)
    parts = (slice(first, first + size) for first in range(0, len(data), size))
    return [found for part in parts for found in _explain(equations, data.take(part), last[part])]


def _explain(equations: Equations, data: Transitions, last: Flags) -> list[tuple[Flags, str]]:
    events, causes = equations.events, [""] * len(data)
    possible = (events.probabilities(data.state, data.action) > 0) & np.ones((len(data), 1), bool)
    given = data.state[:, None], data.action[:, None], np.arange(events.size)[None]
    found = equations.unchecked(*given, possible)

    def narrowed(variable: Variable, predicted: Any, seen: Floats, exempt: Any = False) -> Flags:
        predicted = np.broadcast_to(predicted, possible.shape).astype(np.float64)
        error = np.where(exempt | np.isnan(seen)[:, None], 0, np.abs(predicted - seen[:, None]))
        error = np.where(possible & ~np.isnan(error), error, np.inf)
        scale = np.abs(np.where(possible, np.nan_to_num(predicted), 0)).max(1) + 1e-12
        rounded = np.minimum(_CENT, scale / 100) if variable.real else 0
        fits = error <= (np.minimum(error.min(1), rounded) + 2 * ROUNDING * scale)[:, None]
        for row in np.flatnonzero(possible.any(1) & ~fits.any(1)):
            both = np.nan_to_num([seen[row], predicted[row, error[row].argmin()]])
            was, nearest = variable.values_of(both)
            cause = f"{variable.name} was {was!r}, where the nearest that they give is {nearest!r}"
            causes[row] = causes[row] or cause
        return np.asarray(fits)

    ended = data.terminated.astype(np.float64)
    possible = narrowed(
        Variable("terminated", (False, True)), found.terminated, ended, last[:, None]
    )
    for each in zip(equations.states.variables, found.next_state, data.next_state.T, strict=True):
        possible = narrowed(*each, data.terminated[:, None] | found.terminated)
    amounts = {"the reward": (found.reward, data.reward)}
    amounts |= {
        name: (found.info[name], data.info[name]) for name in data.info if name in found.info
    }
    for name, both in amounts.items():
        fits = narrowed(Variable(name, (), Real()), *both)
        possible = np.where(fits.any(1, keepdims=True), fits, possible)
    return list(zip(possible, causes, strict=True))
