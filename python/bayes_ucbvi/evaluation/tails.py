"""One-sided error bounds, for sampling noise and for outcomes not yet seen."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from bayes_ucbvi.core.arrays import Floats


class Tail:
    """The probability that the truth lies beyond one end of an interval.

    Its constants are rounded, and no array meets a logarithm or a power, so that a seed gives the
    same bits with any library.
    """

    def __init__(self, chance: float) -> None:
        self.z = round(-NormalDist().inv_cdf(chance), 9)
        self.misses = round(-math.log(chance), 9)  # the greatest plausible mean of a count of 0

    def unseen_share(self, visits: Any) -> Any:
        """Return the greatest plausible probability of an outcome that these visits all missed."""
        return np.minimum(self.misses / (visits + self.misses / 2), 1)

    def noise(self, variance: Any, third: Any) -> Any:
        """Return the upper quantile minus the mean, from the second and third central moments.

        A long upper tail is taken as a Gamma's, by Wilson and Hilferty. A short one is normal.
        """
        deviation = np.sqrt(np.maximum(variance, 0))
        cube = np.maximum(deviation * deviation * deviation, 1e-300)
        k = np.clip(third, 6e-6 * cube, 3 * self.z * cube) / cube / 6
        step = k * (self.z - k)
        return deviation * np.maximum((self.z - k) * (1 + step + step * step / 3), self.z)

    def half_width(self, noise: Any, unseen: Any) -> Any:
        """Return the half-width for both, as in the Gamma interval of Fay and Feuer (1997).

        `unseen` is the quantile of an exponential variable, whose spread adds in quadrature.
        """
        mean = unseen / max(self.misses, 1)
        return mean + np.sqrt(noise * noise + (unseen - mean) * (unseen - mean))


class DrawMoments:
    """The mean and the central moments of draws that come in batches, near a known centre."""

    def __init__(self, centre: Floats) -> None:
        self._centre, self._draws = centre, 0
        self._sums = np.zeros((3, *centre.shape))

    def add(self, draws: Floats) -> None:
        self._draws += len(draws)
        gaps = draws - self._centre
        power = gaps.copy()
        for total in self._sums:
            total += power.sum(0)
            power *= gaps

    @property
    def bias(self) -> Floats:
        """The mean minus the centre."""
        return np.asarray(self._sums[0] / self._draws)

    def noise(self, tail: Tail, sign: int) -> Floats:
        """Return the distance from the mean to the lower quantile, for sign -1, or the upper."""
        mean, square, cube = self._sums / self._draws
        variance = (square - mean * mean) * self._draws / (self._draws - 1)
        third = cube - 3 * mean * square + 2 * mean * mean * mean
        return np.asarray(tail.noise(variance, sign * third))
