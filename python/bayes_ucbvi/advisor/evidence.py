"""From a forecast and the rows seen to the weighted outcomes that the engine plans on."""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.forecast import Forecast, Learned
from bayes_ucbvi.advisor.rows import Flags, Floats, Rows
from bayes_ucbvi.advisor.variables import Codes

_MOST_WEIGHT = 2000.0
_REWARD_DOUBT = 3.0  # a mean reward that is unsure by the gap to the best weighs 1 / this
_OUTCOME_DOUBT = 0.25  # times the inverse of the weight that the model has earned
_EXCEPTION = 150.0  # an untried cell's weight once there has been a step for each cell
_LEAST_EXCEPTION = 0.5
_ROUGH_WEIGHT = 300.0  # of a source that has earned it all, before any episode
_ROUGH_EPISODES = 10.0  # after which that has halved


class Weighted(NamedTuple):
    """Outcomes of a table's cells. States are places in the table."""

    state: Codes
    action: Codes
    reward: Floats
    next_state: Codes
    weight: Floats
    terminated: Flags


class Evidence(NamedTuple):
    """`weight` is each cell's borrowed total, and `visits` its own."""

    seen: Weighted
    borrowed: Weighted
    weight: Floats
    visits: Floats


def gather(
    forecast: Forecast,
    rows: Rows,
    shares: Floats,
    best_reward: float,
    episodes: float,
    exploring: bool,
    expected: Floats | float = 0,
) -> tuple[Evidence, Floats]:
    """The evidence, and how thinly each cell is supported, as the inverse of a weight.

    To explore, a prediction weighs no more than its support, so that the posterior's quantile
    rises where that is thin. `expected` counts visits that other workers are about to make.
    """
    table, cells = forecast.table, len(forecast.state)
    cell = forecast.cell_of(table.find(rows.state), rows.action)
    rows, cell = rows.take(cell >= 0), cell[cell >= 0]
    after = table.find(rows.next_state)
    seen = Weighted(
        forecast.state[cell], rows.action, rows.reward, after, rows.weight, rows.terminated
    )
    visits = np.bincount(cell, rows.weight, cells).astype(float)

    parts = []
    support = earned = np.zeros(cells)
    if (learned := forecast.learned) is not None:
        support = _support(learned, visits + expected, best_reward, exploring)
        earned = np.minimum(learned.trust.weight, _MOST_WEIGHT)
        say = (1 - shares.sum()) * support / (support + 5) if len(shares) else np.ones(cells)
        shifted = learned.outcomes.reward + learned.trust.shift
        parts.append((learned.outcomes._replace(reward=shifted), say))
    for (outcomes, confidence), share in zip(forecast.rough, shares, strict=True):
        parts.append((outcomes, share * confidence))
        # A source may be wrong just where it sends nobody, so its word fades.
        fading = 1 + _ROUGH_WEIGHT / (1 + (episodes / _ROUGH_EPISODES) ** 4)
        support, earned = (
            support + share * confidence * fading,
            earned + share * confidence * fading,
        )
    weight = support if exploring else earned
    total_say = sum((say for _, say in parts), np.full(cells, 1e-300))

    columns = []
    for outcomes, say in parts:
        of = outcomes.cell
        chance = outcomes.chance * (weight * say / total_say).take(of)
        place, action = forecast.state.take(of), forecast.action.take(of)
        reward = outcomes.reward.take(of)
        columns.append((place, action, reward, outcomes.next_state, chance, outcomes.terminated))
    if len(columns) == 1:
        borrowed = Weighted._make(columns[0])
    else:
        nothing = [column[:0] for column in seen]
        borrowed = Weighted._make(map(np.concatenate, zip(nothing, *columns, strict=True)))
    return Evidence(seen, borrowed, weight, visits), 1 / (support + visits + 0.25)


def _support(learned: Learned, visits: Floats, best_reward: float, exploring: bool) -> Floats:
    trust, reward = learned.trust, learned.outcomes.reward
    gap = max(best_reward - reward.mean(), 1e-300)
    doubt = np.maximum(_REWARD_DOUBT * trust.deviation / gap, 1 / _MOST_WEIGHT)
    earned = trust.weight * (1 + (1 / _OUTCOME_DOUBT - 1) * trust.weight / (trust.weight + 3))
    support = np.minimum(1 / doubt, earned)
    for grouping in learned.groupings:
        np.minimum(support, grouping.support(visits), out=support)
    if exploring:
        # Any untried cell may be an exception, which is worth more of a look as the data grows.
        exception = max(_EXCEPTION * (len(visits) / max(visits.sum(), 1)) ** 2, _LEAST_EXCEPTION)
        support = np.where(visits > 0, support, np.minimum(support, exception))
    return support
