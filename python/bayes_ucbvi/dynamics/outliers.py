"""The contamination model (Huber, 1964): a usual part, and outliers at a rate of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.batch import Batch, Combination, Examples, single
from bayes_ucbvi.dynamics.rare_events import EventModel
from bayes_ucbvi.dynamics.regression import Regression, residuals
from bayes_ucbvi.dynamics.settings import ModelSettings

_FEWEST_ROWS = 20  # from which an outlier can be told
_STEP_BINS = 64


class RobustRegression:
    """A regression of the usual rows. Outliers have a rate and a size, which are learned apart.

    The step is read only where the residuals show that it matters.

    Attributes:
        held_out: The held-out prediction of each example's usual part.
        held_out_mean: The same with the outliers' expected part.
        is_outlier: Which examples were outliers.
    """

    def __init__(
        self,
        examples: Examples,
        target: Floats,
        columns: Sequence[Combination],
        settings: ModelSettings,
        censored: Floats | None = None,
    ) -> None:
        def fitted(rows: Flags, read: Sequence[Combination]) -> tuple[Regression, Floats]:
            limits = None if censored is None else censored[rows]
            regression = Regression(examples.take(rows), target[rows], read, settings, limits)
            held_out = np.empty(len(target)) if rows.all() else regression(examples.batch)
            held_out[rows] = regression.held_out
            return regression, held_out

        def errors(predicted: Floats) -> Floats:
            return residuals(target, predicted, censored)

        def far(predicted: Floats) -> Flags:
            sizes = np.abs(errors(predicted))
            least = max(settings.outlier_ratio * np.quantile(sizes, 0.9), target.std())
            return np.asarray((sizes > least) & (len(target) >= _FEWEST_ROWS))

        everything, step = np.ones(len(target), bool), single(len(examples.batch.given) - 1)
        self._usual, self.held_out = fitted(everything, columns)
        if _step_explains(examples.batch[step], errors(self.held_out), target):
            timed = fitted(everything, [*columns, step])
            if np.mean(errors(timed[1]) ** 2) < 0.8 * np.mean(errors(self.held_out) ** 2):
                (self._usual, self.held_out), columns = timed, [*columns, step]
        self.is_outlier, self.held_out_mean = ~everything, self.held_out
        self._outliers: tuple[EventModel, Regression] | None = None
        self.parents = self._usual.parents
        if not (suspects := far(self.held_out)).any():
            return
        usual, held_out = fitted(~suspects, columns)
        if not (outliers := far(held_out)).any():
            return
        rate = EventModel(examples, outliers, [c for c in columns if len(c) == 1], None, settings)
        size = Regression(examples.take(outliers), (target - held_out)[outliers], columns, settings)
        probability = np.where(outliers, rate.held_out, 1 - rate.held_out)
        mean = held_out + probability * size(examples.batch)
        # Rows at the edge of the data may only look like outliers, since they are hard to predict.
        if np.mean(errors(mean) ** 2) < 1.1 * np.mean(errors(self.held_out) ** 2):
            self._usual, self.held_out, self.held_out_mean = usual, held_out, mean
            self._outliers, self.is_outlier = (rate, size), outliers
            self.parents = usual.parents | rate.parents

    def __call__(self, batch: Batch, uniform: Floats | None = None) -> Floats:
        """Return each row's mean or, given uniforms, the usual part and any outlier drawn."""
        mean = self._usual(batch)
        if self._outliers is None:
            return mean
        probability, size = (part(batch) for part in self._outliers)
        return mean + size * (probability if uniform is None else uniform < probability)


class WildReading(NamedTuple):
    """A state's reading that was set aside: its row in the data, its variable and its value."""

    row: int
    variable: int
    value: float


def without_wild_readings(
    data: Transitions, continuous: Flags, ratio: float
) -> tuple[Transitions, list[WildReading]]:
    """Replace each lone reading that is far outside all others, such as 999, by the one beside it.

    Far is `ratio` times the width of the central 96% of a variable's readings.
    """
    if len(data) < _FEWEST_ROWS:
        return data, []
    low, high = np.quantile(data.next_state, [0.02, 0.98], axis=0, method="nearest")
    reach = np.where(continuous & (high > low), ratio * (high - low), np.inf)
    before, after = ((x < low - reach) | (x > high + reach) for x in (data.state, data.next_state))
    # A variable that stays far away, or comes there step by step, is real.
    jumps = np.abs(data.next_state - data.state) > reach
    lone = ~((before | after) & ~jumps).any(0) & ~(before & after).any(0)
    before, after = before & lone, after & lone
    state = np.where(before, data.next_state, data.state)
    named = [(after, data.next_state), (before & (data.step == 0)[:, None], data.state)]
    wild = [
        WildReading(row, place, float(values[row, place]))
        for flags, values in named
        for row, place in np.argwhere(flags).tolist()
    ]
    return replace(data, state=state, next_state=np.where(after, state, data.next_state)), wild


def _step_explains(step: Floats, residual: Floats, target: Floats) -> bool:
    """Test for an effect of the step on the residuals, by analysis of variance."""
    if not step.max() or residual.var() <= 1e-3 * target.var():
        return False
    bins = (step * min(_STEP_BINS / step.max(), 1)).astype(np.int64)
    counts = np.bincount(bins)
    groups = np.count_nonzero(counts)
    between = (np.bincount(bins, residual - residual.mean()) ** 2 / np.maximum(counts, 1)).sum()
    share = between / len(step) / residual.var()
    return bool(len(step) >= 2 * groups and share > 0.15 + 1.5 * groups / len(step))
