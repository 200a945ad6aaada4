"""Where a log cannot answer: a state with one action only, or a cause left out of the state."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.files import values
from bayes_ucbvi.files.sheet import SAMPLED_ROWS, Column
from bayes_ucbvi.logs.permissions import Permissions, describe
from bayes_ucbvi.logs.readings import Digits, Floats

_ALWAYS = 5  # rows, from which one action is a habit and not a chance
_NAMED = 3
_CHANCE = 1e-3  # of a false alarm, for one column's bearing on the action, and on the outcome
_MATTERS = 0.005  # of the variance, beyond what chance explains
_LEVELS = 4
_TARGETS = 4


def one_action(permissions: Permissions, state: Digits, action: Digits) -> list[str]:
    if all(len(reading.values) == 1 for reading in permissions.actions):
        return ["one action is always taken, so the log cannot say what another would do"]
    actions = int(action.max()) + 1
    if int(state.max()) >= 2**62 // actions:
        return []
    cells, rows = np.unique(state * actions + action, return_counts=True)
    known, taken = np.divmod(cells, actions)
    alone = (np.diff(known, prepend=-1) != 0) & (np.diff(known, append=-1) != 0)
    fixed = np.flatnonzero(alone & (rows >= _ALWAYS))
    fixed = fixed[permissions.table(known[fixed]).sum(1) > 1]
    if not len(fixed):
        return []
    named = "; ".join(
        f"where {describe(permissions.states, known[i])}, "
        f"{describe(permissions.actions, taken[i])} in all {rows[i]:,} rows"
        for i in fixed[np.argsort(-rows[fixed], kind="stable")][:_NAMED]
    )
    more = f"; and so in {len(fixed) - _NAMED:,} more states" * (len(fixed) > _NAMED)
    return [
        f"one action is always taken, so the log cannot say what another would do: {named}{more}. "
        "Try the others there, or rule them out with --allowed or --only-tried"
    ]


def hidden_causes(
    others: Sequence[Column],
    measured: Mapping[str, Floats],
    entry: NDArray[np.intp],
    state: Digits,
    action: Digits,
    outcomes: Sequence[NDArray[Any]],
) -> list[str]:
    """Columns that predict the action within a state, and the outcome within a state and action.

    `entry` places each step in the columns. `measured` has each step's measurements, whose part
    within a band is left out of the state too. `outcomes` are the rewards and the next states.
    """
    early = entry < min([SAMPLED_ROWS, *(len(column.codes) for column in others)])
    if early.sum() < 20 or not (others or measured):
        return []
    entry, state, action = entry[early], _dense(state[early]), action[early]
    cell = _dense(state * (action.max() + 1) + action)
    choices = [_residuals(marks, state) for marks in _targets(action)]
    results = [_residuals(y, cell) for outcome in outcomes for y in _targets(outcome[early])]

    def confounds(level: Digits) -> bool:
        return _predicts(level, state, choices) and _predicts(level, cell, results)

    return [
        f"{column.name} is not in the state, yet it predicts both the action and the outcome. If "
        "it was known when the action was chosen, the advice may be wrong: add it with --state"
        for column in others
        if confounds(_levels(column)[entry])
    ] + [
        f"within its bands, {name} still predicts both the action and the outcome, so the advice "
        f"may be wrong: put an edge where practice changes, with --bands {name}=EDGE,EDGE"
        for name, numbers in measured.items()
        if confounds((_residuals(numbers[early], state) > 0).astype(np.int64))
    ]


def _dense(codes: NDArray[Any]) -> Digits:
    return np.unique(codes, return_inverse=True)[1]


def _levels(column: Column) -> Digits:
    """Labels as they are, and many numbers by quartile."""
    texts = column.texts
    if len(texts) > 12 and all(values.is_number(t) or not t.strip() for t in texts[:200]):
        numbers = np.array(list(map(values.any_number, texts)))[column.codes]
        if np.isfinite(numbers).any():
            edges = np.nanquantile(numbers, np.arange(1, _LEVELS) / _LEVELS)
            return np.where(np.isnan(numbers), _LEVELS, edges.searchsorted(numbers))
    return column.codes.astype(np.int64)


def _targets(outcome: NDArray[Any]) -> Iterator[Floats]:
    """Rewards as ranks, so that a few large ones do not decide. Codes as their commonest values."""
    _, place, counts = np.unique(outcome, return_inverse=True, return_counts=True)
    if outcome.dtype.kind == "f" or len(counts) > _TARGETS:
        yield (counts.cumsum() - counts / 2)[place]
    if outcome.dtype.kind != "f":
        yield from ((place == p) * 1.0 for p in np.argsort(-counts, kind="stable")[:_TARGETS])


def _residuals(target: Floats, stratum: Digits) -> Floats:
    return np.asarray(target - (np.bincount(stratum, target) / np.bincount(stratum))[stratum])


def _predicts(level: Digits, stratum: Digits, residuals: Sequence[Floats]) -> bool:
    """A test of the levels' sums against shuffles within each stratum, pooled and one by one."""
    from scipy.special import chdtrc

    sizes = np.bincount(stratum)
    pair = _dense(stratum * (level.max() + 1) + level)
    counts, one = np.bincount(pair), np.unique(pair, return_index=True)[1]
    home = stratum[one]
    for residual in residuals:
        spread = np.bincount(stratum, residual * residual) / np.maximum(sizes - 1, 1)
        spread[spread < 1e-12 * spread.max()] = 0
        sums = np.bincount(pair, residual)
        variance = counts * (1 - counts / sizes[home]) * spread[home]
        for group in level[one], np.arange(len(one)):
            total, expected = np.bincount(group, sums), np.bincount(group, variance)
            # A small group's sum is far from normal.
            kept = (expected > 0) & (np.bincount(group, counts * (variance > 0)) >= 8)
            if not kept.any():
                continue
            score, count = (total[kept] ** 2 / expected[kept]).sum(), kept.sum()
            # Two levels of a stratum mirror each other, which doubles the score's variance.
            rare = chdtrc(count / 2, score / 2) < _CHANCE / (2 * len(residuals))
            if rare and score - count > _MATTERS * len(level):
                return True
    return False
