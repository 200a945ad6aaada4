"""The best long-run reward a step, which may differ between states."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.models.infinite_horizon import ending, gains, loops
from bayes_ucbvi.models.infinite_horizon.choices import LEAKS, Choices, Floats, Found, Indices


def solve(choices: Choices, tolerance: float) -> tuple[Found, Floats]:
    """Each state's gain and row, and the relative values. Nothing is paid after the end."""
    found = loops.find(choices, choices.filled())
    if not choices.ends and np.ptp(found.group[found.states]) == 0:
        one = gains.of_groups(choices, np.zeros(choices.states, np.int64), tolerance / 2)
        if one.error <= tolerance / 2 or found.states.all():
            return Found((one.low + one.high) / 2, one.rows, one.error), one.values

    best, error = _gains(choices, found, tolerance)
    change = gain_changes(choices, best, error)
    keeping = np.flatnonzero(change >= np.minimum(choices.best(change), 0)[choices.owners()])
    net = choices.paying(choices.reward - best[choices.owners()]).only(keeping)
    values, rows = _relative_values(net, max(tolerance / 4, 2 * error))
    if len(choices.reward) > choices.states:  # rounding may have hidden a loss, so check the policy
        chain = choices.only(keeping[rows])
        earned, off = _gains(chain, loops.find(chain, chain.filled()), tolerance)
        error = max(error, float((best - earned).max()) + off)
    return Found(best, keeping[rows], error), values


def gain_changes(choices: Choices, gain: Floats, error: float) -> Floats:
    """What each row adds to its state's gain, or 0 where the gains' error could explain that."""
    change, slack = choices.paying(np.zeros(len(choices.reward))).advantages(gain)
    own = np.repeat(gain, np.diff(choices.first[choices.first_row]))
    moving = choices.sums(choices.probability * (np.append(gain, 0)[choices.successor] != own))
    return np.where(np.abs(change) <= 2 * error * moving + slack, 0.0, change)


def _gains(choices: Choices, found: loops.Loops, tolerance: float) -> tuple[Floats, float]:
    """Every policy ends or settles in a loop, so this is a total that pays that loop's gain."""
    if not found.states.any():
        return np.zeros(choices.states), 0.0
    inside = gains.of_loops(choices, found, 0)
    stops, places = np.unique(found.group[found.states], return_index=True)
    unpaid = choices.paying(np.zeros(len(choices.reward)))
    pay = (inside.low + inside.high)[places] / 2
    merged = loops.merge(unpaid, found.group, choices.filled() & ~found.rows, stops, pay)
    best = ending.solve(merged.choices, tolerance / 4)
    return best.values[found.group], best.error + inside.error


def _relative_values(net: Choices, aim: float) -> tuple[Floats, Indices]:
    """With the gains taken out of the rewards, they are the values as the discount nears 1."""
    net = replace(net, ends=True)
    values, advantages = np.zeros(net.states), net.reward
    for attempt, leak in enumerate(LEAKS):
        step, _ = net.paying(advantages).discounted(1 - leak, aim / 4)
        values = values + step.values
        advantages, slack = net.advantages(values)
        if attempt > 0 and np.abs(advantages[step.rows]).max() <= aim + 2 * slack.max():
            break
    return values, step.rows
