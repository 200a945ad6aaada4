"""The exact distribution of a weighted mean whose weights are Dirichlet."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError

# A NumPy scalar for a scalar argument, else an array of the argument's shape.
Floats: TypeAlias = Any


class DirichletSum:
    """The distribution of `sum(w * values)`, where `w ~ Dirichlet(alpha)`.

    Methods are named as in `scipy.stats`, and take a number or an array of any shape. Values may
    tie and come in any order. An atom whose alpha is 0 gets no weight.
    """

    def __init__(self, alpha: ArrayLike, values: ArrayLike) -> None:
        self._alpha, self._values = _vector("alpha", alpha), _vector("values", values)
        self._engine = _core.DirichletSum(self._alpha, self._values)

    @property
    def alpha(self) -> NDArray[np.float64]:
        """Each atom's Dirichlet parameter."""
        return self._alpha

    @property
    def values(self) -> NDArray[np.float64]:
        """Each atom's value."""
        return self._values

    def __repr__(self) -> str:
        alpha, values = (np.array2string(a, separator=", ") for a in (self._alpha, self._values))
        return f"DirichletSum(alpha={alpha}, values={values})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alpha, self._values)

    def support(self) -> tuple[float, float]:
        """Return the least and the greatest value whose alpha is positive."""
        present = self._values[self._alpha > 0]
        return float(present.min()), float(present.max())

    def mean(self) -> float:
        """Return the mean."""
        return self._engine.mean()

    def std(self) -> float:
        """Return the standard deviation."""
        return self._engine.deviation()

    def var(self) -> float:
        """Return the variance."""
        return self.std() * self.std()

    def logsf(self, x: ArrayLike) -> Floats:
        """Return log P(Y > x), which stays accurate where `sf` underflows."""
        return self._engine.logsf(checks.floats("x", x))[()]

    def logcdf(self, x: ArrayLike) -> Floats:
        """Return log P(Y <= x)."""
        return self._engine.logcdf(checks.floats("x", x))[()]

    def sf(self, x: ArrayLike) -> Floats:
        """Return P(Y > x)."""
        return np.exp(self.logsf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return P(Y <= x)."""
        return np.exp(self.logcdf(x))

    def isf(self, p: ArrayLike) -> Floats:
        """Return the x with P(Y > x) = p."""
        return self._engine.upper_quantile(_log_probability("p", p))[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the x with P(Y <= x) = q."""
        return self._engine.lower_quantile(_log_probability("q", q))[()]

    def kinf(self, x: ArrayLike) -> Floats:
        """Return the least KL divergence from `alpha / sum(alpha)` to weights of mean x or more.

        Those weights may use atoms whose alpha is 0.
        """
        return self._engine.kinf(checks.floats("x", x))[()]

    def crossing_bounds(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """Return a lower and an upper bound on P(Y >= x).

        With `n = sum(alpha)`, the upper is `exp(-n * kinf(x))`. The lower is that over `n**1.5`
        under the assumptions of its theorem, and 0 otherwise.
        """
        lower, upper = self._engine.crossing_bounds(checks.floats("x", x))
        return lower[()], upper[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, seed: int = 0) -> Floats:
        """Return independent draws. The same seed gives the same draws."""
        sides = () if size is None else size if isinstance(size, tuple | list) else (size,)
        shape = tuple(checks.integer("size", side, 0, limits.DRAWS) for side in sides)
        count = checks.integer("size", math.prod(shape), 0, limits.DRAWS)
        limits.require_memory(f"a sample of {count:,} draws", 8 * count)
        draws = _core.dirichlet_means(self._alpha, self._values, count, checks.seed(seed))
        return np.clip(draws, *self.support(), out=draws).reshape(shape)[()]


def _vector(name: str, value: ArrayLike) -> NDArray[np.float64]:
    vector = checks.floats(name, value).copy()
    if vector.ndim != 1:
        raise InputError(f"{name} must have one dimension, not shape {vector.shape}")
    vector.flags.writeable = False
    return vector


def _log_probability(name: str, value: ArrayLike) -> NDArray[np.float64]:
    probability = checks.floats(name, value)
    if (bad := ~((probability >= 0) & (probability <= 1))).any():
        shown = "NaN" if np.isnan(first := probability[bad].flat[0]) else first
        raise InputError(f"{name} must be a probability from 0 to 1, not {shown}")
    with np.errstate(divide="ignore"):
        return np.log(probability)
