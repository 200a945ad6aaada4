"""What an agent with no horizon would do on the means of its evidence, by the exact solver.

A policy keeps to the cells that have evidence. All the states that have none count as one, which
pays the lowest reward and leads back among the rest, in proportion to their evidence. So one
glimpse of a new state does not ruin every policy that might reach it.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.infinite_horizon import average, total
from bayes_ucbvi.models.infinite_horizon.choices import Choices, Floats, Indices, Mask

_TOLERANCE = 1e-9  # of the largest reward
_LONG_RUN = 1e6  # steps, over which a difference in gain, or a total with no bound, is counted


class Plan(NamedTuple):
    """`policy` is `(S,)`, and each state's one greatest entry of `q`, `(S, A)`."""

    policy: NDArray[np.int32]
    q: Floats


class _Atoms(NamedTuple):
    """In the order of `cell`. A `next_state` of S is the end."""

    cell: Indices
    next_state: Indices
    reward: Floats
    weight: Floats


def allowed_actions(engine: _core.Agent, task: Task) -> Mask:
    """`(S, A)`: those that are available, and that the state's last mask did not forbid."""
    allowed = task.mask.copy()
    for state, forbidden, _ in engine.masks():
        allowed[state] = task.mask[state]
        allowed[state, forbidden] = False
    return allowed


def plan(engine: _core.Agent, task: Task, follow: NDArray[np.int32] | None = None) -> Plan:
    """The best policy, or `follow`. For an average, the greatest relative value is 0."""
    states, actions = shape = task.states, task.actions
    atoms = _read(engine, task)
    weights = np.bincount(atoms.cell, atoms.weight, states * actions)
    chances = atoms.weight / weights[atoms.cell]

    def means(by_atom: Floats) -> Floats:
        sums = np.bincount(atoms.cell, chances * by_atom, len(weights))
        return np.asarray(sums, np.float64).reshape(shape)

    rewards = means(atoms.reward) if task.known_rewards is None else task.known_rewards[0]
    allowed = allowed_actions(engine, task) if follow is None else task.mask
    choosable = allowed if follow is None else follow[:, None] == np.arange(actions)
    tried = weights.reshape(shape) > 0
    usable = tried & choosable
    known = usable.any(1)

    choices, number = _choices(task, atoms, chances, rewards, usable, engine.threads)
    values, rows, discount = _solve(task, choices)
    policy = choosable.argmax(1).astype(np.int32)
    policy[known] = np.flatnonzero(usable)[rows[:-1]] % actions

    after = discount * np.append(values, 0)[number]
    worst = task.reward_range[0] + after[: states + (task.terminating is not None)].min()
    q = np.where(tried, rewards + means(after[atoms.next_state]), worst)
    best = q[np.arange(states), policy]
    if follow is None:
        q = np.minimum(q, np.nextafter(best, -np.inf)[:, None])
        q[np.arange(states), policy] = best
    return Plan(policy, np.where(allowed, q, -np.inf))


def _read(engine: _core.Agent, task: Task) -> _Atoms:
    seen, rewards, faded = engine.weighted_atoms()
    planned, newer = engine.borrowed()
    borrowed, reals, _ = planned if newer is None else newer
    size = 60 * task.mask.size + 200 * (len(seen) + len(borrowed))
    limits.require_memory("a plan on the means", size)
    _, state, action, after, ended = np.concatenate([seen[:, :5], borrowed]).T
    cell = state * task.actions + action
    columns = (
        cell,
        np.where(ended, task.states, after),
        np.concatenate([rewards, reals[:, 0]]),
        np.concatenate([seen[:, 5] if task.forget is None else faded[::2], reals[:, 1]]),
    )
    order = np.argsort(cell, kind="stable")
    return _Atoms._make(column[order] for column in columns)


def _choices(
    task: Task, atoms: _Atoms, chances: Floats, rewards: Floats, usable: Mask, threads: int
) -> tuple[Choices, Indices]:
    """The model, and its number for each state and for the end. The unknown state is its last."""
    known = usable.any(1)
    unknown = int(known.sum())
    number = np.append(np.where(known, known.cumsum() - 1, unknown), unknown + 1)
    kept = usable.ravel()[atoms.cell]
    cell, after = atoms.cell[kept], number[atoms.next_state[kept]]
    back = np.bincount(number[cell // task.actions], atoms.weight[kept]) if unknown else np.ones(1)
    lengths = np.append(np.bincount(cell, minlength=usable.size)[usable.ravel()], len(back))
    choices = Choices(
        states=unknown + 1,
        ends=bool((after > unknown).any()),
        first_row=np.concatenate([[0], usable.sum(1)[known], [1]]).cumsum(),
        first=np.append(0, lengths.cumsum()),
        probability=np.concatenate([chances[kept], back / back.sum()]),
        successor=np.concatenate([after, np.arange(len(back))]).astype(np.int32),
        reward=np.append(rewards[usable], task.reward_range[0]),
        inexactness=float(lengths.max() * np.finfo(float).eps),
        threads=threads,
    )
    return choices, number


def _solve(task: Task, choices: Choices) -> tuple[Floats, Indices, float]:
    """Each state's value and row, and the discount that they are for."""
    tolerance = _TOLERANCE * (float(np.abs(choices.reward).max()) or 1)
    if task.average:
        found, values = average.solve(choices, tolerance)
        if np.ptp(found.values) > 2 * found.error:
            values = values + _LONG_RUN * (found.values - found.values.max())
        return values - values.max(), found.rows, 1.0
    discount = task.discount
    if discount == 1:
        with suppress(InputError):  # the evidence so far may hold a loop that pays for ever
            found = total.solve(choices, tolerance, str)
            if np.isfinite(found.values).all():
                return found.values, found.rows, 1.0
        discount = 1 - 1 / _LONG_RUN
    found, offset = choices.discounted(discount, tolerance)
    return found.values + offset, found.rows, discount
