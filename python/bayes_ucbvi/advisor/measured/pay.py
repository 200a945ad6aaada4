"""What a step pays on average, where rewards may be noisy and a few may be far from the rest."""

import numpy as np
from scipy.special import gammaincc

from bayes_ucbvi.advisor.measured.focused import Focused
from bayes_ucbvi.advisor.measured.forest import held_out_chances
from bayes_ucbvi.advisor.measured.smooth import Smooth
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Codes

_RARE = 0.02  # of the rows
_FAR = 4  # times what a fit misses the other rows by
_NOISY = 0.05  # of the variance: the error from which the rewards seen overstate the expected ones
_BENEFIT_OF_A_LEVEL = 8  # rows' worth of error, by which a fit must beat one reward for all
_TO_TELL = 3  # shocks, from which their places can be told from luck
_BY_LUCK = 0.02  # the chance that shocks which fall anywhere are thought to have a place
_SPELL = 25  # steps, over which a shock is spread in saying what can last


class Pay:
    """A smooth fit of the rewards. Shocks that fall anywhere would only bend it, so they are left
    out, and their mean is added everywhere.

    Attributes:
        lasting: The least and the most that step after step may be expected to pay.
        error: The mean square of what is not foreseen.
        unexplained: The share of the usual rewards' variance that the fit misses, or 0 where they
            differ by luck alone.
    """

    def __init__(
        self, inputs: Floats, rewards: Floats, rows: Codes, width: int, rng: np.random.Generator
    ) -> None:
        """It learns from the steps at `rows`, of all those given in the order played."""
        given, paid = inputs[rows], rewards[rows]
        fit, shocked = _without_shocks(given, paid, width)
        gained, stray = paid > fit(given), np.zeros_like(shocked)
        for hit in shocked & gained, shocked & ~gained:
            stray |= hit & _fall_anywhere(given, hit, rng)
        if (stray != shocked).any():
            fit = Focused.or_smooth(given[~stray], paid[~stray], width)
        self._fit, self.freedom, self.inflation = fit, fit.freedom, fit.inflation
        usual, expected = paid[~stray], paid
        self.unexplained = fit.error / float(usual.var() or 1)
        if (
            self.unexplained * (1 + _BENEFIT_OF_A_LEVEL / len(usual)) > 1
            and not shocked[~stray].any()
        ):
            self.unexplained, expected = 0, np.full(len(paid), usual.mean())
        elif self.unexplained > _NOISY:
            expected = fit(given).clip(*_ends(usual))
        self._range = _ends(expected[~stray])
        extra = (paid - fit(given).clip(*self._range)) * stray
        self._level, self.error = float(extra.mean()), fit.error + float(extra.var())
        lasting = expected[~shocked].clip(*_ends(paid[~shocked])) + self._level
        if (stray != shocked).any():
            lasting = np.append(lasting, np.convolve(self(inputs), [1 / _SPELL] * _SPELL, "valid"))
        self.lasting = _ends(lasting)

    def __call__(self, inputs: Floats) -> Floats:
        return np.clip(self._fit(inputs), *self._range) + self._level

    def crossed(self, firsts: Floats, lasts: Floats) -> Floats:
        return np.clip(self._fit.crossed(firsts, lasts), *self._range) + self._level


def _ends(values: Floats) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _without_shocks(inputs: Floats, rewards: Floats, width: int) -> tuple[Focused | Smooth, Flags]:
    """A fit of the usual rewards, and the few rows that it misses by far more than the rest.

    The first fit leaves out the extremes, since it could bend to meet them.
    """
    low, high = np.quantile(rewards, [_RARE, 1 - _RARE], method="nearest")
    far = np.abs(rewards - (low + high) / 2) > 1.5 * (high - low)
    fit = Focused.or_smooth(inputs[~far], rewards[~far], width)
    misses = np.abs(rewards - fit(inputs))
    usual_miss = np.quantile(misses, 1 - _RARE, method="nearest")
    shocked = misses > max(min(_FAR * usual_miss, high - low), rewards[~far].std())
    if (shocked != far).any():
        fit = Focused.or_smooth(inputs[~shocked], rewards[~shocked], width)
    return fit, shocked


def _fall_anywhere(inputs: Floats, hit: Flags, rng: np.random.Generator) -> bool:
    """By Fisher's test of how high each hit ranks, in chances learned without it."""
    if (count := np.count_nonzero(hit)) < _TO_TELL:
        return False
    chances = held_out_chances(inputs, hit, rng)
    ranks = len(hit) - np.sort(chances).searchsorted(chances[hit])
    return bool(gammaincc(count, -np.log(ranks / len(hit)).sum()) > _BY_LUCK)
