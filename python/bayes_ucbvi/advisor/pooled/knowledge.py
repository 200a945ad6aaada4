"""Plans on what each cell borrows from its state's other actions."""

import numpy as np

from bayes_ucbvi.advisor import plans
from bayes_ucbvi.advisor.evidence import Evidence, Weighted
from bayes_ucbvi.advisor.forecast import Budget, Forecast
from bayes_ucbvi.advisor.knowledge import Knowledge
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.pooled.outcomes import lend
from bayes_ucbvi.advisor.pooled.pool import Pool
from bayes_ucbvi.advisor.rows import Distinct, Floats, Rows
from bayes_ucbvi.advisor.structure.columns import MOST_LEVELS
from bayes_ucbvi.advisor.table import Table
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.base.forks import cached_property

_TO_EXPLORE = Budget(cells=0, outcomes=500_000, widest=48)
_TO_RECOMMEND = Budget(cells=0, outcomes=1_500_000, widest=256)
_EXCEPTION = 150.0  # an untried cell's weight once its state has had a visit for each action
_LEAST_EXCEPTION = 0.05
_HOPEFUL = 5.0  # the weight under which a cell is marked down between plans
_FEWEST_ROWS, _MOST_ROWS = 128, 2048  # of a contest. Trees on a long variable are slow to fit
_CLEARLY = 5.0  # the log of the odds by which the pool must win


class PooledKnowledge(Knowledge):
    """Its plans cover the states seen, and each is made from a new fit."""

    @cached_property
    def shares(self) -> Floats:
        return np.zeros(0)

    def is_outdated_by(self, rows: Rows) -> bool:
        return rows.size > self.rows.size

    def explore(self, rows: Rows, seeds: list[int]) -> list[TrialPlan]:
        setting, rules, table = self.setting, self.setting.rules, self._table
        found, evidence = self._evidence(_TO_EXPLORE, exploring=True)
        available = rules.table(table.states, rules.masks.possible(table.states))
        hopes = self._hopes(self._rows, len(found.state))
        q = plans.optimistic(setting, evidence, available, hopes, seeds[0])
        weight = np.full(available.shape, np.inf)
        total = evidence.weight + evidence.visits
        weight[found.state, found.action] = np.where(total < _HOPEFUL, total, np.inf)
        return [
            TrialPlan(Policy(rules, setting.horizon, table, scores, seed), weight)
            for seed, scores in zip(
                seeds, plans.scattered(setting, found, evidence, q, seeds), strict=True
            )
        ]

    @cached_property
    def recommendation(self) -> Policy:
        found, evidence = self._evidence(_TO_RECOMMEND, exploring=False)
        return self._cautious(self._basis(found, self._rows), evidence)

    @cached_property
    def pool(self) -> Pool:
        shape = len(self._table.states), self.setting.actions.size
        return Pool(Distinct.of(self._rows), shape)

    @cached_property
    def _table(self) -> Table:
        return Table.whole(self.setting.states, self._seen(_TO_EXPLORE))

    @cached_property
    def _rows(self) -> Rows:
        """With states as places in the table."""
        rows, find = self.setting.evidence(self.rows), self._table.find
        return rows._replace(state=find(rows.state), next_state=find(rows.next_state))

    def _evidence(self, budget: Budget, exploring: bool) -> tuple[Forecast, Evidence]:
        allowed = self.setting.rules.table(self._seen(budget))
        state, action = np.nonzero(allowed)
        found = Forecast(self._table, allowed, state, action, None, [])
        cell = found.cell_of(self._rows.state, self._rows.action)
        rows, cell = self._rows.take(cell >= 0), cell[cell >= 0]
        visits = np.bincount(cell, rows.weight, len(state)).astype(float)
        weight = self.pool.weight[state, action]
        doubt = 1 / (weight + visits + 0.25)
        if exploring:
            # A pool is no surer than its own visits, and any untried cell may be an exception.
            in_state = np.bincount(state, visits)[state] + 1
            exception = _EXCEPTION * (allowed.sum(1)[state] / in_state) ** 2 + _LEAST_EXCEPTION
            weight = np.minimum(weight, np.where(visits > 0, np.inf, exception).clip(0, in_state))
        most = budget.width(len(state))
        borrowed = lend(self.pool, state, action, weight, most, self.setting.layers)
        seen = Weighted._make(getattr(rows, name) for name in Weighted._fields)
        return found, Evidence(seen, borrowed, weight, visits, doubt)


def contest_size(knowledge: Knowledge) -> int:
    """How many of the first rows decide whether to pool: a power of 2, or 0 where none need to.

    Trees can single out every state unless a variable has more values than they test.
    """
    size, setting = min(knowledge.rows.size, _MOST_ROWS), knowledge.setting
    is_plain = setting.objective.plain and setting.forget is None and not knowledge.sources
    if not is_plain or size < _FEWEST_ROWS or max(setting.states.sizes) <= MOST_LEVELS:
        return 0
    return 1 << size.bit_length() - 1


def pool_wins(knowledge: PooledKnowledge) -> bool:
    """Whether the task has chance in it, and the pool foretells cells better than the trees do.

    With no chance, one try settles a cell, and a plan for each episode is worth more than any pool.
    """
    pool = knowledge.pool
    data, visits = pool.data, pool.data.by_cell()
    repeats, surprises = knowledge.rows.size - len(visits), data.rows.size - len(visits)
    if surprises < max(repeats / 20, 3) or (model := knowledge.model) is None:
        return False
    residual = model.judge(model.data.rows)[1]
    errors = pool.reward_error, data.by_cell(residual) / visits + model.rewards_optimism
    floor = 1e-6 * np.var(data.rows.reward) + 1e-200
    ours, theirs = (np.average(error**2, weights=visits) + floor for error in errors)
    of_outcomes = data.rows.weight @ np.log(pool.held_out / model.held_out)
    return bool(of_outcomes + len(visits) / 2 * np.log(theirs / ours) > _CLEARLY)
