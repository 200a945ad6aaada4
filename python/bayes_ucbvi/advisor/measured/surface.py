"""Equations that every state obeys, as a cosine and a sine do, or shares that sum to one.

A model knows nothing off that surface, and a plan would profit from its errors there.
"""

import numpy as np

from bayes_ucbvi.advisor.rows import Floats

_EXACT = 1e-5  # an equation's error, in deviations. Single precision passes, and a near law fails.
_ROWS_A_TERM = 4


class Surface:
    """It knows the equations of the second degree among the variables at `places`."""

    def __init__(self, states: Floats, places: list[int]) -> None:
        self._places = [place for place in places if np.ptp(states[:, place])]
        values = np.unique(states[:, self._places], axis=0)
        self._mean, self._scale = values.mean(0), values.std(0)
        lifted = self._lifted(values)
        first, second = np.triu_indices(lifted.shape[1])
        self._forms = np.zeros((0, lifted.shape[1], lifted.shape[1]))
        if len(values) >= _ROWS_A_TERM * len(first):
            terms = lifted[:, first] * lifted[:, second] / np.sqrt(len(values))
            _, errors, equations = np.linalg.svd(terms, full_matrices=False)
            forms = np.zeros((np.count_nonzero(errors < _EXACT), *self._forms.shape[1:]))
            forms[:, first, second] = equations[errors < _EXACT]
            self._forms = forms + forms.transpose(0, 2, 1)

    def _lifted(self, values: Floats) -> Floats:
        return np.column_stack([(values - self._mean) / self._scale, np.ones(len(values))])

    def nearest(self, states: Floats) -> Floats:
        """By one step of Newton's method, since a prediction is never far off."""
        if not len(self._forms):
            return states
        lifted = self._lifted(states[:, self._places])
        slopes = (self._forms @ lifted.T).transpose(2, 0, 1)
        misses, slopes = slopes @ lifted[..., None] / 2, slopes[..., :-1]
        across = slopes.transpose(0, 2, 1)
        curvature = across @ slopes
        curvature += (1e-3 * np.einsum("nii->n", curvature) + 1e-9)[:, None, None] * np.eye(
            len(self._places)
        )
        moved = states.copy()
        moved[:, self._places] -= np.linalg.solve(curvature, across @ misses)[..., 0] * self._scale
        return moved
