"""Mixture weights by expectation-maximisation, which is how rival predictions are combined."""

import numpy as np

from bayes_ucbvi.core.arrays import Floats

_ROUNDS = 30


def mixture_shares(log_likelihood: Floats, prior: Floats, weight: Floats | float = 1.0) -> Floats:
    """Return the shares of the columns of `(rows, rivals)` that make the rows likeliest.

    Each rival is credited with `prior` rows beforehand.
    """
    likelihood = np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    shares: Floats = prior / prior.sum()
    for _ in range(_ROUNDS):
        counts = prior + shares * (weight / (likelihood @ shares) @ likelihood)
        shares = counts / counts.sum()
    return shares


def responsibilities(log_likelihood: Floats, shares: Floats) -> Floats:
    """Return each row's posterior over the rivals."""
    joint = shares * np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    return np.asarray(joint / joint.sum(1, keepdims=True))
