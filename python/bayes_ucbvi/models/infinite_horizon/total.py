"""The optimal total reward until termination, where a policy may also go on for ever."""

from collections.abc import Callable

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.infinite_horizon import end_components, gains, shortest_path
from bayes_ucbvi.models.infinite_horizon.end_components import EndComponents, quotient
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import Optimum, SparseMDP

ADVICE = "Give a discount, average=True (--average) or a finite horizon"


def solve(mdp: SparseMDP, tolerance: float, describe: Callable[[int], str]) -> Optimum:
    """Return the optimal totals, which are `-inf` where every policy may lose for ever.

    An end component that pays nothing becomes one state that can stop. One that gains is refused,
    and `describe` names its row.
    """
    idle = end_components.find(mdp, mdp.reward == 0)
    stops = np.unique(idle.group[idle.states])
    merged, origin = quotient(mdp, idle.group, mdp.available() & ~idle.rows, stops)
    others = end_components.find(merged, merged.available())
    _require_losses(merged, others, lambda row: describe(int(origin[row])))

    improper = end_components.improper(merged, others)
    safe = (merged.means(improper) == 0) & ~improper[merged.owners()]
    proper, kept = quotient(merged, np.arange(merged.states), safe, np.flatnonzero(improper))
    found = shortest_path.solve(proper, tolerance)
    chosen = origin[np.where(improper, merged.first_row[:-1], kept[found.rows])]
    staying = np.flatnonzero(idle.rows | ~idle.states[mdp.owners()])
    staying = staying[staying.searchsorted(mdp.first_row[:-1])]
    rows = end_components.lifted_policy(mdp, idle, chosen, staying)
    return Optimum(np.where(improper, -np.inf, found.values)[idle.group], rows, found.error)


def _require_losses(mdp: SparseMDP, found: EndComponents, describe: Callable[[int], str]) -> None:
    owner = mdp.owners()
    paying = np.isin(found.group, found.group[owner[found.rows & (mdp.reward > 0)]])
    if not paying.any():
        return
    best = gains.of_components(mdp, found._replace(states=paying, rows=found.rows & paying[owner]))
    if best.high.max() < 0:
        return
    worst = (best.low if best.low.max() > 0 else best.high).argmax()
    rows = best.rows[found.group[paying] == found.group[paying][worst]]
    place = describe(int(rows[mdp.reward[rows].argmax()]))
    if best.low[worst] > 0:
        raise InputError(
            f"the total is unbounded: from {place} a policy can go on for ever and gain "
            f"{(best.low[worst] + best.high[worst]) / 2:.3g} a step. {ADVICE}"
        )
    raise InputError(
        f"the total has no limit: from {place} a policy can go on for ever, with gains "
        f"and losses that cancel to within rounding. {ADVICE}"
    )
