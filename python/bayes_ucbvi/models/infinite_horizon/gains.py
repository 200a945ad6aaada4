"""The best reward a step inside sets of states that cannot be left, by Odoni's bounds."""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.models.infinite_horizon.choices import LEAKS, ROUNDOFF, Choices, Floats, Indices
from bayes_ucbvi.models.infinite_horizon.loops import Loops, merge


class Gains(NamedTuple):
    """Bounds on each state's best gain, its relative value, and a row that earns at least `low`."""

    low: Floats
    high: Floats
    values: Floats
    rows: Indices

    @property
    def error(self) -> float:
        """How far the middle of the bounds may be from the gain."""
        rounding = 4 * ROUNDOFF * (np.abs(self.low) + np.abs(self.high))
        return float((self.high - self.low + rounding).max()) / 2


def of_groups(choices: Choices, group: Indices, aim: float) -> Gains:
    """No row leaves its group. The bounds meet where a group's states all have one best gain."""
    order = group.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    group = group[order[starts]].searchsorted(group)
    values, shaped, best = np.zeros(choices.states), choices.reward, None
    for leak in LEAKS:
        step, _ = choices.paying(shaped).discounted(1 - leak, aim / 4)
        values = values + (step.values - step.values[order[starts]][group])
        advantages, slack = choices.advantages(values)
        low = np.minimum.reduceat((advantages - slack)[step.rows[order]], starts)[group]
        high = np.maximum.reduceat(choices.best(advantages + slack)[order], starts)[group]
        found = Gains(low, high, values, step.rows)
        if best is None or found.error < best.error:
            best = found
        if best.error <= max(aim, 4 * slack[step.rows].max()):
            break
        shaped = advantages - np.repeat((low + high) / 2, np.diff(choices.first_row))
    assert best is not None
    return best


def of_loops(choices: Choices, loops: Loops, aim: float) -> Gains:
    """For each state in a loop, when no policy may leave it."""
    place = np.where(loops.states, loops.states.cumsum() - 1, -1)
    inside = merge(choices, place, loops.rows, np.empty(0, np.int64), np.empty(0))
    found = of_groups(inside.choices, loops.group[loops.states], aim)
    return found._replace(rows=inside.origin[found.rows])
