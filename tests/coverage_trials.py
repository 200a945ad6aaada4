"""How often `value_interval` holds the true value, over small random models."""

import numpy as np

import bayes_ucbvi as bu


def trial(seed, visits, draws=400):
    """Whether the 90% interval covers a random policy's value, and its share of the range."""
    rng = np.random.default_rng(seed)
    states, actions, horizon = rng.integers([2, 2, 2], [7, 4, 9])
    transitions = rng.dirichlet(np.full(states, rng.choice([0.3, 1])), (states, actions))
    rewards = rng.random((states, actions))
    policy = rng.integers(actions, size=(horizon, states))
    value = bu.evaluate(bu.MDP(transitions, rewards, horizon, layout="state-first"), policy).value

    agent = bu.Agent(bu.BayesUCBVI(), states, actions, horizon, seed=seed)
    for cell in np.ndindex(states, actions):
        paid = rng.random(visits) < rewards[cell] if seed % 2 else rewards[cell]
        agent.observe(1, *cell, paid, rng.choice(states, visits, p=transitions[cell]))
    low, high = agent.value_interval(policy, initial_state=0, draws=draws)
    return low <= value <= high, (high - low) / horizon
