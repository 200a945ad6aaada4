"""The optimal gain, or reward a step, inside sets of states that cannot be left."""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.models.infinite_horizon import end_components
from bayes_ucbvi.models.infinite_horizon.end_components import EndComponents, quotient
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import ROUNDOFF, VANISHING_RATES, SparseMDP

_CLOSE = 2.0**-32  # of the largest reward: bounds that are further apart get a second method
_DEPTHS = 2.0**30, 2.0**20, 2.0**10  # in rewards, below the best relative value


class GainBounds(NamedTuple):
    """Bounds on each state's optimal gain, its relative value, and a row that earns `low`."""

    low: Floats
    high: Floats
    values: Floats
    rows: Indices

    @property
    def error(self) -> float:
        """How far the middle of the bounds may be from the gain."""
        rounding = 4 * ROUNDOFF * (np.abs(self.low) + np.abs(self.high))
        return float((self.high - self.low + rounding).max()) / 2


def of_groups(mdp: SparseMDP, group: Indices, aim: float) -> GainBounds:
    """Bound the gains, where no row leaves its group and each group has one end component."""
    found = _odoni_bounds(mdp, group, aim)
    size = float(np.abs(mdp.reward[found.rows]).max())
    if found.error <= (aim or _CLOSE * size):
        return found
    for depth in _DEPTHS:
        found = _with_best_component(mdp, group, found, depth * size)
    # Under optimal stopping no value falls below 0, so the values keep their digits. Any values
    # give an upper bound, and these give a tight one if `low` is the optimal gain.
    states, excess = np.arange(mdp.states), found.low + max(aim, _CLOSE * size) / 2
    stopping, _ = quotient(
        mdp.paying(mdp.reward - excess[mdp.owners()]), states, mdp.available(), states
    )
    advantages, slack = mdp.advantages(stopping.iterate(1 - 2.0**-50, aim / 4)[0].values)
    return found._replace(
        high=np.minimum(found.high, _greatest(mdp.best(advantages + slack), group))
    )


def of_components(mdp: SparseMDP, components: EndComponents, quick: bool = False) -> GainBounds:
    """Bound the gains of the states in end components, where no policy may leave those."""
    place = np.where(components.states, components.states.cumsum() - 1, -1)
    inside, origin = quotient(mdp, place, components.rows)
    found = (_odoni_bounds if quick else of_groups)(inside, components.group[components.states], 0)
    return found._replace(rows=origin[found.rows])


def _odoni_bounds(mdp: SparseMDP, group: Indices, aim: float) -> GainBounds:
    """The gain lies between the least and the greatest Bellman residual (Odoni, 1969)."""
    _, firsts, group = np.unique(group, return_index=True, return_inverse=True)
    values, shaped, best = np.zeros(mdp.states), mdp.reward, None
    for rate in VANISHING_RATES:
        step, _ = mdp.paying(shaped).iterate(1 - rate, aim / 4)
        values = values + (step.values - step.values[firsts][group])
        advantages, slack = mdp.advantages(values)
        low = -_greatest((slack - advantages)[step.rows], group)
        high = _greatest(mdp.best(advantages + slack), group)
        found = GainBounds(low, high, values, step.rows)
        if best is None or found.error < best.error:
            best = found
        if best.error <= max(aim, 4 * slack[step.rows].max()):
            break
        shaped = advantages - np.repeat((low + high) / 2, np.diff(mdp.first_row))
    assert best is not None
    return best


def _with_best_component(
    mdp: SparseMDP, group: Indices, found: GainBounds, depth: float
) -> GainBounds:
    """Raise the lower bounds by heading for the best end component among the most valuable states.

    Against a drift, reaching it may take 1e20 steps, and relative values of that size hide the
    gain in their rounding. But that it is reached at all follows from the graph alone.
    """
    valuable = found.values >= _greatest(found.values, group) - depth
    components = end_components.find(mdp, mdp.available() & valuable[mdp.owners()])
    if not components.states.any():
        return found
    inside = of_components(mdp, components, quick=True)
    own, rows = np.full(mdp.states, -np.inf), np.full(mdp.states, -1)
    own[components.states], rows[components.states] = inside.low, inside.rows
    low = _greatest(own, group)
    rows = np.where(low > found.low, np.where(own == low, rows, -1), found.rows)
    _core.route_rows(mdp, np.bincount(found.rows, minlength=len(mdp.reward)) > 0, rows)
    _core.route_rows(mdp, mdp.available(), rows)
    return found._replace(low=np.maximum(low, found.low), rows=rows)


def _greatest(values: Floats, group: Indices) -> Floats:
    """Return, for each state, the greatest value in its group."""
    greatest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(greatest, group, values)
    return greatest[group]
