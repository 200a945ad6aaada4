"""What steps and histories say about the events: each leaves a set of them possible."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import ROUNDING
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
    return Observations(possible, pair, np.ones(size), np.full(size, np.nan))


def explain(equations: Equations, data: Transitions) -> list[tuple[Flags, str]]:
    """Return, for each step, the events that give just its outcome, and why none does, if so."""
    limits.require_memory("explaining the steps", 20 * len(data) * equations.events.size)
    size = max(_BATCH // equations.events.size, 1)
    parts = (data.take(slice(first, first + size)) for first in range(0, len(data), size))
    return [found for part in parts for found in _explain(equations, part)]


def _explain(equations: Equations, data: Transitions) -> list[tuple[Flags, str]]:
    events, states = equations.events, equations.states
    possible = np.broadcast_to(
        events.probabilities(data.state, data.action) > 0, (len(data), events.size)
    )
    given = data.state[:, None], data.action[:, None], np.arange(events.size)[None]
    found, causes = equations.unchecked(*given, possible), [""] * len(data)
    # An ending that the equations lack may be a time limit, but one that they have is certain.
    checks: list[tuple[str, Any, Any, Any]]
    checks = [("terminated", found.terminated * 1.0, data.terminated * 1.0, False)]
    over = data.terminated[:, None] | found.terminated
    checks += zip(
        states.names, found.next_state, data.next_state.T, [over] * states.width, strict=True
    )
    checks += [("the reward", found.reward, data.reward, False)]
    checks += [(k, v, data.info[k], False) for k, v in found.info.items() if k in data.info]
    for number, (name, predicted, seen, exempt) in enumerate(checks):
        predicted, variable = np.broadcast_to(predicted, possible.shape), None
        if 0 < number <= states.width:
            variable = states.variables[number - 1]
        error = np.where(exempt | np.isnan(seen)[:, None], 0, np.abs(predicted - seen[:, None]))
        error = np.where(possible & ~np.isnan(error), error, np.inf)
        scale = np.abs(np.where(possible, np.nan_to_num(predicted), 0)).max(1) + 1e-12
        slack = 2 * ROUNDING * scale
        rounded = np.minimum(_CENT, scale / 100) if variable is None or variable.real else 0
        fits = error <= np.minimum(error.min(1), rounded)[:, None] + slack[:, None]
        for row in np.flatnonzero(possible.any(1) & ~fits.any(1)):
            both = np.array([seen[row], predicted[row, error[row].argmin()]])
            was, nearest = (
                both.tolist() if not variable else variable.values_of(np.nan_to_num(both))
            )
            causes[row] = f"{name} was {was!r}, where the nearest that they give is {nearest!r}"
        possible = fits
    return list(zip(possible, causes, strict=True))
