"""What follows a run's last row: telling a time limit from an ending, and imputing the next state.

Many logs mark the last row of every episode as terminated, or give it a next state such as `end`.
A model that pools its steps would learn that the task may stop at any of them. Such a row says what
the step paid but not whether the task went on, so it takes that from a like, earlier row (hot-deck
imputation). So does a last row with no next state, whose reward would otherwise be lost.
"""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices

# A last step needs this many marks, and this many standard errors more than the earlier steps
# explain, to pass for a time limit when some of its rows have none.
_LEAST_MARKS, _STANDARD_ERRORS = 5, 4


class NumberedSteps(NamedTuple):
    """Transitions on numbered states and actions, in the order of `Agent.observe`."""

    step: Indices
    state: Indices
    action: Indices
    reward: Floats
    next_state: Indices
    terminated: Flags


def without_time_limit(rows: NumberedSteps, horizon: int) -> NumberedSteps:
    """Return the rows as they would be, had nothing marked the last step."""
    step, state, action, _, next_state, terminated = rows
    last, early = step == step.max(), step < step.max()
    went_on, ends_early = early & ~terminated, bool(terminated[early].any())
    live = np.isin(next_state[last], state) | np.isin(next_state[last], next_state[went_on])
    placeholder = len(live) > 1 and not live.any() and np.ptp(next_state[last]) == 0
    marked = terminated | last if placeholder else terminated
    if not (early.any() and marked[last].any()):
        return rows
    pair = _ids(state, action)
    # Any two of these signs make a time limit.
    all_flagged, at_horizon = bool(terminated[last].all()), int(step.max()) + 1 == horizon
    signs = all_flagged + at_horizon + (not ends_early and bool(terminated.any()))
    if not (signs > 1 or _too_many(marked, last, pair)):
        return rows

    if not placeholder:
        # With no like row, a flag stands only where the action or its result never leads on.
        dead_end = ~live & ((ends_early or not all_flagged) | ~np.isin(state[last], state[early]))
        rows = rows._replace(terminated=terminated.copy())
        rows.terminated[last] &= dead_end | ~np.isin(action[last], action[went_on])
    if placeholder or ends_early:
        alike = pair if placeholder else _ids(pair, next_state)
        return _imputed(rows, last & marked, early, alike)[0]
    return rows


def completed(
    rows: NumberedSteps, unknown: Flags, episodic: bool, horizon: float
) -> tuple[NumberedSteps, Flags]:
    """Return the rows with their `unknown` next states imputed, and which rows are now usable."""
    last = unknown & (rows.step == rows.step.max()) & (episodic and rows.step.max() > 0)
    at_horizon = rows.step.max() + 1 == horizon
    if not (at_horizon or (last.sum() > 1 and rows.terminated[last].all())):
        last = np.zeros_like(last)
    # A censored row is known not to have ended, so it takes after the rows that went on.
    pair, goes_on = _ids(rows.state, rows.action), ~rows.terminated
    rows, found = _imputed(rows, unknown & goes_on & ~last, ~unknown & goes_on, pair)
    usable = (~unknown | rows.terminated | found) & ~last
    if last.any():
        # A state or an action that is seen only at the time limit is taken to end the task.
        rows, found = _imputed(rows, last, usable, pair)
        earlier = np.isin(rows.state, rows.state[~last]) & np.isin(rows.action, rows.action[~last])
        rows = rows._replace(terminated=rows.terminated | (last & ~earlier))
        usable |= found | (last & ~earlier)
    return rows, usable


def _imputed(
    rows: NumberedSteps, unknown: Flags, known: Flags, kind: Indices
) -> tuple[NumberedSteps, Flags]:
    """Give each `unknown` row the outcome of a `known` one of its `kind`, with its reward if there
    is one, and say which found any. Takers spread evenly over the givers' sorted outcomes."""
    source, kinds = np.arange(len(kind)), np.isin(kind, kind[unknown])
    for key in kind, _ids(kind, np.unique(rows.reward, return_inverse=True)[1]):
        offers, asks = (np.bincount(key, chosen).astype(np.int64) for chosen in (known, unknown))
        takers, givers = np.flatnonzero(unknown & (offers[key] > 0)), np.flatnonzero(known & kinds)
        takers = takers[key[takers].argsort(kind="stable")]
        givers = givers[np.lexsort((rows.next_state[givers], rows.terminated[givers], key[givers]))]
        group = key[takers]
        place = np.arange(len(takers)) - group.searchsorted(group)
        offset = (2 * place + 1) * offers[group] // (2 * asks[group])
        source[takers] = givers[key[givers].searchsorted(group) + offset]
    imputed = rows._replace(next_state=rows.next_state[source], terminated=rows.terminated[source])
    return imputed, source != np.arange(len(kind))


def _ids(first: Indices, second: Indices) -> Indices:
    """Number the distinct pairs from 0."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def _too_many(marked: Flags, last: Flags, pair: Indices) -> bool:
    """Make the Mantel-Haenszel test of more marks at the last step than before, pair by pair."""
    rows, late, marks = (np.bincount(pair, weights) for weights in (None, last, marked))
    found, share = np.count_nonzero(marked & last), marks / rows
    variance = late * (rows - late) * share * (1 - share) / np.maximum(rows - 1, 1)
    excess = found - late @ share
    return bool(found >= _LEAST_MARKS and excess > _STANDARD_ERRORS * np.sqrt(variance.sum()) > 0)
