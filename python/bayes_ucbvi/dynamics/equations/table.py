"""The equations' results, kept so that other probabilities of the events soon give an `MDP`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.models import reachable
from bayes_ucbvi.models.equations import Equations, StepResults
from bayes_ucbvi.models.mdp import MDP


def reported(found: StepResults, names: Iterable[str]) -> dict[str, Floats]:
    """Return the quantities that limits name, which every step must report."""
    for name in names:
        if np.isnan(found.info.get(name, np.nan)).any():
            raise InputError(f"limits names {name!r}, but the equations' info may lack it")
    return {name: found.info[name] for name in names}


class EventTable:
    """The outcome of every event, for the available pairs that some starts can lead to.

    Attributes:
        index: The states' indices, sorted. A state's place here is its number in each model.
        size: The number of states times actions times events.
    """

    def __init__(
        self, equations: Equations, choices: reachable.Choices, starts: Indices, kept: Iterable[str]
    ) -> None:
        """`kept` names the quantities of `info` to keep."""
        self._equations, self.size = equations, 0
        batches: list[Any] = []
        width = choices(equations.states.rows(starts[:1]))[1].shape[1]
        search = _core.Reachable(starts, width, True, False)
        for batch, _ in reachable.explore(equations, choices, search):
            self.size += batch.available.size * equations.events.size
            limits.require_memory("tabulating the equations", 40 * self.size)
            own = *batch.results[1:3], *reported(batch.results, kept).values()
            batches.append((batch.states, batch.next_index, *own))
        order = (found := np.concatenate([batch[0] for batch in batches])).argsort()

        def joined(column: int) -> Any:
            parts = np.atleast_3d(0, *(batch[column] for batch in batches))[1:]
            shape = np.broadcast_shapes(*(part.shape[1:] for part in parts))
            sizes = ((len(batch[0]), *shape) for batch in batches)
            return np.concatenate(list(map(np.broadcast_to, parts, sizes)))[order]

        after, reward, ended, *info = map(joined, range(1, len(batches[0])))
        self.index: Indices = found[order]
        reward = np.nan_to_num(reward, posinf=0, neginf=0)
        actions, available = choices(rows := equations.states.rows(self.index))
        results = StepResults([], reward, ended, dict(zip(kept, info, strict=True)))
        self._pairs = rows[:, None], actions
        self._all = reachable.Expansion(self.index, available, results, after)

    def mdp(self, tables: Sequence[Floats], starts: Indices, objective: Objective) -> MDP:
        """Return the model for these probabilities of each event, `(contexts, values)`."""
        search = _core.Reachable(self.index, self._all.available.shape[1], True, True)
        means = self._all.add_to(search, self._equations.events.probabilities(*self._pairs, tables))
        return MDP.of(reachable.finish(search, [means], starts, objective)[1])

    def deviations(self, draws: Sequence[Sequence[Floats]], values: Floats) -> Floats:
        """Return `(S, A)`: the standard deviation, over draws, of the mean reward plus `values`."""
        events = self._equations.events
        target = self._all.results.reward + np.append(values, 0)[self._next_state]
        target = np.broadcast_to(target, (*self._all.available.shape, events.size))
        chances = (events.probabilities(*self._pairs, tables) for tables in draws)
        if any(event.given for event in events.each):
            return np.asarray(np.std([np.einsum("...e,...e", target, c) for c in chances], axis=0))
        matrix = np.reshape(list(chances), (len(draws), events.size))
        means = np.tensordot(target, matrix - matrix.mean(0), (2, 1))
        return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", means, means) / len(draws)))

    def look_up(self, states: Floats, actions: Floats, events: Indices) -> StepResults | None:
        """Return what `Equations.results` would, or None if a pair is not tabulated."""
        space, (_, available, results, after) = self._equations.states, self._all
        index, action = (
            each.index(rows.reshape(-1, each.width)).reshape(rows.shape[:-1])
            for each, rows in ((space, states), (self._equations.actions, actions))
        )
        state = self.index[:-1].searchsorted(index)
        if not ((self.index[state] == index) & available[state, action]).all():
            return None
        shape = *available.shape, self._equations.events.size
        columns = after, results.reward, results.terminated, *results.info.values()
        after, reward, ended, *info = (
            np.broadcast_to(column, shape)[state, action, events] for column in columns
        )
        rows = space.rows(after.ravel()).T.reshape(space.width, *after.shape)
        return StepResults(list(rows), reward, ended, dict(zip(results.info, info, strict=True)))

    @cached_property
    def _next_state(self) -> Indices:
        """The number of each outcome's next state, or -1 where it terminates."""
        number = self.index[:-1].searchsorted(self._all.next_index)
        return np.where(self._all.results.terminated, -1, number)
