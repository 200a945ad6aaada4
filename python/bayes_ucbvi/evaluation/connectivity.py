"""Which states the data shows to communicate, and where it trails off.

With an infinite horizon, a state that is never left would be absorbing, however seldom it is
reached. Yet a log stops somewhere, and often in a state that it has not met before.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.evaluation.sample import Sample

LASTING = 8  # steps within a set of states, for it to count as recurrent
_APART = 20  # steps in a part that nothing links to the rest, for it to stay apart
_SEALED = 100  # steps in a class that a policy was never seen to leave, for it to be closed


class Connectivity:
    """The graph of a sample's transitions, and its strongly connected classes."""

    def __init__(self, sample: Sample) -> None:
        self._states = states = sample.states
        self._source, self._target = sample.row[sample.pair_of_atom], sample.next
        self._count = sample.count
        self.visits = np.bincount(self._source, sample.count, states)
        self.arrivals = np.bincount(self._target, sample.count, states + 1)[:-1]
        self._graph = self._graph_of(self._target < states)
        self._classes = csgraph.connected_components(self._graph, connection="strong")[1]
        self._within = self._stays_within(self._classes)
        inside = np.bincount(self._classes[self._source], sample.count * self._within, states)
        self._steps_inside = inside[self._classes]

    def _graph_of(self, atoms: Flags) -> "sparse.csr_array":
        edges = self._source[atoms].astype(np.int32), self._target[atoms]
        return sparse.csr_array((self._count[atoms], edges), (self._states, self._states))

    def _stays_within(self, classes: NDArray[np.int32]) -> Flags:
        return np.asarray(classes[self._source] == np.append(classes, -1)[self._target])

    @cached_property
    def trailing(self) -> Flags:
        """The states from which the data shows no path to termination or to a recurrent set."""
        lasting = self._steps_inside >= LASTING
        lasting[self._source[self._target == self._states]] = True
        return np.zeros_like(lasting) if lasting.all() else _nearest(self._graph.T, lasting) < 0

    @cached_property
    def back(self) -> Indices:
        """For each state, another that led to it and does not trail off. With none, itself."""
        back, trailing = np.arange(self._states), self.trailing
        moves = (self._target != self._source) & (self._target < self._states)
        moves &= ~trailing[self._source]
        source, target = self._source[moves], self._target[moves]
        count, most = self._count[moves], np.zeros(self._states)
        np.maximum.at(most, target, count)
        likeliest = count == most[target]
        back[target] = self._states
        np.minimum.at(back, target[likeliest], source[likeliest])
        if not trailing.any():
            return back
        nearest = _nearest(self._graph, ~trailing)
        return np.where(trailing & (nearest >= 0), nearest, back)

    def regions(self, taken: Flags) -> tuple[Indices, Indices, Indices]:
        """Return three ever wider labellings of the states, with -1 where one does not apply.

        They are the closed classes of a policy that takes these atoms, the weakly connected parts,
        and the whole.
        """
        policy_graph = self._graph_of(taken & (self._target < self._states))
        classes = csgraph.connected_components(policy_graph, connection="strong")[1]
        closed = self._is_closed(classes, taken) | self._is_closed(self._classes, True)
        sealed = closed & (self._steps_inside >= _SEALED)
        return np.where(sealed, self._classes, -1), self._parts, np.zeros(self._states, np.intp)

    def _is_closed(self, classes: NDArray[np.int32], taken: Any) -> Flags:
        """Return whether no atom `taken` leaves each state's class, but for a trailing state."""
        leaves = ~self._stays_within(classes) & ~np.append(self.trailing, False)[self._target]
        exits = np.bincount(classes[self._source], taken & leaves, len(classes))
        return np.asarray(exits[classes] == 0)

    @cached_property
    def _parts(self) -> Indices:
        parts = csgraph.connected_components(self._graph, connection="weak")[1]
        return np.where(np.bincount(parts, self.visits)[parts] >= _APART, parts, -1)

    def means(self, values: Floats) -> Floats:
        """Return the mean over the visits to each state's class if recurrent, else to its part."""
        weights = self.visits + 1e-9
        part, own = (
            np.bincount(labels, weights * values)[labels] / np.bincount(labels, weights)[labels]
            for labels in (self._parts + 1, self._classes)
        )
        return np.where(self._steps_inside >= LASTING, own, part)

    def extremes(self, values: Floats, regions: tuple[Indices, ...], among: Flags) -> Floats:
        """Return the greatest value `among` those of each state's narrowest region that has any."""
        found = np.full(self._states, -np.inf)
        for labels in regions:
            greatest = np.full(self._states + 1, -np.inf)
            counted = among & (labels >= 0)
            np.maximum.at(greatest, labels[counted], values[counted])
            found = np.where(found == -np.inf, greatest[labels], found)
        return found

    def reached(self, source: Indices, target: NDArray[np.int32], start: Flags) -> Flags:
        """Return the states that these edges lead to from a start. A target may be termination."""
        edges, shape = (source.astype(np.int32), target), 2 * (self._states + 1,)
        graph = sparse.csr_array((np.ones(len(source)), edges), shape)
        return _nearest(graph, np.append(start, False))[:-1] >= 0


def _nearest(graph: "sparse.csr_array | sparse.csc_array", marked: Flags) -> Indices:
    """Return the nearest marked state that leads to each, or a negative number."""
    if not marked.any():
        return np.full(len(marked), -1)
    found = csgraph.dijkstra(
        graph,
        indices=np.flatnonzero(marked),
        return_predecessors=True,
        unweighted=True,
        min_only=True,
    )
    return np.asarray(found[2], np.intp)
