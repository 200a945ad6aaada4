"""The empirical Markov model: real steps counted state by state, with nothing shared."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.log import repeated
from bayes_ucbvi.core.action_table import ActionTable
from bayes_ucbvi.core.action_values import ActionValues
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import LAST_STEP, Problem
from bayes_ucbvi.core.state_index import Embedding, TableIndex
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.logs.time_limits import NumberedSteps, without_time_limit


@dataclass(frozen=True)
class EmpiricalSettings:
    """The constants of the empirical model.

    Attributes:
        beyond: How far past the rewards seen an unseen one may lie, as a share of their range.
        steered: Whether a learner chose the actions, and so left the pairs that did badly.
        explorer: About as optimistic as a headroom is, so that it goes where that comes from.
        standard_errors: What an action's estimated value gains in `upper_values`.
        pooled_visits: The weight there of the variance of all pairs, beside a pair's own.
        most_listed: The most steps and states of bands for which a policy lists an action.
    """

    beyond: float = 1.0
    steered: bool = True
    explorer: Algorithm = BayesUCBVI(quantile=0.99, prior_count=8)  # noqa: RUF009
    standard_errors: float = 2.5
    pooled_visits: float = 3
    most_listed: int = 200_000


class EmpiricalModel:
    """A tabular agent on the states seen and, if there are others, one that stands for them all.

    Attributes:
        listed, rows: The indices of the states seen, sorted, and their rows.
        start: The shares of the first states, or None where the agent knows them.
    """

    def __init__(
        self,
        problem: Problem,
        data: Transitions,
        seed: int = 0,
        threads: int | None = None,
        settings: EmpiricalSettings | None = None,
    ) -> None:
        states, actions, objective = problem.states, problem.actions, problem.objective
        self.problem, self.settings = problem, settings or EmpiricalSettings()
        self.listed, (state, after) = np.unique(
            [states.index(data.state), states.index(data.next_state)], return_inverse=True
        )
        self.rows, self._others = states.rows(self.listed), int(len(self.listed) < states.size)
        action, available = actions.index(data.action), problem.available(self.rows)
        steps = NumberedSteps(data.step, state, action, data.reward, after, data.terminated)
        if data.terminated[data.step == problem.horizon - 1].any():
            steps = without_time_limit(steps, problem.horizon)
        usable = available[state, action]
        self._steps = repeated(steps, data.weight * usable)
        rewards = _plausible_rewards(problem, data.reward, self.settings.beyond)
        self.agent = Agent(
            self.settings.explorer,
            len(self.listed) + self._others,
            actions.size,
            objective.horizon,
            rewards,
            seed,
            max_return=_attainable(problem, rewards[0]),
            available=np.pad(available, [(0, self._others), (0, 0)], constant_values=True),
            terminates=bool(problem.terminates or steps.terminated.any()),
            discount=objective.discount,
            average=objective.average,
            forget=problem.forget,
            threads=threads,
        )
        self.agent.steered = self.settings.steered
        self.agent.reward_range_is_known = problem.reward_range is not None
        self.agent.observe(*self._steps)
        first = data.step == data.step.min()
        shares = np.bincount(state[first], data.weight[first], self.agent.states)
        is_known = usable.all() and not data.step.min()
        # With an infinite horizon, a log's gain is for its very units, not for a sample.
        is_known &= self.settings.steered or not objective.infinite
        self.start = None if is_known else shares / shares.sum()

    def actions_of(self, policy: Policy) -> Indices:
        """Return a policy's actions in the agent's states, `(H, S)`, or `(S,)` with no horizon."""
        baseline, problem = policy.problem.baseline, self.problem
        varies = policy.decision is not None or (baseline is not None and baseline.takes_step)
        steps = range(problem.horizon if varies and not problem.objective.infinite else 1)
        listed = [problem.actions.index(policy.actions(step, self.rows)) for step in steps]
        chosen = np.pad(listed, [(0, 0), (0, self._others)])
        return chosen if len(chosen) > 1 else np.asarray(chosen[0])

    def places(self, states: Floats) -> tuple[Indices, Flags]:
        """Return each state's place among those `listed`, and whether it is among them at all."""
        index = self.problem.states.index(states)
        place = self.listed.searchsorted(index).clip(max=len(self.listed) - 1)
        return place, self.listed[place] == index

    def layered(self, table: Any) -> Any:
        """Return one of the agent's tables with an axis of steps, for the states seen."""
        return (table[None] if self.problem.objective.infinite else table)[:, : len(self.listed)]

    def policy(self, scores: Floats, explores: bool = False) -> Policy:
        """Return the policy that is greedy on a table of the agent's, such as shares of actions.

        In other states it leaves the choice to the baseline or, if there is none or it `explores`,
        acts as in the nearest.
        """
        problem, scores = self.problem, self.layered(scores)
        states, actions = problem.states, problem.actions
        table = Policy(problem, ActionTable(states, actions, self.listed, scores.argmax(2)))
        is_banded = any(variable.edges for variable in states.variables)
        is_large = is_banded and len(scores) * states.size > self.settings.most_listed
        if (problem.baseline is not None and not explores) or is_large:
            return table
        known = self.layered(self.agent.visits).any((0, 2)) | explores
        rows, best = self.rows[known], (scores == scores.max(2, keepdims=True))[::-1, known]
        index = TableIndex(rows, Embedding.of(states, rows), np.ones(states.width, np.bool_))
        axes, seed = [v.numbers for v in actions.variables], self.agent.seed if explores else None
        values = ActionValues(problem, index, axes, best - 1.0, range(1, len(best) + 1), seed=seed)
        if not is_banded:
            return Policy(problem, values)
        chosen = [actions.index(values.act(i, states.grid, None, None)) for i in range(len(best))]
        every = np.arange(states.size)
        return Policy(problem, ActionTable(states, actions, every, np.array(chosen)))

    def improve(self, level: float, margin: float | None) -> Change:
        """Return a change from the problem's baseline, with `worth` for the states `listed`."""
        baseline = self.actions_of(Policy(self.problem))
        change = self.agent.improve(baseline, level, margin, self.start)
        policy, worth = self.policy(change.policy), self.layered(change.worth)
        return replace(change, policy=policy, baseline=None, worth=worth, per=self.problem.per)

    def is_near_best(self, policy: Policy, level: float, margin: float | None) -> bool:
        """Say whether no policy plausibly beats this one by more than the margin."""
        change = self.agent.improve(self.actions_of(policy), level, margin, self.start)
        return change.verdict == "keep"

    def explore(self) -> Policy:
        """Return the policy that goes where a better one could still hide."""
        return self.policy(self.agent.q_values, explores=True)

    def upper_values(self) -> Floats:
        """Return `(H, S, A)`: estimated action values plus some standard errors, or inf if untried.

        They say what a person should try next. A learner's optimism is for many cheap trials, and
        keeps up actions whose rows show a sure loss.
        """
        from scipy.sparse import csr_array

        agent, steps, prior = self.agent, self._steps, self.settings.pooled_visits
        shape, objective = (agent.states, agent.actions), self.problem.objective
        q = agent.mean_q_values().reshape(-1, *shape)
        pair = steps.state * agent.actions + steps.action
        visits = np.bincount(pair, minlength=q[0].size)
        share = 1 / visits[pair]
        gaps = steps.reward - np.bincount(pair, share * steps.reward)[pair]
        goes_on = share * ~steps.terminated
        moves = csr_array((goes_on, (pair, steps.next_state)), (q[0].size, shape[0]))
        values = q.max(2) if objective.infinite else np.vstack([q[1:].max(2), np.zeros(shape[0])])
        # A state with no rows has the lowest value there is, which says nothing of the spread.
        known = visits.reshape(shape).any(1)
        values = np.where(known, values, values[:, known].mean(1, keepdims=True)).T
        values *= objective.discount
        variance = (moves @ (values * values) - (moves @ values) ** 2).clip(0).T
        variance += np.bincount(pair, share * gaps * gaps, len(visits))
        pooled = variance @ visits / max(len(pair) - np.count_nonzero(visits), 1)
        variance = (visits * variance + prior * pooled[:, None]) / (visits - 1 + prior)
        errors = np.sqrt(variance / np.maximum(visits, 1)).reshape(q.shape)
        upper = np.where(visits.reshape(shape), q + self.settings.standard_errors * errors, np.inf)
        return np.where(agent.task.mask, upper, -np.inf)[:, : len(self.listed)]


def _plausible_rewards(problem: Problem, seen: Floats, beyond: float) -> tuple[float, float]:
    low, high = float(seen.min()), float(seen.max())
    if problem.reward_range is not None:
        return min(low, problem.reward_range[0]), max(high, problem.reward_range[1])
    room = beyond * (high - low) if high - low > 1e-9 * abs(high) else abs(high) or 1
    return low - room, high + room


def _attainable(problem: Problem, lowest: float) -> float | None:
    """Return `max_return`, unless steps that each pay `lowest` would pass it."""
    discount, bound = problem.objective.discount, problem.max_return
    steps = min(problem.horizon, 1 / (1 - discount) if discount < 1 else LAST_STEP)
    return None if bound is None or bound <= max(lowest, steps * lowest) else bound
