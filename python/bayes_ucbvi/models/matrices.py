"""The outcomes of a model that is given as dense arrays or as SciPy sparse matrices."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.models import columns, options
from bayes_ucbvi.models.layout import Layout, require_room
from bayes_ucbvi.models.outcomes import OutcomeList

_SHAPES = {
    "state-first": "(S, A, S) or (H, S, A, S), or be a sparse (S*A, S) matrix or S of shape (A, S)",
    "action-first": "(A, S, S) or (H, A, S, S), or be a list of A sparse matrices of shape (S, S)",
}


def read(
    transitions: Any, rewards: Any, layout: str | None, names: tuple[Any, Any], terminal: Any
) -> tuple[Layout, OutcomeList, Any]:
    """Return the pairs, the outcomes and the terminal states of the arguments of `MDP`."""
    if layout is None and _is_list_of_matrices(transitions):
        raise InputError(
            'transitions is a list of matrices: give layout="action-first" if there is one for '
            'each action, or layout="state-first" if there is one for each state'
        )
    order = checks.choice("layout", layout or "state-first", _SHAPES)
    transitions, shape = _matrix("transitions", transitions)
    rewards, reward_shape = _matrix("rewards", rewards)
    turned = order == "action-first"
    if _is_sparse(transitions) and len(shape) == 2 and shape[1] and shape[0] % shape[1] == 0:
        size = shape[1]
        shape = (shape[0] // size, size, size) if turned else (size, shape[0] // size, size)
    _require_shape(shape, order)
    states, actions = shape[-1], shape[-3 if turned else -2]
    pairs = Layout.checked(states, actions, shape[0] if len(shape) == 4 else None, *names)
    by_pair = [(states, actions), (states,), (*shape[:-3], states, actions)]
    by_row = [(pairs.pairs,), (pairs.pairs, states)] * any(map(_is_sparse, (transitions, rewards)))
    _require_reward_shape(reward_shape, *by_pair, *by_row, shape)

    # The number of the pair in each row of the matrix.
    numbers = np.arange(pairs.pairs, dtype=np.int32).reshape(pairs.shape)
    pair = (numbers.swapaxes(1, 2) if turned else numbers).ravel()
    own = None
    if reward_shape in by_pair and reward_shape != shape:
        rewards = rewards.toarray().reshape(reward_shape) if _is_sparse(rewards) else rewards
        own = rewards if reward_shape == (states,) else None
        rewards = np.broadcast_to(rewards if own is None else own[:, None], pairs.shape).flat[pair]
    rows = _entries(transitions, rewards, pair)
    if layout is None and not _is_sparse(transitions) and states == actions:
        arrays = [array for array in (transitions, rewards) if array.shape == shape]
        if not all(np.array_equal(array, array.swapaxes(-3, -2)) for array in arrays):
            warn(
                f"transitions of shape {shape} are read as [state, action, next state], but could "
                'be [action, state, next state]: give layout="state-first" or layout="action-first"'
            )
    if own is None:
        return pairs, rows, terminal
    # Being in a terminal state pays too (Russell and Norvig), so one that pays gets a last step.
    terminal = options.terminal(terminal, pairs)
    last = np.flatnonzero(np.broadcast_to((terminal & (own != 0))[:, None], pairs.shape))
    state, kept = last // actions % states, ~np.isin(rows.pair, last)
    added = OutcomeList.of(last.shape, last, 1, state, own[state], True)
    return pairs, _joined(rows, added, kept), terminal & (own == 0)


def read_pairs(
    states: Any, actions: Any, transitions: Any, rewards: Any, names: tuple[Any, Any]
) -> tuple[Layout, OutcomeList]:
    """Return the pairs and the outcomes of the arguments of `MDP.from_pairs`."""
    transitions, shape = _matrix("transitions", transitions)
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"transitions needs a row for each pair, not the shape {shape}")
    state = columns.indices("states", states, shape[1]).astype(np.int64)
    action = columns.indices("actions", actions, limits.ACTIONS).astype(np.int64)
    if not state.shape == action.shape == shape[:1]:
        raise InputError(f"states and actions need a number for each of the {shape[0]:,} rows")
    layout = Layout.checked(shape[1], int(action.max()) + 1, None, *names)
    pair = state * layout.actions + action
    if len(same := np.flatnonzero(pair == np.bincount(pair).argmax())) > 1:
        raise InputError(
            f"{layout.describe(pair[same[0]])} is listed twice, in rows {same[0]} and {same[1]}"
        )
    rewards, reward_shape = _matrix("rewards", rewards)
    _require_reward_shape(reward_shape, shape[:1], shape)
    # Each pair gets an entry, so that a row of zeros is refused and not taken for unlisted.
    zeros = OutcomeList.of(pair.shape, pair, 0, 0, 0, False)
    return layout, _joined(_entries(transitions, rewards, pair), zeros)


def _joined(rows: Any, added: Any, kept: Any = ...) -> OutcomeList:
    return OutcomeList._make(np.append(a[kept], b) for a, b in zip(rows, added, strict=True))


def _entries(transitions: Any, rewards: Any, pair: NDArray[Any]) -> OutcomeList:
    """List a matrix with a row for each `pair`. There is a reward for each row or each entry."""
    if _is_sparse(transitions):
        require_room(transitions.nnz)
        listed = transitions.tocoo(copy=False)
        row, column, probability = listed.row, listed.col, listed.data
    else:
        limits.require_memory("reading dense transitions", 3 * transitions.size)
        require_room(int(np.count_nonzero(listed := transitions != 0)))
        row, column = np.divmod(np.flatnonzero(listed), transitions.shape[-1])
        probability = transitions[listed]
    if math.prod(rewards.shape) == len(pair):
        reward = (rewards.toarray() if _is_sparse(rewards) else rewards).ravel()[row]
    elif _is_sparse(rewards):
        reward = np.asarray(rewards.tocsr()[row, column]).ravel() if len(row) else row
    else:
        reward = rewards[*np.unravel_index(row, rewards.shape[:-1]), column]
    return OutcomeList.of(row.shape, pair[row], probability, column, reward, False)


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocoo")


def _is_list_of_matrices(value: Any) -> bool:
    """Return whether it is a list of sparse matrices, or the toolboxes' array of objects."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return any(len(getattr(item, "shape", ())) == 2 for item in value)
    return isinstance(value, list | tuple) and any(map(_is_sparse, value))


def _matrix(name: str, value: Any) -> tuple[Any, tuple[int, ...]]:
    """Return one array or sparse matrix, and its shape. A list's matrices are stacked by rows."""
    if not _is_list_of_matrices(value):
        value = value if _is_sparse(value) else columns.reals(name, value)
        return value, value.shape

    from scipy import sparse

    parts, shapes = zip(*(_matrix(name, part) for part in value), strict=True)
    if len(set(shapes)) > 1 or len(shapes[0]) != 2:
        raise InputError(f"the matrices of {name} must have one shape, not {sorted(set(shapes))}")
    require_room(sum(part.size for part in parts))
    return sparse.vstack(list(map(sparse.coo_array, parts))), (len(parts), *shapes[0])


def _require_shape(shape: tuple[int, ...], layout: str) -> None:
    axes = zip(_SHAPES, shape[-3:-1] if len(shape) in (3, 4) and all(shape) else (), strict=False)
    if layout not in (fits := [name for name, size in axes if size == shape[-1]]):
        hint = "".join(f': that fits layout="{other}"' for other in fits)
        if not hint and len(shape) == 3 and shape[0] == shape[1]:
            hint = ": if it is (S, S, A), give transitions.transpose(0, 2, 1)"
        raise InputError(f"transitions must have shape {_SHAPES[layout]}, not {shape}{hint}")


def _require_reward_shape(shape: tuple[int, ...], *allowed: tuple[int, ...]) -> None:
    if shape not in allowed:
        listed = " or ".join(map(str, dict.fromkeys(allowed)))
        hint = ": they are (S, A) in either layout" * (shape[::-1] == allowed[0])
        raise InputError(f"rewards must have shape {listed}, not {shape}{hint}")
