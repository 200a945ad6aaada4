"""The best total where every policy either ends or loses without bound."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.models.infinite_horizon.choices import (
    LEAKS,
    ROUNDOFF,
    Choices,
    Floats,
    Found,
    Indices,
)
from bayes_ucbvi.models.infinite_horizon.loops import merge

_LEAK = 2.0**-53


def solve(choices: Choices, tolerance: float) -> Found:
    """Values that no backup raises are too high, and those that a policy's backup raises too low.

    Both are found by solving for a correction, with a tiny reward or cost added to each step.
    """
    choices = replace(choices, ends=True)
    values, advantages, best = np.zeros(choices.states), choices.reward, None
    for attempt, leak in enumerate(LEAKS):
        step, _ = choices.paying(advantages).discounted(1 - leak, 0)
        values = values + step.values
        advantages, slack = choices.advantages(values)
        if attempt == 0:
            continue
        margin = max(16 * ROUNDOFF * np.abs(choices.reward[step.rows]).max(), 1e-280)
        below, rows = _least_correction(choices.paying(advantages - slack), margin)
        hopeful = choices.paying(advantages + slack)
        above = _most_correction(hopeful, _room(choices, values), margin, tolerance)
        error = max(below, above) + 2 * ROUNDOFF * float(np.abs(values).max())
        if best is None or error < best.error:
            best = Found(values, rows if below < np.inf else step.rows, error)
        if best.error <= tolerance:
            break
    assert best is not None
    return best


def _least_correction(shaped: Choices, margin: float) -> tuple[float, Indices]:
    """How far below 0 a policy's values may be, and that policy. Of ties it takes a quick one."""
    found, _ = shaped.paying(shaped.reward - margin).discounted(1 - _LEAK, margin / 4)
    advantages, slack = shaped.advantages(found.values)
    proved = (advantages - slack)[found.rows].min() > 0
    return max(0.0, -float(found.values.min())) if proved else np.inf, found.rows


def _room(choices: Choices, values: Floats) -> Floats:
    """How far the values can rise. Where nothing is gained before the end, it has a ceiling."""
    ending = choices.means(np.zeros(choices.states), 1.0)
    if (choices.reward[ending == 0] > 0).any():
        return np.full(choices.states, np.inf)
    ceiling = float((choices.reward[ending > 0] / ending[ending > 0]).max())
    return ceiling + 2 * choices.inexactness * abs(ceiling) - values


def _most_correction(shaped: Choices, room: Floats, margin: float, tolerance: float) -> float:
    """How far above 0 any policy's values may be.

    Where a prize is certain, a policy can dawdle for ages at no loss, which defeats a reward a
    step. So the states that have next to no room are taken to use it all, and end.
    """
    if (full := room <= tolerance / 4).any():
        rows = shaped.filled() & ~full[shaped.owners()]
        states = np.arange(shaped.states)
        shaped = merge(shaped, states, rows, states[full], room[full]).choices
    found, _ = shaped.paying(shaped.reward + margin).discounted(1 - _LEAK, margin / 4)
    advantages, slack = shaped.advantages(found.values)
    most = found.values.max() if (advantages + slack).max() <= 0 else np.inf
    return max(0.0, float(min(most, room.max())))
