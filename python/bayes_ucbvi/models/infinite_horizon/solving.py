"""From a model with no horizon, and perhaps a policy, to values with a proved error."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.infinite_horizon import average, discounted, total
from bayes_ucbvi.models.infinite_horizon.choices import Choices, Floats

_TOLERANCE = 1e-8
_DOUBTFUL = 1e-6  # of the values' size


class Answer(NamedTuple):
    values: Floats
    gains: Floats | None
    policy: NDArray[Any]
    error: float


def answer(
    mdp: ModelData, policy: NDArray[Any] | None, tolerance: float | None, threads: int
) -> Answer:
    """For the best policy, or for checked actions or shares."""
    per_outcome = 8 if mdp.objective.kind == "discounted" and policy is None else 96
    limits.require_memory(
        "solving this model",
        300 * mdp.states + per_outcome * (mdp.layout.cells + len(mdp.outcomes.reward)),
    )
    choices = Choices.of_model(mdp, threads)
    describe: Callable[[int], str] = mdp.layout.describe
    if policy is not None:
        describe = mdp.layout.describe_state
        if policy.ndim == 1:
            choices = choices.only(choices.first_row[:-1] + policy)
        else:
            choices = choices.mixed(policy.ravel())
    aim = _default_tolerance(choices) if tolerance is None else float(tolerance)

    gains = None
    if mdp.average:
        found, values = average.solve(choices, aim)
        gains = found.values
        if not choices.ends:
            values = values - (mdp.initial_distribution * values).sum()
    else:
        if mdp.discount < 1:
            found = discounted.solve(choices, mdp.discount, aim)
        else:
            found = total.solve(choices, aim, describe)
            _require_finite_start(mdp, found.values, policy is None)
        values = found.values
    if found.error > aim:
        size = np.abs(found.values[np.isfinite(found.values)]).max(initial=0)
        if tolerance is not None or found.error > _DOUBTFUL * size:
            warn(
                f"the error is only proved to be within {found.error:.2g}, not {aim:.2g}: values "
                "this large, or runs this long, need more digits than double precision has"
            )
    if policy is None:
        policy = (found.rows - choices.first_row[:-1]).astype(np.int32)
    return Answer(values, gains, policy, found.error)


def q_values(mdp: ModelData, found: Answer, threads: int) -> Floats:
    limits.require_memory("q_values", 48 * mdp.layout.cells + 32 * len(mdp.outcomes.reward))
    choices = Choices.of_model(mdp, threads)
    q = choices.reward + choices.means(mdp.discount * found.values)
    if found.gains is not None:
        q -= np.repeat(found.gains, mdp.actions)
        change = average.gain_changes(choices, found.gains, found.error)
        if found.policy.ndim == 1:
            change[choices.first_row[:-1] + found.policy] = 0
        q[change != 0] = change[change != 0] * np.inf
    return q.reshape(mdp.states, mdp.actions)


def _default_tolerance(choices: Choices) -> float:
    """It shrinks with rewards that are small in the user's units."""
    largest = float(choices.reward.max())
    if largest < 1:
        largest = max(largest, -float(choices.reward.min(where=choices.filled(), initial=0)))
    return _TOLERANCE * min(largest or 1, 1)


def _require_finite_start(mdp: ModelData, values: Floats, best: bool) -> None:
    if (lost := (values == -np.inf) & (mdp.initial_distribution > 0)).any():
        raise InputError(
            f"the total is unbounded: from {mdp.layout.describe_state(int(lost.argmax()))} "
            f"{'every' if best else 'this'} policy may go on for ever, losing all the while. "
            f"{total.ADVICE}"
        )
