"""An exploring plan as one episode plays it."""

import numpy as np

from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.setting import Transition
from bayes_ucbvi.core.objective import Objective

_PRIOR_COUNT = 0.25


class TrialPlan:
    """A plan tries a cell in the hope of the best. Once the episode has shown what the cell does,
    that hope is marked down, so that it does not walk into one wall until the horizon.
    """

    def __init__(
        self, policy: Policy, weight: Floats | None = None, objective: Objective | None = None
    ) -> None:
        """`weight`, `(states, A)`, is that of each cell's evidence. Without it, nothing adapts."""
        self.policy, self._weight = policy, weight
        self._discount = objective.discount if objective else 1
        # An average's scores each hold the gain of one step, which the best of them is.
        self._gain = policy._scores.max() if objective and objective.average else 0
        self._lowered: dict[int, Floats] = {}  # by place, for each action
        self._visits: dict[tuple[int, int], int] = {}

    def choose(self, step: int, state: int, mask: Flags | None) -> int:
        less = self._lowered.get(self._place(state), 0) if self._lowered else 0
        return self.policy.choose(step, state, mask, less)

    def notice(self, transition: Transition) -> None:
        step, state, action, reward, after, terminated = transition
        if self._weight is None or terminated or step + 1 == self.policy.horizon:
            return
        place, next_place, q = self._place(state), self._place(after), self.policy.scores_at(step)
        if min(place, next_place) < 0 or not np.isfinite(q[place, action]):
            return
        if self._weight[place, action] == np.inf:
            return
        ahead = self.policy.scores_at(step + 1)[next_place] - self._lowered.get(next_place, 0)
        later = self._discount * ahead.max() - self._gain
        lowered = self._lowered.setdefault(place, np.zeros(q.shape[1]))
        visits = self._visits[place, action] = self._visits.get((place, action), 0) + 1
        share = 1 / (visits + self._weight[place, action] + _PRIOR_COUNT)
        lowered[action] += share * (q[place, action] - lowered[action] - reward - later)

    def _place(self, state: int) -> int:
        return self.policy._table.place(state)
