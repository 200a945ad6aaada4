"""Two-action tasks where a small reward lies near the start and a large one far from it."""

import math

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.core.objective import Steps, checked_horizon
from bayes_ucbvi.models.layout import require_room
from bayes_ucbvi.models.mdp import MDP

_LEFT, _RIGHT = 0, 1
_ACTIONS = np.array([_LEFT, _RIGHT])


def river_swim(states: int = 6, *, horizon: Steps | None = None) -> MDP:
    """Swimming left always works; swimming right, against the current, mostly does not.

    Left at the first state pays 0.005, and right at the last pays 1. The horizon defaults to
    10/3 of the states, which is 20 for six.
    """
    states = checks.integer("states", states, 2, limits.STATES)
    horizon = checked_horizon(10 * states // 3 if horizon is None else horizon)
    require_room(6 * states)
    chances = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (states, 1, 1))
    chances[0, _RIGHT] = 0, 0.4, 0.6
    chances[-1, _RIGHT] = 0.4, 0.6, 0
    rewards = np.zeros((states, 2))
    rewards[0, _LEFT], rewards[-1, _RIGHT] = 0.005, 1
    return _line(chances, rewards, horizon)


def chain(states: int = 10, *, horizon: Steps | None = None, slip: float = 0.1) -> MDP:
    """A corridor where a move goes the other way with probability `slip`.

    A step spent at the first state pays 0.05, and one at the last pays 1. The horizon defaults
    to twice the states.
    """
    states = checks.integer("states", states, 2, limits.STATES)
    slip = checks.number("slip", slip, 0, 1)
    horizon = checked_horizon(2 * states if horizon is None else horizon)
    require_room(6 * states)
    rewards = np.zeros((states, 2))
    rewards[0], rewards[-1] = 0.05, 1
    chances = np.array([[1 - slip, 0, slip], [slip, 0, 1 - slip]])
    return _line(chances, rewards, horizon)


def strens_chain(states: int = 5, *, horizon: Steps = math.inf, slip: float = 0.2) -> MDP:
    """Strens' chain. Action 0 goes forward, and pays 10 for staying in the last state. Action 1
    goes back to the first, and pays 2. With probability `slip` the other action happens.

    With no horizon it is judged by its average reward.
    """
    states = checks.integer("states", states, 2, limits.STATES)
    slip, horizon = checks.number("slip", slip, 0, 1), checked_horizon(horizon)
    require_room(4 * states)
    state = np.arange(states)[:, None, None]
    forward = _ACTIONS == 0  # what happens, on the last axis
    return MDP.from_outcomes(
        state,
        _ACTIONS[:, None],
        np.where(forward, np.minimum(state + 1, states - 1), 0),
        [[1 - slip, slip], [slip, 1 - slip]],
        np.where(forward, 10.0 * (state == states - 1), 2.0),
        horizon=horizon,
        average=horizon == math.inf,
        action_names=("forward", "back"),
    )


def deep_sea(size: int = 10, *, seed: int = 0) -> MDP:
    """bsuite's DeepSea: sink one row a step, drifting left or right, for `size` steps.

    State `row * size + column` starts at 0. Going right costs `0.01 / size`, and pays 1 in the
    bottom right corner, so the best return is 0.99. `seed` fixes which action is right in each
    state.
    """
    size = checks.integer("size", size, 1, limits.STATES)
    require_room(3 * size**2)  # two outcomes a state, and the arrays below
    state = np.arange(size**2)[:, None]
    row, column = np.divmod(state, size)
    right = np.random.default_rng(checks.seed(seed)).integers(2, size=state.shape) == _ACTIONS
    below = np.minimum(row + 1, size - 1) * size
    return MDP.from_outcomes(
        state,
        _ACTIONS,
        below + np.clip(column + np.where(right, 1, -1), 0, size - 1),
        1.0,
        right * ((state == size**2 - 1) - 0.01 / size),
        terminated=row == size - 1,
        horizon=size,
    )


def _line(chances: np.ndarray, rewards: np.ndarray, horizon: Steps) -> MDP:
    """Return a birth-death chain. The last axis of `chances` is left, stay and right."""
    state = np.arange(len(rewards))[:, None, None]
    next_state = np.clip(state + np.arange(-1, 2), 0, len(rewards) - 1)
    return MDP.from_outcomes(
        state, _ACTIONS[:, None], next_state, chances, rewards[..., None], horizon=horizon
    )
