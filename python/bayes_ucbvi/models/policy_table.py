"""A rule or a `Policy` on named variables, as a table of a model's actions."""

from typing import Any

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Indices
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.models.data import ModelData


def tabulate(mdp: ModelData, policy: Any) -> Indices:
    """Return `(H, S)` actions, or `(S,)` where they do not depend on the step.

    A rule need not work in states that it never reaches: the first available action stands in.
    """
    rows, space, infinite = mdp.state_rows, mdp.action_space, mdp.objective.infinite
    rule = Rule(policy, mdp.state_space, space)
    own = policy.problem if isinstance(policy, Policy) else None
    if rule.takes_memory or (infinite and rule.takes_step and own is None):
        raise InputError(
            "a rule that takes memory, or step with no horizon, has no exact value: "
            "put what it needs in the state"
        )
    act = policy.actions if own and (own.states, own.actions) == (rule.states, space) else rule.act
    steps = mdp.horizon if rule.takes_step and not infinite else 1
    limits.require_memory("tabulating the policy", 20 * steps * mdp.states)
    table, failed = np.empty((steps, mdp.states), np.int64), np.empty((steps, mdp.states), np.bool_)
    for step in range(steps):
        chosen = act(step, rows)
        table[step] = space.index(np.nan_to_num(chosen))
        failed[step] = np.isnan(chosen[:, 0]) | ~mdp.available[np.arange(mdp.states), table[step]]
    if (failed := failed & ~mdp.terminal).any() and (met := _first_reached(mdp, table, failed)):
        action = space.describe(rule.action(met[0], rows[met[1]].tolist(), {}))
        raise InputError(
            f"the policy's {action} is not available in {mdp.layout.describe_state(met[1])}"
        )
    table = np.where(failed | mdp.terminal, mdp.available.argmax(1), table)
    return table if steps > 1 else np.asarray(table[0])


def _first_reached(mdp: ModelData, table: Indices, marked: Flags) -> tuple[int, int] | None:
    """Return the first step and state, of those marked, that the table of actions can lead to."""
    first, _, next_state, _, terminated = mdp.outcomes
    states, seen = np.flatnonzero(mdp.initial_distribution), np.zeros(mdp.states, np.bool_)
    step = 0
    while len(states) and step < mdp.horizon:
        layer = min(step, len(table) - 1)
        if (hit := marked[layer, states]).any():
            return step, int(states[hit.argmax()])
        seen[states] = len(table) == 1 and not mdp.stage_dependent
        pairs = (step * mdp.stage_dependent * mdp.states + states) * mdp.actions
        pairs += table[layer, states]
        lengths = first[pairs + 1] - first[pairs]
        entries = np.repeat(first[pairs + 1] - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        states = np.unique(next_state[entries[~terminated[entries]]]).astype(np.int64)
        states, step = states[~seen[states]], step + 1
    return None
