"""Which states the data links, and where it trails off.

With no end, a state that is never left would hold a policy for ever, however seldom it is reached.
Yet a log stops somewhere, and often in a state that it has not met before.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.evaluation.sample import Floats, Sample

Numbers = NDArray[np.intp]

LASTING = 8  # steps within a set of states, for it to count as a place where a run may stay
_APART = 20  # steps in a part that nothing links to the rest, for it to stay apart
_SEALED = 100  # steps in a class that a policy was never seen to leave, for it to be closed


class Links:
    def __init__(self, sample: Sample) -> None:
        self._states = states = sample.states
        self._source, self._target = sample.row[sample.cell_of_atom], sample.next
        self._count = sample.count
        self.visits = np.bincount(self._source, sample.count, states)
        self.arrivals = np.bincount(self._target, sample.count, states + 1)[:-1]
        self._graph = self._graph_of(self._target < states)
        self._classes = csgraph.connected_components(self._graph, connection="strong")[1]
        self._within = self._stays_within(self._classes)
        inside = np.bincount(self._classes[self._source], sample.count * self._within, states)
        self._steps_inside = inside[self._classes]

    def _graph_of(self, atoms: NDArray[np.bool_]) -> "sparse.csr_array":
        edges = self._source[atoms].astype(np.int32), self._target[atoms]
        return sparse.csr_array((self._count[atoms], edges), (self._states, self._states))

    def _stays_within(self, classes: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.asarray(classes[self._source] == np.append(classes, -1)[self._target])

    @cached_property
    def trailing(self) -> NDArray[np.bool_]:
        """The states from which the data shows no way to an end, or to a place to stay."""
        lasting = self._steps_inside >= LASTING
        lasting[self._source[self._target == self._states]] = True
        return np.zeros_like(lasting) if lasting.all() else _nearest(self._graph.T, lasting) < 0

    @cached_property
    def back(self) -> Numbers:
        """For each state, another that led to it and does not trail off. With none, itself."""
        back, trailing = np.arange(self._states), self.trailing
        moves = (self._target != self._source) & (self._target < self._states)
        moves &= ~trailing[self._source]
        source, target = self._source[moves], self._target[moves]
        order = np.lexsort((-self._count[moves], target))
        likeliest = order[np.diff(target[order], prepend=-1) != 0]
        back[target[likeliest]] = source[likeliest]
        if not trailing.any():
            return back
        nearest = _nearest(self._graph, ~trailing)
        return np.where(trailing & (nearest >= 0), nearest, back)

    def regions(self, taken: NDArray[np.bool_]) -> tuple[Numbers, Numbers, Numbers]:
        """Three ever wider labellings of the states, each with -1 where it does not hold: closed
        classes under a policy that takes these atoms, the parts that stay apart, and the whole.
        """
        policy_graph = self._graph_of(taken & (self._target < self._states))
        classes = csgraph.connected_components(policy_graph, connection="strong")[1]
        closed = self._is_closed(classes, taken) | self._is_closed(self._classes, True)
        sealed = closed & (self._steps_inside >= _SEALED)
        return np.where(sealed, self._classes, -1), self._parts, np.zeros(self._states, np.intp)

    def _is_closed(self, classes: NDArray[np.int32], taken: Any) -> NDArray[np.bool_]:
        """For each state, whether no atom `taken` leaves its class, but for a trailing state."""
        leaves = ~self._stays_within(classes) & ~np.append(self.trailing, False)[self._target]
        exits = np.bincount(classes[self._source], taken & leaves, len(classes))
        return np.asarray(exits[classes] == 0)

    @cached_property
    def _parts(self) -> Numbers:
        parts = csgraph.connected_components(self._graph, connection="weak")[1]
        return np.where(np.bincount(parts, self.visits)[parts] >= _APART, parts, -1)

    def means(self, values: Floats) -> Floats:
        """For each state, the mean over the visits to its class if that lasts, else to its part."""
        weights = self.visits + 1e-9
        part, own = (
            np.bincount(labels, weights * values)[labels] / np.bincount(labels, weights)[labels]
            for labels in (self._parts + 1, self._classes)
        )
        return np.where(self._steps_inside >= LASTING, own, part)

    def extremes(
        self, values: Floats, regions: tuple[Numbers, ...], among: NDArray[np.bool_]
    ) -> Floats:
        """For each state, the greatest value `among` those of its narrowest region that has any."""
        found = np.full(self._states, -np.inf)
        for labels in regions:
            greatest = np.full(self._states + 1, -np.inf)
            counted = among & (labels >= 0)
            np.maximum.at(greatest, labels[counted], values[counted])
            found = np.where(found == -np.inf, greatest[labels], found)
        return found


def reached(source: Numbers, target: Numbers, start: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The states that these edges lead to from a start."""
    edges = source.astype(np.int32), target.astype(np.int32)
    return _nearest(sparse.csr_array((np.ones(len(source)), edges), 2 * start.shape), start) >= 0


def _nearest(graph: "sparse.csr_array | sparse.csc_array", marked: NDArray[np.bool_]) -> Numbers:
    """For each state, the nearest marked one that leads to it, or a negative number."""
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
