"""The outcomes of a model that is given as dense arrays or as SciPy sparse matrices."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.models import options
from bayes_ucbvi.models.columns import reals
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.outcomes import OutcomeList

_Sizes = tuple[int, int, int | None]  # states, actions, and steps where they differ
_STATE_FIRST, _ACTION_FIRST = "state-first", "action-first"


def read(
    transitions: Any, rewards: Any, layout: str | None, names: tuple[Any, Any], terminal: Any
) -> tuple[Layout, OutcomeList, Any]:
    """Return the pairs, the outcomes and the terminal states of the arguments of `MDP`."""
    if layout is not None:
        checks.choice("layout", layout, (_STATE_FIRST, _ACTION_FIRST))
    elif _is_list_of_matrices(transitions):
        raise InputError(
            f'transitions is a list of matrices: give layout="{_ACTION_FIRST}" if there is one '
            f'for each action, or layout="{_STATE_FIRST}" if there is one for each state'
        )
    transitions = _stacked("transitions", transitions, layout)
    rewards = _stacked("rewards", rewards, layout)
    if _is_sparse(transitions):
        sizes, rows = _sparse(transitions, rewards, layout == _ACTION_FIRST)
    else:
        sizes, rows = _from_arrays(transitions, rewards, layout)
    pairs = Layout.checked(*sizes, *names)
    if rewards.shape != (pairs.states,):
        return pairs, rows, terminal
    # Being in a terminal state pays too (Russell and Norvig), so one that pays gets a last step.
    terminal, rewards = options.terminal(terminal, pairs), _array(rewards)
    paying = terminal & (rewards != 0)
    last = np.flatnonzero(np.broadcast_to(paying[:, None], pairs.shape))
    state, kept = last // pairs.actions % pairs.states, ~np.isin(rows.pair, last)
    added: Any = _rows(last, np.ones(len(last)), state, rewards[state], True)
    joined = (np.append(old[kept], new) for old, new in zip(rows, added, strict=True))
    return pairs, OutcomeList(*joined), terminal & ~paying


def _from_arrays(transitions: Any, rewards: Any, layout: str | None) -> tuple[_Sizes, OutcomeList]:
    _require_shape(transitions.shape, layout)
    if _is_sparse(rewards):
        limits.require_memory("reading sparse rewards", 8 * math.prod(rewards.shape))
        for_each_entry = rewards.shape == (transitions[..., 0].size, transitions.shape[-1])
        rewards = _array(rewards).reshape(transitions.shape if for_each_entry else rewards.shape)
    transitions, rewards = _state_first(transitions, rewards, layout == _ACTION_FIRST)
    found = _dense(transitions, rewards)
    if layout is None and _reads_both_ways(transitions, rewards):
        warn(
            f"transitions of shape {transitions.shape} are read as [state, action, next state], "
            f'but could be [action, state, next state]: give layout="{_STATE_FIRST}" or '
            f'layout="{_ACTION_FIRST}" to say which'
        )
    return found


def matrix(name: str, value: Any) -> Any:
    """Return a sparse matrix as it is, and anything else as an array."""
    return value if _is_sparse(value) else reals(name, value)


def _is_sparse(matrix: Any) -> bool:
    # Whoever holds a sparse matrix has already paid for importing SciPy.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(matrix))


def _is_list_of_matrices(value: Any) -> bool:
    """Return whether it is a list of sparse matrices, or the toolboxes' array of objects."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return any(len(getattr(item, "shape", ())) == 2 for item in value)
    return isinstance(value, list | tuple) and any(map(_is_sparse, value))


def _stacked(name: str, value: Any, layout: str | None) -> Any:
    """Return one matrix or array. The matrices of a list are stacked vertically."""
    if not _is_list_of_matrices(value):
        return matrix(name, value)

    import scipy.sparse

    parts = [matrix(name, part) for part in value]
    shapes = {part.shape for part in parts}
    if len(shapes) > 1 or len(parts[0].shape) != 2:
        raise InputError(f"the matrices of {name} must have one shape, not {sorted(shapes)}")
    height, width = parts[0].shape
    if width != (height if layout == _ACTION_FIRST else len(parts)):
        wanted = "A matrices of shape (S, S)" if layout == _ACTION_FIRST else "S of shape (A, S)"
        raise InputError(
            f"{name} holds {len(parts):,} matrices of shape {(height, width)}, but "
            f'layout="{layout or _STATE_FIRST}" takes {wanted}'
        )
    require_room(sum(part.size for part in parts))
    return scipy.sparse.vstack([scipy.sparse.coo_array(part) for part in parts])


def _require_shape(shape: tuple[int, ...], layout: str | None) -> None:
    fits = {}
    if len(shape) in (3, 4) and 0 not in shape:
        fits = {_STATE_FIRST: shape[-3] == shape[-1], _ACTION_FIRST: shape[-2] == shape[-1]}
    if fits.get(layout or _STATE_FIRST):
        return
    if layout == _ACTION_FIRST:
        wanted = "(A, S, S) or (H, A, S, S), or be a list of A sparse (S, S) matrices"
    else:
        wanted = "(S, A, S) or (H, S, A, S), or be a sparse (S*A, S) matrix"
    hint = "".join(f': that fits layout="{other}"' for other in fits if fits[other])
    if not hint and len(shape) == 3 and shape[0] == shape[1]:
        hint = ": if it is (S, S, A), give transitions.transpose(0, 2, 1)"
    raise InputError(f"transitions must have shape {wanted}, not {shape}{hint}")


def _reads_both_ways(transitions: NDArray[Any], rewards: NDArray[Any]) -> bool:
    """Return whether the other layout would give another model."""
    arrays = [array for array in (transitions, rewards) if array.shape == transitions.shape]
    return transitions.shape[-3] == transitions.shape[-2] and not all(
        np.array_equal(array, array.swapaxes(-3, -2)) for array in arrays
    )


def _require_reward_shape(shape: tuple[int, ...], *allowed: tuple[int, ...]) -> None:
    if shape not in allowed:
        options = " or ".join(map(str, dict.fromkeys(allowed)))
        hint = ": they are (S, A) in either layout" * (shape[::-1] == allowed[0])
        raise InputError(f"rewards must have shape {options}, not {shape}{hint}")


def _rows(pair: Any, probability: Any, after: Any, reward: Any, ends: bool = False) -> OutcomeList:
    return OutcomeList(
        pair.astype(np.int32, copy=False),
        checks.floats("transitions", probability),
        after.astype(np.int32, copy=False),
        checks.floats("rewards", reward),
        np.full(len(pair), ends),
    )


def _state_first(
    transitions: NDArray[Any], rewards: NDArray[Any], action_first: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    given = transitions.shape
    if action_first:
        transitions = transitions.swapaxes(-3, -2)
    states, actions = transitions.shape[-3:-1]
    if rewards.shape == (states,):
        rewards = np.broadcast_to(rewards[:, None], (states, actions))
    _require_reward_shape(rewards.shape, (states, actions), transitions.shape[:-1], given)
    turn = action_first and rewards.shape == given
    return transitions, rewards.swapaxes(-3, -2) if turn else rewards


def _dense(transitions: NDArray[Any], rewards: NDArray[Any]) -> tuple[_Sizes, OutcomeList]:
    shape = transitions.shape
    states, actions = shape[-3:-1]
    limits.require_memory("reading dense transitions", 3 * transitions.size)
    listed = transitions != 0
    if rewards.shape == shape:
        listed |= ~np.isfinite(rewards)  # to be refused, even at probability 0
    else:
        rewards = np.broadcast_to(rewards[..., None], shape)
    require_room(int(np.count_nonzero(listed)))
    pair, next_state = np.divmod(np.flatnonzero(listed), states)
    sizes = states, actions, shape[0] if len(shape) == 4 else None
    return sizes, _rows(pair, transitions[listed], next_state, rewards[listed])


def _sparse(transitions: Any, rewards: Any, action_first: bool) -> tuple[_Sizes, OutcomeList]:
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
        raise InputError(f"sparse transitions must have shape (S*A, S), not {shape}")
    states, actions = shape[1], shape[0] // shape[1]
    require_room(shape[0], "state-action pairs")
    cube = (actions, states, states) if action_first else (states, actions, states)
    if rewards.shape == (states,):
        rewards = (np.tile if action_first else np.repeat)(_array(rewards), actions)
    elif rewards.shape == (states, actions):
        rewards = _array(rewards).ravel("F" if action_first else "C")
    elif rewards.shape == cube:
        rewards = rewards.reshape(shape)
    row, probability, next_state, reward = entries(transitions, rewards, (states, actions))
    pair = row % states * actions + row // states if action_first else row
    return (states, actions, None), _rows(pair, probability, next_state, reward)


def _array(value: Any) -> NDArray[Any]:
    return np.asarray(value.toarray() if _is_sparse(value) else value)


def entries(transitions: Any, rewards: Any, usual: tuple[int, ...]) -> tuple[NDArray[Any], ...]:
    """Return the row, probability, column and reward of each entry of a dense or sparse matrix.

    There is a reward for each row or for each entry. An error names the `usual` shape first.
    """
    shape, rewards = transitions.shape, matrix("rewards", rewards)
    _require_reward_shape(rewards.shape, usual, shape[:1], shape)
    if _is_sparse(transitions):
        require_room(transitions.nnz)
        listed = transitions.tocoo(copy=False)
        row, column, probability = listed.row, listed.col, listed.data
    else:
        require_room(int(np.count_nonzero(transitions)))
        row, column = transitions.nonzero()
        probability = transitions[row, column]
    if rewards.shape != shape:
        return row, probability, column, _array(rewards)[row]

    import scipy.sparse

    rewards = scipy.sparse.csr_array(rewards)
    if not np.isfinite(rewards.data).all():  # to be refused, even at probability 0
        listed = rewards.tocoo()
        bad = ~np.isfinite(listed.data)
        row, column = np.append(row, listed.row[bad]), np.append(column, listed.col[bad])
        probability = np.append(probability, np.zeros(bad.sum()))
    return row, probability, column, rewards[row, column] if len(row) else np.empty(0)
