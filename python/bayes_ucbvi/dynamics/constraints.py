"""Quadratic equations that all states satisfy, as a cosine and a sine do, or shares that sum to 1.

A model knows nothing off that manifold, and a plan would profit from its errors there.
"""

import numpy as np

from bayes_ucbvi.core.arrays import Floats

_EXACT = 1e-5  # an equation's error, in deviations. Single precision passes, and a near law fails
_ROWS_A_TERM, _MOST_VARIABLES = 4, 16


class Constraints:
    """The equations among the variables at `places`, from the null space of their monomials."""

    def __init__(self, states: Floats, places: list[int]) -> None:
        self._places = [place for place in places if np.ptp(states[:, place])]
        self._forms = np.zeros((0, len(self._places) + 1, len(self._places) + 1))
        first, second = np.triu_indices(len(self._places) + 1)
        values = np.unique(states[:, self._places], axis=0)
        if 1 < len(self._places) <= _MOST_VARIABLES and len(values) >= _ROWS_A_TERM * len(first):
            self._mean, self._scale = values.mean(0), values.std(0)
            lifted = self._lifted(values)
            terms = lifted[:, first] * lifted[:, second] / np.sqrt(len(values))
            _, errors, equations = np.linalg.svd(terms, full_matrices=False)
            forms = np.zeros((np.count_nonzero(errors < _EXACT), *self._forms.shape[1:]))
            forms[:, first, second] = equations[errors < _EXACT]
            self._forms = forms + forms.transpose(0, 2, 1)

    def __bool__(self) -> bool:
        return bool(len(self._forms))

    def project(self, states: Floats) -> Floats:
        """Take one Gauss-Newton step to the manifold, since a prediction is never far off."""
        lifted = self._lifted(states[:, self._places])
        slopes = (self._forms @ lifted.T).transpose(2, 0, 1)
        misses, slopes = slopes @ lifted[..., None] / 2, slopes[..., :-1]
        across = slopes.transpose(0, 2, 1)
        curvature = across @ slopes
        damping = 1e-3 * np.einsum("nii->n", curvature) + 1e-9
        curvature += damping[:, None, None] * np.eye(len(self._places))
        moved = states.copy()
        moved[:, self._places] -= np.linalg.solve(curvature, across @ misses)[..., 0] * self._scale
        return moved

    def _lifted(self, values: Floats) -> Floats:
        return np.column_stack([(values - self._mean) / self._scale, np.ones(len(values))])
