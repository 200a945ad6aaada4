"""A model that is given as a list of its outcomes, where whatever is not listed cannot happen."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.models import columns, matrices, options, starts
from bayes_ucbvi.models.data import ModelData, assemble
from bayes_ucbvi.models.grid import Grid
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.options import Start
from bayes_ucbvi.models.outcomes import OutcomeList


def read(
    state: ArrayLike,
    action: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike,
    reward: ArrayLike,
    *,
    horizon: Steps | None,
    initial_state: Start,
    step: ArrayLike | None = None,
    terminated: ArrayLike | None = None,
    terminal: Any = None,
    states: int | None = None,
    actions: int | None = None,
    state_names: Iterable[str] | None = None,
    action_names: Iterable[str] | None = None,
    grid: Grid | None = None,
) -> ModelData:
    """Return the model of the arguments of `MDP.from_outcomes`."""
    state = columns.indices("state", state, limits.STATES)
    action = columns.indices("action", action, limits.ACTIONS)
    next_state = columns.indices("next_state", next_state, limits.STATES)
    stage = columns.indices("step", 0 if step is None else step, limits.HORIZON)
    if 0 in (state.size, action.size, next_state.size, stage.size):
        raise InputError("the model has no outcomes")
    layout = Layout.checked(
        _count("states", states, max(state.max(), next_state.max()), limits.STATES),
        _count("actions", actions, action.max(), limits.ACTIONS),
        None if step is None else int(stage.max()) + 1,
        state_names,
        action_names,
    )
    rows = _rows(
        layout,
        step=stage,
        state=state,
        action=action,
        next_state=next_state,
        probability=columns.reals("probability", probability),
        reward=columns.reals("reward", reward),
        terminated=columns.flags("terminated", False if terminated is None else terminated),
    )
    model = from_rows(rows, layout, horizon, initial_state, terminal, grid)
    if stage.min() > 0:
        raise InputError("the start is empty, since no outcome has step 0: steps count from 0")
    if (
        model.terminal[0]
        and model.initial_distribution[0] == 1
        and state.all()
        and next_state.all()
    ):
        raise InputError(
            "the start is empty, since no outcome names state 0: states count from 0, so "
            "renumber them, or give another initial_state"
        )
    starts.warn_if_stuck(model, initial_state)
    return model


def read_pairs(
    states: ArrayLike,
    actions: ArrayLike,
    transitions: Any,
    rewards: Any,
    horizon: Steps | None,
    initial_state: Start,
    **settings: Any,
) -> ModelData:
    """Return the model of the arguments of `MDP.from_pairs`."""
    transitions = matrices.matrix("transitions", transitions)
    if len(transitions.shape) != 2 or 0 in transitions.shape:
        raise InputError(
            "transitions must have a row for each pair and a column for each state, "
            f"not the shape {transitions.shape}"
        )
    pairs, size = transitions.shape
    state = columns.indices("states", states, size)
    action = columns.indices("actions", actions, limits.ACTIONS)
    if not state.shape == action.shape == (pairs,):
        raise InputError(
            f"states and actions must each hold one number for each of the {pairs:,} rows of "
            f"transitions, but their shapes are {state.shape} and {action.shape}"
        )
    key = state.astype(np.int64) * limits.ACTIONS + action.astype(np.int64)
    distinct, times = np.unique(key, return_counts=True)
    if times.max() > 1:
        one, other = np.flatnonzero(key == distinct[times.argmax()])[:2]
        raise InputError(
            f"state {state[one]}, action {action[one]} is listed twice, in rows {one} and {other}"
        )
    pair, probability, next_state, reward = matrices.entries(transitions, rewards, (pairs,))
    # A pair with a row of zeros needs an entry too, to be refused and not taken for unlisted.
    empty = np.flatnonzero(np.bincount(pair, minlength=pairs) == 0)
    pair = np.append(pair, empty)
    next_state, probability, reward = (
        np.pad(column, (0, len(empty))) for column in (next_state, probability, reward)
    )
    return read(
        state[pair],
        action[pair],
        next_state,
        probability,
        reward,
        horizon=horizon,
        initial_state=initial_state,
        states=size,
        **settings,
    )


def from_rows(
    rows: OutcomeList,
    layout: Layout,
    horizon: Steps | None,
    initial_state: Start,
    terminal: Any,
    grid: Grid | None,
) -> ModelData:
    """Return the model whose available pairs are those with rows. A state with none is terminal."""
    listed = np.zeros(layout.shape, np.bool_)
    listed.ravel()[rows.pair] = True
    terminal = options.terminal(terminal, layout) | ~listed.any((0, 2))
    idle = np.asarray(~listed.any(2))  # and not entered at that step
    if layout.steps:
        step = rows.pair // (layout.states * layout.actions)
        going = ~rows.terminated & (rows.probability > 0) & (step + 1 < layout.steps)
        idle[step[going] + 1, rows.next_state[going]] = False
    return assemble(rows, layout, horizon, initial_state, terminal, listed.any(0), idle, grid)


def _count(name: str, given: Any, greatest: Any, limit: int) -> int:
    least = int(greatest) + 1
    return checks.integer(name, least if given is None else columns.whole(given), least, limit)


def _rows(layout: Layout, **given: NDArray[Any]) -> OutcomeList:
    """Broadcast checked columns against each other."""
    try:
        shape = np.broadcast_shapes(*(column.shape for column in given.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {c.shape}" for name, c in given.items() if c.shape)
        raise InputError(f"the columns differ in length: {shapes}") from None
    require_room(math.prod(shape))
    step, state, action = (given[name].astype(np.int32) for name in ("step", "state", "action"))
    parts = (
        (step * layout.states + state) * layout.actions + action,
        given["probability"].astype(np.float64, copy=False),
        given["next_state"].astype(np.int32, copy=False),
        given["reward"].astype(np.float64, copy=False),
        given["terminated"],
    )
    return OutcomeList(*(np.broadcast_to(part, shape).reshape(-1) for part in parts))
