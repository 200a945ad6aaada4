"""A model for tests to share."""

import numpy as np

import bayes_ucbvi as bu


def awkward_model():
    """It has steps that differ, a random start, a terminal state and missing actions."""
    rng = np.random.default_rng(0)
    return bu.MDP(
        rng.dirichlet(np.ones(4), (3, 4, 2)),
        rng.normal(size=(3, 4, 2, 4)),
        initial_state=[0.2, 0.5, 0.3, 0],
        terminal=[3],
        available=[[1, 1], [0, 1], [1, 0], [1, 1]],
    )
