"""Loops: the largest sets of states that a policy can stay in for ever, visiting them all."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.models.infinite_horizon.choices import Choices, Floats, Indices, Mask


class Loops(NamedTuple):
    """Attributes:
    rows: Those that stay inside a loop.
    states: Those in a loop.
    group: From 0, the same for the states of a loop. Each other state has one of its own.
    """

    rows: Mask
    states: Mask
    group: Indices


class Merged(NamedTuple):
    """A process on groups of states, and the row that each of its own came from, or -1."""

    choices: Choices
    origin: Indices


def find(choices: Choices, among: Mask) -> Loops:
    """The loops that can be made of these rows."""
    rows, label = among.copy(), np.empty(choices.states, np.int32)
    _core.prune_rows(choices, rows, label)
    inside = label >= 0
    label = np.where(inside, label, np.arange(choices.states))
    return Loops(rows, inside, (np.bincount(label) > 0).cumsum()[label] - 1)


def merge(choices: Choices, group: Indices, rows: Mask, stops: Indices, pay: Floats) -> Merged:
    """Each group as one state, with these rows. The groups `stops` can also end at once for `pay`.

    A state of group -1 is left out, so no row may lead to it.
    """
    states, kept = int(group.max()) + 1, np.flatnonzero(rows)
    stopping = np.arange(1, len(stops) + 1)
    successor = np.append(group, states).astype(np.int32)[choices.successor]
    unsorted = replace(
        choices,
        states=states,
        ends=True,
        first=np.append(choices.first, choices.first[-1] + stopping),
        probability=np.append(choices.probability, np.ones(len(stops))),
        successor=np.append(successor, np.full(len(stops), states, np.int32)),
        reward=np.append(choices.reward, pay),
    )
    owner = np.append(group[choices.owners()[kept]], stops)
    order = owner.argsort(kind="stable")
    taken = np.append(kept, len(rows) - 1 + stopping)[order]
    first_row = owner[order].searchsorted(np.arange(states + 1))
    merged = replace(unsorted.only(taken), first_row=first_row)
    return Merged(merged, np.where(taken < len(rows), taken, -1))


def doomed(choices: Choices, loops: Loops) -> Mask:
    """The states from which no policy is sure to end."""
    leaving = choices.filled() & ~loops.rows
    merged = merge(choices, loops.group, leaving, np.empty(0, np.int64), np.empty(0)).choices
    live = np.ones(len(merged.reward), np.bool_)
    _core.prune_rows(merged, live, None)
    return ~np.isin(loops.group, merged.owners()[live])


def unmerged_rows(choices: Choices, loops: Loops, chosen: Indices) -> Indices:
    """A row for each state, given each group's. The rest of a loop heads for the state that leaves.

    A loop whose row is -1 is never left.
    """
    owner, leaving = choices.owners(), chosen[chosen >= 0]
    rows = chosen[loops.group]
    if loops.states.any():
        distance = _distances(choices, loops.rows, owner[leaving])
        ahead = np.append(distance, 0)[choices.successor]
        nearest = np.repeat(distance[owner], np.diff(choices.first)) - 1
        nearer = (choices.sums(ahead == nearest) > 0) | (distance[owner] == 0)
        merit = np.where(loops.rows & nearer, -choices.sums(choices.probability * ahead), -np.inf)
        best = np.flatnonzero(merit == choices.best(merit)[owner])
        rows = best[best.searchsorted(choices.first_row[:-1])]
        rows[owner[leaving]] = leaving
    return rows


def _distances(choices: Choices, rows: Mask, goals: Indices) -> Floats:
    """The fewest steps to a goal by these rows, with luck. It is 0 where there is no way."""
    from scipy.sparse import csgraph, csr_array

    kept = np.flatnonzero(rows)
    entries, first = choices.entries(kept)
    source = np.repeat(choices.owners()[kept], np.diff(first)).astype(np.int32)
    links = np.ones(len(entries)), (choices.successor[entries], source)
    backwards = csr_array(links, shape=(choices.states, choices.states))
    steps = csgraph.dijkstra(backwards, indices=goals, unweighted=True, min_only=True)
    return np.where(np.isfinite(steps), steps, 0.0)
