"""Slow and obvious tails of a Dirichlet-weighted mean, which share no method with the engine."""

import numpy as np
from scipy import special, stats


def race_logsf(counts, values, x):
    """For whole counts: Y > x when the exponentials above x outlast those below it.

    Being memoryless, they race in pairs. Every term is positive, so no digits cancel.
    """
    offsets = np.repeat(np.asarray(values, float) - x, np.asarray(counts, int))
    above, below = np.log(offsets[offsets > 0]), np.log(-offsets[offsets < 0])
    # wins[j]: the log chance that the first i above outlast the first j below.
    wins = np.full(len(below) + 1, -np.inf)
    for high in above:
        wins[0] = 0
        outlasts, fails = special.log_expit(high - below), special.log_expit(below - high)
        for j in range(len(below)):
            wins[j + 1] = np.logaddexp(outlasts[j] + wins[j], fails[j] + wins[j + 1])
    return wins[-1]


def mixture_sf(alpha, values, x, terms=600):
    """For any alpha: a sum of Gammas is a mixture of Gammas of its least scale (Moschopoulos).

    The offsets on each side of x must be within a factor of about 3.
    """
    alpha, offsets = np.asarray(alpha, float), np.asarray(values, float) - x

    def mixture(side):
        scales, extra = np.abs(offsets[side]), np.arange(terms)
        shares = np.eye(1, terms)[0]
        for shape, scale in zip(alpha[side], scales, strict=True):
            shares = np.convolve(shares, stats.nbinom.pmf(extra, shape, scales.min() / scale))
        kept = shares[:terms] > 0
        return shares[:terms][kept], alpha[side].sum() + extra[kept], scales.min()

    (p, a, up), (q, b, down) = mixture(offsets > 0), mixture(offsets < 0)
    return p @ special.betainc(b, a[:, None], up / (up + down)) @ q
