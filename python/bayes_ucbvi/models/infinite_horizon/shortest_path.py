"""Stochastic shortest paths: the optimal total where each policy terminates or loses for ever."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.models.infinite_horizon.end_components import quotient
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import (
    ROUNDOFF,
    VANISHING_RATES,
    Optimum,
    SparseMDP,
)


def solve(mdp: SparseMDP, tolerance: float) -> Optimum:
    """Return the optimal totals, with an error that two bounds prove.

    Values that no backup raises are too high, and those that a policy's backup raises too low.
    Both are found by solving for a correction, with a tiny reward or cost added to each step.
    """
    mdp = replace(mdp, ends=True)
    values, advantages, best = np.zeros(mdp.states), mdp.reward, None
    for attempt, rate in enumerate(VANISHING_RATES):
        step, _ = mdp.paying(advantages).iterate(1 - rate, 0)
        values = values + step.values
        advantages, slack = mdp.advantages(values)
        if attempt == 0:
            continue
        margin = max(16 * ROUNDOFF * np.abs(mdp.reward[step.rows]).max(), 1e-280)
        below, rows = _least_correction(mdp.paying(advantages - slack), margin)
        above = _most_correction(
            mdp.paying(advantages + slack), _room(mdp, values), margin, tolerance
        )
        error = max(below, above) + 2 * ROUNDOFF * float(np.abs(values).max())
        if best is None or error < best.error:
            best = Optimum(values, rows if below < np.inf else step.rows, error)
        if best.error <= tolerance:
            break
    assert best is not None
    return best


def _least_correction(shaped: SparseMDP, margin: float) -> tuple[float, Indices]:
    """Return how far below 0 a policy's values may be, and that policy. Ties go to a quick one."""
    found, _ = shaped.paying(shaped.reward - margin).iterate(1 - ROUNDOFF, margin / 4)
    advantages, slack = shaped.advantages(found.values)
    proved = (advantages - slack)[found.rows].min() > 0
    return max(0.0, -float(found.values.min())) if proved else np.inf, found.rows


def _room(mdp: SparseMDP, values: Floats) -> Floats:
    """Return how far the values can rise. It is finite where only termination pays above 0."""
    ending = mdp.means(np.zeros(mdp.states), 1.0)
    if (mdp.reward[ending == 0] > 0).any():
        return np.full(mdp.states, np.inf)
    ceiling = float((mdp.reward[ending > 0] / ending[ending > 0]).max())
    return ceiling + 2 * mdp.inexactness * abs(ceiling) - values


def _most_correction(shaped: SparseMDP, room: Floats, margin: float, tolerance: float) -> float:
    """Return how far above 0 any policy's values may be.

    Where a prize is certain, a policy can delay for ages at no loss, which defeats a reward a step.
    So the states that have next to no room are taken to use it all, and terminate.
    """
    if (full := room <= tolerance / 4).any():
        rows, states = shaped.available() & ~full[shaped.owners()], np.arange(shaped.states)
        shaped, _ = quotient(shaped, states, rows, states[full], room[full])
    found, _ = shaped.paying(shaped.reward + margin).iterate(1 - ROUNDOFF, margin / 4)
    advantages, slack = shaped.advantages(found.values)
    most = found.values.max() if (advantages + slack).max() <= 0 else np.inf
    return max(0.0, float(min(most, room.max())))
