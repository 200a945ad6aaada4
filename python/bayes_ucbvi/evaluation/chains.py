"""Discounted sums over Markov chains that share their edges, for many worlds at once."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import linalg

from bayes_ucbvi.evaluation.sample import Floats

DENSE = 100  # states, up to which a whole matrix is solved

_TOLERANCE = 1e-8
_MOST_ROUNDS = 150


class Solver:
    """Iteration is fast on chains that mix fast, and factors are small on those that do not. So a
    solver iterates until that first fails.
    """

    def __init__(self, states: int) -> None:
        self._states, self._iterates = states, True

    def sums(
        self, source: NDArray[np.intp], target: NDArray[np.intp], weights: Floats, pay: Floats
    ) -> Floats:
        """Solves `x[source] = pay[source] + sum(weights * x[target])` in each world.

        `weights` are `(worlds, edges)`, and `pay` is `(worlds, S)`.
        """
        worlds, states = pay.shape
        if states > DENSE:
            each = zip(weights, pay, strict=True)
            return np.array([self._sparse(source, target, *world) for world in each])
        place = source * states + target + np.arange(worlds)[:, None] * states * states
        moves = np.bincount(place.ravel(), weights.ravel(), worlds * states * states)
        matrix = np.eye(states) - moves.reshape(worlds, states, states)
        return np.asarray(np.linalg.solve(matrix, pay[..., None])[..., 0], float)

    def _sparse(
        self, source: NDArray[np.intp], target: NDArray[np.intp], weights: Floats, pay: Floats
    ) -> Floats:
        used, own = np.flatnonzero(weights), np.arange(self._states)
        places = np.append(source[used], own), np.append(target[used], own)
        matrix = sparse.csr_array((np.append(-weights[used], np.ones(len(own))), places))
        size = np.abs(pay).max() or 1
        if self._iterates:
            with np.errstate(all="ignore"):
                sums = _iterated(matrix, pay / size)
                error = np.abs(matrix @ sums - pay / size).max()
            if error <= 100 * _TOLERANCE:
                return np.asarray(sums * size)
            self._iterates = False
        return np.asarray(linalg.splu(matrix.tocsc()).solve(pay))


def _iterated(matrix: "sparse.csr_array", pay: Floats) -> Floats:
    # From a guess of 0, the method breaks down where few states pay.
    guess = np.arange(len(pay)) * 0.618034 % 1
    return np.asarray(linalg.bicgstab(matrix, pay, guess, rtol=_TOLERANCE, maxiter=_MOST_ROUNDS)[0])
