"""The equations' results, kept so that other probabilities of the events soon give an `MDP`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.models import reachable
from bayes_ucbvi.models.equations import Equations, Results
from bayes_ucbvi.models.mdp import MDP

_MOST_REMEMBERED = 2**23  # results
_FEW_BATCHES = 3


@dataclass(frozen=True, eq=False)
class RememberedEquations(Equations):
    """Equations that are called one by one, and only once for each state, action and event."""

    @classmethod
    def of(cls, equations: Equations) -> Equations:
        """Return these equations, with a memory where they are slow and it is small enough."""
        states, actions = equations.states, equations.actions
        small = states.size * actions.size * equations.events.size <= _MOST_REMEMBERED
        listed = not (states.is_continuous or actions.is_continuous)
        return (
            cls(**vars(equations)) if small and listed and not equations.vectorized else equations
        )

    @cached_property
    def _memory(self) -> tuple[Flags, Results]:
        size = self.states.size * self.actions.size * self.events.size
        columns = list(np.zeros((self.states.width, size)))
        return np.zeros(size, np.bool_), Results(columns, np.zeros(size), np.zeros(size, bool), {})

    def unchecked(self, states: Floats, actions: Floats, events: Indices, needed: Flags) -> Results:
        (known, held), sizes = self._memory, (self.states.size, self.actions.size, self.events.size)
        spaces = (self.states, states), (self.actions, actions)
        pair = [s.index(rows.reshape(-1, s.width)).reshape(rows.shape[:-1]) for s, rows in spaces]
        key = np.broadcast_to((pair[0] * sizes[1] + pair[1]) * sizes[2] + events, needed.shape)
        if len(new := np.unique(key[needed & ~known[key]])):
            state, action, event = np.unravel_index(new, sizes)
            rows = self.states.rows(state), self.actions.rows(action)
            found = super().unchecked(*rows, event, np.ones(len(new), np.bool_))
            for name in found.info.keys() - held.info.keys():
                held.info[name] = np.full(len(known), np.nan)
            for store, values in zip(
                [*held.next_state, *held[1:3], *map(held.info.get, found.info)],
                [*found.next_state, *found[1:3], *found.info.values()],
                strict=True,
            ):
                store[new] = values  # type: ignore[index]
            known[new] = True
        info = {name: values[key] for name, values in held.info.items()}
        return Results(
            [c[key] for c in held.next_state], held.reward[key], held.terminated[key], info
        )


class EventTable:
    """The outcome of every event, for the available pairs that some starts can lead to.

    Attributes:
        index: The states' indices, sorted. A state's place here is its number in each model.
    """

    def __init__(
        self, equations: Equations, available: reachable.Availability, starts: Indices, kept: Any
    ) -> None:
        """`kept` names the quantities of `info` to keep."""
        self.equations, self.index, self._batches = equations, starts, []  # type: ignore[var-annotated]
        for _ in range(2):  # a long search leaves many small batches, which a second one joins
            search, self._batches = (
                _core.Reachable(self.index, equations.actions.size, True, False),
                [],
            )
            for batch in reachable.explore(equations, available, search):
                limits.require_memory("the equations' results", 2**25 * (len(self._batches) > 64))
                info = {name: batch.results.info.get(name, np.array(np.nan)) for name in kept}
                results = batch.results._replace(next_state=[], info=info)
                self._batches.append(batch._replace(results=results, probability=np.empty(0)))
            self.index = np.sort(np.concatenate([batch.states for batch in self._batches]))
            sizes = [len(batch.states) for batch in self._batches]
            if (
                len(sizes) <= _FEW_BATCHES
                or len(self.index) * equations.actions.size * equations.events.size
                > _MOST_REMEMBERED
            ):
                break

    def mdp(self, tables: Sequence[Floats], starts: Indices, objective: Objective) -> MDP:
        """Return the model for these probabilities of each event, `(contexts, values)`."""
        search = _core.Reachable(self.index, self.equations.actions.size, True, True)
        means = []
        for batch, rows in zip(self._batches, self._rows, strict=True):
            probability = self.equations.events.probabilities(*rows, tables)
            if not batch.available.all():
                probability = probability * batch.available[..., None]
            batch.add_to(search, probability)
            means.append((batch.states, batch.means(probability)))
        return MDP.of(reachable.finish(search, means, starts, objective)[1])

    def deviations(self, draws: Sequence[Sequence[Floats]], values: Floats) -> Floats:
        """Return `(S, A)`: the standard deviation, over draws, of the mean reward plus `values`."""
        found = np.zeros((len(self.index), self.equations.actions.size))
        for batch, rows in zip(self._batches, self._rows, strict=True):
            place = self.index[:-1].searchsorted(batch.next_index)
            target = batch.results.reward + np.where(batch.results.terminated, 0, values[place])
            shape = *batch.available.shape, self.equations.events.size
            target = np.nan_to_num(np.broadcast_to(target, shape), posinf=0, neginf=0)
            chances = np.stack([self.equations.events.probabilities(*rows, d) for d in draws], -1)
            chances -= chances.mean(-1, keepdims=True)
            if chances.shape[1] == 1:  # a product of matrices is much faster than many of vectors
                means = target @ chances[:, 0]
            else:
                means = (target[:, :, None] @ chances)[:, :, 0]
            found[self.index.searchsorted(batch.states)] = np.sqrt((means**2).mean(-1))
        return found

    @cached_property
    def _rows(self) -> list[tuple[Floats, Floats]]:
        states, actions = self.equations.states, self.equations.actions
        return [(states.rows(batch.states)[:, None], actions.grid[None]) for batch in self._batches]
