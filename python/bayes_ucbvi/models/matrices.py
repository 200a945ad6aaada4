"""The rows of a model that is given as dense arrays or as SciPy sparse matrices."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.columns import reals
from bayes_ucbvi.models.layout import require_room
from bayes_ucbvi.models.outcomes import Rows

Sizes = tuple[int, int, int | None]  # states, actions, and steps where they differ


def read(transitions: Any, rewards: Any) -> tuple[Sizes, Rows]:
    if _is_sparse(transitions):
        return _sparse(transitions, rewards)
    return _dense(reals("transitions", transitions), reals("rewards", rewards))


def _is_sparse(matrix: Any) -> bool:
    # Whoever holds a sparse matrix has already paid for importing SciPy.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(matrix))


def _require_reward_shape(shape: tuple[int, ...], *allowed: tuple[int, ...]) -> None:
    if shape not in allowed:
        options = " or ".join(map(str, dict.fromkeys(allowed)))
        raise InputError(f"rewards must have shape {options}, not {shape}")


def _rows(cell: NDArray[Any], probability: Any, next_state: NDArray[Any], reward: Any) -> Rows:
    return Rows(
        cell.astype(np.int32, copy=False),
        checks.floats("transitions", probability),
        next_state.astype(np.int32, copy=False),
        checks.floats("rewards", reward),
        np.zeros(len(cell), np.bool_),
    )


def _dense(transitions: NDArray[Any], rewards: NDArray[Any]) -> tuple[Sizes, Rows]:
    shape = transitions.shape
    if len(shape) not in (3, 4) or shape[-1] != shape[-3] or 0 in shape:
        raise InputError(
            "transitions must have shape (S, A, S) or (H, S, A, S), "
            f"or be a sparse (S*A, S) matrix, not {shape}"
        )
    states, actions = shape[-3:-1]
    _require_reward_shape(rewards.shape, (states, actions), shape[:-1], shape)
    limits.require_memory("reading dense transitions", 3 * transitions.size)
    listed = transitions != 0
    if rewards.shape == shape:
        listed |= ~np.isfinite(rewards)  # to be refused, even at probability 0
    else:
        rewards = np.broadcast_to(rewards[..., None], shape)
    require_room(int(np.count_nonzero(listed)))
    cell, next_state = np.divmod(np.flatnonzero(listed), states)
    sizes = states, actions, shape[0] if len(shape) == 4 else None
    return sizes, _rows(cell, transitions[listed], next_state, rewards[listed])


def _sparse(transitions: Any, rewards: Any) -> tuple[Sizes, Rows]:
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
        raise InputError(f"sparse transitions must have shape (S*A, S), not {shape}")
    states, actions = shape[1], shape[0] // shape[1]
    require_room(shape[0], "cells")
    require_room(transitions.nnz)
    if not _is_sparse(rewards):
        rewards = reals("rewards", rewards)
    _require_reward_shape(rewards.shape, (states, actions), shape[:1], shape)
    entries = transitions.tocoo(copy=False)
    cell, next_state, probability = entries.row, entries.col, entries.data
    if rewards.shape != shape:
        reward = (rewards.toarray() if _is_sparse(rewards) else rewards).ravel()[cell]
        return (states, actions, None), _rows(cell, probability, next_state, reward)

    import scipy.sparse

    rewards = scipy.sparse.csr_array(rewards)
    if not np.isfinite(rewards.data).all():  # to be refused, even at probability 0
        listed = rewards.tocoo()
        bad = ~np.isfinite(listed.data)
        cell, next_state = np.append(cell, listed.row[bad]), np.append(next_state, listed.col[bad])
        probability = np.append(probability, np.zeros(bad.sum()))
    reward = rewards[cell, next_state] if len(cell) else []
    return (states, actions, None), _rows(cell, probability, next_state, reward)
