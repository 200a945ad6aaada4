"""Rows of states or actions as features with no units, in which distance means something."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Codes, Space, Variable
from bayes_ucbvi.base.errors import InputError

MOST_FEATURES = 64
FEW_VALUES = 6  # numbers up to so many may be labels in disguise
_NARROWEST = 0.05  # deviations
_MOST_STRETCH = 2
_LABEL_GAP = 1.4  # in each of the two features that tell two labels apart


@dataclass(frozen=True, eq=False)
class Frame:
    """Each feature belongs to one variable: its amount, a flag for one of its values, or the
    cosine or sine of its angle.
    """

    space: Space
    periods: Floats  # by variable, or 0
    centres: Floats  # by feature
    scales: Floats

    @classmethod
    def of(cls, space: Space, rows: Floats, periods: Floats | None = None) -> "Frame":
        """Amounts are counted in their deviations over `rows`."""
        periods = np.zeros(len(space.variables)) if periods is None else periods
        frame = cls(space, periods, np.zeros(1), np.ones(1))
        features, owners = frame(rows), frame.owners
        varies = np.ptp(features, axis=0) > 1e-12 * np.abs(features).max(0)
        variances = np.where(varies, features.var(0), 0)
        if periods.any():  # a circle stays round
            variances = np.where(periods[owners], np.bincount(owners, variances)[owners], variances)
        scales = np.divide(1, np.sqrt(variances), np.zeros(len(owners)), where=variances > 0)
        for place, variable in enumerate(space.variables):
            flags = np.flatnonzero(owners == place)[variable.numeric :]
            scales[flags[: _flags(variable, space)]] = _LABEL_GAP
        return replace(frame, centres=features.mean(0), scales=scales)

    @property
    def owners(self) -> Codes:
        pairs = zip(self.space.variables, self.periods, strict=True)
        widths = [2 if period else v.numeric + _flags(v, self.space) for v, period in pairs]
        return np.repeat(np.arange(len(widths)), widths)

    def weighted(self, weights: Floats) -> "Frame":
        return replace(self, scales=self.scales * weights[self.owners])

    def fitted_to(self, rows: Floats, among: Flags) -> "Frame":
        """Stretched, `among` some variables, so that `rows` spread alike. Its volume stays."""
        variances = np.bincount(self.owners, self(rows).var(0))
        among = among & (variances > 0)
        if not among.any():
            return self
        logs = np.log(np.maximum(variances, _NARROWEST**2)) / 2
        stretch = np.exp(logs[among].mean() - logs).clip(1 / _MOST_STRETCH, _MOST_STRETCH)
        return self.weighted(np.where(among, stretch, 1))

    def __call__(self, rows: Floats) -> Floats:
        columns = []
        for variable, period, column in zip(
            self.space.variables, self.periods.tolist(), rows.T, strict=True
        ):
            if period:
                angle = column * (2 * np.pi / period)
                columns += [np.cos(angle), np.sin(angle)]
            elif variable.real:
                columns.append(column)
            else:
                if variable.numeric:
                    columns.append(variable.amounts[column.astype(np.int64)])
                columns += [column == digit for digit in range(_flags(variable, self.space))]
        return np.asarray((np.array(columns, float).T - self.centres) * self.scales)


def _flags(variable: Variable, space: Space) -> int:
    count = len(variable.values)
    if not variable.numeric:
        return count
    return count * (space.what == "action" and not variable.real and 2 < count <= FEW_VALUES)


def require_few_features(states: Space, actions: Space) -> None:
    for space in states, actions:
        widths = [v.numeric + _flags(v, space) for v in space.variables]
        if sum(widths) > MOST_FEATURES:
            raise InputError(
                f"beside measurements, the {space.what} may have {MOST_FEATURES} labels and "
                f"numbers in all, not {sum(widths):,}: {space.what_to_coarsen(widths)}"
            )


def periods_of(space: Space, before: Floats, after: Floats) -> Floats:
    """The range of each measurement that has been seen to wrap around it in both directions."""
    periods = np.zeros(len(space.variables))
    for place, (variable, change) in enumerate(
        zip(space.variables, (after - before).T, strict=True)
    ):
        if variable.real and np.isfinite(span := variable.real.high - variable.real.low):
            turns = np.round(change / span)
            short = change - turns * span
            both_ways = turns.min() < 0 < turns.max() and len(np.unique(change)) > 8
            if both_ways and np.abs(short).max() < 0.45 * span and short.var() < change.var() / 2:
                periods[place] = span
    return periods
