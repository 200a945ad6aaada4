"""What steps and histories say about the events: each leaves a set of them possible."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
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
        contexts: `(n, events)`: each event's context.
    """

    possible: Flags
    pair: Floats
    contexts: Indices
    weight: Floats
    step: Floats

    @property
    def remembered(self) -> Flags:
        """Which periods are not mostly forgotten."""
        return np.asarray(self.weight >= self.weight.max(initial=0) / 4)

    def faded(self, half_life: float, since: int = 0) -> Self:
        """Return these periods weighted by their age, `since` periods after the last."""
        age = np.arange(len(self.weight))[::-1] + since
        return self._replace(weight=self.weight * 0.5 ** (age / half_life))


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
    contexts = events.contexts(states, actions)
    return Observations(possible, pair, contexts, np.ones(size), np.full(size, np.nan))


def of_steps(
    equations: Equations, data: Transitions, last: Flags, known: dict[bytes, Any]
) -> tuple[Observations, list[str]]:
    """Return the events that give just each step's outcome, and a sentence for each that has none.

    A step whose next state is explained, though not its reward, keeps the events that give that
    state. At the `last` step of an episode, termination is not checked. `known` is a memo.
    """
    events, pair = equations.events, np.hstack([data.state, data.action])
    limits.require_memory("explaining the steps", 20 * len(data) * events.size)
    outcome = data.next_state, data.reward, data.terminated, last, *data.info.values()
    keys = list(map(bytes, np.column_stack([pair, *outcome])))
    new = list({key: row for row, key in enumerate(keys) if key not in known}.values())
    for first in range(0, len(new), size := max(_BATCH // events.size, 1)):
        rows = new[first : first + size]
        found = _explain(equations, data.take(rows), last[rows])
        known.update(zip((keys[row] for row in rows), found, strict=True))
    possible = np.array([known[key][0] for key in keys], np.bool_).reshape(-1, events.size)
    unexplained = [
        f"No event explains step {data.step[row]} of episode {data.episode[row]}, from "
        f"{equations.states.describe(data.state[row])} with "
        f"{equations.actions.describe(data.action[row])}: {cause}"
        for row, key in enumerate(keys)
        if (cause := known[key][1])
    ]
    contexts = events.contexts(data.state, data.action)
    return Observations(possible, pair, contexts, data.weight, data.step.astype(float)), unexplained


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

    ends = Variable("terminated", (False, True)), found.terminated, data.terminated.astype(float)
    possible = narrowed(*ends, last[:, None])
    for each in zip(equations.states.variables, found.next_state, data.next_state.T, strict=True):
        possible = narrowed(*each, data.terminated[:, None] | found.terminated)
    amounts = {"the reward": (found.reward, data.reward)}
    amounts |= {k: (found.info[k], v) for k, v in data.info.items() if k in found.info}
    for name, both in amounts.items():
        fits = narrowed(Variable(name, (), Real()), *both)
        possible = np.where(fits.any(1, keepdims=True), fits, possible)
    return list(zip(possible, causes, strict=True))
