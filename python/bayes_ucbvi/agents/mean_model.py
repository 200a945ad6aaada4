"""The optimal infinite-horizon policy of the posterior-mean model, by the exact solver.

A policy keeps to the state-action pairs that have counts. All the states that have none are merged
into one, which pays the lowest reward and leads back to the others in proportion to their counts.
So a single visit to a new state does not ruin every policy that might reach it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.columns import PseudoCounts
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import limits
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.models.infinite_horizon import SparseMDP

_TOLERANCE = 1e-9  # of the largest reward
_LONG_RUN = 1e6  # steps, over which a difference in gain, or an unbounded total, is counted


class Plan(NamedTuple):
    """Action values and their greedy actions. With an infinite horizon, H is 1.

    Attributes:
        q: `(H, S, A)`, which is `-inf` where an action is not allowed. For an average reward it
            holds relative values.
        policy: `(H, S)` actions.
    """

    q: Floats
    policy: NDArray[np.int32]


def solve(task: Task, counts: PseudoCounts, allowed: Flags, threads: int) -> Plan:
    """Return the optimal plan, whose policy takes each state's single greatest Q.

    `counts` holds arrays of one dimension, with positive weights.
    """
    states, actions = shape = task.states, task.actions
    limits.require_memory("a plan on the means", 60 * allowed.size + 200 * len(counts.weight))
    pair = counts.state * actions + counts.action
    order = np.argsort(pair, kind="stable")
    pair, weight = pair[order], counts.weight[order]
    next_state = np.where(counts.terminated, states, counts.next_state)[order]
    totals = np.bincount(pair, weight, states * actions)
    probability = weight / totals[pair]

    def means(by_outcome: Floats) -> Floats:
        sums = np.bincount(pair, probability * by_outcome, len(totals))
        return np.asarray(sums, np.float64).reshape(shape)

    rewards = means(counts.reward[order]) if task.known_rewards is None else task.known_rewards[0]
    tried = totals.reshape(shape) > 0
    usable = tried & allowed
    known = usable.any(1)

    # The known states keep their order. Then come the merged unknown state, and termination.
    unknown = int(known.sum())
    number = np.append(np.where(known, known.cumsum() - 1, unknown), unknown + 1)
    kept = usable.ravel()[pair]
    back = np.bincount(number[pair[kept] // actions], weight[kept]) if unknown else np.ones(1)
    lengths = np.append(np.bincount(pair, minlength=usable.size)[usable.ravel()], len(back))
    successor = np.concatenate([number[next_state[kept]], np.arange(len(back))])
    model = SparseMDP(
        states=unknown + 1,
        ends=bool((successor > unknown).any()),
        first_row=np.concatenate([[0], usable.sum(1)[known], [1]]).cumsum(),
        first=np.append(0, lengths.cumsum()),
        probability=np.concatenate([probability[kept], back / back.sum()]),
        successor=successor.astype(np.int32),
        reward=np.append(rewards[usable], task.reward_range[0]),
        inexactness=float(lengths.max() * np.finfo(float).eps),
        threads=threads,
    )
    values, rows, discount = _optimum(task, model)
    policy = allowed.argmax(1).astype(np.int32)
    policy[known] = np.flatnonzero(usable)[rows[:-1]] % actions

    after = discount * np.append(values, 0)[number]
    worst = task.reward_range[0] + after[: states + (task.terminating is not None)].min()
    q = np.where(tried, rewards + means(after[next_state]), worst)
    best = q[np.arange(states), policy]
    q = np.minimum(q, np.nextafter(best, -np.inf)[:, None])
    q[np.arange(states), policy] = best
    return Plan(np.where(allowed, q, -np.inf)[None], policy[None])


def _optimum(task: Task, model: SparseMDP) -> tuple[Floats, Indices, float]:
    """Return each state's optimal value and row, and the discount that the values are for."""
    tolerance = _TOLERANCE * (float(np.abs(model.reward).max()) or 1)
    discount = task.discount
    if discount == 1:
        values, rows, error, gains, *_, cycle = model.solve(1, task.average, tolerance)
        if gains is not None:
            if np.ptp(gains) > 2 * error:
                values = values + _LONG_RUN * (gains - gains.max())
            return values - values.max(), rows, 1.0
        # The counts so far may hold a cycle that pays for ever.
        if cycle is None and np.isfinite(values).all():
            return values, rows, 1.0
        discount = 1 - 1 / _LONG_RUN
    found, offset = model.iterate(discount, tolerance)
    return found.values + offset, found.rows, discount
