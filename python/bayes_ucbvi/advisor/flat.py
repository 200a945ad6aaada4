"""The real steps as a plain agent has them: each state on its own, with nothing borrowed."""

import numpy as np

from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Rows
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.table import Table
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.evaluation.change import Change

_BEYOND = 1.0  # of the spread of the rewards seen: how far past them an unseen one may lie
# About as hopeful as a headroom is, so that its plans go where the headroom comes from.
_SCEPTIC = BayesUCBVI(quantile=0.99, prior_count=8)


class Flat:
    """Its states are those seen and, if there are others, one more that stands for them all."""

    def __init__(self, setting: Setting, rows: Rows, rules: Rules, seed: int | None = None) -> None:
        self._setting, self._rules = setting, rules
        rows = rows.without_time_limits(setting.horizon)
        seen = np.unique([rows.state, rows.next_state])
        self._table, self._seed = Table.whole(setting.states, seen), seed
        self._available = rules.table(seen, rules.masks.safe(seen))
        self.states = seen
        self._others = int(len(seen) < setting.states.size)
        state, after = seen.searchsorted([rows.state, rows.next_state])
        ends = bool(setting.terminates or rows.terminated.any())
        rewards = setting.reward_range or setting.plausible_rewards(rows.reward, _BEYOND)
        self.agent = Agent(
            _SCEPTIC,
            len(seen) + self._others,
            setting.actions.size,
            setting.horizon,
            rewards,
            setting.seed if seed is None else seed,
            max_return=setting.usable_cap(rewards),
            available=np.pad(self._available, [(0, self._others), (0, 0)], constant_values=True),
            terminates=ends,
            discount=setting.discount,
            average=setting.average,
            forget=setting.forget,
            threads=setting.threads,
        )
        self.agent.steered = True  # the advisor left the cells that did badly
        columns = rows.step, state, rows.action, rows.reward, after, rows.terminated
        usable = self._available[state, rows.action]
        self.agent.observe(*(column[usable] for column in columns))
        starts = state[rows.step == rows.step.min()]
        self.start = (
            None
            if usable.all() and not rows.step.min()
            else (np.bincount(starts, minlength=self.agent.states) / len(starts))
        )

    def improve(self, level: float, margin: float | None) -> tuple[Policy, Change]:
        rule = self._rules.rule_table(self._table.states, self._available)
        change = self.agent.improve(np.pad(rule, (0, self._others)), level, margin, self.start)
        return self.policy(change.policy), change

    def is_near_best(self, policy: Policy, level: float, margin: float | None) -> bool:
        chosen = policy.actions(self._table.states, self._available)
        table = np.pad(chosen, [(0, 0), (0, self._others)])
        return self.agent.improve(table, level, margin, self.start).verdict == "keep"

    def plan(self) -> TrialPlan:
        return TrialPlan(self.policy(self.agent.q_values))

    def policy(self, scores: np.ndarray) -> Policy:
        scores = scores.reshape(-1, *scores.shape[-2:])[:, : len(self.states)]
        return Policy(self._rules, self._setting.horizon, self._table, scores, self._seed)
