"""Credible intervals for a policy's values, from the engine's posterior draws."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core, checks, limits

Floats = NDArray[np.float64]

_FLOATS_AT_ONCE = 2**25


def start_interval(
    engine: _core.Agent,
    policy: NDArray[np.int32],
    level: float,
    draws: int,
    starts: Mapping[int, float],
    weights_known: bool,
    seed: int,
) -> tuple[float, float]:
    """The return from a mixture of starts. Unless their weights are known, they are counts."""
    states, weights = list(starts), np.array(list(starts.values()), float)
    batch = max(1, _FLOATS_AT_ONCE // 4 // policy.shape[1])
    means = np.empty(draws)
    for first in range(0, draws, batch):
        size = min(batch, draws - first)
        gaps = engine.draw_gaps(policy, first, size, 0, 1)[:, 0, states]
        shares = weights if weights_known else _core.dirichlet_weights(weights, size, seed, first)
        means[first : first + size] = (gaps * shares).sum(1)
    low, high = _bounds(engine, means[:, None, None], level, slice(1))
    return low.item(), high.item()


def state_intervals(
    engine: _core.Agent, policy: NDArray[np.int32], level: float, draws: int
) -> tuple[Floats, Floats]:
    """The return from every step and state."""
    horizon, states = policy.shape
    batch = min(horizon, max(1, _FLOATS_AT_ONCE // (draws * states)))
    limits.require_memory(
        "an interval for each state", 8 * draws * batch * states + 16 * policy.size
    )
    bounds = np.empty((2, horizon, states))
    for first in range(0, horizon, batch):
        steps = slice(first, min(first + batch, horizon))
        gaps = engine.draw_gaps(policy, 0, draws, first, steps.stop - first)
        bounds[:, steps] = _bounds(engine, gaps, level, steps)
    return bounds[0], bounds[1]


def checked(level: float, draws: int) -> tuple[float, int]:
    return checks.fraction("level", level), checks.integer("draws", draws, 2, limits.SAMPLES)


def _bounds(engine: _core.Agent, gaps: NDArray[np.floating], level: float, steps: slice) -> Floats:
    """The engine gives each value as its gap to the greatest return, in units of its scale."""
    lowest, greatest = engine.return_bounds()[:, steps, None]
    ends = np.quantile(gaps, [(1 - level) / 2, (1 + level) / 2], axis=0).astype(float)
    return np.asarray(np.clip(greatest + engine.scale * ends, lowest, greatest))
