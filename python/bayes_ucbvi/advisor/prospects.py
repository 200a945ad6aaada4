"""How good each action might plausibly be, which says what a person should try next."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.rows import Floats, Rows

_ERRORS = 2.5  # standard errors
_BORROWED = 3  # visits' worth of the usual variance, that each cell's own is mixed with


def prospects(flat: Flat, rows: Rows) -> Floats:
    """`(L, S, A)`: an action's estimated value and some standard errors, or infinity if untried.

    A learner's optimism is for many cheap trials, and keeps up actions whose rows show a sure loss.
    """
    from scipy.sparse import csr_array

    agent, shape = flat.agent, (flat.agent.states, flat.agent.actions)
    q = agent._mean_q_values().reshape(-1, *shape)
    state, after = flat.states.searchsorted([rows.state, rows.next_state])
    cell = state * agent.actions + rows.action
    visits = np.bincount(cell, minlength=q[0].size)
    share = 1 / visits[cell]
    gaps = rows.reward - np.bincount(cell, share * rows.reward)[cell]
    moves = csr_array((share * ~rows.terminated, (cell, after)), (len(visits), agent.states))

    values: NDArray[Any] = q.max(2)
    if not agent.task.objective.infinite:
        values = np.vstack([values[1:], np.zeros(agent.states)])
    # A state with no rows has the lowest value there is, which says nothing of the spread.
    known = np.bincount(state, minlength=agent.states) > 0
    values = np.where(known, values, values[:, known].mean(1, keepdims=True)).T
    values = values * agent.task.objective.discount
    variance = (moves @ (values * values) - (moves @ values) ** 2).clip(0).T
    variance += np.bincount(cell, share * gaps * gaps, len(visits))
    usual = (variance * visits).sum(1, keepdims=True) / max(rows.size - np.count_nonzero(visits), 1)
    variance = (visits * variance + _BORROWED * usual) / (visits - 1 + _BORROWED)
    errors = np.sqrt(variance / np.maximum(visits, 1)).reshape(q.shape)
    hopes = np.where(visits.reshape(shape) > 0, q + _ERRORS * errors, np.inf)
    return np.where(agent.task.mask, hopes, -np.inf)[:, : len(flat.states)]
