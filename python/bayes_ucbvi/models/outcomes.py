"""The sparse table of outcomes inside every model, and how listed outcomes become one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.errors import InputError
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
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def pairs(self) -> NDArray[np.int32]:
        """Return the state-action pair of each entry."""
        return np.repeat(np.arange(len(self.first) - 1, dtype=np.int32), np.diff(self.first))


class OutcomeList(NamedTuple):
    """Outcomes as a source lists them: unchecked, in any order, perhaps repeated."""

    pair: NDArray[np.int32]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]


class PairError(InputError):
    """A fault in one state-action pair. `rows` indexes the source's rows, for a reader to name."""

    rows: NDArray[np.intp]


def merge(
    listed: OutcomeList,
    layout: Layout,
    live: NDArray[np.bool_],
    ended: NDArray[np.bool_],
    terminal: NDArray[np.bool_],
) -> Outcomes:
    """Check the outcomes of `live` pairs, merge equal ones and put them in canonical order.

    Each `ended` pair gets a single outcome that ends the episode, and the others stay empty.
    """
    room = len(listed.pair) + int(np.count_nonzero(ended))
    faulty, arrays = _core.merge_outcomes(
        *listed, live, ended, terminal, layout.actions, TOLERANCE, room
    )
    if faulty >= 0:
        rows = np.flatnonzero(listed.pair == faulty)
        message, at_fault = _fault(listed.probability[rows], listed.reward[rows])
        error = PairError(message.replace("{pair}", layout.describe(faulty)))
        error.rows = rows[at_fault]
        raise error
    outcomes = Outcomes(*arrays)
    for column in outcomes[1:]:
        column.resize(outcomes.first[-1], refcheck=False)
    return outcomes


def _fault(
    probability: NDArray[np.float64], reward: NDArray[np.float64]
) -> tuple[str, NDArray[np.bool_]]:
    """Say what is wrong with one pair's outcomes, and mark those at fault."""
    for what, values, bad, rule in (
        ("probability", probability, ~np.isfinite(probability), "not finite"),
        ("probability", probability, probability < 0, "negative"),
        ("reward", reward, ~np.isfinite(reward), "not finite"),
    ):
        if bad.any():
            value = values[bad.argmax()]
            hint = _IMPOSSIBLE * bool(what == "reward" and value == -np.inf)
            return f"a {what} of {{pair}} is {value:g}, which is {rule}{hint}", bad
    total = sum(probability.tolist())
    message = f"the probabilities of {{pair}} sum to {total:g}, not 1" + _IMPOSSIBLE * (total == 0)
    return message, np.ones(len(reward), np.bool_)
