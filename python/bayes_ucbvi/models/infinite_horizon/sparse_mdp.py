"""An infinite-horizon MDP in the engine's compressed rows, and its discounted solution."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.models.data import ModelData

ROUNDOFF = 2.0**-53
# The values of 1 - discount that stand in for 0, in successive passes of iterative refinement.
# They only decide how soon a proof is found: large ones keep more digits, small ones see further.
VANISHING_RATES = (2.0**-36, 2.0**-36, 2.0**-44, 2.0**-44, 2.0**-50, 2.0**-50, 2.0**-53, 2.0**-53)
_LEAST_AIM = 1e-290  # the engine divides by residuals


class Optimum(NamedTuple):
    """Each state's value and row. The optimal values, and the rows' own, are within `error`."""

    values: Floats
    rows: Indices
    error: float


@dataclass(frozen=True)
class SparseMDP:
    """Each state owns a run of rows, its state-action pairs, and each row a run of outcomes.

    Attributes:
        ends: Whether an outcome may terminate, which is written as the successor `states`.
        reward: Each row's mean. A row that cannot be taken has `-inf`; each state has some other.
        inexactness: A bound on the error in a row's mean of values within [-1, 1].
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
    def of_model(cls, mdp: ModelData, threads: int) -> "SparseMDP":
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
        """Return the state of each row."""
        return np.repeat(np.arange(self.states), np.diff(self.first_row))

    def available(self) -> Flags:
        return self.reward > -np.inf

    def paying(self, reward: Floats) -> "SparseMDP":
        return replace(self, reward=reward)

    def means(self, values: NDArray[Any], terminal: float = 0.0) -> Floats:
        """Return each row's expectation of `values`, `(S,)`, at its successor."""
        terms = self.probability * np.append(values, terminal)[self.successor]
        sums, filled = np.zeros(len(self.reward)), np.diff(self.first) > 0
        sums[filled] = np.add.reduceat(terms, self.first[:-1][filled])
        return sums

    def best(self, by_row: Floats) -> Floats:
        """Return the greatest entry among each state's rows."""
        return np.maximum.reduceat(by_row, self.first_row[:-1])

    def only(self, rows: Indices) -> "SparseMDP":
        """Return the MDP of these rows alone. They are in order, and each state has one."""
        lengths = self.first[rows + 1] - self.first[rows]
        first = np.append(0, lengths.cumsum())
        outcomes = np.repeat(self.first[rows] - first[:-1], lengths) + np.arange(first[-1])
        successor = self.successor[outcomes]
        return replace(
            self,
            ends=self.ends and bool((successor == self.states).any()),
            first_row=rows.searchsorted(self.first_row),
            first=first,
            probability=self.probability[outcomes],
            successor=successor,
            reward=self.reward[rows],
        )

    def mixed(self, shares: Floats) -> "SparseMDP":
        """Return the Markov chain of the policy that takes each row with this share."""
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
        """Return each row's Q minus its state's value, and a bound on the rounding in that."""
        advantages, slack = np.empty((2, len(self.reward)))
        padded = np.append(values, 0.0)
        _core.fill_advantages(self, padded, discount, advantages, slack, self.threads)
        return advantages, slack

    def iterate(self, discount: float, aim: float) -> tuple[Optimum, float]:
        """Run policy iteration until Bellman's residuals are within `aim`.

        Return the solution with a common offset taken out of its values, and that offset.
        """
        values, rows = np.empty(self.states + 1), np.empty(self.states, np.int64)
        offset, error = _core.solve_discounted(
            self, discount, max(aim, _LEAST_AIM), values, rows, self.threads
        )
        return Optimum(values[:-1], rows, error), offset

    def solve_discounted(self, discount: float, tolerance: float) -> Optimum:
        """Return the optimal discounted values, proved by MacQueen's bounds.

        Where rounding in large values spoils the proof, a second pass solves for a correction from
        the advantages, whose rounding grows only with the differences between values.
        """
        aim = 0.9 * tolerance * (1 - discount)
        first = _shifted(*self.iterate(discount, aim))
        if first.error <= tolerance:
            return first
        advantages, slack = self.advantages(first.values, discount)
        step, offset = self.paying(advantages + slack).iterate(discount, aim / 4)
        error = step.error + 2 * float(slack[step.rows].max()) / (1 - discount)
        second = _shifted(step._replace(error=error), first.values + offset)
        return second if second.error < first.error else first


def _shifted(found: Optimum, base: Floats | float) -> Optimum:
    values = found.values + base
    return Optimum(values, found.rows, found.error + 4 * ROUNDOFF * float(np.abs(values).max()))
