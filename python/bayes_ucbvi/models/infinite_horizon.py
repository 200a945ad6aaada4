"""The optimal values of an infinite-horizon model, or those of a policy, with a proved error."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.models.data import ModelData

_WARN_ABOVE, _REFUSE_ABOVE = 1e-6, 1e-3  # an error, relative to the values
_DEFAULT_TOLERANCE = 1e-8  # for rewards of size 1 or more
_LEAST_AIM = 1e-290  # the engine divides by residuals
_CURE = "Give a discount, average=True (--average) or a finite horizon"


class Optimum(NamedTuple):
    """Each state's value and row. The optimal values, and the rows' own, are within `error`.

    Attributes:
        gains: For an average, each state's. `error` is then theirs, and `values` are relative.
        tolerance: The error that was aimed at.
        ends: Whether the rows that were open to the solver may terminate.
        cycle: Where a total has no limit, a row of the cause and bounds on its gain a step.
    """

    values: Floats
    rows: Indices
    error: float
    gains: Floats | None = None
    tolerance: float = 0.0
    ends: bool = False
    cycle: tuple[int, float, float] | None = None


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
        means, first_row = np.empty(len(first) - 1), np.arange(0, len(first), mdp.actions)
        off = _core.fill_mean_rewards(first, probability, rewards, means)
        return cls(mdp.states, ends, first_row, first, probability, successor, means, off, threads)

    def paying(self, reward: Floats) -> "SparseMDP":
        return replace(self, reward=reward)

    def means(self, values: Floats) -> Floats:
        """Return each row's expectation of `values`, `(S,)`, at its successor."""
        terms = self.probability * np.append(values, 0)[self.successor]
        sums, filled = np.zeros(len(self.reward)), np.diff(self.first) > 0
        sums[filled] = np.add.reduceat(terms, self.first[:-1][filled])
        return sums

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
        aim = max(aim, _LEAST_AIM)
        offset, error = _core.solve_discounted(self, discount, aim, values, rows, self.threads)
        return Optimum(values[:-1], rows, error), offset

    def solve(
        self, discount: float, average: bool, tolerance: float, policy: Any = None
    ) -> Optimum:
        """Return the optimum or, given actions or their shares, that policy's values.

        A `tolerance` of 0 asks for the default.
        """
        rows = self.first_row[:-1] + policy if np.ndim(policy) == 1 else None
        shares = np.asarray(policy, np.float64).ravel() if np.ndim(policy) == 2 else None
        goal = discount, average, tolerance
        return Optimum(*_core.solve_infinite_horizon(self, rows, shares, *goal, self.threads))


def answer(mdp: ModelData, policy: Any, tolerance: float | None, threads: int) -> Optimum:
    """Solve the model or, given checked actions or shares, evaluate those."""
    per_outcome = 8 if mdp.objective.kind == "discounted" and policy is None else 96
    size = 300 * mdp.states + per_outcome * (mdp.layout.pairs + len(mdp.outcomes.reward))
    limits.require_memory("solving this model", size)
    sparse = SparseMDP.of_model(mdp, threads)
    found = sparse.solve(mdp.discount, mdp.average, tolerance or 0, policy)
    if found.cycle:
        row, low, high = found.cycle
        place = (mdp.layout.describe if policy is None else mdp.layout.describe_state)(row)
        fault = "is unbounded" if low > 0 else "has no limit"
        how = f"and gain {(low + high) / 2:.3g} a step" if low > 0 else "as gains and losses cancel"
        raise InputError(
            f"the total {fault}: from {place} a policy can go on for ever {how}. {_CURE}"
        )
    if (lost := (found.values == -np.inf) & (mdp.initial_distribution > 0)).any():
        raise InputError(
            f"the total is unbounded: from {mdp.layout.describe_state(int(lost.argmax()))} "
            f"{'every' if policy is None else 'this'} policy may go on for ever, losing all the "
            f"while. {_CURE}"
        )
    if found.error > found.tolerance:
        proved = found.values if found.gains is None else found.gains
        size = np.abs(proved[np.isfinite(proved)]).max(initial=0)
        message = (
            f"the error is only proved to be within {found.error:.2g}, not {found.tolerance:.2g}: "
            "values this large, or runs this long, need more digits than double precision has"
        )
        unit = found.tolerance / _DEFAULT_TOLERANCE
        if tolerance is None and found.error > _REFUSE_ABOVE * max(size, unit):
            raise InputError(f"{message}. Give a discount, or a tolerance to get the rough answer")
        if tolerance is not None or found.error > _WARN_ABOVE * size:
            warn(message)
    if mdp.average and not found.ends:
        return found._replace(values=found.values - (mdp.initial_distribution * found.values).sum())
    return found


def q_values(mdp: ModelData, found: Optimum, policy: NDArray[Any], threads: int) -> Floats:
    """Return the `(S, A)` action values of an answer, whose actions or shares are `policy`."""
    limits.require_memory("q_values", 48 * mdp.layout.pairs + 32 * len(mdp.outcomes.reward))
    sparse = SparseMDP.of_model(mdp, threads)
    q = sparse.reward + sparse.means(mdp.discount * found.values)
    if found.gains is not None:
        q -= np.repeat(found.gains, mdp.actions)
        change = _core.gain_changes(sparse, found.gains, found.error, threads)
        if policy.ndim == 1:
            change[sparse.first_row[:-1] + policy] = 0
        q[change != 0] = change[change != 0] * np.inf
    return q.reshape(mdp.states, mdp.actions)
