"""A rule's parameters as points of the unit cube."""

from dataclasses import dataclass

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import Variable


@dataclass(frozen=True)
class UnitCube:
    """Each listed value has an equal interval of its axis, in order, and stands at its centre."""

    space: Space

    @cached_property
    def labelled(self) -> Flags:
        """Which parameters are categorical, so that no two of their values are near each other."""
        return np.array([not variable.numeric for variable in self.space.variables])

    @cached_property
    def levels(self) -> Indices:
        """Each parameter's number of values, or 0 where it is continuous."""
        return np.array([0 if _is_continuous(v) else len(v.values) for v in self.space.variables])

    def points(self, rows: Floats) -> Floats:
        """Return the points of rows of the space, `(n, parameters)`."""
        columns = []
        for variable, column in zip(self.space.variables, rows.T, strict=True):
            if _is_continuous(variable):
                low, high = variable.values[0], variable.values[-1]
                columns.append((column - low) / (high - low))
            else:
                ranks = _order(variable).argsort()[variable.positions(column)]
                columns.append((ranks + 0.5) / len(variable.values))
        return np.stack(columns, 1)

    def rows(self, points: Floats) -> Floats:
        """Return the rows at these points. A real has four digits of its range, to be readable."""
        columns = []
        for variable, column in zip(self.space.variables, self.snapped(points).T, strict=True):
            if _is_continuous(variable):
                low, high = variable.values[0], variable.values[-1]
                decimals = 3 - int(np.floor(np.log10(high - low)))
                columns.append((low + column * (high - low)).round(decimals).clip(low, high))
            else:
                ranks = (column * len(variable.values)).astype(np.int64)
                columns.append(variable.numbers[_order(variable)[ranks]])
        return np.stack(columns, 1)

    def snapped(self, points: Floats) -> Floats:
        """Return the nearest points at which every parameter has one of its values."""
        levels, points = np.maximum(self.levels, 1), points.clip(0, 1)
        centres = (np.minimum(np.floor(points * levels), levels - 1) + 0.5) / levels
        return np.where(self.levels > 0, centres, points)

    def region(self, centre: Floats, radius: float) -> Floats:
        """Return the corners of a box, `(2, parameters)`, that takes in the next listed values."""
        reach = np.maximum(radius, (self.levels > 0) / self.levels.clip(1)) + self.labelled
        return np.array([centre - reach, centre + reach]).clip(0, 1)

    def scatter(
        self, centre: Floats, region: Floats, count: int, rng: np.random.Generator
    ) -> Floats:
        """Return random points of a box, at all distances from `centre`."""
        steps = rng.uniform(region[0], region[1], (count, len(centre))) - centre
        points = centre + steps * np.where(self.labelled, 1, 1.5 * rng.random((count, 1)))
        return np.asarray(points.clip(*region))

    def squared_differences(self, first: Floats, second: Floats) -> Floats:
        """Return `(n, m, parameters)`. Two different labels are half an axis apart."""
        squares = np.square(first[:, None] - second)
        squares[..., self.labelled] = 0.25 * (squares[..., self.labelled] > 0)
        return squares

    def squared_distances(self, first: Floats, second: Floats, weights: Floats) -> Floats:
        """Return `squared_differences @ weights`, without making the former."""
        from scipy.spatial.distance import cdist

        squares = cdist(first, second, "sqeuclidean", w=weights * ~self.labelled)
        for axis in np.flatnonzero(self.labelled):
            squares += 0.25 * weights[axis] * (first[:, axis, None] != second[:, axis])
        return squares


def _is_continuous(variable: Variable) -> bool:
    real = variable.real
    return real is not None and real.grid is None and real.low < real.high


def _order(variable: Variable) -> Indices:
    return variable.numbers.argsort()
