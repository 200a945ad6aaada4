"""A Gaussian process with a linear term, and a length for each input."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.base import _core

_MOST_CENTRES = 300
_CANDIDATES = 600  # rows that the centres are picked from
_BLOCK = 64  # rows whose kernel stays in the cache
_SEARCHES = (180, 25), (360, 10)  # rows, and evaluations of their evidence
_NOISY = 0.02  # of the target's variance
_LEAST_NOISE = 3e-3  # of the target's deviation
_BENEFIT_OF_A_LINE = 8  # rows' worth of error, by which a curve must beat it


@dataclass(frozen=True)
class Kernel:
    """For inputs and a target of unit deviation."""

    rates: Floats  # one over each input's length
    signal: float  # variances
    noise: float

    @classmethod
    def fit(cls, inputs: Floats, target: Floats) -> "Kernel":
        """By the evidence of a few rows, or of more where they are noisy: its cost is cubic."""
        width = inputs.shape[1]
        logs = usual = np.array([*[-0.5 * np.log(width + 1.0)] * width, -1.0, -3.0])
        bounds = [*[(-5.0, 2.5)] * width, (-9.0, 5.0), (2 * np.log(_LEAST_NOISE), 1.0)]
        for count, tries in _SEARCHES if len(target) > 2 and np.ptp(target) else ():
            rows = _telling_rows(target, count)
            some = (target[rows] - target.mean()) / target.std()
            given = inputs[rows], some, inputs[rows] @ inputs[rows].T + 1, usual
            options: Any = {"maxfun": tries, "ftol": 1e-3}
            logs = optimize.minimize(
                _surprise, logs, given, "L-BFGS-B", jac=True, bounds=bounds, options=options
            ).x
            if len(target) <= count or np.exp(logs[-1]) < _NOISY:
                break
        return cls(np.exp(logs[:width]), *np.exp(logs[width:]).tolist())


def _telling_rows(target: Floats, count: int) -> Codes:
    """The most spread out, a sample of the rest, and the extremes, which may be rare."""
    if len(target) <= count:
        return np.arange(len(target))
    sample = np.linspace(count // 2, len(target) - 1, count // 2).astype(np.int64)
    return np.unique([*range(count // 2), *sample, target.argmin(), target.argmax()])


def _surprise(
    logs: Floats, inputs: Floats, target: Floats, linear: Floats, usual: Floats
) -> tuple[float, Floats]:
    """Minus the log of the evidence and of a wide prior about `usual`, and its gradient."""
    scaled, (signal, noise) = inputs * np.exp(logs[:-2]), np.exp(logs[-2:])
    smooth = signal * _closeness(scaled, scaled)
    covariance = smooth + linear
    covariance.flat[:: len(target) + 1] += noise
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve((factor, True), target, check_finite=False)
    value = 0.5 * target @ weights + np.log(factor.diagonal()).sum()
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    excess = lower + lower.T - np.outer(weights, weights)
    excess.flat[:: len(target) + 1] -= lower.diagonal()
    smooth *= excess
    by_rate = (scaled * (smooth @ scaled)).sum(0) - smooth.sum(0) @ scaled**2
    gradient = np.append(by_rate, [0.5 * smooth.sum(), 0.5 * noise * excess.trace()])
    away = (logs - usual) / 3
    return value + 0.5 * away @ away, gradient + away / 3


def _closeness(these: Floats, those: Floats) -> Floats:
    return _exp_of_product(_lifted(these, 0), _lifted(those, 1).T)


def _lifted(rows: Floats, side: int) -> Floats:
    """With two more columns, so that the two sides' product is minus half the squared distance."""
    lifted = np.ones((len(rows), rows.shape[1] + 2))
    lifted[:, 2:], lifted[:, side] = rows, -0.5 * np.einsum("ij,ij->i", rows, rows)
    return lifted


def _exp_of_product(left: Floats, right: Floats) -> Floats:
    product = left @ right
    _core.to_closeness(product)
    return product


class _Fit(NamedTuple):
    """A ridge regression, judged by generalised cross-validation."""

    weights: Floats
    freedom: float  # how many numbers it has in effect taken from the data
    inflation: float  # how much larger the error is on rows that were not fitted
    error: float  # the mean square there

    @classmethod
    def of(cls, terms: Floats, target: Floats, noise: float) -> "_Fit":
        unit = np.eye(len(terms))
        solver = linalg.cho_factor(terms @ terms.T + noise * unit)
        weights = linalg.cho_solve(solver, terms @ target)
        freedom = len(terms) - noise * float(linalg.cho_solve(solver, unit).trace())
        inflation = 1 / max(1 - freedom / len(target), 0.2)
        error = float(np.mean((weights @ terms - target) ** 2)) * inflation**2
        return cls(weights, freedom, inflation, error)


class Smooth:
    """The posterior mean, on a bounded number of centres. Rows come most spread out first."""

    def __init__(self, inputs: Floats, target: Floats) -> None:
        kernel = Kernel.fit(inputs, target)
        self._rates, scaled = kernel.rates, inputs * kernel.rates
        candidates = scaled[: _CANDIDATES if np.ptp(target) else 1]
        enough = float(np.clip(0.02 * kernel.noise / kernel.signal, 1e-7, 1e-2))
        factor, order, rank, _ = linalg.lapack.dpstrf(
            _closeness(candidates, candidates).T, tol=enough, lower=True, overwrite_a=True
        )
        rank = min(rank, _MOST_CENTRES)
        self._centres, factor = candidates[order[:rank] - 1], factor[:rank, :rank]
        factor = factor / np.sqrt(kernel.signal)
        closeness = _closeness(scaled, self._centres).T
        bumps = linalg.solve_triangular(factor, closeness, lower=True, check_finite=False)
        terms, variance = np.vstack([bumps, inputs.T, np.ones(len(target))]), target.var() or 1
        mean = target[0] + (target - target[0]).mean()
        fit = _Fit.of(terms, target - mean, kernel.noise)
        if fit.error > max(2 * kernel.noise, _NOISY) * variance:  # noise was taken for fine detail
            fit = _Fit.of(terms, target - mean, fit.error / variance)
        line = _Fit.of(terms[rank:], target - mean, fit.error / variance + _LEAST_NOISE**2)
        if line.error <= fit.error * (1 + _BENEFIT_OF_A_LINE / len(target)):
            fit, self._centres, self._heights = line, self._centres[:0], np.zeros(0)
        else:
            self._heights = linalg.solve_triangular(
                factor, fit.weights[:rank], lower=True, trans="T"
            )
        self._slopes, self._level = fit.weights[len(self._heights) : -1], fit.weights[-1] + mean
        self._lifted_centres = _lifted(self._centres, 1).T.copy()
        self.freedom, self.inflation, self.error = fit[1:]

    def __call__(self, inputs: Floats) -> Floats:
        found = inputs @ self._slopes + self._level
        return self._with_bumps(found, inputs * self._rates, self._lifted_centres, self._heights)

    def crossed(self, firsts: Floats, lasts: Floats) -> Floats:
        """`(firsts, lasts)`: at each row of the first inputs, with each row of the rest."""
        cut, rates, centres = firsts.shape[1], self._rates, self._centres
        heights = self._heights[:, None] * _closeness(centres[:, cut:], lasts * rates[cut:])
        found = (firsts @ self._slopes[:cut])[:, None] + lasts @ self._slopes[cut:] + self._level
        lifted = _lifted(centres[:, :cut], 1).T.copy()
        return self._with_bumps(found, firsts * rates[:cut], lifted, heights)

    @staticmethod
    def _with_bumps(found: Floats, scaled: Floats, centres: Floats, heights: Floats) -> Floats:
        if len(heights):
            left = _lifted(scaled, 0)
            for start in range(0, len(left), _BLOCK):
                block = slice(start, start + _BLOCK)
                found[block] += _exp_of_product(left[block], centres) @ heights
        return found
