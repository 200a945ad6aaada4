"""Exact planning on known equations, whose events' posterior is shared by all states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Protocol

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.action_table import ActionTable
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import Solution, evaluate, solve
from bayes_ucbvi.optimise import limits


class SolvableDynamics(Protocol):
    """What the planner needs of a model, on the `S` states that can be reached."""

    @property
    def learns(self) -> bool:
        """Whether anything is uncertain."""

    def mean_mdp(self) -> tuple[Indices, MDP]:
        """Return the states' indices, and the model of the posterior mean."""

    def deviations(self, values: Floats) -> Floats:
        """Return `(S, A)`: the posterior deviation of the mean reward plus next `values`."""

    def visits(self, states: Floats, actions: Floats) -> Floats:
        """Return how many of the periods seen bear on each pair."""

    def evaluate(self, policy: Policy, draws: int = 0) -> tuple[Floats, Mapping[str, Floats]]:
        """Return the value, and each limited quantity's mean, in each posterior draw."""


@dataclass(frozen=True)
class EquationsSettings:
    """The constants of planning and judging on known equations.

    Attributes:
        quantile: The posterior quantile of each action's value that exploring maximises.
        caution: The standard deviations that advice takes off a pair whose events were never seen.
            After `n` periods it takes `caution / (1 + n)`.
        confidence: The posterior probability that advice keeps a limit, and that it loses no more
            than `tolerated_loss` beside the baseline.
        tolerated_loss: A share of the way from random actions to the best.
        draws: The posterior draws on which a policy is checked.
        verdict_draws, solved_draws: Those for a gain's interval, and those solved for the headroom.
        least_periods: The periods that a verdict needs, so that independence can be tested.
        plans: The most plans in the search for one limit's multiplier.
    """

    quantile: float = 0.85
    caution: float = 3.0
    confidence: float = 0.9
    tolerated_loss: float = 0.02
    draws: int = 40
    verdict_draws: int = 128
    solved_draws: int = 12
    least_periods: int = 30
    plans: int = 12


@dataclass(frozen=True, eq=False)
class SolvedTable(ActionTable):
    """A table of actions that still knows their values. It is stored as the table alone."""

    solution: Solution

    def __reduce__(self) -> tuple[Any, ...]:
        return ActionTable, (self.states, self.actions, self.listed, self.chosen)

    def scores(self, step: int, states: Floats) -> Floats:
        """Return `(n, A)` action values. A state that is not listed takes a neighbour's."""
        q = self.solution.q_values
        place = self.listed[:-1].searchsorted(self.states.index(states))
        return np.asarray(q[place] if q.ndim == 2 else q[min(step, len(q) - 1), place])


def plausible(means: Floats, settings: EquationsSettings) -> tuple[float, float]:
    """Return the central interval of a limited quantity's draws, as advice and verdicts read it."""
    tail = (1 - settings.confidence) / 2
    low, high = np.quantile(means[: settings.draws], [tail, 1 - tail])
    return float(low), float(high)


@dataclass(frozen=True, eq=False)
class EquationsPlanner:
    """An `Optimiser` that solves the posterior mean's model, with each pair's reward shifted."""

    problem: Problem
    settings: EquationsSettings = EquationsSettings()

    def explore(self, model: Any, count: int) -> list[Policy]:
        """Return the policy that is greedy for an upper quantile of each pair's backup.

        This is Bayes-UCBVI, with a normal quantile. Where demand is censored, a larger stock has a
        less certain value, so it orders more than the advice would.
        """
        try:
            index, mdp = model.mean_mdp()
        except InputError:
            if len(model.known_starts()):
                raise
            return [Policy(self.problem)] * count  # until a step shows which states can occur
        return [
            self._best(model, index, mdp, NormalDist().inv_cdf(self.settings.quantile), 0)
        ] * count

    def recommend(self, model: Any) -> Policy:
        """Return the best policy for the posterior mean, or the baseline if that risks a loss."""
        problem, settings, usual = self.problem, self.settings, Policy(self.problem)
        index, mdp = model.mean_mdp()
        policy = self._best(model, index, mdp, None, settings.draws)
        if problem.baseline is None or problem.limits or not model.learns:
            return policy
        new, old = (model.evaluate(each, settings.draws)[0] for each in (policy, usual))
        scale = abs(new.mean())
        if problem.objective.kind != "total":  # where random actions might never end
            at_random = evaluate(mdp, mdp.available / mdp.available.sum(1, keepdims=True), 1)
            scale = new.mean() - at_random.value
        loss = np.quantile(old - new, settings.confidence)
        return policy if loss <= settings.tolerated_loss * scale else usual

    def _best(
        self, model: SolvableDynamics, index: Indices, mdp: MDP, optimism: float | None, draws: int
    ) -> Policy:
        problem, best, shift = self.problem, solve(mdp, 1), np.zeros(mdp.available.shape)
        if model.learns:
            visits = model.visits(problem.states.rows(index)[:, None], problem.actions.grid[None])
            # The same small shift for every pair would change next to nothing.
            if optimism is not None or np.ptp(visits) > 0:
                values = mdp.discount * np.atleast_2d(best.values)[min(1, best.values.ndim - 1)]
                size = -self.settings.caution / (1 + visits) if optimism is None else optimism
                shift = size * model.deviations(np.nan_to_num(values, neginf=0))

        def plan(prices: limits.Multipliers) -> Policy:
            change = shift - sum(price * mdp.info[name] for name, price in prices.items())
            if not change.any():
                return self._policy(index, best)
            rewards = mdp.outcomes.reward + np.repeat(change, np.diff(mdp.outcomes.first))
            return self._policy(index, solve(mdp.with_rewards(rewards), 1))

        def measure(policy: Policy) -> tuple[float, Mapping[str, Sequence[float]]]:
            values, means = model.evaluate(policy, draws)
            return float(values.mean()), {k: plausible(v, self.settings) for k, v in means.items()}

        if not problem.limits:
            return plan({})
        spread = float(mdp.outcomes.reward.std()) or 1
        prices = {k: spread / (float(v[mdp.available].std()) or 1) for k, v in mdp.info.items()}
        return limits.meet_limits(problem.limits, plan, measure, prices, self.settings.plans)

    def _policy(self, index: Indices, best: Solution) -> Policy:
        spaces, chosen = (self.problem.states, self.problem.actions), np.atleast_2d(best.policy)
        table = SolvedTable(*spaces, index, chosen.astype(np.int64), best)
        return Policy(self.problem, table)
