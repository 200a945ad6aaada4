"""A sparse Gaussian process, with a linear term and a length scale for each input.

It is the subset-of-regressors approximation (Rasmussen and Williams, 2006, section 8.3), which is
a ridge regression on the basis that this module makes.
"""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Floats, Indices

_MOST_CENTRES, _CANDIDATES = 300, 600
_MOST_INPUTS = 14  # of the kernel. The linear term has all
_EVIDENCE_ROWS, _EVALUATIONS = 200, 25
_BLOCK = 64  # rows whose kernel stays in the cache


class KernelBasis:
    """Squared-exponential features about some rows, then the inputs, then a constant.

    Attributes:
        noise: The noise variance that maximises the evidence, over the target's variance.
    """

    def __init__(self, inputs: Floats, target: Floats, noise_floor: float, effort: float) -> None:
        """The rows of `inputs` have unit deviation, and come most spread out first."""
        target = (target - target.mean()) / target.std()
        self._linear = min(_MOST_INPUTS / inputs.shape[1], 1) ** 0.5
        self._read = _strongest(inputs, target)
        rows = _telling_rows(target, int(_EVIDENCE_ROWS * effort**0.5))
        logs = self._hyperparameters(inputs[rows], target[rows], noise_floor)
        self._rates, (signal, self.noise) = np.exp(logs[:-2]), np.exp(logs[-2:])
        candidates = self._scaled(inputs[: int(_CANDIDATES * effort**0.5)])
        enough = float(np.clip(0.02 * self.noise / signal, 1e-7, 1e-2))
        factor, order, rank, _ = linalg.lapack.dpstrf(
            _kernel(candidates, candidates).T, tol=enough, lower=True, overwrite_a=True
        )
        rank = min(rank, int(_MOST_CENTRES * effort**0.5))
        self._centres = _lifted(candidates[order[:rank] - 1], 1).T.copy()
        self._factor = factor[:rank, :rank] / np.sqrt(signal)

    def design(self, inputs: Floats) -> Floats:
        """Return the basis, `(features, rows)`, whose coefficients have a standard normal prior."""
        kernel = _exp_of_product(_lifted(self._scaled(inputs), 0), self._centres).T
        whitened = linalg.solve_triangular(self._factor, kernel, lower=True, check_finite=False)
        return np.vstack([whitened, inputs.T * self._linear, np.ones(len(inputs))])

    def collapsed(self, coefficients: Floats) -> Floats:
        """Return coefficients of `design` in the form that `evaluate` takes."""
        rank = len(self._factor)
        heights = linalg.solve_triangular(self._factor, coefficients[:rank], lower=True, trans="T")
        return np.concatenate([heights, coefficients[rank:-1] * self._linear, coefficients[-1:]])

    def evaluate(self, collapsed: Floats, inputs: Floats) -> Floats:
        """Return the posterior mean at each row."""
        heights, slopes = np.split(collapsed[:-1], [len(self._factor)])
        mean, lifted = inputs @ slopes + collapsed[-1], _lifted(self._scaled(inputs), 0)
        for start in range(0, len(inputs), _BLOCK):
            block = slice(start, start + _BLOCK)
            mean[block] += _exp_of_product(lifted[block], self._centres) @ heights
        return np.asarray(mean)

    def _scaled(self, inputs: Floats) -> Floats:
        return np.asarray(inputs[:, self._read] * self._rates)

    def _hyperparameters(self, inputs: Floats, target: Floats, noise_floor: float) -> Floats:
        """Return the logs of the inverse lengths, the signal variance and the noise variance."""
        width = len(self._read)
        usual = np.array([*[-0.5 * np.log(width + 1.0)] * width, -1.0, -3.0])
        bounds = [*[(-5.0, 2.5)] * width, (-9.0, 5.0), (2 * np.log(noise_floor), 1.0)]
        given = inputs[:, self._read], target, inputs @ inputs.T * self._linear**2 + 1, usual
        options: Any = {"maxfun": _EVALUATIONS, "ftol": 1e-3}
        found = optimize.minimize(
            negative_evidence, usual, given, "L-BFGS-B", jac=True, bounds=bounds, options=options
        )
        return np.asarray(found.x)


def _strongest(inputs: Floats, target: Floats) -> Indices:
    """Return all inputs if they are few, or those with the largest linear and square effects."""
    if inputs.shape[1] <= _MOST_INPUTS:
        return np.arange(inputs.shape[1])
    terms = np.hstack([inputs, (inputs**2 - 1) / 2])
    gram = terms.T @ terms + terms.shape[1] * np.eye(terms.shape[1])
    effects = linalg.solve(gram, terms.T @ target, assume_a="pos").reshape(2, -1)
    return np.sort(np.argsort(-(effects**2).sum(0), kind="stable")[: _MOST_INPUTS // 2])


def _telling_rows(target: Floats, count: int) -> Indices:
    """Return the most spread out, a sample of the rest, and the extremes, which may be rare."""
    if len(target) <= count:
        return np.arange(len(target))
    sample = np.linspace(count // 2, len(target) - 1, count // 2).astype(np.int64)
    return np.unique([*range(count // 2), *sample, target.argmin(), target.argmax()])


def negative_evidence(
    logs: Floats, inputs: Floats, target: Floats, linear: Floats, usual: Floats
) -> tuple[float, Floats]:
    """Return minus the log of the evidence and of a wide prior about `usual`, and its gradient."""
    scaled, (signal, noise) = inputs * np.exp(logs[:-2]), np.exp(logs[-2:])
    smooth = signal * _kernel(scaled, scaled)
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


def _kernel(these: Floats, those: Floats) -> Floats:
    return _exp_of_product(_lifted(these, 0), _lifted(those, 1).T)


def _lifted(rows: Floats, side: int) -> Floats:
    """Add two columns, so that the two sides' product is minus half the squared distance."""
    lifted = np.ones((len(rows), rows.shape[1] + 2))
    lifted[:, 2:], lifted[:, side] = rows, -0.5 * np.einsum("ij,ij->i", rows, rows)
    return lifted


def _exp_of_product(left: Floats, right: Floats) -> Floats:
    product = left @ right
    _core.to_closeness(product)
    return product
