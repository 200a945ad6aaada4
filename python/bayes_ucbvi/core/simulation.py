"""Rolling policies out in a model, on common random numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.protocols import DynamicsModel, Memory


class SimulatedReturns(NamedTuple):
    """What each policy got from each start, `(policies, starts)`.

    Attributes:
        value: The discounted return or, for an average, the mean reward a step.
        limits: The mean over the steps of each limited quantity.
        states: If kept, `(steps, policies, starts, variables)`, with NaN after an ending.
    """

    value: Floats
    limits: dict[str, Floats]
    states: Floats | None


def simulate(
    model: DynamicsModel,
    policies: Sequence[Policy],
    starts: Floats,
    steps: int,
    seed: int,
    keep_states: bool = False,
    first_step: int = 0,
) -> SimulatedReturns:
    """Play every policy from every start until step `steps`. All share a start's noise."""
    problem, shape = policies[0].problem, (len(policies), len(starts))
    rng = np.random.default_rng(seed)
    states = np.tile(starts, (len(policies), 1, 1))
    live, value, taken = np.ones(shape, np.bool_), np.zeros(shape), np.zeros(shape)
    sums = {name: np.zeros(shape) for name in problem.limits}
    memories: list[list[Memory]] = [[{} for _ in starts] for _ in policies]
    visited = []
    for step in range(first_step, steps):
        noise = rng.random((len(starts), model.noise_size))
        if keep_states:
            visited.append(np.where(live[..., None], states, np.nan))
        actions = [
            policy.actions(step, rows[alive], [m for m, a in zip(held, alive, strict=True) if a])
            for policy, rows, alive, held in zip(policies, states, live, memories, strict=True)
            if alive.any()
        ]
        if not actions:
            break
        pairs = states[live], np.concatenate(actions)
        outcome = model.sample(*pairs, noise[live.nonzero()[1]], step)
        value[live] += problem.objective.discount ** (step - first_step) * outcome.reward
        taken += live
        for name, total in sums.items():
            total[live] += outcome.info[name]
        states[live] = outcome.next_state
        live[live.copy()] = ~outcome.terminated
    return SimulatedReturns(
        value / taken if problem.objective.average else value,
        {name: total / taken for name, total in sums.items()},
        np.array(visited) if keep_states else None,
    )
