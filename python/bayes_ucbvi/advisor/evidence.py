"""From a forecast and the rows seen to the weighted outcomes that the engine plans on."""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.forecast import Forecast, Learned
from bayes_ucbvi.advisor.rows import Flags, Floats, Rows, places
from bayes_ucbvi.advisor.structure.model import Outcomes
from bayes_ucbvi.advisor.variables import Codes

_MOST_WEIGHT = 2000.0
_REWARD_DOUBT = 3.0  # a mean reward that is unsure by the gap to the best weighs 1 / this
_OUTCOME_DOUBT = 0.25  # times the inverse of the weight that the model has earned
_EXCEPTION = 150.0  # an untried cell's weight once there has been a step for each cell
_THOROUGH = 3.5  # steps for each cell, past which that weight falls steeply
_LEAST_EXCEPTION = 0.05
# Small doubts add up along a path, and would keep a search at home. So while it still finds new
# states, all that is known counts this many times.
_FOCUS = 20.0
_LATELY = 0.7  # of the rows
_FAILED_TRY = 0.3  # what each try leaves of a search's belief in an outcome that did not come
_ROUGH_WEIGHT = 300.0  # of a source that has earned it all, before any episode
_ROUGH_EPISODES = 10.0  # after which that has halved


class Hopes(NamedTuple):
    """The plausible rewards. Those of an ending take in the others."""

    going_on: tuple[float, float]
    ending: tuple[float, float]


class Basis(NamedTuple):
    """All that evidence is made from, besides the rows."""

    forecast: Forecast
    shares: Floats  # of the rough sources
    hopes: Hopes
    episodes: float


class Weighted(NamedTuple):
    """Outcomes of a table's cells. States are places in the table."""

    state: Codes
    action: Codes
    reward: Floats
    next_state: Codes
    weight: Floats
    terminated: Flags

    @classmethod
    def joined(cls, parts: "list[Weighted]") -> "Weighted":
        if len(parts) == 1:
            return parts[0]
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Evidence(NamedTuple):
    """For each cell: its borrowed total, its own, and the inverse of all that supports it."""

    seen: Weighted
    borrowed: Weighted
    weight: Floats
    visits: Floats
    doubt: Floats


def gather(basis: Basis, rows: Rows, exploring: bool, expected: Floats | float = 0) -> Evidence:
    """To explore, a prediction weighs no more than its support, so that the posterior's quantile
    rises where that is thin. `expected` counts visits that other workers are about to make.
    """
    forecast, shares = basis.forecast, basis.shares
    table, cells, learned = forecast.table, len(forecast.state), forecast.learned
    cell = forecast.cell_of(table.find(rows.state), rows.action)
    rows, cell = rows.take(cell >= 0), cell[cell >= 0]
    state, after = forecast.state[cell], table.nearest(rows.next_state)
    seen = Weighted(state, rows.action, rows.reward, after, rows.weight, rows.terminated)
    visits = np.bincount(cell, rows.weight, cells).astype(float)

    sayings: list[tuple[Outcomes, Floats]] = []
    support = earned = np.zeros(cells)
    focused = exploring and learned is not None and learned.blind and _finds_new_states(rows)
    if learned is not None:
        support = _support(learned, visits + expected, basis.hopes.going_on[1], exploring, focused)
        earned = np.minimum(learned.trust.weight, _MOST_WEIGHT)
        say = (1 - shares.sum()) * support / (support + 5) if len(shares) else np.ones(cells)
        shifted = learned.outcomes.reward + learned.trust.shift
        sayings.append((learned.outcomes._replace(reward=shifted), say))
    for (outcomes, confidence), share in zip(forecast.rough, shares, strict=True):
        sayings.append((outcomes, share * confidence))
        # A source may be wrong just where it sends nobody, so its word fades.
        lent = (
            share * confidence * (1 + _ROUGH_WEIGHT / (1 + (basis.episodes / _ROUGH_EPISODES) ** 4))
        )
        support, earned = support + lent, earned + lent
    weight = support if exploring else earned
    total_say = sum((say for _, say in sayings), np.full(cells, 1e-300))

    parts, refuted = [], np.zeros(cells)
    refutes = learned is not None and (learned.exact or bool(learned.searches))
    for outcomes, say in sayings:
        of = outcomes.cell
        chance = outcomes.chance * (weight * say / total_say).take(of)
        if learned is not None and refutes:
            size, next_state = np.int64(len(table.states)), outcomes.next_state
            if learned.exact or focused:
                missed = places(np.unique(cell * size + after), of * size + next_state) < 0
            else:
                missed = (np.bincount(np.append(state, after), minlength=size) == 0)[next_state]
            lost = (
                chance * missed * (1 - (0.0 if learned.exact else _FAILED_TRY) ** visits).take(of)
            )
            chance, refuted = chance - lost, refuted + np.bincount(of, lost, cells)
        where = forecast.state.take(of), forecast.action.take(of)
        reward = outcomes.reward.take(of)
        parts.append(Weighted(*where, reward, outcomes.next_state, chance, outcomes.terminated))
    if refutes:
        again = refuted[cell] / visits[cell] + (_FOCUS - 1) * focused
        parts.append(seen._replace(weight=again * seen.weight))
    return Evidence(seen, Weighted.joined(parts), weight, visits, 1 / (support + visits + 0.25))


def _support(
    learned: Learned, visits: Floats, best_reward: float, exploring: bool, focused: bool
) -> Floats:
    trust, reward = learned.trust, learned.outcomes.reward
    gap = max(best_reward - reward.mean(), float(reward.std()), 1e-300)
    doubt = np.maximum(_REWARD_DOUBT * trust.deviation / gap, 1 / _MOST_WEIGHT)
    earned = trust.weight * (1 + (1 / _OUTCOME_DOUBT - 1) * trust.weight / (trust.weight + 3))
    support: Floats = np.minimum(1 / doubt, earned)
    for grouping in learned.groupings:
        np.minimum(support, grouping.support(visits), out=support)
    if exploring:
        # Any untried cell may be an exception, which is worth more of a look as the data grows.
        each = max(visits.sum(), 1) / len(visits)
        exception = max(_EXCEPTION / each**2 / (1 + (each / _THOROUGH) ** 8), _LEAST_EXCEPTION)
        support = np.where(visits > 0, support, np.minimum(support, exception))
    support *= _FOCUS if focused else 1
    for grouping in learned.searches:
        np.minimum(support, grouping.support(visits), out=support)
    return support


def _finds_new_states(rows: Rows) -> bool:
    firsts = np.unique(rows.next_state, return_index=True)[1]
    return bool(firsts.max(initial=0) >= _LATELY * rows.size)
