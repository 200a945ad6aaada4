"""Stateless planning on Dirichlet pseudo-counts, at the posterior's mean or an upper quantile."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents import mean_model
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.agents.columns import PseudoCounts, TransitionColumns, weighted
from bayes_ucbvi.agents.task import Range, Task
from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective

__all__ = ["OptimisticPrior", "Plan", "PseudoCounts", "plan"]

_NEGLIGIBLE_WEIGHT, _GREATEST_WEIGHT = 1e-12, 1e9  # as in the engine


@dataclass(frozen=True)
class OptimisticPrior:
    """Bayes-UCBVI's prior, and the quantile of the posterior to plan on (Tiapkin et al., 2022).

    Each state-action pair gets one more outcome, which pays the greatest reward and leads to the
    best state.

    Attributes:
        reward_range: The lowest and the greatest reward of a step. Rewards are clipped to it.
        terminal_reward_range: The same for a step that terminates. By default it is
            `reward_range` if some outcome terminates, and otherwise no step can.
        max_return: A bound on the return from any step on.
        count: The pseudo-count of the added outcome.
        quantile: A fixed level. By default it is 0.7, and rises for a pair whose weight is small
            beside the visits to its state.
    """

    reward_range: Range
    terminal_reward_range: Range | None = None
    max_return: float | None = None
    count: float = 0.25
    quantile: float | None = None


class Plan(NamedTuple):
    """The result of `plan`. With an infinite horizon, H is 1.

    Attributes:
        q: `(H, S, A)` action values, which are `-inf` where an action is not allowed. For an
            average reward they are relative, and the greatest is 0.
        policy: `(H, S)` actions: the first greedy one, or those of the policy that was given.
    """

    q: NDArray[np.float64]
    policy: NDArray[np.int32]

    @property
    def values(self) -> NDArray[np.float64]:
        """The policy's values at step 0, `(S,)`."""
        return np.take_along_axis(self.q[0], self.policy[0, :, None], 1)[:, 0]


def plan(
    counts: PseudoCounts,
    allowed: NDArray[np.bool_],
    objective: Objective,
    *,
    prior: OptimisticPrior | None = None,
    visits: ArrayLike | None = None,
    final_values: ArrayLike | None = None,
    warm_start: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    threads: int | None = 1,
) -> Plan:
    """Plan on the posterior's mean or, given a `prior`, on its upper quantile.

    On the mean, a state-action pair with no counts has the lowest return, and an infinite horizon
    is solved exactly. The result depends on the arguments alone, and not on `threads`.

    Args:
        counts: The outcomes, which hold at every step. Those of forbidden actions are ignored.
        allowed: An `(S, A)` mask, which gives the sizes. Each state must allow an action.
        visits: `(S,)` real visits to each state, for the rising quantile.
        final_values: `(S,)` values that are paid at a finite horizon.
        warm_start: `(S,)` values to iterate from, with a prior and an infinite horizon.
        policy: `(S,)` or `(H, S)` actions to evaluate, in place of the best. It takes no prior.
    """
    if prior is not None and policy is not None:
        raise InputError("a given policy is evaluated on the posterior's mean: leave out prior")
    state, action, reward, next_state, weight, terminated = counts
    columns, weight = weighted(0, state, action, reward, next_state, terminated, weight=weight)
    if not allowed.all():
        weight = weight * allowed.take(
            columns.state * allowed.shape[1] + columns.action, mode="clip"
        )
    used = weight >= _NEGLIGIBLE_WEIGHT
    task = _task(columns, used, allowed, objective, prior, final_values)
    follow = None if policy is None else policies.actions(policy, task.rows, allowed)
    limits.require_memory("this plan", 8 * task.rows * allowed.size)
    threads = checks.threads(threads)
    if prior is None and objective.infinite:
        one_step = None if follow is None else follow[0]
        rows = _checked_rows(task, columns, weight, used)
        found = mean_model.solve(task, rows, allowed, one_step, threads)
        return Plan(found.q[None] - objective.average * found.q.max(), found.policy[None])

    recipe: tuple[str, dict[str, object]] = "empirical", {}
    if prior is not None:
        backup, settings = BayesUCBVI(prior.quantile, prior_count=prior.count, hope="told").recipe()
        recipe = backup, dict(settings)
        reward = columns.reward.clip(*prior.reward_range)
        if task.terminating is not None:
            np.clip(columns.reward, *task.terminating, out=reward, where=columns.terminated)
        columns = columns._replace(reward=reward)
    visits, warm_start, followed = (() if x is None else x for x in (visits, warm_start, follow))
    require_memory = partial(limits.require_memory, "this plan")
    q, chosen = _core.plan(
        task, recipe, columns, weight, visits, warm_start, followed, threads, require_memory
    )
    return Plan(q - q.max() if objective.average else q, chosen)


def _task(
    columns: TransitionColumns,
    used: NDArray[np.bool_],
    allowed: NDArray[np.bool_],
    objective: Objective,
    prior: OptimisticPrior | None,
    final_values: ArrayLike | None,
) -> Task:
    """Describe the problem to the engine. With no prior, the rewards give their own range."""
    if prior is None:
        paid = columns.reward[used] if used.any() else np.zeros(1)
        prior = OptimisticPrior((float(paid.min()), float(paid.max())))
    terminating = prior.terminal_reward_range
    if objective.kind == "total" or columns.terminated.any(where=used):
        terminating = terminating or prior.reward_range
    states, actions = allowed.shape
    return Task(
        states,
        actions,
        objective.horizon,
        stage_dependent=False,
        continuing=prior.reward_range,
        terminating=terminating,
        terminates=terminating is not None,
        max_return=prior.max_return,
        available=allowed,
        discount=objective.discount,
        average=objective.average,
        final_values=None if final_values is None else np.asarray(final_values),
    )


def _checked_rows(
    task: Task, columns: TransitionColumns, weight: NDArray[np.float64], used: NDArray[np.bool_]
) -> PseudoCounts:
    """Return the rows that have weight, checked as the engine checks those that it reads."""
    if not ((weight >= 0) & (weight <= _GREATEST_WEIGHT)).all():
        raise InputError(f"weight must be from 0 to {_GREATEST_WEIGHT:g}")
    _, state, action, reward, next_state, terminated = (column[used] for column in columns)
    sizes = task.states, task.actions, task.states
    for name, codes, size in zip(
        ("state", "action", "next_state"), (state, action, next_state), sizes, strict=True
    ):
        if ((codes < 0) | (codes >= size)).any():
            raise InputError(f"{name} must be from 0 to {size - 1}")
    return PseudoCounts(state, action, reward, next_state, weight[used], terminated)
