"""The best total where every policy either ends or loses without bound."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.models.endless.choices import LEAKS, ROUNDOFF, Choices, Floats, Found, Indices
from bayes_ucbvi.models.endless.loops import merge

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
        above = _most_correction(hopeful, margin)
        if not above <= tolerance:
            above = min(above, _most_under_ceiling(choices, hopeful, values, margin, tolerance))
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


def _most_correction(shaped: Choices, margin: float) -> float:
    """How far above 0 any policy's values may be."""
    found, _ = shaped.paying(shaped.reward + margin).discounted(1 - _LEAK, margin / 4)
    advantages, slack = shaped.advantages(found.values)
    return max(0.0, float(found.values.max())) if (advantages + slack).max() <= 0 else np.inf


def _most_under_ceiling(
    choices: Choices, shaped: Choices, values: Floats, margin: float, tolerance: float
) -> float:
    """For a reward paid only at the end, which no value can exceed.

    Where it is certain, a policy can dawdle for ages at no loss, which defeats a reward a step.
    """
    ending, filled = choices.means(np.zeros(choices.states), 1.0), choices.filled()
    if (choices.reward[ending == 0] > 0).any():
        return np.inf
    ceiling = float((choices.reward[ending > 0] / ending[ending > 0]).max())
    room = ceiling + 2 * choices.inexactness * abs(ceiling) - values
    full = np.flatnonzero(room <= tolerance / 4)
    filled[np.isin(choices.owners(), full)] = False
    capped = merge(shaped, np.arange(choices.states), filled, full, room[full]).choices
    return min(float(room.max()), _most_correction(replace(capped, ends=True), margin))
