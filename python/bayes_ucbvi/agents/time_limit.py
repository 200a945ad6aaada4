"""Telling a log's time limit from the task's own endings.

Many logs mark the last row of every episode as terminated, or give it a next state such as `end`.
An agent pools its steps, so it would learn that the task may stop at any of them. Such a row says
what the step paid but not whether the task went on, so it takes that from a like, earlier row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A last step needs this many marks, and this many standard errors more than the earlier steps
# explain, to pass for a time limit when some of its rows have none.
_LEAST_MARKS, _STANDARD_ERRORS = 5, 4


class Transitions(NamedTuple):
    """In the order of `Agent.observe`."""

    step: NDArray[np.int32]
    state: NDArray[np.int32]
    action: NDArray[np.int32]
    reward: NDArray[np.float64]
    next_state: NDArray[np.int32]
    terminated: NDArray[np.bool_]


def without_time_limit(rows: Transitions, horizon: int) -> Transitions:
    """The rows as they would be, had nothing marked the log's last step. `rows` if nothing did."""
    step, state, action, reward, next_state, terminated = rows
    last = step == step.max()
    early = ~last
    went_on = early & ~terminated
    ends_early = bool(terminated[early].any())
    live = np.isin(next_state[last], state) | np.isin(next_state[last], next_state[went_on])
    placeholder = len(live) > 1 and not live.any() and np.ptp(next_state[last]) == 0
    marked = terminated | last if placeholder else terminated
    if not (early.any() and marked[last].any()):
        return rows
    cell = _ids(state, action)
    # Any two of these signs make a time limit.
    all_flagged, at_horizon = bool(terminated[last].all()), int(step.max()) + 1 == horizon
    signs = all_flagged + at_horizon + (not ends_early and bool(terminated.any()))
    if not (signs > 1 or _too_many(marked, last, cell)):
        return rows

    next_state, terminated = next_state.copy(), terminated.copy()
    if not placeholder:
        # With no like row, a flag stands only where the action or its result never leads on.
        dead_end = ~live & ((ends_early or not all_flagged) | ~np.isin(state[last], state[early]))
        terminated[last] &= dead_end | ~np.isin(action[last], action[went_on])
    if placeholder or ends_early:
        alike = cell if placeholder else _ids(cell, next_state)
        for key in alike, _ids(alike, np.unique(reward, return_inverse=True)[1]):
            takers, givers = _matched(key, last & marked, early, rows)
            next_state[takers], terminated[takers] = next_state[givers], terminated[givers]
    return rows._replace(next_state=next_state, terminated=terminated)


def with_likely_ends(
    rows: Transitions, unknown: NDArray[np.bool_], known: NDArray[np.bool_]
) -> tuple[Transitions, NDArray[np.bool_]]:
    """Each `unknown` row takes what came next from a like, `known` one. Also, which found one."""
    next_state, terminated = rows.next_state.copy(), rows.terminated.copy()
    found, cell = np.zeros_like(unknown), _ids(rows.state, rows.action)
    for key in cell, _ids(cell, np.unique(rows.reward, return_inverse=True)[1]):
        takers, givers = _matched(key, unknown, known, rows)
        next_state[takers], terminated[takers] = rows.next_state[givers], rows.terminated[givers]
        found[takers] = True
    return rows._replace(next_state=next_state, terminated=terminated), found


def _ids(first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.intp]:
    """A number from 0 for each distinct pair."""
    return np.unique(
        first.astype(np.int64) * (int(second.max()) + 1) + second, return_inverse=True
    )[1]


def _too_many(marked: NDArray[np.bool_], last: NDArray[np.bool_], cell: NDArray[np.intp]) -> bool:
    """The Mantel-Haenszel test of more marks at the last step than before, cell by cell."""
    rows, late, marks = (np.bincount(cell, weights) for weights in (None, last, marked))
    found, share = np.count_nonzero(marked & last), marks / rows
    variance = late * (rows - late) * share * (1 - share) / np.maximum(rows - 1, 1)
    excess = found - late @ share
    return bool(found >= _LEAST_MARKS and excess > _STANDARD_ERRORS * np.sqrt(variance.sum()) > 0)


def _matched(
    key: NDArray[np.intp], taking: NDArray[np.bool_], giving: NDArray[np.bool_], rows: Transitions
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of rows with equal keys. Takers spread evenly over the givers' sorted outcomes."""
    size = int(key.max()) + 1
    offers, asks = (np.bincount(key[chosen], minlength=size) for chosen in (giving, taking))
    takers = np.flatnonzero(taking & (offers[key] > 0))
    takers = takers[key[takers].argsort(kind="stable")]
    givers = np.flatnonzero(giving & (asks[key] > 0))
    givers = givers[np.lexsort((rows.next_state[givers], rows.terminated[givers], key[givers]))]
    group = key[takers]
    place = np.arange(len(takers)) - group.searchsorted(group)
    offset = (2 * place + 1) * offers[group] // (2 * asks[group])
    return takers, givers[key[givers].searchsorted(group) + offset]
