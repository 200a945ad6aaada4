"""The best total until the end, where a policy may also go on for ever."""

from collections.abc import Callable

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.infinite_horizon import ending, gains, loops
from bayes_ucbvi.models.infinite_horizon.choices import Choices, Found

ADVICE = "Give a discount, average=True (--average) or a finite horizon"


def solve(choices: Choices, tolerance: float, describe: Callable[[int], str]) -> Found:
    """A loop that pays nothing is one state, which can stop. One that only loses is worth `-inf`.

    Args:
        describe: Names a row, for the refusal of a loop that gains.
    """
    idle = loops.find(choices, choices.reward == 0)
    stops = np.unique(idle.group[idle.states])
    busy = choices.filled() & ~idle.rows
    merged, origin = loops.merge(choices, idle.group, busy, stops, np.zeros(len(stops)))
    others = loops.find(merged, merged.filled())
    _require_losses(merged, others, lambda row: describe(int(origin[row])))

    doomed = loops.doomed(merged, others)
    safe = merged.means(doomed) == 0
    safe &= ~doomed[merged.owners()]
    lost = np.flatnonzero(doomed)
    hopeful = loops.merge(merged, np.arange(merged.states), safe, lost, np.zeros(len(lost)))
    found = ending.solve(hopeful.choices, tolerance)
    rows = np.where(doomed, merged.first_row[:-1], hopeful.origin[found.rows])
    values = np.where(doomed, -np.inf, found.values)[idle.group]
    return Found(values, loops.unmerged_rows(choices, idle, origin[rows]), found.error)


def _require_losses(choices: Choices, found: loops.Loops, describe: Callable[[int], str]) -> None:
    owner = choices.owners()
    paying = np.isin(found.group, found.group[owner[found.rows & (choices.reward > 0)]])
    if not paying.any():
        return
    mixed = found._replace(states=paying, rows=found.rows & paying[owner])
    best = gains.of_loops(choices, mixed, 0)
    if best.high.max() < 0:
        return
    worst = (best.low if best.low.max() > 0 else best.high).argmax()
    same = mixed.group[mixed.states] == mixed.group[mixed.states][worst]
    row = int(best.rows[same][choices.reward[best.rows[same]].argmax()])
    if best.low[worst] > 0:
        raise InputError(
            f"the total is unbounded: from {describe(row)} a policy can go on for ever and gain "
            f"{(best.low[worst] + best.high[worst]) / 2:.3g} a step. {ADVICE}"
        )
    raise InputError(
        f"the total has no limit: from {describe(row)} a policy can go on for ever, with gains "
        f"and losses that cancel to within rounding. {ADVICE}"
    )
