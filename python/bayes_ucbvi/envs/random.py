"""Random models of any size."""

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.core.objective import Steps, checked_horizon
from bayes_ucbvi.models.layout import require_room
from bayes_ucbvi.models.mdp import MDP


def garnet(
    states: int = 50,
    actions: int = 4,
    outcomes: int | None = None,
    *,
    horizon: Steps = 20,
    seed: int = 0,
) -> MDP:
    """A Garnet model: each state-action pair leads to `outcomes` random states, by default 4.

    A pair's probabilities are uniform on the simplex, and its one reward is uniform on [0, 1).
    """
    states = checks.integer("states", states, 1, limits.STATES)
    actions = checks.integer("actions", actions, 1, limits.ACTIONS)
    outcomes = checks.integer(
        "outcomes", min(4, states) if outcomes is None else outcomes, 1, states
    )
    horizon = checked_horizon(horizon)
    require_room(states * actions * outcomes)
    rng = np.random.default_rng(checks.seed(seed))
    return MDP.from_outcomes(
        np.arange(states)[:, None, None],
        np.arange(actions)[:, None],
        _subsets(rng, states * actions, outcomes, states).reshape(states, actions, outcomes),
        rng.dirichlet(np.ones(outcomes), (states, actions)),
        rng.random((states, actions, 1)),
        horizon=horizon,
    )


def _subsets(rng: np.random.Generator, count: int, size: int, states: int) -> NDArray[np.int32]:
    """Return `count` uniform subsets of the states, each sorted."""
    if 4 * size > states:  # too crowded for redrawing to end soon
        everything = np.tile(np.arange(states, dtype=np.int32), (count, 1))
        return np.sort(rng.permuted(everything, axis=1)[:, :size])
    chosen = rng.integers(states, size=(count, size), dtype=np.int32)
    pending = np.arange(count)
    while len(pending):
        rows = np.sort(chosen[pending])
        repeats = rows[:, 1:] == rows[:, :-1]
        rows[:, 1:][repeats] = rng.integers(states, size=int(repeats.sum()))
        chosen[pending] = rows
        pending = pending[repeats.any(1)]
    return chosen
