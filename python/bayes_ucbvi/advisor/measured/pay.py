"""What a step pays on average, where rewards may be noisy and some may be far from the rest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_ucbvi.advisor.measured.focused import Focused
from bayes_ucbvi.advisor.measured.shocks import Placed, Scattered, are_scattered
from bayes_ucbvi.advisor.measured.smooth import Smooth
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Codes

_RARE = 0.02  # of the rows
_MINORITY = 0.4
_GAP = 2  # times the width of the majority
_FAR = 4  # times what a fit misses the other rows by
_NOISY = 0.05  # of the variance: the error from which the rewards seen overstate the expected ones
_BENEFIT_OF_A_LEVEL = 8  # rows' worth of error, by which a fit must beat one reward for all
_DOUBTED = 0.003  # the share of its differences that is kept otherwise
_SPELL = 25  # steps, over which a shock is spread in saying what can last


class Pay:
    """A smooth fit of the rewards. Shocks would only bend it, so they are added apart.

    Attributes:
        lasting: The least and the most that step after step may be expected to pay.
        is_level: Whether the smooth part may be the same everywhere, but for noise.
        unexplained: The share of that part's variance that the fit misses, or 0 if it is level.
        error: The mean square of all that is not foreseen.
    """

    def __init__(
        self, inputs: Floats, rewards: Floats, rows: Codes, width: int, rng: np.random.Generator
    ) -> None:
        """It learns from the steps at `rows`, of all those given in the order played."""
        given, paid = inputs[rows], rewards[rows]
        fit, shocked = _without_shocks(given, paid, _spikes(rewards)[rows], width)
        gained = paid > fit(given)
        hits = [hit for hit in (shocked & gained, shocked & ~gained) if hit.any()]
        kinds = [(hit, Scattered if are_scattered(given, hit, rng) else Placed) for hit in hits]
        any_placed = any(kind is Placed for _, kind in kinds)
        if not np.ptp(paid[~shocked]):  # with nothing else to bend, a curve beats the trees
            kinds = [(hit, kind) for hit, kind in kinds if kind is Scattered]
        kept = ~np.any([np.zeros_like(shocked), *(hit for hit, _ in kinds)], axis=0)
        if bent := shocked[kept].any():
            fit = Focused.or_smooth(given[kept], paid[kept], width)
        self._fit, self.freedom, self.inflation = fit, fit.freedom, fit.inflation

        usual = paid[kept]
        missed = fit.error / variance if (variance := float(usual.var())) and np.ptp(usual) else 1.0
        self.is_level = not bent and missed * (1 + _BENEFIT_OF_A_LEVEL / len(usual)) > 1
        self.unexplained = 0.0 if self.is_level else missed
        self._mean = float(usual.mean())
        expected = self._shrunk(fit(given)).clip(*_ends(usual)) if missed > _NOISY else paid
        self._range = _ends(expected[kept])

        extra = np.where(kept, 0, paid - self._shrunk(fit(given)).clip(*self._range))
        self._apart = [kind(given, hit, extra[hit].sum(), rng) for hit, kind in kinds]
        added = self._shocks(given)
        self.error = fit.error + float(np.mean((extra - added) ** 2))
        lasting = (expected.clip(*_ends(paid[~shocked])) + added)[~shocked]
        if any_placed:
            lasting = np.append(lasting, np.convolve(self(inputs), [1 / _SPELL] * _SPELL, "valid"))
        self.lasting = _ends(lasting)

    def __call__(self, inputs: Floats) -> Floats:
        return np.clip(self._shrunk(self._fit(inputs)), *self._range) + self._shocks(inputs)

    def crossed(self, firsts: Floats, lasts: Floats) -> Floats:
        found = self._shrunk(self._fit.crossed(firsts, lasts)).clip(*self._range)
        if self._apart:
            every = np.hstack([firsts.repeat(len(lasts), axis=0), np.tile(lasts, (len(firsts), 1))])
            found += self._shocks(every).reshape(found.shape)
        return found

    def _shrunk(self, fitted: Floats) -> Floats:
        """Differences that may be noise settle what is otherwise tied, but are not worth a risk."""
        return self._mean + _DOUBTED * (fitted - self._mean) if self.is_level else fitted

    def _shocks(self, inputs: Floats) -> Floats:
        return sum((kind(inputs) for kind in self._apart), np.zeros(len(inputs)))


def _ends(values: Floats) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _bulk(rewards: Floats) -> tuple[float, float]:
    """The ends of the usual rewards: without the rarest, or a minority that a wide gap sets off."""
    order, most = np.sort(rewards), int(_MINORITY * len(rewards))
    low, high = np.quantile(order, [_RARE, 1 - _RARE], method="nearest")
    if len(order) >= 1 / _RARE:
        gaps = np.diff(order)
        first, last = gaps[:most].argmax(), len(gaps) - most + gaps[-most:].argmax()
        if gaps[first] > _GAP * (high - order[first + 1]) > 0:
            low = max(low, order[first + 1])
        if gaps[last] > _GAP * (order[last] - low) > 0:
            high = min(high, order[last])
    return float(low), float(high)


def _spikes(rewards: Floats) -> Flags:
    """The few that stand far out from those paid just before and after."""
    # Not by SciPy's median_filter, which crashes in 1.15.0.
    around = sliding_window_view(np.pad(rewards, 2, "reflect"), 5)
    jumps = np.abs(rewards - np.median(around, axis=1))
    usual_jump = np.quantile(jumps, 1 - _RARE, method="nearest")
    return np.asarray(jumps > max(_FAR * usual_jump, rewards.std()))


def _without_shocks(
    inputs: Floats, rewards: Floats, spikes: Flags, width: int
) -> tuple[Focused | Smooth, Flags]:
    """A fit of the usual rewards, and the rows that it misses by far more than the rest.

    The first fit leaves out the extremes and the spikes, since it could bend to meet them.
    """
    low, high = _bulk(rewards)
    far = np.abs(rewards - (low + high) / 2) > 1.5 * (high - low)
    far |= spikes
    fit = Focused.or_smooth(inputs[~far], rewards[~far], width)
    misses = np.abs(rewards - fit(inputs))
    usual_miss = np.quantile(misses, 1 - _RARE, method="nearest")
    shocked = misses > max(min(_FAR * usual_miss, high - low), rewards[~far].std())
    if (shocked != far).any():
        fit = Focused.or_smooth(inputs[~shocked], rewards[~shocked], width)
    return fit, shocked
