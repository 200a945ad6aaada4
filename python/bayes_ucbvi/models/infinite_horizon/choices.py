"""A decision process with no horizon, in the form that the engine solves."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.models.data import ModelData

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

ROUNDOFF = 2.0**-53
# What stands in for no discount, pass by pass. Each pass corrects the last, so these decide only
# how soon a proof is found. A large leak keeps more digits, and a small one sees further.
LEAKS = (2.0**-36, 2.0**-36, 2.0**-44, 2.0**-44, 2.0**-50, 2.0**-50, 2.0**-53, 2.0**-53)
_LEAST_AIM = 1e-290  # the engine divides by residuals


class Found(NamedTuple):
    """Each state's value and row. The best values, and those of the rows, are within `error`."""

    values: Floats
    rows: Indices
    error: float


@dataclass(frozen=True)
class Choices:
    """Each state owns a run of rows, and each row a run of entries.

    Attributes:
        ends: Whether an entry may lead to the end, which is the successor `states`.
        reward: Each row's mean. An empty row has `-inf`, and each state has some other.
        inexactness: How far a row's mean of values within [-1, 1] can be off.
    """

    states: int
    ends: bool
    first_row: Indices
    first: Indices
    probability: Floats
    successor: NDArray[np.int32]
    reward: Floats
    inexactness: float
    threads: int

    @classmethod
    def of_model(cls, mdp: ModelData, threads: int) -> "Choices":
        """A row for each cell."""
        first, probability, successor, rewards, terminated = mdp.outcomes
        if ends := bool(terminated.any()):
            successor = np.where(terminated, np.int32(mdp.states), successor)
        means = np.empty(len(first) - 1)
        inexactness = _core.fill_mean_rewards(first, probability, rewards, means)
        first_row = np.arange(0, len(first), mdp.actions, dtype=np.int64)
        return cls(
            mdp.states, ends, first_row, first, probability, successor, means, inexactness, threads
        )

    def owners(self) -> Indices:
        """The state of each row."""
        return np.repeat(np.arange(self.states), np.diff(self.first_row))

    def filled(self) -> Mask:
        return self.reward > -np.inf

    def paying(self, reward: Floats) -> "Choices":
        return replace(self, reward=reward)

    def means(self, values: NDArray[Any], end: float = 0.0) -> Floats:
        """Each row's mean of `values` at its successors."""
        return self.sums(self.probability * np.append(values, end)[self.successor])

    def sums(self, entries: NDArray[Any]) -> Floats:
        sums, filled = np.zeros(len(self.reward)), np.diff(self.first) > 0
        sums[filled] = np.add.reduceat(entries, self.first[:-1][filled], dtype=np.float64)
        return sums

    def best(self, by_row: Floats) -> Floats:
        """The greatest among each state's rows."""
        return np.maximum.reduceat(by_row, self.first_row[:-1])

    def entries(self, rows: Indices) -> tuple[Indices, Indices]:
        """The entries of these rows, and where each row starts among them."""
        lengths = self.first[rows + 1] - self.first[rows]
        first = np.append(0, lengths.cumsum())
        return np.repeat(self.first[rows] - first[:-1], lengths) + np.arange(first[-1]), first

    def only(self, rows: Indices) -> "Choices":
        """With these rows alone. They are in order, and leave no state without one."""
        entries, first = self.entries(rows)
        successor = self.successor[entries]
        return replace(
            self,
            ends=self.ends and bool((successor == self.states).any()),
            first_row=rows.searchsorted(self.first_row),
            first=first,
            probability=self.probability[entries],
            successor=successor,
            reward=self.reward[rows],
        )

    def mixed(self, shares: Floats) -> "Choices":
        """With each state's rows blended into one."""
        rows = np.flatnonzero(shares)
        used, shares = self.only(rows), shares[rows]
        reward = np.empty(self.states)
        off = _core.fill_mean_rewards(used.first_row, shares, used.reward, reward)
        return replace(
            used,
            first_row=np.arange(self.states + 1),
            first=used.first[used.first_row],
            probability=used.probability * np.repeat(shares, np.diff(used.first)),
            reward=reward,
            inexactness=off + self.inexactness * int(np.diff(used.first_row).max()),
        )

    def advantages(self, values: Floats, discount: float = 1.0) -> tuple[Floats, Floats]:
        """Each row's Q less its state's value, and a bound on the rounding in that."""
        advantages, slack = np.empty((2, len(self.reward)))
        padded = np.append(values, 0.0)
        _core.fill_advantages(self, padded, discount, advantages, slack, self.threads)
        return advantages, slack

    def discounted(self, discount: float, aim: float) -> tuple[Found, float]:
        """The solution once Bellman's residuals are within `aim`, less an offset, and that."""
        values, rows = np.empty(self.states + 1), np.empty(self.states, np.int64)
        offset, error = _core.solve_discounted(
            self, discount, max(aim, _LEAST_AIM), values, rows, self.threads
        )
        return Found(values[:-1], rows, error), offset
