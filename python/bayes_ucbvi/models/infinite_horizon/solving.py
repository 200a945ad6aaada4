"""The optimal values of an infinite-horizon model, or those of a policy, with a proved error."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.infinite_horizon import average, total
from bayes_ucbvi.models.infinite_horizon.sparse_mdp import SparseMDP

_TOLERANCE = 1e-8
_WARN_ABOVE, _REFUSE_ABOVE = 1e-6, 1e-3  # an error, relative to the values


class Answer(NamedTuple):
    """The attributes of a `StationarySolution`."""

    values: Floats
    gains: Floats | None
    policy: NDArray[Any]
    error: float


def answer(
    mdp: ModelData, policy: NDArray[Any] | None, tolerance: float | None, threads: int
) -> Answer:
    """Solve the model or, given checked actions or shares, evaluate those."""
    per_outcome = 8 if mdp.objective.kind == "discounted" and policy is None else 96
    limits.require_memory(
        "solving this model",
        300 * mdp.states + per_outcome * (mdp.layout.pairs + len(mdp.outcomes.reward)),
    )
    sparse = SparseMDP.of_model(mdp, threads)
    describe: Callable[[int], str] = mdp.layout.describe
    if policy is not None:
        describe = mdp.layout.describe_state
        if policy.ndim == 1:
            sparse = sparse.only(sparse.first_row[:-1] + policy)
        else:
            sparse = sparse.mixed(policy.ravel())
    aim = _default_tolerance(sparse) if tolerance is None else float(tolerance)

    gains = None
    if mdp.average:
        found, values = average.solve(sparse, aim)
        gains = found.values
        if not sparse.ends:
            values = values - (mdp.initial_distribution * values).sum()
    else:
        if mdp.discount < 1:
            found = sparse.solve_discounted(mdp.discount, aim)
        else:
            found = total.solve(sparse, aim, describe)
            _require_finite_start(mdp, found.values, policy is None)
        values = found.values
    if found.error > aim:
        size = np.abs(found.values[np.isfinite(found.values)]).max(initial=0)
        message = (
            f"the error is only proved to be within {found.error:.2g}, not {aim:.2g}: values this "
            "large, or runs this long, need more digits than double precision has"
        )
        if tolerance is None and found.error > _REFUSE_ABOVE * max(size, aim / _TOLERANCE):
            raise InputError(f"{message}. Give a discount, or a tolerance to get the rough answer")
        if tolerance is not None or found.error > _WARN_ABOVE * size:
            warn(message)
    if policy is None:
        policy = (found.rows - sparse.first_row[:-1]).astype(np.int32)
    return Answer(values, gains, policy, found.error)


def q_values(mdp: ModelData, found: Answer, threads: int) -> Floats:
    limits.require_memory("q_values", 48 * mdp.layout.pairs + 32 * len(mdp.outcomes.reward))
    sparse = SparseMDP.of_model(mdp, threads)
    q = sparse.reward + sparse.means(mdp.discount * found.values)
    if found.gains is not None:
        q -= np.repeat(found.gains, mdp.actions)
        change = average.gain_changes(sparse, found.gains, found.error)
        if found.policy.ndim == 1:
            change[sparse.first_row[:-1] + found.policy] = 0
        q[change != 0] = change[change != 0] * np.inf
    return q.reshape(mdp.states, mdp.actions)


def _default_tolerance(sparse: SparseMDP) -> float:
    """Return 1e-8, or less for rewards that are small in the user's units."""
    largest = float(sparse.reward.max())
    if largest < 1:
        largest = max(largest, -float(sparse.reward.min(where=sparse.available(), initial=0)))
    return _TOLERANCE * min(largest or 1, 1)


def _require_finite_start(mdp: ModelData, values: Floats, best: bool) -> None:
    if (lost := (values == -np.inf) & (mdp.initial_distribution > 0)).any():
        raise InputError(
            f"the total is unbounded: from {mdp.layout.describe_state(int(lost.argmax()))} "
            f"{'every' if best else 'this'} policy may go on for ever, losing all the while. "
            f"{total.ADVICE}"
        )
