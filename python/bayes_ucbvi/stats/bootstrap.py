"""Rubin's Bayesian bootstrap, and Efron's for comparison."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats

Statistic = Callable[..., ArrayLike]

_BLOCK = 2**21  # weights or resampled numbers held at once: 16 MB


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The `draws` of a statistic, of shape `(samples,)` and then the statistic's own."""

    draws: Floats

    def interval(self, confidence: float = 0.9) -> tuple[Any, Any]:
        """Return the ends of the central interval that holds this share of the draws."""
        tail = (1 - checks.number("confidence", confidence, 0, 1)) / 2
        low, high = np.quantile(self.draws, [tail, 1 - tail], axis=0)
        return low, high


def bayesian_bootstrap(
    data: ArrayLike, samples: int = 10_000, seed: int = 0, statistic: Statistic | None = None
) -> Bootstrap:
    """Draw a statistic of `data` under Dirichlet(1, ..., 1) weights on its rows.

    The statistic is the mean unless one is given. That is called as `statistic(data, weights)`,
    with weights that sum to 1, and returns a number or an array. A parameter named `weights`, as
    `numpy.average` has, gets them wherever it stands.
    """
    rows = _observations(data)
    samples, seed = checks.integer("samples", samples, 1, limits.DRAWS), checks.seed(seed)
    if statistic is None:
        return Bootstrap(_weighted_means(rows, samples, seed))
    weighted = _weighted(statistic)
    if weighted is None:
        raise InputError(
            "statistic must be a function of (data, weights), as numpy.average is. For a median: "
            "functools.partial(numpy.quantile, q=0.5, method='inverted_cdf')"
        )
    blocks = _weight_blocks(len(rows), samples, seed)
    results = (weighted(rows, weights) for block in blocks for weights in block)
    return Bootstrap(_stack(results, samples))


def efron_bootstrap(
    data: ArrayLike, samples: int = 10_000, seed: int = 0, statistic: Statistic | None = None
) -> Bootstrap:
    """Draw a statistic of `data` by resampling its rows (Efron, 1979).

    The statistic is the mean unless one is given. That is called on each resample, with equal
    weights if it takes weights, so that one function serves both bootstraps.
    """
    rows = _observations(data)
    samples, seed = checks.integer("samples", samples, 2, limits.DRAWS), checks.seed(seed)
    if len(rows) < 2:
        raise InputError("data must have at least 2 observations to be resampled, not 1")
    size, rng = max(1, _BLOCK // rows.size), np.random.default_rng(seed)
    sizes = (min(size, samples - first) for first in range(0, samples, size))
    blocks = (rows[rng.integers(len(rows), size=(count, len(rows)))] for count in sizes)
    if statistic is None:
        _require_draws(2 * samples, rows.shape[1:])
        return Bootstrap(np.concatenate([block.mean(axis=1) for block in blocks]))
    weighted, even = _weighted(statistic), np.full(len(rows), 1 / len(rows))
    resamples = (resample for block in blocks for resample in block)
    results = (weighted(each, even.copy()) if weighted else statistic(each) for each in resamples)
    return Bootstrap(_stack(results, samples))


def _observations(data: ArrayLike) -> Floats:
    if np.ma.is_masked(data):
        raise InputError("data has masked entries: drop them first")
    rows = checks.floats("data", data).view()
    if rows.ndim == 0:
        raise InputError(f"data must be an array with one observation a row, not {data!r}")
    if rows.size == 0:
        raise InputError("data is empty: at least one observation is needed")
    if not (finite := np.isfinite(rows)).all():
        place = np.unravel_index(finite.argmin(), rows.shape)
        problem = "is NaN" if np.isnan(rows[place]) else f"must be finite, not {rows[place]}"
        raise InputError(f"data[{', '.join(map(str, place))}] {problem}")
    rows.flags.writeable = False  # a statistic must not change what later draws see
    return rows


def _require_draws(samples: int, shape: tuple[int, ...]) -> None:
    limits.require_memory("keeping the draws", 8 * samples * np.prod(shape, dtype=float))


def _weight_blocks(observations: int, samples: int, seed: int) -> Iterator[Floats]:
    alpha, size = np.ones(observations), max(1, _BLOCK // observations)
    for first in range(0, samples, size):
        yield _core.dirichlet_weights(alpha, min(size, samples - first), seed, first)


def _weighted_means(rows: Floats, samples: int, seed: int) -> Floats:
    _require_draws(2 * samples, rows.shape[1:])
    if rows.ndim == 1:
        means = _core.dirichlet_means(np.ones(len(rows)), rows, samples, seed)
    else:
        blocks = _weight_blocks(len(rows), samples, seed)
        means = np.concatenate([np.tensordot(block, rows, 1) for block in blocks])
    return np.clip(means, rows.min(axis=0), rows.max(axis=0), out=means)


def _weighted(statistic: Statistic) -> Statistic | None:
    """Return the statistic as a function of data and weights, or None if it takes no weights."""
    if not callable(statistic):
        raise InputError(f"statistic must be a function, not {statistic!r}")
    try:
        parameters = list(inspect.signature(statistic).parameters.values())
    except ValueError:  # a built-in such as max
        return None
    if len(parameters) > 1 and parameters[0].name == "weights":
        return lambda rows, weights: statistic(weights, rows)
    if any(p.name == "weights" and p.kind != p.POSITIONAL_ONLY for p in parameters[1:]):
        return lambda rows, weights: statistic(rows, weights=weights)
    # An optional second parameter is something else, such as the axis of numpy.median.
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(positional) > 1 and positional[1].default is inspect.Parameter.empty:
        return statistic
    return None


def _stack(results: Iterable[ArrayLike], count: int) -> Floats:
    """Return the statistic's `count` results, which must have one shape."""
    for index, result in enumerate(results):
        if result is None:
            raise InputError("statistic returned None, not a number or an array")
        draw = checks.floats("the statistic's result", result)
        if index == 0:
            _require_draws(count, draw.shape)
            draws = np.empty((count, *draw.shape))
        if draw.shape != draws.shape[1:]:
            raise InputError(f"statistic returned shape {draws.shape[1:]}, and then {draw.shape}")
        draws[index] = draw
    return draws
