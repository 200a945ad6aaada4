"""The distribution of one state variable's next value, whether discrete or continuous."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.dynamics import trees
from bayes_ucbvi.dynamics.batch import Batch, Combination, Examples, single
from bayes_ucbvi.dynamics.mixtures import mixture_shares
from bayes_ucbvi.dynamics.outliers import RobustRegression
from bayes_ucbvi.dynamics.regression import ridge
from bayes_ucbvi.dynamics.settings import ModelSettings

_MOST_LEVELS, _MOST_WHOLE_NUMBERS, _MOST_OFFSETS = 10_000, 256, 128
_FEW_LEVELS = 5  # under which a count has no regression
_QUANTILES = 201  # that stand for the noise


def levels_of(variable: Variable, before: Floats, after: Floats) -> Floats | None:
    """Return a variable's rising values, or None where the data shows it to be continuous."""
    if variable.real is None and not variable.edges:
        return np.sort(variable.numbers) if len(variable.values) <= _MOST_LEVELS else None
    seen = np.unique([before, after])
    if len(seen) > 1 and not (seen % 1).any():
        unit = float(np.gcd.reduce(np.diff(seen).astype(np.int64))) if len(seen) > 3 else 1.0
        margin = unit * np.ceil(np.ptp(seen) / unit / 2 + 1)
        low, high = seen[0] - margin, seen[-1] + margin
        low = max(low, seen[0] % unit) if seen[0] >= 0 else low
        if (high - low) / unit <= _MOST_WHOLE_NUMBERS:
            every = np.arange(low, high + unit / 2, unit)
            return np.asarray(every[variable.clip(every) == every])
    # A few values that are each come back to, as a tariff's are.
    recurs = 1 < len(seen) < trees.MOST_BINS // 4 and (before != after).sum() > 4 * len(seen)
    return seen if recurs else None


class NoiseScale:
    """The size of a regression's residuals, as a quadratic in its mean and linear in its inputs."""

    def __init__(self, examples: Examples, mean: Floats, residual: Floats) -> None:
        size, self._range = np.abs(residual), (mean.min(), mean.max() + 1e-100)
        self.usual = float(np.average(size, weights=examples.weight)) + 1e-100
        table, target = self._design(examples.batch, mean), size / self.usual - 1
        penalty = np.full(len(table), 10.0 + len(table))
        coefficients, held_out = ridge(table, target, examples, penalty, None)
        skill = np.clip(held_out @ target / (held_out @ held_out + 1e-100), 0, 1)
        self._coefficients = coefficients * skill

    def __call__(self, batch: Batch, mean: Floats) -> Floats:
        """Return each row's mean absolute residual."""
        bends, slopes = np.split(self._coefficients, [3])
        linear = batch.by_row(batch.features @ slopes) + bends @ self._bends(mean)
        return np.asarray(self.usual * (1 + linear).clip(0.25, 4))

    def _bends(self, mean: Floats) -> Floats:
        place = np.interp(mean, self._range, (-2, 2))
        return np.array([np.ones(len(place)), place, place**2])

    def _design(self, batch: Batch, mean: Floats) -> Floats:
        return np.vstack([self._bends(mean), batch.features.T])


class ContinuousConditional:
    """A robust regression of the change, plus noise with the shape of its held-out residuals.

    Attributes:
        residual: Each example's held-out error.
        normal_scores: The normal quantile of each standardised residual, for a copula.
        error: The root mean square of the usual residuals.
    """

    def __init__(
        self,
        variable: Variable,
        place: int,
        period: float,
        examples: Examples,
        columns: Sequence[Combination],
        settings: ModelSettings,
    ) -> None:
        batch, self._variable, self._period = examples.batch, variable, period
        self._own = single(place)
        before, after = batch[self._own], batch[single(len(batch.given) + place)]
        self._low, self._high = _ends(before, after)
        censored = (after >= self._high) * 1.0 - (after <= self._low)
        change = self._wrapped(after - before)
        self._mean = mean = RobustRegression(examples, change, columns, settings, censored)
        self.residual = self._wrapped(after - self._valid(before + mean.held_out))
        self.residual[mean.is_outlier] = 0
        self.error = float(np.sqrt(np.average(self.residual**2, weights=examples.weight)))
        self._scale = NoiseScale(examples, before + mean.held_out, self.residual)
        standard = self.residual / self._scale(batch, before + mean.held_out)
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        self._scores, self._quantiles = ndtri(shares), np.quantile(standard, shares)
        self._quantiles -= self._quantiles.mean()
        ranks = standard.argsort(kind="stable").argsort()
        self.normal_scores: Floats = ndtri((ranks + 0.5) / len(ranks))
        self.parents = _read(mean, place, change, before)

    def draw(self, batch: Batch, normal: Floats, uniform: Floats, weight: Floats | None) -> Floats:
        """Return a next value for each row. With `weight`, each pair's noise has mean zero."""
        mean = batch[self._own] + self._mean(batch, uniform)
        noise = np.interp(normal, self._scores, self._quantiles)
        if weight is not None and batch.pair is not None:
            noise -= np.bincount(batch.pair, weight * noise)[batch.pair]
        return self._valid(mean + noise * self._scale(batch, mean))

    def errors(self, batch: Batch, after: Floats) -> Floats:
        """Return how far each next value is from its prediction."""
        return self._wrapped(after - self._valid(batch[self._own] + self._mean(batch)))

    def _wrapped(self, change: Floats) -> Floats:
        return change - self._period * np.round(change / self._period) if self._period else change

    def _valid(self, values: Floats) -> Floats:
        if self._period and (real := self._variable.real):
            return np.asarray((values - real.low) % self._period + real.low)
        return self._variable.clip(values.clip(self._low, self._high))


class DiscreteConditional:
    """Trees, mixed by held-out likelihood with a regression that is rounded and censored.

    Attributes:
        held_out: The probability of each example's value.
        anchor: The sum that the variable was found to stay near, if any.
    """

    def __init__(
        self,
        levels: Floats,
        place: int,
        examples: Examples,
        columns: Sequence[Combination],
        weight: float,
        settings: ModelSettings,
    ) -> None:
        """`weight` is what a row counts for in the trees."""
        batch, self.levels, self._own = examples.batch, levels, single(place)
        self._own_level = trees.Anchor(self._own, levels)
        after = batch[single(len(batch.given) + place)]
        target, is_number = trees.nearest_level(levels, after), place not in examples.labels
        change, self.anchor = target - self._own_level(batch), None
        heavy = examples._replace(weight=weight * examples.weight)
        if is_number and min(len(np.unique(change)), len(np.unique(target))) > _MOST_OFFSETS:
            tested: Sequence[Combination] = []
        else:
            tested = columns
            if is_number and len(levels) > 2 and np.ptp(np.diff(levels)) < 1e-9 * np.ptp(levels):
                offers = [c for c in columns if c != self._own and c[0][0] not in examples.labels]
                self.anchor = trees.find_anchor(heavy, place, after, levels, offers, settings)
        anchors = [self._own_level, *filter(None, [self.anchor])]
        tested = [*tested, *(anchor.column for anchor in anchors[1:])]
        self._forest = trees.Forest(heavy, target, len(levels), tested, anchors, settings)
        self.held_out, self.parents, self._share = self._forest.held_out, self._forest.parents, 0.0
        varied = is_number and len(np.unique(target)) >= _FEW_LEVELS
        if settings.count_regression and varied and np.median(self.held_out) < 0.9:
            self._add_regression(examples, target, change, columns, settings)

    def probability(self, batch: Batch, after: Floats) -> Floats:
        """Return the probability of each row's next value."""
        target = trees.nearest_level(self.levels, after)
        return self._forest.floored(self._forest.probability(batch, target, self._normal(batch)))

    def branch(
        self, batch: Batch, probability: Floats, most: int, uniforms: Floats
    ) -> tuple[Indices, Floats, Floats]:
        """Return the row, next value and probability of up to `most` outcomes of each pair."""
        normal = self._normal(batch)
        row, level, probability = self._forest.branch(batch, probability, normal, most, uniforms)
        return row, self.levels[level], probability

    def _add_regression(
        self,
        examples: Examples,
        target: NDArray[np.int32],
        change: Indices,
        columns: Sequence[Combination],
        settings: ModelSettings,
    ) -> None:
        top = len(self.levels) - 1
        censored = (target == top) * 1.0 - (target == 0)
        self._mean = RobustRegression(examples, change - censored / 2, columns, settings, censored)
        centre = target - change + self._mean.held_out
        self._scale = NoiseScale(examples, centre, target - centre.clip(0, top))
        deviation = self._deviation(examples.batch, centre)
        up_to, below = (ndtr((target + side - centre) / deviation) for side in (0.5, -0.5))
        normal = np.where(target < top, up_to, 1) - below * (target > 0)
        both = np.column_stack([self.held_out, self._forest.floored(normal)])
        shares = mixture_shares(np.log(both), np.array([2.0, 0.1]), examples.weight)
        if shares[1] > 0.2:
            self._share, self.held_out = shares[1], both @ shares
            self.parents = self.parents | _read(
                self._mean, self._own[0][0], change, target - change
            )

    def _normal(self, batch: Batch) -> trees.Normal:
        if not self._share:
            return trees.Normal()
        centre = self._own_level(batch) + self._mean(batch)
        return trees.Normal(centre, self._deviation(batch, centre), self._share)

    def _deviation(self, batch: Batch, centre: Floats) -> Floats:
        variance = np.pi / 2 * self._scale(batch, centre) ** 2
        return np.asarray(np.sqrt(np.maximum(variance - 1 / 12, 0.04)))  # rounding adds 1/12


def _read(
    mean: RobustRegression, own: int, change: Floats | Indices, before: Floats | Indices
) -> set[int]:
    """Return a regression's parents. It learns a change, so it always reads the variable."""
    persists = np.mean(change**2) < 1.6 * before.var() or not np.ptp(before)
    return mean.parents | {own} if persists else mean.parents - {own}


def _ends(before: Floats, after: Floats) -> tuple[float, float]:
    """Return the extremes at which a variable piles up, as a level does when a tank is empty."""
    arrivals = np.unique(after + 1j * before).real
    values, starts = np.unique(arrivals, return_counts=True)
    piled = starts[[0, -1]] >= 2 + starts[1:-1].max(initial=1)
    piled &= [values[0] <= before.min(), values[-1] >= before.max()]
    return values[0] if piled[0] else -np.inf, values[-1] if piled[1] else np.inf
