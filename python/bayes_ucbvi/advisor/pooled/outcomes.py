"""A pool's outcomes, few enough to lend to every cell."""

import numpy as np

from bayes_ucbvi.advisor.evidence import Weighted
from bayes_ucbvi.advisor.pooled.pool import Pool
from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.variables import Codes

_LOOK_AHEAD = 20  # steps, for a rough worth of each state
_BACKING_OUTCOMES = 8


def lend(
    pool: Pool, state: Codes, action: Codes, weight: Floats, most: int, steps: int
) -> Weighted:
    """For each cell, its state's pool at this weight, in about `most` outcomes."""
    rows, states = pool.data.rows, len(pool.weight)
    outcomes = Weighted(
        rows.state, rows.action, rows.reward, rows.next_state, pool.say, rows.terminated
    )
    own = _merged(outcomes, pool.slot)
    worth = _rough_worth(own, states, min(steps, _LOOK_AHEAD))
    anywhere = outcomes._replace(state=np.zeros(rows.size, np.int64), weight=rows.weight)
    usual = _thinned(_merged(anywhere, pool.destination), worth, _BACKING_OUTCOMES)
    usual = usual._replace(weight=pool.backing * usual.weight / usual.weight.sum())
    backing = _take(usual, np.tile(np.arange(len(usual.state)), states))
    backing = backing._replace(state=np.arange(states).repeat(len(usual.state)))
    pooled = _thinned(Weighted.joined([own, backing]), worth, most)

    sizes = np.bincount(pooled.state, minlength=states)
    count = sizes[state]
    first = (sizes.cumsum() - sizes)[state] - (count.cumsum() - count)
    lent = _take(pooled, first.repeat(count) + np.arange(count.sum()))
    scale = weight / np.bincount(pooled.state, pooled.weight)[state]
    return lent._replace(action=action.repeat(count), weight=lent.weight * scale.repeat(count))


def _take(outcomes: Weighted, chosen: Codes) -> Weighted:
    return Weighted._make(column.take(chosen) for column in outcomes)


def _merged(outcomes: Weighted, group: Codes) -> Weighted:
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    weight = np.bincount(group, outcomes.weight).astype(float)
    reward = np.bincount(group, outcomes.weight * outcomes.reward) / weight
    return _take(outcomes, first)._replace(weight=weight, reward=reward)


def _targets(outcomes: Weighted, worth: Floats) -> Floats:
    return outcomes.reward + worth[outcomes.next_state] * ~outcomes.terminated


def _rough_worth(outcomes: Weighted, states: int, steps: int) -> Floats:
    total, worth = np.bincount(outcomes.state, outcomes.weight, states), np.zeros(states)
    for _ in range(steps):
        sums = np.bincount(outcomes.state, outcomes.weight * _targets(outcomes, worth), states)
        worth = np.where(total > 0, sums / (total + 1e-300), sums.sum() / total.sum())
    return worth


def _thinned(outcomes: Weighted, worth: Floats, most: int) -> Weighted:
    """Outcomes of about the same worth give their weight to the one nearest their mean.

    Half the bins go by chance and half by worth, so that a rare prize or disaster keeps its own.
    Endings have bins apart. The result is in the order of its states.
    """
    target = _targets(outcomes, worth)
    order = np.lexsort((target, outcomes.terminated, outcomes.state))
    outcomes, target = _take(outcomes, order), target[order]
    _, first, kind, sizes = np.unique(
        2 * outcomes.state + outcomes.terminated, True, True, return_counts=True
    )
    chance = outcomes.weight / np.bincount(kind, outcomes.weight)[kind]
    width = (target[first + sizes - 1] - target[first])[kind]
    place = chance.cumsum() - chance / 2 - kind + (target - target[first][kind]) / (width + 1e-300)
    bins = np.floor(place * most / 2)
    new = (
        (sizes <= most)[kind] | (np.diff(bins, prepend=-1) != 0) | (np.diff(kind, prepend=-1) != 0)
    )
    group = new.cumsum() - 1
    weight = np.bincount(group, outcomes.weight).astype(float)
    mean = np.bincount(group, outcomes.weight * target) / weight
    nearest = np.lexsort((np.abs(target - mean[group]), group))[new]
    return _take(outcomes, nearest)._replace(weight=weight)
