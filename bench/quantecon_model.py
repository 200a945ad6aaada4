"""One of our models as QuantEcon's."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

import bayes_ucbvi as bu


def mean_rewards(mdp: bu.MDP) -> np.ndarray:
    rows = mdp.outcomes
    return np.add.reduceat(rows.probability * rows.reward, rows.first[:-1])


def discrete_dp(mdp: bu.MDP) -> Any:
    from quantecon.markov import DiscreteDP

    rows, (state, action) = mdp.outcomes, np.indices((mdp.states, mdp.actions)).reshape(2, -1)
    matrix = csr_matrix((rows.probability, rows.next_state, rows.first.astype(np.int32)))
    with warnings.catch_warnings(action="ignore"):  # of a discount of 1
        return DiscreteDP(mean_rewards(mdp), matrix, mdp.discount, state, action)
