"""The equations' results, kept so that other probabilities of the events soon give an `MDP`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.models import reachable
from bayes_ucbvi.models.equations import Equations, Results
from bayes_ucbvi.models.mdp import MDP

_MOST_REMEMBERED = 2**23  # results
_FEW_BATCHES, _SMALL_TABLE = 3, 2**18  # outcomes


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


def reported(found: Results, names: Iterable[str]) -> dict[str, Floats]:
    """Return the quantities that limits name, which every step must report."""
    for name in names:
        if np.isnan(found.info.get(name, np.nan)).all():
            raise InputError(f"limits names {name!r}, but the equations' info does not report it")
    return {name: found.info[name] for name in names}


class EventTable:
    """The outcome of every event, for the available pairs that some starts can lead to.

    Attributes:
        index: The states' indices, sorted. A state's place here is its number in each model.
    """

    def __init__(
        self, equations: Equations, choices: reachable.Choices, starts: Indices, kept: Iterable[str]
    ) -> None:
        """`kept` names the quantities of `info` to keep."""
        self._events, self.index = equations.events, starts
        self._actions = choices(equations.states.rows(starts[:1]))[1].shape[1]
        for _ in range(2):  # a long search leaves many small batches, which a second one joins
            search = _core.Reachable(self.index, self._actions, True, False)
            self._batches: list[reachable.Batch] = []
            for batch, _ in reachable.explore(equations, choices, search):
                reward = np.nan_to_num(batch.results.reward, posinf=0, neginf=0)
                found = Results([], reward, batch.results.terminated, reported(batch.results, kept))
                self._batches.append(batch._replace(results=found))
            self.index = np.sort(np.concatenate([batch.states for batch in self._batches]))
            if len(self._batches) <= _FEW_BATCHES or search.outcomes > _SMALL_TABLE:
                break

    def mdp(self, tables: Sequence[Floats], starts: Indices, objective: Objective) -> MDP:
        """Return the model for these probabilities of each event, `(contexts, values)`."""
        search = _core.Reachable(self.index, self._actions, True, True)
        means = [
            b.add_to(search, self._events.probabilities(*b.rows, tables)) for b in self._batches
        ]
        return MDP.of(reachable.finish(search, means, starts, objective)[1])

    def deviations(self, draws: Sequence[Sequence[Floats]], values: Floats) -> Floats:
        """Return `(S, A)`: the standard deviation, over draws, of the mean reward plus `values`."""
        events, found, values = (
            self._events,
            np.zeros((len(self.index), self._actions)),
            np.append(values, 0),
        )
        for batch, place in zip(self._batches, self._next_states, strict=True):
            shape = *batch.available.shape, events.size
            target = np.broadcast_to(batch.results.reward + values[place], shape)
            chances = (events.probabilities(*batch.rows, tables) for tables in draws)
            if any(event.given for event in events.each):
                variance = np.var([np.einsum("...e,...e", target, c) for c in chances], axis=0)
            else:
                matrix = np.reshape(list(chances), (len(draws), events.size))
                means = target.reshape(-1, events.size) @ (matrix - matrix.mean(0)).T
                variance = np.einsum("ij,ij->i", means, means) / len(draws)
            found[self.index.searchsorted(batch.states)] = variance.reshape(shape[:2])
        return np.sqrt(found)

    @cached_property
    def _next_states(self) -> list[Indices]:
        """The number of each outcome's next state, or -1 where it terminates."""
        return [
            np.where(batch.results.terminated, -1, self.index[:-1].searchsorted(batch.next_index))
            for batch in self._batches
        ]
