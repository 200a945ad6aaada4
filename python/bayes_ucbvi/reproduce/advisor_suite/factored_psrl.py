"""Factored PSRL (Osband and Van Roy, 2014): the advisor's rival, which is told what it must learn.

It knows the true parents of each variable, of each part of the reward and of the episode's end. It
also sees each part of each reward apart, and knows its range and its noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.rollout import interact
from bayes_ucbvi.models.planning import evaluate
from bayes_ucbvi.reproduce.advisor_suite.factors import NEXT, FactorTable, Values
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask


@dataclass(frozen=True)
class FactoredPrior:
    """The defaults are the best of `bench/factored_tuning.py`, on the tuning half.

    Attributes:
        count: The weight of each row's Dirichlet prior, spread evenly over its outcomes.
        mean: A reward part's prior mean, from 0 for its least value to 1 for its greatest.
        spread: Its prior standard deviation, as a share of its range.
    """

    count: float = 0.01
    mean: float = 0.25
    spread: float = 0.1


class FactoredPSRL:
    def __init__(
        self, task: FactoredTask, prior: FactoredPrior | None = None, seed: int = 0
    ) -> None:
        self.task, self.prior, self._rng = (
            task,
            prior or FactoredPrior(),
            np.random.default_rng(seed),
        )
        self._laws = [_blank(law) for law in task.law_factors]
        self._visits = {name: _blank(part) for name, part in task.reward_factors.items()}
        self._totals = {name: _blank(part) for name, part in task.reward_factors.items()}
        self._ended, self._went_on = _blank(task.end_factor), _blank(task.end_factor)
        possible = task.possible_steps()[0]
        paid = {name: part.at(possible) for name, part in task.reward_factors.items()}
        self._ranges = {name: (np.min(pay), np.ptp(pay)) for name, pay in paid.items()}

    def observe(
        self, state: Values, action: Values, parts: Values, next_state: Values, terminated: bool
    ) -> None:
        seen = state | action | {NEXT + name: value for name, value in next_state.items()}
        places = {name: self.task.variables[name].index(value) for name, value in seen.items()}
        ending = self._ended if terminated else self._went_on
        additions = [(counts, 1.0) for counts in (*self._laws, *self._visits.values(), ending)]
        for factor, amount in additions + [(self._totals[name], parts[name]) for name in parts]:
            factor.table[tuple(places[name] for name in factor.axes)] += amount

    def explore(self) -> NDArray[np.intp]:
        """Return the best policy, `(H, S)`, of one model drawn from the posterior."""
        return self._plan(draw=True)

    def recommend(self) -> NDArray[np.intp]:
        """Return the best policy, `(H, S)`, of the posterior's mean model."""
        return self._plan(draw=False)

    def learn(self, episodes: int, seed: int) -> list[tuple[float, float]]:
        """Play on a new simulator, and return each episode's exact regret and its return."""
        env = self.task.simulator()
        # A stream of its own, so that an equal seed does not tie its draws to the agent's.
        env.np_random = np.random.default_rng([seed, 1])
        return [self._episode(env) for _ in range(episodes)]

    def _episode(self, env: Any) -> tuple[float, float]:
        task, policy, earned = self.task, self.explore(), 0.0

        def act(step: int, state: Values, mask: Any) -> Values:
            return dict(task.action_list[policy[step, task.state_number(state)]])

        for step in interact(env, act, task.horizon, seed=None):
            parts = step.info["reward_parts"]
            self.observe(step.state, step.action, parts, step.next_state, step.terminated)
            earned += step.reward
        return task.best_value - evaluate(task.mdp, policy).value, earned

    def _plan(self, draw: bool) -> NDArray[np.intp]:
        laws = [self._law(counts, draw) for counts in self._laws]
        rewards = [self._reward(name, draw) for name in self._visits]
        return np.asarray(q_values(self.task, laws, rewards, self._going_on(draw)).argmax(-1))

    def _law(self, counts: FactorTable, draw: bool) -> FactorTable:
        rows = counts.table.reshape(*counts.table.shape[: len(counts.parents)], -1)
        chances = self._dirichlet(rows + self.prior.count / rows.shape[-1], draw)
        return counts._replace(table=chances.reshape(counts.table.shape))

    def _going_on(self, draw: bool) -> FactorTable:
        if not self.task.terminates:
            return FactorTable((), (), np.ones(()))
        ending = 1 / self.task.horizon  # a priori, about once an episode
        counts = np.stack([self._went_on.table, self._ended.table], -1)
        chances = self._dirichlet(counts + self.prior.count * np.array([1 - ending, ending]), draw)
        return self._ended._replace(table=chances[..., 0])

    def _dirichlet(self, weights: Floats, draw: bool) -> Floats:
        if draw:
            # Gamma(a) is Gamma(a + 1) U^(1/a). In logarithms, tiny shapes cannot all underflow.
            logs = np.log(self._rng.standard_gamma(weights + 1))
            logs -= self._rng.standard_exponential(weights.shape) / weights
            weights = np.exp(logs - logs.max(-1, keepdims=True))
        return np.asarray(weights / weights.sum(-1, keepdims=True))

    def _reward(self, name: str, draw: bool) -> FactorTable:
        """Each entry has a Gaussian posterior. Without noise, one visit settles it."""
        (least, span), visits = self._ranges[name], self._visits[name].table
        prior_mean, prior_spread = least + self.prior.mean * span, self.prior.spread * span
        noise = self.task.noise.get(name, 0.0)
        prior_visits = max((noise / prior_spread) ** 2 if span else np.inf, 1e-12)
        trust = visits / (visits + prior_visits)
        means = prior_mean + trust * (self._totals[name].table / visits.clip(1) - prior_mean)
        if draw:
            means = self._rng.normal(means, prior_spread * np.sqrt(1 - trust))
        return self._visits[name]._replace(table=np.asarray(means))


def q_values(
    task: FactoredTask, laws: list[FactorTable], rewards: list[FactorTable], going_on: FactorTable
) -> Floats:
    """Return Q, `(H, S, A)`, by backward induction with variable elimination."""
    numbers = {name: number for number, name in enumerate(task.variables)}
    pair, following = [*task.states, *task.actions], tuple(NEXT + name for name in task.states)
    shape = [len(task.variables[name]) for name in pair]

    def product(one: FactorTable, other: FactorTable) -> FactorTable:
        """Return the product, summed over what `other` draws."""
        kept = tuple(n for n in dict.fromkeys(one.axes + other.axes) if n not in other.draws)
        left, right, out = ([numbers[n] for n in axes] for axes in (one.axes, other.axes, kept))
        operands: list[Any] = [one.table, left, other.table, right, out]
        return FactorTable(kept, (), np.einsum(*operands))

    def expected(term: FactorTable) -> Any:
        for law in reversed(laws):
            if not set(law.draws).isdisjoint(term.axes):
                term = product(term, law)
        return np.broadcast_to(term.spread(pair), shape).reshape(task.available.shape)

    pay = np.where(task.available, sum(map(expected, rewards)), -np.inf)
    q = np.empty((task.horizon, *pay.shape))
    q[-1] = pay
    for step in reversed(range(task.horizon - 1)):
        values = FactorTable(following, (), q[step + 1].max(-1).reshape(shape[: len(following)]))
        q[step] = pay + expected(product(values, going_on))
    return q


def _blank(factor: FactorTable) -> FactorTable:
    return factor._replace(table=np.zeros_like(factor.table))
