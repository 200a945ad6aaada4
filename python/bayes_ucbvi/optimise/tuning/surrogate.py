"""A Gaussian process over a rule's parameters, for results that share random numbers."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.settings import TuningSettings

_VAGUE = 100.0  # the prior variance of the mean level, in units of the results' variance
_JITTER = 1e-6


class Belief(NamedTuple):
    """A joint Gaussian posterior at `n` points: `(n,)`, and `(n, n)` or its diagonal."""

    mean: Floats
    covariance: Floats


class _Posterior(NamedTuple):
    """A surrogate at `n` points, with what the covariance between two such sets needs.

    Attributes:
        explained: `(results, n)`: the prior covariance with the results, whitened.
        regressor: The regressor's posterior at the same points.
    """

    points: Floats
    mean: Floats
    variance: Floats
    explained: Floats
    regressor: "_Posterior | None"


class Surrogate:
    """The posterior of the mean result, as a function of a point of the unit cube.

    The mean is a constant, plus the `regressor`'s process times an uncertain slope, plus a
    Matérn-5/2 process (Kennedy and O'Hagan, 2000). A result adds its seed's offset, its seed's own
    Matérn process and independent noise (Pearce, Poloczek and Branke, 2022). The length scales and
    the four standard deviations are the mode of their posterior, under log-normal priors.

    Attributes:
        noise: The variance of a new result about the mean, beside its seed's offset.
    """

    def __init__(
        self,
        cube: UnitCube,
        points: Floats,
        results: Floats,
        seeds: Indices,
        settings: TuningSettings,
        regressor: "Surrogate | None" = None,
        start: "Surrogate | None" = None,
    ) -> None:
        """Results with equal `seeds` share random numbers. The fit begins at `start`'s."""
        self._cube, self._points, self._regressor = cube, points, regressor
        self._slope, self._slope_error = settings.slope
        self._given = given = regressor._at(points) if regressor else None
        self._centre = float(given.mean.mean()) if given else 0.0
        self._level = float(results.mean())
        self._unit: float = _spread(results, seeds) or (regressor._unit if regressor else 1.0)
        self._residuals = (results - self._level) / self._unit - self._slope * self._trend(given)
        self._fixed = self._linear(given, given) + _JITTER * np.eye(len(points))
        self._shared = seeds[:, None] == seeds

        width = points.shape[1]
        lengths = np.full(width, settings.lengthscale * np.sqrt(width))
        signal = 1.0 if regressor is None else settings.bias
        offset = max(results.std() / self._unit, 1.0)
        centre = np.log([*lengths, signal, settings.noise, offset, settings.noise / 2])
        squares = cube.squared_differences(points, points)
        self._logs: Floats = optimize.minimize(
            self._loss,
            centre if start is None else start._logs,
            (centre, squares),
            method="L-BFGS-B",
            jac=True,
            bounds=list(zip(centre - 4, centre + 4, strict=True)),
            options={"ftol": 1e-3},
        ).x
        self._weights, variances = np.exp(-2 * self._logs[:-4]), np.exp(2 * self._logs[-4:])
        self._signal = variances[0]
        terms = self._terms(_matern(squares @ self._weights)[0], variances)
        self._factor = linalg.cholesky(self._fixed + sum(terms), lower=True)
        self._whitened = linalg.solve_triangular(self._factor, self._residuals, lower=True)
        self.noise = self._unit**2 * (variances[1] + variances[3])

    def belief(self, points: Floats, relative: bool = False, joint: bool = False) -> Belief:
        """Return the posterior at the points, or if `relative` that of their gain on the first."""
        at = self._at(points)
        covariance = self._covariance(at, at) if joint else at.variance
        if not relative:
            return Belief(at.mean, covariance)
        first = self._covariance(at, self._at(points[:1]))
        shared = first + first.T if joint else 2 * first[:, 0]
        covariance = covariance - shared + first[0, 0]
        return Belief(at.mean - at.mean[0], covariance if joint else covariance.clip(0))

    def _at(self, points: Floats) -> _Posterior:
        given = self._regressor._at(points) if self._regressor else None
        trend, cross = self._trend(given), self._kernel(self._points, points)
        cross += self._linear(self._given, given)
        explained = linalg.solve_triangular(self._factor, cross, lower=True, check_finite=False)
        mean = self._level + self._unit * (self._slope * trend + self._whitened @ explained)
        prior = self._signal + _VAGUE + np.square(self._slope_error * trend)
        variance = self._unit**2 * (prior - np.square(explained).sum(0))
        variance += self._slope**2 * given.variance if given else 0
        return _Posterior(points, mean, variance.clip(0), explained, given)

    def _covariance(self, first: _Posterior, second: _Posterior) -> Floats:
        prior = self._kernel(first.points, second.points)
        prior += self._linear(first.regressor, second.regressor)
        return self._unit**2 * (prior - first.explained.T @ second.explained)

    def _trend(self, given: _Posterior | None) -> Floats | float:
        return (given.mean - self._centre) / self._unit if given else 0.0

    def _kernel(self, first: Floats, second: Floats) -> Floats:
        squares = self._cube.squared_distances(first, second, self._weights)
        return np.asarray(self._signal * _matern(squares)[0])

    def _linear(self, first: _Posterior | None, second: _Posterior | None) -> Floats | float:
        """Return the covariance that comes of the constant, the slope and the regressor's error."""
        if not (self._regressor and first and second):
            return _VAGUE
        error = (self._slope / self._unit) ** 2 * self._regressor._covariance(first, second)
        slope = self._slope_error**2 * np.outer(self._trend(first), self._trend(second))
        return _VAGUE + slope + error

    def _terms(self, kernel: Floats, variances: Floats) -> list[Floats]:
        """Return the covariances of the mean, the seeds' processes, their offsets and the noise."""
        shapes = kernel, kernel * self._shared, self._shared, np.eye(len(kernel))
        return [variance * shape for variance, shape in zip(variances, shapes, strict=True)]

    def _loss(self, logs: Floats, centre: Floats, squares: Floats) -> tuple[float, Floats]:
        """Return minus the log posterior of the hyperparameters' logarithms, and its gradient."""
        weights, variances = np.exp(-2 * logs[:-4]), np.exp(2 * logs[-4:])
        kernel, slope = _matern(squares @ weights)
        terms = self._terms(kernel, variances)
        factor = linalg.cho_factor(self._fixed + sum(terms), lower=True, check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(len(kernel)), check_finite=False)
        dual = inverse @ self._residuals
        loss = dual @ self._residuals / 2 + np.log(factor[0].diagonal()).sum()
        sensitivity = inverse - np.outer(dual, dual)
        by_distance = sensitivity * slope * (variances[0] + variances[1] * self._shared)
        gradient = [
            *(-weights * np.tensordot(by_distance, squares)),
            *(np.vdot(sensitivity, term) for term in terms),
        ]
        return loss + np.square(logs - centre).sum() / 2, gradient + (logs - centre)


def _spread(results: Floats, seeds: Indices) -> float:
    """Return the results' standard deviation on one seed, or in all if no seed shows any."""
    _, seeds, counts = np.unique(seeds, return_inverse=True, return_counts=True)
    deviations = results - (np.bincount(seeds, results) / counts)[seeds]
    within = np.sqrt(np.square(deviations).sum() / max(len(seeds) - len(counts), 1))
    rounding = 1e-12 * np.abs(results).max()
    return next((float(spread) for spread in (within, results.std()) if spread > rounding), 0.0)


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    """Return the Matérn-5/2 correlation at these squared distances, and its derivative in them."""
    distance = np.sqrt(5 * squares)
    decay = np.exp(-distance)
    return (1 + distance + 5 / 3 * squares) * decay, -5 / 6 * (1 + distance) * decay
