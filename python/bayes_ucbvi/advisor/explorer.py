"""Exploring plans from one forecast."""

from dataclasses import dataclass

import numpy as np

from bayes_ucbvi.advisor import plans
from bayes_ucbvi.advisor.evidence import Basis, Evidence, gather
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Flags, Floats, Rows
from bayes_ucbvi.advisor.setting import Setting, Transition
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.base.forks import cached_property

_MOST_REPLANS = 12  # in an episode
_REPLAN_WORK = 4_000_000  # cells times steps, for all of them
_HOPEFUL = 1.0  # the weight under which a cell is tried for what it might hide


@dataclass(frozen=True, eq=False)
class Explorer:
    """It holds no model, only predictions, so it can go to a worker."""

    setting: Setting
    basis: Basis
    rows: Rows

    def plans(self, seeds: list[int], starts: Codes) -> list[TrialPlan]:
        """Each takes the visits of those before it as made, and its own draw of the doubt."""
        found = self.basis.forecast
        made: list[TrialPlan] = []
        expected = np.zeros(len(found.state))
        searching = found.learned is not None and bool(found.learned.searches)
        for seed in seeds:
            policy, weight, evidence = self.plan(self.rows, seed, expected)
            plan = _Search(self, policy, weight, seed, expected) if searching else None
            made.append(plan or TrialPlan(policy, weight, self.setting.objective))
            if len(made) < len(seeds):
                places = found.table.find(starts)
                q = np.broadcast_to(policy._scores, (self.setting.episode_steps, *weight.shape))
                visits = plans.imagined_visits(found, evidence, q, places, seed)
                expected = expected + visits
        return made

    def plan(self, rows: Rows, seed: int, expected: Floats) -> tuple[Policy, Floats, Evidence]:
        setting, found, hopes = self.setting, self.basis.forecast, self.basis.hopes
        evidence = gather(self.basis, rows, True, expected)
        if expected.any():
            evidence = plans.shaken(found, evidence, float(np.ptp(hopes.going_on)), seed)
        q = plans.optimistic(setting, evidence, self._available, hopes, seed)
        weight = np.zeros(self._available.shape)
        weight[found.state, found.action] = evidence.weight + evidence.visits
        return Policy(setting.rules, setting.horizon, found.table, q, seed), weight, evidence

    @cached_property
    def _available(self) -> Flags:
        rules, states = self.setting.rules, self.basis.forecast.table.states
        return rules.table(states, rules.masks.possible(states))


class _Search(TrialPlan):
    """A search spends its hopes within the episode, so it plans again before it would go round."""

    def __init__(
        self, explorer: Explorer, policy: Policy, weight: Floats, seed: int, expected: Floats
    ) -> None:
        super().__init__(policy, weight, explorer.setting.objective)
        self._explorer, self._seed, self._expected = explorer, seed, expected
        self._steps: list[Transition] = []
        self._replans = min(
            _MOST_REPLANS, _REPLAN_WORK // (explorer.setting.episode_steps * weight.size)
        )
        self._has_news = False

    def notice(self, transition: Transition) -> None:
        step, state, action, _, after, terminated = transition
        place, next_place = self._place(state), self._place(after)
        self._steps.append(transition)
        assert self._weight is not None
        self._has_news |= bool(self._weight[place, action] < _HOPEFUL) or self._is_new(transition)
        super().notice(transition)
        if terminated or step + 1 == self.policy.horizon or next_place < 0:
            return
        scores = self.policy.scores_at(step + 1)[next_place] - self._lowered.get(next_place, 0)
        untaken = [s for a, s in enumerate(scores.tolist()) if (next_place, a) not in self._visits]
        been_here = next_place in self._lowered
        hopeful = any(
            weight < _HOPEFUL and score == max(untaken)
            for weight, score in zip(self._weight[next_place], scores, strict=True)
            if untaken
        )
        if self._replans and self._has_news and been_here and not hopeful:
            rows = self._explorer.rows.then(Rows.of(self._steps))
            policy, weight, _ = self._explorer.plan(rows, self._seed, self._expected)
            super().__init__(policy, weight, self._explorer.setting.objective)
            self._replans, self._has_news = self._replans - 1, False

    def _is_new(self, transition: Transition) -> bool:
        rows, (_, state, action, _, after, _) = self._explorer.rows, transition
        same = (rows.state == state) & (rows.action == action) & (rows.next_state == after)
        return state == after and not same.any()
