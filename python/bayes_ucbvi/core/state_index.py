"""The states that a plan covers: an exact table, or representative states and interpolation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.protocols import StateIndex
from bayes_ucbvi.core.space import Space

_MOST_INDICATORS = 64  # of one label. Any more values share them
_NEIGHBOURS = 12  # that a state is spread over
_FARTHEST = 1e6  # deviations: squares must stay finite in single precision
_BOX_LEVELS = 24  # from 2 deviations wide down to 0.001


@dataclass(frozen=True, eq=False)
class Embedding:
    """Maps rows to features with no units, in which Euclidean distance means something.

    A number is one feature, an angle its cosine and sine, and a label an indicator for each value.

    Attributes:
        labels: By variable, the number of indicators, or 0 for a number.
        periods: By variable, the period of an angle, or 0.
        centres, scales: By feature.
    """

    labels: Indices
    periods: Floats
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, space: Space, rows: Floats, periods: Floats | None = None) -> "Embedding":
        """Count each number in its deviations over `rows`, which may have more columns."""
        labels, turns = np.zeros(rows.shape[1], np.int64), np.zeros(rows.shape[1])
        sizes = [0 if v.numeric else len(v.values) for v in space.variables]
        labels[: space.width] = np.minimum(sizes, _MOST_INDICATORS)
        turns[: space.width] = 0 if periods is None else periods
        plain = cls(labels, turns, np.zeros(1), np.ones(1))
        features, owners = plain(rows), plain.owners
        varies = np.ptp(features, axis=0) > 1e-12 * np.abs(features).max(0)
        # The two features of an angle share a scale, so that a circle stays round.
        variances = np.bincount(owners, features.var(0) * varies)[owners]
        scales = np.divide(1, np.sqrt(variances), np.zeros(len(owners)), where=variances > 0)
        scales[labels[owners] > 0] = np.sqrt(2)
        return replace(plain, centres=features.mean(0), scales=scales)

    @cached_property
    def owners(self) -> Indices:
        """The variable that each feature belongs to."""
        widths = np.where(self.periods > 0, 2, np.maximum(self.labels, 1))
        return np.repeat(np.arange(len(widths)), widths)

    def weighted(self, weights: Floats | Flags) -> "Embedding":
        """Return it with each variable stretched by its weight."""
        return replace(self, scales=self.scales * weights[self.owners])

    def __call__(self, rows: Floats) -> Floats:
        features = rows[:, self.owners]
        firsts = self.owners.searchsorted(np.arange(len(self.labels)))
        for place in np.flatnonzero(self.periods):
            angle, first = rows[:, place] * (2 * np.pi / self.periods[place]), firsts[place]
            features[:, first], features[:, first + 1] = np.cos(angle), np.sin(angle)
        for place in np.flatnonzero(self.labels):
            count, first = self.labels[place], firsts[place]
            features[:, first : first + count] = rows[:, place, None] % count == np.arange(count)
        return np.asarray((features - self.centres) * self.scales)


def periods_of(space: Space, before: Floats, after: Floats) -> Floats:
    """Return the range of each continuous variable that was seen to wrap around it both ways."""
    periods = np.zeros(space.width)
    for place, variable in enumerate(space.variables):
        if (
            variable.real
            and len(before)
            and 0 < (span := variable.real.high - variable.real.low) < np.inf
        ):
            change = after[:, place] - before[:, place]
            turns = np.round(change / span)
            short = change - turns * span
            both_ways = turns.min() < 0 < turns.max() and len(np.unique(change)) > 8
            if both_ways and np.abs(short).max() < 0.45 * span and short.var() < change.var() / 2:
                periods[place] = span
    return periods


def row_keys(*blocks: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row of these blocks, side by side."""
    keys = np.zeros(len(blocks[0]), np.uint64)
    for block in blocks:
        for column in (block.reshape(len(keys), -1 if len(keys) else 0) + 0.0).T:
            bits = column.astype(np.float64).view(np.uint64)
            keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            keys ^= keys >> np.uint64(29)
    return keys


def places_among(sorted_keys: NDArray[np.uint64], keys: NDArray[np.uint64]) -> Indices:
    """Return the place of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    places = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == keys, places, -1)


class NearestNeighbours:
    """The engine's approximate k-d tree. It pickles as its points."""

    def __init__(self, points: Floats) -> None:
        self._points = _single(points)

    def nearest(self, queries: Floats, count: int) -> tuple[Indices, Floats]:
        """Return each query's nearest points, and their squared distances."""
        return self._search(queries, count, False)

    def spread(self, queries: Floats) -> tuple[Indices, Floats]:
        """Return each query as a mix of near points, whose mean it is if they surround it."""
        return self._search(queries, _NEIGHBOURS, True)

    def _search(self, queries: Floats, count: int, spread: bool) -> tuple[Indices, Floats]:
        found, numbers = self._tree.search(_single(queries), count, spread)
        return found.astype(np.int64), numbers.astype(np.float64)

    @cached_property
    def _tree(self) -> _core.Neighbours:
        return _core.Neighbours(self._points)

    def __getstate__(self) -> dict[str, Any]:
        return {"_points": self._points}


class InterpolatedIndex(StateIndex):
    """Spreads a state over the nearest of some representative `states`, with near-barycentric
    weights. This is an averager, so value iteration on it is stable (Gordon, 1995).
    """

    def __init__(self, states: Floats, embedding: Embedding) -> None:
        self.states, self.embedding = states, embedding

    def project(self, states: Floats) -> tuple[Indices, Floats]:
        """Return `(n, k)` planned states for each state, and their weights."""
        return self._neighbours.spread(self._features(states))

    def nearest(self, states: Floats, count: int = 1) -> tuple[Indices, Floats]:
        """Return the nearest planned states, `(n, count)`, and their squared distances."""
        return self._neighbours.nearest(self._features(states), count)

    def blur(self) -> Any:
        """Return the sparse matrix that averages each planned state's neighbourhood."""
        from scipy import sparse

        found, squares = self._neighbourhoods
        shares = np.exp(-2 * squares / (squares[:, -1:] + 1e-12))
        shares /= shares.sum(1, keepdims=True)
        starts = np.arange(0, found.size + 1, found.shape[1])
        return sparse.csr_array((shares.ravel(), found.ravel(), starts), (len(found), len(found)))

    @property
    def spacing(self) -> float:
        """The distance within which nine planned states in ten have another."""
        return float(np.sqrt(np.quantile(self._neighbourhoods[1][:, :2].max(1), 0.9)))

    @cached_property
    def _neighbourhoods(self) -> tuple[Indices, Floats]:
        return self.nearest(self.states, _NEIGHBOURS)

    def _features(self, states: Floats) -> Floats:
        used = self.embedding.scales != 0
        return self.embedding(states)[:, used] if used.any() else np.zeros((len(states), 1))

    @cached_property
    def _neighbours(self) -> NearestNeighbours:
        return NearestNeighbours(self._features(self.states))


class TableIndex(InterpolatedIndex):
    """Looks a discrete state up by the variables that are `kept`, and interpolates any other."""

    def __init__(self, states: Floats, embedding: Embedding, kept: Flags) -> None:
        super().__init__(states, embedding)
        keys = row_keys(states[:, kept])
        self.kept, self._order = kept, keys.argsort()
        self._keys = keys[self._order]

    def find(self, states: Floats) -> Indices:
        """Return each state's place, or -1."""
        if len(states) == 1:  # as at each step of an episode, where hashing columns is slow
            return np.array([self._place_of.get(tuple(states[0, self.kept].tolist()), -1)])
        places = places_among(self._keys, row_keys(states[:, self.kept]))
        return np.where(places < 0, -1, self._order[places])

    @cached_property
    def _place_of(self) -> dict[tuple[float, ...], int]:
        return {tuple(row): place for place, row in enumerate(self.states[:, self.kept].tolist())}

    def project(self, states: Floats) -> tuple[Indices, Floats]:
        """Return `(n, k)` planned states for each state, and their weights."""
        places = self.find(states)
        if not (missing := places < 0).any():
            return places[:, None], np.ones((len(places), 1))
        keys = row_keys(states[missing][:, self.kept])
        _, first, back = np.unique(keys, return_index=True, return_inverse=True)
        near, shares = super().project(states[missing][first])
        found = np.repeat(places[:, None], near.shape[1], axis=1)
        weights = np.zeros(found.shape)
        weights[:, 0] = 1
        found[missing], weights[missing] = near[back], shares[back]
        return found, weights


def spread_out(
    points: Floats, count: int, rng: np.random.Generator, twins: bool = False
) -> Indices:
    """Return the places of at most `count` points, of which any first few cover them all evenly.

    A point's rank is the first of ever finer boxes that it alone stands for. Points that share
    even the finest are left out, unless `twins`.
    """
    size, order = len(points), rng.permutation(len(points))
    shuffled, rank = _single(points[order]), np.full(size, _BOX_LEVELS)
    mixer = np.random.default_rng(0).integers(2**62, size=points.shape[1])
    for level in range(_BOX_LEVELS):
        boxes = np.floor(shuffled * (0.5 * 1.4**level) + 0.37).astype(np.int64) @ mixer
        by_box = boxes.argsort(kind="stable")
        starts = np.flatnonzero(np.append(True, np.diff(boxes[by_box]) != 0))
        firsts = np.minimum.reduceat((rank * size + np.arange(size))[by_box], starts) % size
        rank[firsts] = np.minimum(rank[firsts], level)
        if np.count_nonzero(rank < _BOX_LEVELS) >= min(count, size):
            break
    kept = rank.argsort(kind="stable")[:count]
    return order[kept if twins else kept[rank[kept] < _BOX_LEVELS]]


def _single(points: Floats) -> NDArray[np.float32]:
    return np.maximum(np.minimum(points, _FARTHEST), -_FARTHEST).astype(np.float32, order="C")
