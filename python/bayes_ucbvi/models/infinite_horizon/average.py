"""The optimal long-run average reward of a multichain MDP, which may differ between states."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.models.infinite_horizon import end_components, gains, shortest_path
from bayes_ucbvi.models.infinite_horizon.end_components import EndComponents
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import VANISHING_RATES, Optimum, SparseMDP


def solve(mdp: SparseMDP, tolerance: float) -> tuple[Optimum, Floats]:
    """Return each state's gain and row, and the relative values. Termination pays 0 afterwards."""
    components = end_components.find(mdp, mdp.available())
    if not mdp.ends and np.ptp(components.group[components.states]) == 0:
        one = gains.of_groups(mdp, np.zeros(mdp.states, np.int64), tolerance / 2)
        if one.error <= tolerance / 2 or components.states.all():
            return Optimum((one.low + one.high) / 2, one.rows, one.error), one.values

    best = _gains(mdp, components, tolerance)
    change = gain_changes(mdp, best.values, best.error)
    keeping = np.flatnonzero(change >= np.minimum(mdp.best(change), 0)[mdp.owners()])
    net = mdp.paying(mdp.reward - best.values[mdp.owners()]).only(keeping)
    values, rows = _relative_values(net, max(tolerance / 4, 2 * best.error))
    if len(mdp.reward) == mdp.states:
        return best, values
    # The policy of the relative values also collects the most on its way. But rounding may have
    # hidden a loss of gain from it, so it is checked.
    chain = mdp.only(keeping[rows])
    earned = _gains(chain, end_components.find(chain, chain.available()), tolerance)
    error = max(best.error, float((best.values - earned.values).max()) + earned.error)
    is_optimal = error <= max(tolerance, 4 * best.error)
    return Optimum(best.values, keeping[rows], error) if is_optimal else best, values


def gain_changes(mdp: SparseMDP, gain: Floats, error: float) -> Floats:
    """Return what each row adds to its state's gain, or 0 where `error` could explain that."""
    change, slack = mdp.paying(np.zeros(len(mdp.reward))).advantages(gain)
    own = np.repeat(gain, np.diff(mdp.first[mdp.first_row]))
    differs = np.append(gain, 0)[mdp.successor] != own
    moving = replace(mdp, probability=mdp.probability * differs).means(np.ones(mdp.states), 1)
    return np.where(np.abs(change) <= 2 * error * moving + slack, 0.0, change)


def _gains(mdp: SparseMDP, components: EndComponents, tolerance: float) -> Optimum:
    """Every policy terminates or stays in an end component, so its gain is a total reward."""
    staying = np.flatnonzero(mdp.available())
    staying = staying[staying.searchsorted(mdp.first_row[:-1])]
    if not components.states.any():
        return Optimum(np.zeros(mdp.states), staying, 0.0)
    inside = gains.of_components(mdp, components)
    staying[components.states] = inside.rows
    stops, places = np.unique(components.group[components.states], return_index=True)
    unpaid, leaving = mdp.paying(np.zeros(len(mdp.reward))), mdp.available() & ~components.rows
    pay = (inside.low + inside.high)[places] / 2
    merged, origin = end_components.quotient(unpaid, components.group, leaving, stops, pay)
    best = shortest_path.solve(merged, tolerance / 4)
    rows = end_components.lifted_policy(mdp, components, origin[best.rows], staying)
    return Optimum(best.values[components.group], rows, best.error + inside.error)


def _relative_values(net: SparseMDP, aim: float) -> tuple[Floats, Indices]:
    """With the gains taken out of the rewards, they are the values as the discount nears 1."""
    net = replace(net, ends=True)
    values, advantages = np.zeros(net.states), net.reward
    for attempt, rate in enumerate(VANISHING_RATES):
        step, _ = net.paying(advantages).iterate(1 - rate, aim / 4)
        values = values + step.values
        advantages, slack = net.advantages(values)
        if attempt > 0 and np.abs(advantages[step.rows]).max() <= aim + 2 * slack.max():
            break
    return values, step.rows
