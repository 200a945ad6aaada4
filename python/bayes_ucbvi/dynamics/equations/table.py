"""The equations' results, kept so that other probabilities of the events soon give an `MDP`."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.models import reachable
from bayes_ucbvi.models.equations import Equations, StepResults
from bayes_ucbvi.models.mdp import MDP

_FEW_BATCHES, _SMALL_BATCH = 3, 2**12  # outcomes, below which a batch is mostly overhead


def reported(found: StepResults, names: Iterable[str]) -> dict[str, Floats]:
    """Return the quantities that limits name, which every step must report."""
    for name in names:
        if np.isnan(found.info.get(name, np.nan)).any():
            raise InputError(
                f"limits names {name!r}, but the equations' info does not always have it"
            )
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
            self._batches: list[reachable.Expansion] = []
            for batch, _ in reachable.explore(equations, choices, search):
                reward = np.nan_to_num(batch.results.reward, posinf=0, neginf=0)
                found = StepResults(
                    [], reward, batch.results.terminated, reported(batch.results, kept)
                )
                self._batches.append(batch._replace(results=found))
            self.index = np.sort(np.concatenate([batch.states for batch in self._batches]))
            size = len(self.index) * self._actions * self._events.size
            if len(self._batches) <= _FEW_BATCHES + size // _SMALL_BATCH:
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
