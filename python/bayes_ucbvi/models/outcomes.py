"""The sparse table of outcomes inside every model, and how listed outcomes become one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core, checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.models.layout import Layout

# How far probabilities may sum from 1: wide enough for those typed to three decimals.
TOLERANCE = 0.005

# Other tools mark an impossible action with a row of zeros, or with a reward of -inf.
_IMPOSSIBLE = (
    ": if the action is impossible there, say so with available=, or in a list of outcomes or "
    "pairs, give it no row at any step"
)


class Outcomes(NamedTuple):
    """A model's outcomes in compressed sparse rows, with a row for each state-action pair.

    Pair `i` owns entries `first[i]` to `first[i + 1]`, distinct and in order of next state.
    """

    first: NDArray[np.int64]
    probability: Floats
    next_state: NDArray[np.int32]
    reward: Floats
    terminated: Flags

    def pairs(self) -> NDArray[np.int32]:
        """Return the state-action pair of each entry."""
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))


class OutcomeList(NamedTuple):
    """Outcomes as a source lists them: unchecked, in any order, perhaps repeated."""

    pair: NDArray[np.int32]
    probability: Floats
    next_state: NDArray[np.int32]
    reward: Floats
    terminated: Flags

    @classmethod
    def of(cls, shape: tuple[int, ...], *columns: Any) -> "OutcomeList":
        """Return the list of five columns that broadcast to `shape`."""
        pair, chance, after, reward, ends = columns
        typed = np.asarray(pair, np.int32), checks.floats("the probabilities", chance)
        rest = np.asarray(after, np.int32), checks.floats("the rewards", reward), ends
        return cls._make(np.broadcast_to(column, shape).ravel() for column in (*typed, *rest))


class PairError(InputError):
    """A fault in one state-action pair. `rows` indexes the source's rows, for a reader to name."""

    rows: NDArray[np.intp]


def merge(rows: OutcomeList, layout: Layout, live: Flags, ended: Flags, terminal: Any) -> Outcomes:
    """Check the outcomes of `live` pairs, merge equal ones and put them in canonical order.

    Each `ended` pair gets a single outcome that ends the episode, and the others stay empty.
    """
    roles, room = (live.ravel(), ended.ravel(), terminal), len(rows.pair) + int(ended.sum())
    faulty, arrays = _core.merge_outcomes(*rows, *roles, layout.actions, TOLERANCE, room)
    if faulty >= 0:
        own = np.flatnonzero(rows.pair == faulty)
        message, at_fault = _fault(layout.describe(faulty), rows.probability[own], rows.reward[own])
        error = PairError(message)
        error.rows = own[at_fault]
        raise error
    for column in arrays[1:]:
        column.resize(arrays[0][-1], refcheck=False)
    return Outcomes(*arrays)


def _fault(pair: str, probability: Floats, reward: Floats) -> tuple[str, Flags]:
    """Say what is wrong with one pair's outcomes, and mark those at fault."""
    for what, values, bad, rule in (
        ("probability", probability, ~np.isfinite(probability), "not finite"),
        ("probability", probability, probability < 0, "negative"),
        ("reward", reward, ~np.isfinite(reward), "not finite" + _IMPOSSIBLE * (-np.inf in reward)),
    ):
        if bad.any():
            return f"a {what} of {pair} is {values[bad][0]:g}, which is {rule}", bad
    total = sum(probability.tolist())
    message = f"the probabilities of {pair} sum to {total:g}, not 1" + _IMPOSSIBLE * (total == 0)
    return message, np.ones(len(reward), np.bool_)
