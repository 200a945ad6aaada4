"""The model of the states that a user's equations can reach."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError, concerning, users_code
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.rules import Allowed
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.models import options
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.equations import Equations, Results, as_arrays
from bayes_ucbvi.models.layout import Layout, NamedVariables, require_room
from bayes_ucbvi.models.outcomes import Outcomes

# Past this many states times actions times events, as declared, outcomes that differ only in
# reward are merged at their mean. No value changes, and the model is several times smaller.
EXACT_REWARDS = 10_000_000
_BATCH = {True: 2**18, False: 2**14}  # outcomes a batch, by `vectorized`: they stay in the cache
_OUTCOME_BYTES, _PAIR_BYTES, _STATE_BYTES = 30, 32, 300  # at the peak of building

Availability = Callable[[Floats], Flags]  # from `n` states to `(n, A)`


class Batch(NamedTuple):
    """The equations' results for some states, which broadcast to `(states, actions, events)`."""

    states: Indices
    available: Flags
    probability: Floats
    results: Results
    next_index: Indices

    def add_to(self, search: _core.Reachable, probability: Floats) -> None:
        """Add the outcomes to a search, with these probabilities of the events."""
        whole = np.broadcast_to(probability, (*self.available.shape, probability.shape[-1]))
        arrays: Any = self.next_index, self.results.reward, self.results.terminated
        search.add(self.states, whole, *np.atleast_3d(*arrays))

    def means(self, probability: Floats) -> dict[str, Floats]:
        """Return the mean of each reported quantity, which broadcasts to `(states, actions)`."""
        reported = self.results.info.items()
        return {k: np.where(probability > 0, probability * v, 0).sum(-1) for k, v in reported}


def build(
    equations: Equations, allowed: Any, initial_state: Any, objective: Objective
) -> ModelData:
    """Return the model of equations whose events are all known."""
    states, actions, events = equations.states, equations.actions, equations.events
    if unknown := [event.variable.name for event in events.each if not event.known]:
        raise InputError(
            f"the event {unknown[0]} has values but no probabilities: give a distribution or a "
            "dictionary of probabilities, or learn them with Advisor(equations=, events=)"
        )
    if real := [v.name for v in states.variables + actions.variables if v.real]:
        raise InputError(f"{real[0]} is continuous: list its values, or use Advisor(equations=)")
    available = availability(equations, allowed)
    starts = start_indices(states, initial_state, available)
    declared = states.size * actions.size * events.size
    if _OUTCOME_BYTES * declared > 2**30:  # count first, so as to refuse before allocating
        try:
            require_room(declared, bytes_each=_OUTCOME_BYTES)
        except InputError:
            count = _core.Reachable(starts, actions.size, True, False)
            for _ in explore(equations, available, count):
                pass
    search = _core.Reachable(starts, actions.size, declared > EXACT_REWARDS, True)
    means = [(b.states, b.means(b.probability)) for b in explore(equations, available, search)]
    index, data = finish(search, means, starts, objective)
    layout = Layout.of_variables(NamedVariables(states, actions, index))
    options.require_finite_returns(objective.horizon, layout, data.outcomes)
    return replace(data, layout=layout)


def finish(
    search: _core.Reachable,
    means: list[tuple[Indices, dict[str, Floats]]],
    starts: Indices,
    objective: Objective,
) -> tuple[Indices, ModelData]:
    """Return the indices of a search's states, and its model. `means` are those of each batch."""
    index, arrays = search.finish()
    available = np.diff(arrays[0]).reshape(len(index), -1) > 0
    names = dict.fromkeys(name for _, found in means for name in found)
    info = {name: np.full(available.shape, np.nan) for name in names}
    for some, found in means:
        for name, mean in found.items():
            info[name][index.searchsorted(some)] = mean
    start = np.bincount(index.searchsorted(starts), minlength=len(index)) / len(starts)
    fields = Outcomes(*arrays), start, available, np.zeros(len(index), np.bool_), None
    goal = objective.discount, objective.average
    return index, ModelData(Layout(*available.shape), objective.horizon, *fields, *goal, info=info)


def explore(
    equations: Equations, available: Availability, search: _core.Reachable
) -> Iterator[Batch]:
    """Run a search to its end, and yield each batch of states that it expands."""
    states, actions, events = equations.states, equations.actions, equations.events
    checks.integer("the number of actions", actions.size, 1, limits.ACTIONS)
    each, expanded, checked = actions.size * events.size, 0, 0.0
    require_room(each, "outcomes for each state", 8 * (8 + states.width))
    while len(index := search.take_pending(max(_BATCH[equations.vectorized] // each, 1))):
        rows = states.rows(index)
        if not (flags := available(rows)).any(1).all():
            raise InputError(
                f"no action is allowed where {states.describe(rows[flags.any(1).argmin()])}: "
                "allow one, or return terminated=True on the way there"
            )
        probability = events.probabilities(rows[:, None], actions.grid[None])
        probability = probability if flags.all() else probability * flags[..., None]
        shape = len(index), actions.size, events.size
        given = rows[:, None, None], actions.grid[None, :, None], np.arange(events.size)[None, None]
        found = equations.results(*given, np.broadcast_to(probability > 0, shape))
        batch = Batch(index, flags, probability, found, equations.next_indices(found))
        batch.add_to(search, probability)
        expanded += len(index)
        # The states found but not yet expanded are taken to be like the others.
        outcomes = search.outcomes / expanded * search.states
        if outcomes > 1.1 * checked:
            checked = outcomes
            size = _OUTCOME_BYTES * outcomes + search.states * (
                _PAIR_BYTES * actions.size + _STATE_BYTES
            )
            with concerning(f"the equations reach {search.states:,} states or more"):
                checks.integer("the number of states", search.states, 1, limits.STATES)
                require_room(int(outcomes), bytes_each=size / outcomes)
        yield batch


def availability(equations: Equations, allowed: Any) -> Availability:
    """Return `allowed(state, action)` as a function of rows. It is vectorised if they are."""
    states, actions = equations.states, equations.actions
    if allowed is None:
        return lambda rows: np.ones((len(rows), actions.size), np.bool_)
    test = Allowed(allowed, states, actions)

    def at_once(rows: Floats) -> Flags:
        given = as_arrays(states, rows[:, None]), as_arrays(actions, actions.grid[None])
        with users_code("the function allowed, which vectorized=True calls with arrays"):
            return np.broadcast_to(np.asarray(allowed(*given), bool), (len(rows), actions.size))

    if equations.vectorized:
        return at_once
    return lambda rows: np.array([test.flags(tuple(row)) for row in rows.tolist()])


def start_rows(states: Space, given: Any) -> Floats:
    """Return the rows of a state, or of a list of equally likely states."""
    with concerning("initial_state"):
        return np.array([states.row(state) for state in options.several(given)])


def start_indices(states: Space, given: Any, available: Availability) -> Indices:
    """Return the starts' indices. With none given, they are all the states that allow an action."""
    if given is not None:
        return states.index(start_rows(states, given))
    with concerning("with no initial_state, every declared state is a start"):
        states.require_size(limits.STATES)
        limits.require_memory("listing them", _STATE_BYTES * states.size)
    parts = np.array_split(np.arange(states.size), states.size // 4096 + 1)
    found = np.concatenate([part[available(states.rows(part)).any(1)] for part in parts])
    return found if len(found) else parts[0]
