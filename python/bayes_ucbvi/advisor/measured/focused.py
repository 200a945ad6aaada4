"""A second, finer fit of the reward where it is high, since that is where a good policy stays."""

import numpy as np

from bayes_ucbvi.advisor.measured.smooth import Smooth
from bayes_ucbvi.advisor.rows import Floats

_LEAST_ROWS = 60
_EXACT = 1e-4  # of the variance: an error that leaves nothing to gain
_GAIN = 0.7  # of the first fit's error, which the second must be under
_SLOPES = 200  # rows at which the first fit's slopes are taken
_NUDGE = 0.01
_LEAST_DEVIATION = 0.02


class Focused:
    """The fine fit has the better half of the rows, in the axes along which the reward changes.

    So it finds a narrow peak among wide excursions, and a ridge such as a level at its set point.
    """

    def __init__(self, coarse: Smooth, inputs: Floats, target: Floats, width: int) -> None:
        """The first `width` inputs are turned, and the rest are the action's."""
        self._coarse, self._width, rough = coarse, width, coarse(inputs)
        self._blend = np.quantile(rough, [0.5, 0.65])
        high = rough >= self._blend[0]
        states, some = inputs[high, :width], inputs[high][:_SLOPES]
        nudges = _NUDGE * np.eye(width, inputs.shape[1])
        slopes = np.array([coarse(some + nudge) for nudge in nudges]) - rough[high][:_SLOPES]
        axes = np.linalg.eigh(slopes @ slopes.T)[1]
        self._centre = states.mean(0)
        self._axes = axes / (states @ axes).std(0).clip(_LEAST_DEVIATION)
        self._fine = Smooth(self._turned(inputs[high]), target[high])
        before = np.mean((rough - target)[high] ** 2) * coarse.inflation**2
        self._helps = self._fine.error < _GAIN * before
        self.error = max(coarse.error - high.mean() * (before - self._fine.error), 0)
        self.freedom, self.inflation = coarse.freedom, coarse.inflation

    @classmethod
    def or_smooth(cls, inputs: Floats, target: Floats, width: int) -> "Focused | Smooth":
        coarse = Smooth(inputs, target)
        if len(target) < 2 * _LEAST_ROWS or not 0 < _EXACT * target.var() < coarse.error:
            return coarse
        focused = cls(coarse, inputs, target, width)
        return focused if focused._helps else coarse

    def __call__(self, inputs: Floats) -> Floats:
        return self._blended(self._coarse(inputs), self._fine(self._turned(inputs)))

    def crossed(self, firsts: Floats, lasts: Floats) -> Floats:
        fine = self._fine.crossed(self._turned(firsts), lasts)
        return self._blended(self._coarse.crossed(firsts, lasts), fine)

    def _turned(self, inputs: Floats) -> Floats:
        states, rest = np.hsplit(inputs, [self._width])
        return np.hstack([(states - self._centre) @ self._axes, rest])

    def _blended(self, coarse: Floats, fine: Floats) -> Floats:
        return np.asarray(coarse + np.interp(coarse, self._blend, [0, 1]) * (fine - coarse))
