"""The best discounted values, by MacQueen's bounds."""

import numpy as np

from bayes_ucbvi.models.infinite_horizon.choices import ROUNDOFF, Choices, Floats, Found


def solve(choices: Choices, discount: float, tolerance: float) -> Found:
    """Rounding in large values can spoil the proof. A second pass then solves for a correction,
    from advantages, whose rounding grows only with the differences between values.
    """
    aim = 0.9 * tolerance * (1 - discount)
    found, offset = choices.discounted(discount, aim)
    first = _summed(found, offset, 0)
    if first.error <= tolerance:
        return first
    advantages, slack = choices.advantages(first.values, discount)
    found, offset = choices.paying(advantages + slack).discounted(discount, aim / 4)
    doubt = 2 * float(slack[found.rows].max()) / (1 - discount)
    second = _summed(found, first.values + offset, doubt)
    return second if second.error < first.error else first


def _summed(found: Found, base: Floats | float, doubt: float) -> Found:
    values = found.values + base
    rounding = 4 * ROUNDOFF * float(np.abs(values).max())
    return Found(values, found.rows, found.error + doubt + rounding)
