"""Maximal end components: the largest sets of states that a policy can stay in and revisit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Flags, Indices
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import SparseMDP


class EndComponents(NamedTuple):
    """The `rows` that stay inside a component, and the `states` in one.

    `group` numbers the components from 0. A state outside them has a number of its own.
    """

    rows: Flags
    states: Flags
    group: Indices


def find(mdp: SparseMDP, among: Flags) -> EndComponents:
    """Return the maximal end components that can be made of these rows."""
    rows, label = among.copy(), np.empty(mdp.states, np.int32)
    _core.prune_rows(mdp, rows, label)
    inside = label >= 0
    label = np.where(inside, label, np.arange(mdp.states))
    return EndComponents(rows, inside, (np.bincount(label) > 0).cumsum()[label] - 1)


def quotient(
    mdp: SparseMDP, group: Indices, rows: Flags, stops: ArrayLike = (), pay: ArrayLike = 0.0
) -> tuple[SparseMDP, Indices]:
    """Collapse each group into one state, with these rows. No row may lead to group -1.

    The groups `stops` get one more row, which terminates and pays `pay`. Also return the row of
    `mdp` that each new row came from, or -1 for those.
    """
    states, kept, stops = int(group.max()) + 1, np.flatnonzero(rows), np.asarray(stops, np.int64)
    stopping = np.arange(1, len(stops) + 1)
    successor = np.append(group, states).astype(np.int32)[mdp.successor]
    unsorted = replace(
        mdp,
        states=states,
        ends=True,
        first=np.append(mdp.first, mdp.first[-1] + stopping),
        probability=np.append(mdp.probability, np.ones(len(stops))),
        successor=np.append(successor, np.full(len(stops), states, np.int32)),
        reward=np.append(mdp.reward, np.broadcast_to(pay, len(stops))),
    )
    owner = np.append(group[mdp.owners()[kept]], stops)
    order = owner.argsort(kind="stable")
    taken = np.append(kept, len(rows) - 1 + stopping)[order]
    first_row = owner[order].searchsorted(np.arange(states + 1))
    return replace(unsorted.only(taken), first_row=first_row), np.where(
        taken < len(rows), taken, -1
    )


def improper(mdp: SparseMDP, components: EndComponents) -> Flags:
    """Return the states from which no policy terminates with probability 1."""
    merged, _ = quotient(mdp, components.group, mdp.available() & ~components.rows)
    live = np.ones(len(merged.reward), np.bool_)
    _core.prune_rows(merged, live, None)
    return ~np.isin(components.group, merged.owners()[live])


def lifted_policy(
    mdp: SparseMDP, components: EndComponents, chosen: Indices, staying: Indices
) -> Indices:
    """Return a row for each state, given the row by which each group is left.

    The rest of a component heads for the state that leaves. One whose row is -1 is never left, and
    its states take their rows of `staying`, `(S,)`.
    """
    rows, leaving = np.full(mdp.states, -1), chosen[chosen >= 0]
    rows[mdp.owners()[leaving]] = leaving
    _core.route_rows(mdp, components.rows, rows)
    return np.where(rows < 0, staying, rows)
