"""Sets of points: choosing an even one, and finding a query's neighbours in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.base import _core
from bayes_ucbvi.base.forks import cached_property

Found = tuple[NDArray[np.int32], NDArray[np.float32]]

_NEIGHBOURS = 12  # that a query is spread over
_FARTHEST = 1e6  # deviations: squares must stay finite in single precision
_LEVELS = 24  # of boxes, from 2 deviations wide down to 0.001


class Points:
    def __init__(self, coordinates: Floats) -> None:
        self._coordinates = _single(coordinates)

    @cached_property
    def _tree(self) -> _core.Neighbours:
        return _core.Neighbours(self._coordinates)

    def nearest(self, queries: Floats, count: int) -> Found:
        """Each query's nearest points, or nearly so, and their squared distances."""
        return self._tree.search(_single(queries), count, False)

    def spread(self, queries: Floats) -> Found:
        """Each query as a mix of near points, whose mean is the query where they surround it."""
        return self._tree.search(_single(queries), _NEIGHBOURS, True)

    def blur(self) -> sparse.csr_array:
        """The matrix that averages each point's neighbourhood."""
        found, squares = self._tree.search(self._coordinates, _NEIGHBOURS, False)
        shares = np.exp(-2 * squares / (squares[:, -1:] + 1e-12))
        shares /= shares.sum(1, keepdims=True)
        starts = np.arange(0, found.size + 1, found.shape[1])
        return sparse.csr_array((shares.ravel(), found.ravel(), starts), (len(found), len(found)))

    def __getstate__(self) -> dict[str, Any]:
        return {"_coordinates": self._coordinates}


def _single(coordinates: Floats) -> NDArray[np.float32]:
    return np.maximum(np.minimum(coordinates, _FARTHEST), -_FARTHEST).astype(np.float32)


def spread_out(points: Floats, count: int, rng: np.random.Generator, twins: bool = False) -> Codes:
    """The places of at most `count` points, of which any first few cover them all evenly.

    A point's rank is the first of ever finer boxes that it alone stands for. Points that share
    even the finest are left out, unless `twins`.
    """
    size, order = len(points), rng.permutation(len(points))
    shuffled, rank = _single(points[order]), np.full(size, _LEVELS)
    mixer = np.random.default_rng(0).integers(2**62, size=points.shape[1])
    for level in range(_LEVELS):
        boxes = np.floor(shuffled * (0.5 * 1.4**level) + 0.37).astype(np.int64) @ mixer
        by_box = boxes.argsort()
        starts = np.flatnonzero(np.append(True, np.diff(boxes[by_box]) != 0))
        firsts = np.minimum.reduceat((rank * size + np.arange(size))[by_box], starts) % size
        rank[firsts] = np.minimum(rank[firsts], level)
        if np.count_nonzero(rank < _LEVELS) >= min(count, size):
            break
    kept = rank.argsort(kind="stable")[:count]
    return order[kept if twins else kept[rank[kept] < _LEVELS]]
