"""The exact Dirichlet tail between the two bounds that the regret theorem rests on."""

import numpy as np

from bayes_ucbvi.stats.dirichlet import DirichletSum
from bayes_ucbvi.study import Summary

# A law that meets the lower bound's conditions at every size: whole counts, over 900 of them on
# the greatest value and at most half of them, and every other value below half the greatest.
COUNTS = (1000, 1000, 1500, 500)
VALUES = (2.0, 0.0, 0.5, 0.9)
THRESHOLD = 0.83  # the mean is 0.8
MULTIPLES = (1, 2, 4, 8, 16, 32, 64)


def tails() -> Summary:
    """The exact chance that the mean passes THRESHOLD, and its two bounds, as the counts grow."""
    rows = Summary()
    for multiple in MULTIPLES:
        law = DirichletSum(np.multiply(COUNTS, multiple), VALUES)
        lower, upper = law.crossing_bounds(THRESHOLD)
        chances = {"lower": lower, "exact": law.sf(THRESHOLD), "upper": upper}
        rows.append({"count": sum(COUNTS) * multiple} | {k: float(p) for k, p in chances.items()})
    return rows
