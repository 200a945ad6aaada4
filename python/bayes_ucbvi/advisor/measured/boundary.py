"""Where episodes end, if one smooth boundary tells: it is learned from far fewer endings."""

import warnings

import numpy as np
from scipy.special import expit

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Codes

_WIDEST = 16  # inputs, whose pairs are the terms
_SHARPNESS = 100  # the inverse of the penalty
_ROUNDS = 3  # of weighting the terms by their use, which leaves few
_MISSES = 0.1  # of the endings, that may lie on the wrong side
_NEGLIGIBLE = 0.02


class Boundary:
    """Logistic regression of the second degree on the inputs at `places`."""

    def __init__(self, inputs: Floats, ended: Flags, places: Codes) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        self._places, inputs, width = places, inputs[:, places], len(places)
        first, second = np.triu_indices(width)
        terms = np.hstack([inputs, inputs[:, first] * inputs[:, second]])
        usual = scales = 1 / np.maximum(terms.std(0), 0.1)
        for _ in range(_ROUNDS):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit = LogisticRegression(C=_SHARPNESS, solver="newton-cholesky", tol=1e-5)
                slopes = fit.fit(terms * scales, ended).coef_[0] * scales
            use = np.abs(slopes / usual)
            scales = usual * np.sqrt(use / (use.mean() or 1))
        self._level, self._slopes = fit.intercept_[0], slopes[:width]
        self._pairs = np.zeros((width, width))
        self._pairs[first, second] = slopes[width:]

    @classmethod
    def parting(cls, inputs: Floats, ended: Flags, places: Codes) -> "Boundary | None":
        """None unless it parts the endings from the other rows."""
        if len(places) > _WIDEST or ended.all():
            return None
        boundary = cls(inputs, ended, places)
        wrong = np.count_nonzero((boundary(inputs)[:, 1] > 0.5) != ended)
        return boundary if wrong <= _MISSES * np.count_nonzero(ended) else None

    def __call__(self, inputs: Floats) -> Floats:
        """`(rows, 2)`: the chances of going on and of ending."""
        inputs = inputs[:, self._places]
        chance = expit(((inputs @ self._pairs + self._slopes) * inputs).sum(1) + self._level)
        chance[chance < _NEGLIGIBLE] = 0
        return np.column_stack([1 - chance, chance])
