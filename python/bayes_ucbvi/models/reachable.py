"""The model of the states that a user's equations can reach."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.core.rules import Allowed
from bayes_ucbvi.core.simulators import call
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.models import options
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.equations import Equations, StepResults, as_arrays
from bayes_ucbvi.models.layout import Layout, NamedVariables, require_room
from bayes_ucbvi.models.outcomes import Outcomes

# Past this many states times actions times events, as declared, outcomes that differ only in
# reward are merged at their mean. No value changes, and the model is several times smaller.
EXACT_REWARDS = 10_000_000
NO_START = "with no initial_state, every declared state is a start"
_BATCH = {True: 2**18, False: 2**14}  # outcomes a batch, by `vectorized`: they stay in the cache
_OUTCOME_BYTES, _PAIR_BYTES, _STATE_BYTES = 30, 32, 300  # at the peak of building

# From `n` states to `K` actions for each, as `(n or 1, K, variables)`, and which are available.
Choices = Callable[[Floats], tuple[Floats, Flags]]
Means = tuple[Indices, dict[str, Floats]]  # some states, and their pairs' means of `info`


class Expansion(NamedTuple):
    """The equations' results for some states, which broadcast to `(states, actions, events)`."""

    states: Indices
    available: Flags
    results: StepResults
    next_index: Indices

    def add_to(self, search: _core.Reachable, probability: Floats) -> Means:
        """Add the outcomes to a search, with these probabilities of the events."""
        if not self.available.all():
            probability = probability * self.available[..., None]
        whole = np.broadcast_to(probability, (*self.available.shape, probability.shape[-1]))
        _, reward, terminated, info = self.results
        arrays: Any = self.next_index, reward, terminated
        search.add(self.states, whole, *np.atleast_3d(*arrays))
        weighted = {k: np.where(probability > 0, probability * v, 0) for k, v in info.items()}
        return self.states, {name: values.sum(-1) for name, values in weighted.items()}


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
    choices = _choices(equations, allowed)
    starts = start_indices(states, initial_state, lambda rows: choices(rows)[1])
    declared = states.size * actions.size * events.size
    try:
        require_room(declared, bytes_each=_OUTCOME_BYTES)
    except InputError:  # fewer may be reached, so count them, and refuse before allocating
        deque(explore(equations, choices, _core.Reachable(starts, actions.size, True, False)), 0)
    search = _core.Reachable(starts, actions.size, declared > EXACT_REWARDS, True)
    means = [found for _, found in explore(equations, choices, search)]
    index, data = finish(search, means, starts, objective)
    layout = Layout.of_variables(NamedVariables(states, actions, index))
    options.horizon(objective.horizon, layout, data.outcomes)
    return replace(data, layout=layout)


def finish(
    search: _core.Reachable, means: list[Means], starts: Indices, objective: Objective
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
    equations: Equations, choices: Choices, search: _core.Reachable
) -> Iterator[tuple[Expansion, Means]]:
    """Run a search to its end, and yield each batch of states that it expands."""
    states, events, expanded, checked = equations.states, equations.events, 0, 0.0
    each = checks.integer("the number of actions", search.actions, 1, limits.ACTIONS) * events.size
    require_room(each, "outcomes for each state", 8 * (8 + states.width))
    while len(index := search.take_pending(max(_BATCH[equations.vectorized] // each, 1))):
        rows = states.rows(index)
        actions, flags = choices(rows)
        if not flags.any(1).all():
            raise InputError(
                f"no action is allowed where {states.describe(rows[flags.any(1).argmin()])}: "
                "allow one, or return terminated=True on the way there"
            )
        probability = events.probabilities(rows[:, None], actions)
        needed = (probability > 0) & flags[..., None]
        given = rows[:, None, None], actions[:, :, None], np.arange(events.size)[None, None]
        found = equations.results(*given, needed)
        batch = Expansion(index, flags, found, equations.next_indices(found))
        yield batch, batch.add_to(search, probability)
        # The states found but not yet expanded are taken to be like the others.
        expanded += len(index)
        if (outcomes := search.outcomes / expanded * search.states) > 1.1 * checked:
            checked, fixed = outcomes, search.states * (_PAIR_BYTES * search.actions + _STATE_BYTES)
            with concerning(f"the equations reach {search.states:,} states or more"):
                checks.integer("the number of states", search.states, 1, limits.STATES)
                require_room(int(outcomes), bytes_each=_OUTCOME_BYTES + fixed / outcomes)


def _choices(equations: Equations, allowed: Any) -> Choices:
    states, actions = equations.states, equations.actions
    test = None if allowed is None else Allowed(allowed, states, actions)

    def choices(rows: Floats) -> tuple[Floats, Flags]:
        flags: Any = True
        if test and equations.vectorized:
            given = as_arrays(states, rows[:, None]), as_arrays(actions, actions.grid[None])
            flags = call("the function allowed, which is given arrays", allowed, *given)
        elif test:
            flags = [test.flags(tuple(row)) for row in rows.tolist()]
        shape = len(rows), actions.size
        return actions.grid[None], np.broadcast_to(np.asarray(flags, bool), shape)

    return choices


def start_rows(states: Space, given: Any) -> Floats:
    """Return the rows of a state, or of a list of equally likely states."""
    with concerning("initial_state"):
        return np.array([states.row(state) for state in options.several(given)])


def start_indices(states: Space, given: Any, available: Callable[[Floats], Flags]) -> Indices:
    """Return the starts' indices. With none given, they are all the states that allow an action."""
    if given is not None:
        return states.index(start_rows(states, given))
    with concerning(NO_START):
        states.require_size(limits.STATES)
        limits.require_memory("listing them", _STATE_BYTES * states.size)
    parts = np.array_split(np.arange(states.size), states.size // 4096 + 1)
    found = np.concatenate([part[available(states.rows(part)).any(1)] for part in parts])
    return found if len(found) else parts[0]
