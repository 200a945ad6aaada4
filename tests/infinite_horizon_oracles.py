"""Slow and obvious answers for models with no horizon, from SciPy and from trying every policy."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import bayes_ucbvi as bu

EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def dense(mdp):
    """The chances of going on to each state, (S, A, S), and the mean rewards, (S, A)."""
    outcomes, cells = mdp.outcomes, mdp.outcomes.pairs()
    chances = np.zeros((mdp.states * mdp.actions, mdp.states))
    np.add.at(chances, (cells, outcomes.next_state), outcomes.probability * ~outcomes.terminated)
    rewards = np.bincount(cells, outcomes.probability * outcomes.reward, len(chances))
    return chances.reshape(mdp.states, mdp.actions, -1), rewards.reshape(mdp.states, -1)


def _pairs(mdp):
    chances, rewards = dense(mdp)
    own = np.eye(mdp.states)[np.nonzero(mdp.available)[0]]
    return own, chances[mdp.available], rewards[mdp.available]


def program_values(mdp, least=None):
    """The least values that no backup raises."""
    own, chances, rewards = _pairs(mdp)
    rows = mdp.discount * chances - own
    return linprog(np.ones(mdp.states), rows, -rewards, bounds=(least, None), options=EXACT).x


def program_gains(mdp):
    """The multichain program: the least gains g with g >= P g and g + h >= r + P h."""
    own, chances, rewards = _pairs(mdp)
    rows = np.block([[chances - own, 0 * own], [-own, chances - own]])
    cost = np.repeat([1.0, 0.0], mdp.states)
    found = linprog(
        cost, rows, np.append(0 * rewards, -rewards), bounds=(None, None), options=EXACT
    )
    return found.x[: mdp.states]


def chain(mdp, policy):
    chances, rewards = dense(mdp)
    shares = np.eye(mdp.actions)[policy] if np.ndim(policy) == 1 else policy
    return np.einsum("sa,sat->st", shares, chances), (shares * rewards).sum(1)


def gains_and_bias(mdp, policy):
    """A policy's, from the first three terms of its values' series about a discount of 1."""
    chances, rewards = chain(mdp, policy)
    one, none = np.eye(mdp.states), 0 * chances
    step = one - chances
    rows = np.block([[step, none, none], [one, step, none], [none, one, step]])
    terms = np.linalg.lstsq(rows, np.r_[0 * rewards, rewards, 0 * rewards], rcond=1e-13)[0]
    return terms.reshape(3, -1)[:2]


def policies(mdp):
    return map(np.array, itertools.product(*map(np.flatnonzero, mdp.available)))


def tangle(seed, rewards, states=6, actions=3, ending=0.15, **objective):
    """A model so sparse that it has traps, cycles and several closed classes."""
    rng = np.random.default_rng(seed)
    listed = rng.random((states, actions)) < 0.6
    listed[np.arange(states), rng.integers(actions, size=states)] = True
    state, action = (index[:, None] for index in np.nonzero(listed))
    shape = len(state), 2
    first = rng.choice([1, 1, 0.5, 0.875], state.shape)
    return bu.MDP.from_outcomes(
        state,
        action,
        np.clip(state + rng.integers(-1, 3, shape), 0, None) % states,
        np.hstack([first, 1 - first]),
        rng.choice(rewards, state.shape),
        terminated=rng.random(shape) < ending,
        initial_state=0,
        actions=actions,
        states=states,
        horizon=np.inf,
        **objective,
    )


def sparse_chain(mdp, policy):
    """A deterministic policy's transition matrix and mean rewards."""
    outcomes, rows = mdp.outcomes, np.arange(mdp.states) * mdp.actions + policy
    chances = sparse.csr_array(
        (outcomes.probability, outcomes.next_state, outcomes.first),
        (len(outcomes.first) - 1, mdp.states),
    )
    rewards = np.bincount(outcomes.pairs(), outcomes.probability * outcomes.reward)
    return chances[rows], rewards[rows]
