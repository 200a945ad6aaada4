"""Factored PSRL (Osband and Van Roy, 2014): the advisor's rival, which is told what it must learn.

It knows the true parents of each variable, of each part of the reward and of the episode's end. It
also sees each part of each reward apart, and knows its range and its noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.rollout import interact
from bayes_ucbvi.models.planning import evaluate
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, Values, index_in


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
    """Dirichlet posteriors of the laws and of the end, and Gaussian ones of the rewards."""

    def __init__(
        self, task: FactoredTask, prior: FactoredPrior | None = None, seed: int = 0
    ) -> None:
        self.task, self.prior = task, prior or FactoredPrior()
        self._rng = np.random.default_rng(seed)
        self._laws = [0 * law for law in task.law_factors]
        self._visits = {name: 0 * part for name, part in task.reward_factors.items()}
        self._totals = {name: 0 * part for name, part in task.reward_factors.items()}
        self._ends = np.zeros((2, *task.end_factor.shape))  # went on, and ended
        self._ranges = {}
        for name, part in task.reward_factors.items():
            possible = np.broadcast_to(part, task.joint.shape)[task.joint > 0]
            self._ranges[name] = possible.min(), np.ptp(possible)

    def observe(self, places: list[int], reward_parts: Values, terminated: bool) -> None:
        for counts in *self._laws, *self._visits.values(), self._ends[int(terminated)]:
            counts[index_in(counts, places)] += 1
        for name, totals in self._totals.items():
            totals[index_in(totals, places)] += reward_parts[name]

    def learn(self, episodes: int, seed: int) -> list[tuple[float, float]]:
        """Play on a new simulator, and return each episode's exact regret and its return."""
        env = self.task.simulator()
        # A stream of its own, so that an equal seed does not tie its draws to the agent's.
        env.np_random = np.random.default_rng([seed, 1])
        return [self._episode(env) for _ in range(episodes)]

    def plan(self, draw: bool = False) -> Indices:
        """Return the best policy, `(H, S)`, of the posterior's mean model or of a draw."""
        return np.asarray(q_values(self.task, *self.model(draw)).argmax(-1))

    def model(self, draw: bool) -> tuple[list[Floats], list[Floats], Floats]:
        """Return the factors of the laws, of the rewards and of the probability of going on."""
        laws, drawn = [], tuple(range(-len(self.task.states), 0))
        for counts in self._laws:
            prior = self.prior.count / np.ones_like(counts).sum(drawn, keepdims=True)
            laws.append(self._dirichlet(counts + prior, drawn, draw))
        ending = 1 / self.task.horizon  # a priori, about once an episode
        ends = (self._ends.T + self.prior.count * np.array([1 - ending, ending])).T
        going_on = self._dirichlet(ends, 0, draw)[0] if self.task.end_factor.any() else np.ones(1)
        return laws, [self._reward(name, draw) for name in self._visits], going_on

    def _episode(self, env: Any) -> tuple[float, float]:
        task, policy, earned = self.task, self.plan(draw=True), 0.0

        def act(step: int, state: Values, mask: Any) -> Any:
            return task.action_list[policy[step, task.state_number(state)]]

        for step in interact(env, act, task.horizon, seed=None):
            self.observe(**step.info, terminated=step.terminated)
            earned += step.reward
        return task.best_value - evaluate(task.mdp, policy).value, earned

    def _dirichlet(self, weights: Floats, axes: Any, draw: bool) -> Floats:
        if draw:
            # Gamma(a) is Gamma(a + 1) U^(1/a). In logarithms, tiny shapes cannot all underflow.
            logs = np.log(self._rng.standard_gamma(weights + 1))
            logs -= self._rng.standard_exponential(weights.shape) / weights
            weights = np.exp(logs - logs.max(axes, keepdims=True))
        return np.asarray(weights / weights.sum(axes, keepdims=True))

    def _reward(self, name: str, draw: bool) -> Floats:
        """Without noise, one visit settles an entry."""
        (least, span), visits = self._ranges[name], self._visits[name]
        mean, spread = least + self.prior.mean * span, self.prior.spread * span
        prior_visits = max((self.task.noise.get(name, 0) / spread) ** 2 if span else np.inf, 1e-12)
        trust = visits / (visits + prior_visits)
        means = mean + trust * (self._totals[name] / visits.clip(1) - mean)
        return np.asarray(self._rng.normal(means, spread * np.sqrt(1 - trust)) if draw else means)


def q_values(
    task: FactoredTask, laws: list[Floats], rewards: list[Floats], going_on: Floats
) -> Floats:
    """Return Q, `(H, S, A)`, by backward induction with variable elimination."""
    shape, axes = list(map(len, task.states.values())), list(range(len(task.variables)))

    def expected(term: Floats) -> Floats:
        for law in laws:
            drawn = [axis for axis in axes[-len(shape) :] if law.shape[axis] > 1]
            kept = [axis for axis in axes if axis not in drawn]
            operands: list[Any] = [term, axes[-term.ndim :], law, axes, kept]
            term = np.expand_dims(np.einsum(*operands), drawn)
        return task.by_pair(term)

    q = [np.where(task.available, sum(map(expected, rewards)), -np.inf)]
    while len(q) < task.horizon:
        q.append(q[0] + expected(q[-1].max(-1).reshape(shape) * going_on))
    return np.array(q[::-1])
