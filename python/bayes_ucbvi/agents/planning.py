"""Stateless planning on Dirichlet pseudo-counts, at the posterior's mean or an upper quantile."""

from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.agents import mean_model
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.agents.columns import PseudoCounts, weighted
from bayes_ucbvi.agents.mean_model import Plan
from bayes_ucbvi.agents.task import Range, Task
from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.core.objective import Objective

__all__ = ["OptimisticPrior", "Plan", "PseudoCounts", "plan"]

_NEGLIGIBLE_WEIGHT = 1e-12  # as in the engine


@dataclass(frozen=True)
class OptimisticPrior:
    """Bayes-UCBVI's prior: one more outcome, with the greatest reward and the best next state.

    Attributes:
        reward_range: The lowest and the greatest reward of a step. Rewards are clipped to it.
        terminal_reward_range: The same for a step that terminates. By default it is
            `reward_range` if some outcome terminates, and otherwise no step can.
        max_return: A bound on the return from any step on.
        count: The pseudo-count of the added outcome.
    """

    reward_range: Range
    terminal_reward_range: Range | None = None
    max_return: float | None = None
    count: float = 0.25


def plan(
    counts: PseudoCounts,
    allowed: Flags,
    objective: Objective,
    *,
    prior: OptimisticPrior | None = None,
    visits: ArrayLike | None = None,
    threads: int | None = 1,
) -> Plan:
    """Plan on the posterior's mean or, given a `prior`, as `BayesUCBVI(hope="told")` does.

    On the mean, a state-action pair with no counts has the lowest return, and an infinite horizon
    is solved exactly. The result depends on the arguments alone, and not on `threads`.

    Args:
        counts: The outcomes, which hold at every step. Those of forbidden actions are ignored.
        allowed: An `(S, A)` mask, which gives the sizes. Each state must allow an action.
        visits: `(S,)` real visits to each state, for the rising quantile.
    """
    *outcome, weight, terminated = counts
    columns, weight = weighted(0, *outcome, terminated, weight=weight)
    if not allowed.all():
        weight = weight * allowed[columns.state, columns.action]
    used = weight >= _NEGLIGIBLE_WEIGHT
    paid = columns.reward[used] if prior is None and used.any() else np.zeros(1)
    known = prior or OptimisticPrior((paid.min(), paid.max()))
    continuing, terminating, cap, count = astuple(known)
    if objective.kind == "total" or columns.terminated.any(where=used):
        terminating = terminating or continuing
    told: Any = vars(objective) | {"terminates": terminating is not None, "max_return": cap}
    states, actions = allowed.shape
    task = Task(states, actions, continuing, terminating, available=allowed, **told)
    limits.require_memory("this plan", 8 * task.rows * allowed.size)
    threads = checks.threads(threads)
    if prior is None and objective.infinite:
        kept = PseudoCounts._make(each[used] for each in (*columns[1:5], weight, columns[5]))
        q, policy = mean_model.solve(task, kept, allowed, threads)
    else:
        recipe: Any = "empirical", {}
        if prior is not None:
            recipe = BayesUCBVI(prior_count=count, hope="told").recipe()
            reward = columns.reward.clip(*continuing)
            low, high = terminating or continuing
            np.clip(columns.reward, low, high, out=reward, where=columns.terminated)
            columns = columns._replace(reward=reward)
        require_memory = partial(limits.require_memory, "this plan")
        seen = () if visits is None else visits
        q, policy = _core.plan(task, recipe, columns, weight, seen, threads, require_memory)
    return Plan(q - q.max() if objective.average else q, policy)
