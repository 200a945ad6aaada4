"""Averages over seeds and over episodes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks

Floats = NDArray[np.float64]


def mean_interval(
    samples: ArrayLike, level: float = 0.95, floor: float = -np.inf
) -> tuple[Floats, Floats, Floats]:
    """Return the mean over the first axis, and its Student's t interval: NaN for one sample.

    The interval stops at `floor`, the least that the true mean can be.
    """
    from scipy.special import stdtrit

    level = checks.fraction("level", level)
    values = checks.floats("samples", samples)
    count, mean = len(values), values.mean(axis=0)
    deviation = values.std(axis=0, ddof=1) if count > 1 else np.nan
    margin = stdtrit(count - 1, (1 + level) / 2) * deviation / np.sqrt(count)
    return mean, np.maximum(mean - margin, np.minimum(mean, floor)), mean + margin


def tenth(episodes: int) -> int:
    """Return how many episodes make the first or the last tenth of a run: at least one."""
    return max(1, episodes // 10)
