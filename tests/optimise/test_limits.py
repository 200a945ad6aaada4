"""Lagrange multipliers and margins, against closed forms."""

import math

import numpy as np
import pytest

from bayes_ucbvi.optimise.limits import meet_limits, sure_violation


@pytest.mark.parametrize(("limit", "best"), [((-math.inf, 0.3), 0.3), ((1.4, math.inf), 1.4)])
def test_the_multiplier_of_a_quadratic_is_found_from_the_side_that_keeps_the_limit(limit, best):
    def plan(prices):  # maximises -(x - 1) ** 2 - price * x
        return 1 - prices["x"] / 2

    found = meet_limits({"x": limit}, plan, lambda x: (-((x - 1) ** 2), {"x": x}), {"x": 0.5})
    assert limit[0] <= found <= limit[1]
    assert found == pytest.approx(best, abs=0.03)


def test_an_excess_counts_only_beyond_its_noise():
    limits, noise = {"x": (-math.inf, 2.0)}, np.array([[-1.0], [1.0], [np.nan]])
    assert sure_violation(limits, 3 + noise) == 0
    assert sure_violation(limits, 5 + noise) == pytest.approx((5 - 1.5 - 2) / 2)
