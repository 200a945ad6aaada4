"""How far the truth may lie from an estimate, by noise and by outcomes not yet seen."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from bayes_ucbvi.evaluation.sample import Floats


class Tail:
    """The chance that the truth lies beyond one end. Its constants are rounded, and no array meets
    a logarithm or a power, so that a seed gives the same bits with any library.
    """

    def __init__(self, chance: float) -> None:
        self.z = round(-NormalDist().inv_cdf(chance), 9)
        self.misses = round(-math.log(chance), 9)  # the most that a count of 0 leaves plausible

    def unseen_share(self, visits: Any) -> Any:
        """The most that an outcome's chance can be, if these visits all missed it."""
        return np.minimum(self.misses / (visits + self.misses / 2), 1)

    def noise(self, variance: Any, third: Any) -> Any:
        """The upper quantile, less the mean, from the second and third central moments.

        A long upper tail is taken as a Gamma's, by Wilson and Hilferty. A short one is normal.
        """
        deviation = np.sqrt(np.maximum(variance, 0))
        cube = np.maximum(deviation * deviation * deviation, 1e-300)
        k = np.clip(third, 6e-6 * cube, 3 * self.z * cube) / cube / 6
        step = k * (self.z - k)
        return deviation * np.maximum((self.z - k) * (1 + step + step * step / 3), self.z)

    def reach(self, noise: Any, unseen: Any) -> Any:
        """Both together. `unseen` is the quantile of an exponential variable, whose mean adds to
        the noise and whose spread adds in quadrature, as in the Gamma interval of Fay and Feuer.
        """
        mean = unseen / max(self.misses, 1)
        return mean + np.sqrt(noise * noise + (unseen - mean) * (unseen - mean))


class Moments:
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
        """The mean, less the centre."""
        return np.asarray(self._sums[0] / self._draws)

    def noise(self, tail: Tail, sign: int) -> Floats:
        """From the mean to the quantile on one side: -1 for the lower, 1 for the upper."""
        mean, square, cube = self._sums / self._draws
        variance = (square - mean * mean) * self._draws / (self._draws - 1)
        third = cube - 3 * mean * square + 2 * mean * mean * mean
        return np.asarray(tail.noise(variance, sign * third))
