"""Exact planning on known equations, whose events' posterior is shared by all states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.action_table import ActionTable
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import Solution, evaluate, solve
from bayes_ucbvi.optimise import limits


@dataclass(frozen=True)
class EquationsSettings:
    """The constants of planning and evaluation on known equations.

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
        recent: A half-life, as a share of all periods, at which a gain's interval must also hold.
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
    recent: float = 0.15
    plans: int = 12

    def plausible(self, means: Floats) -> tuple[float, float]:
        """Return the central interval of a limited quantity's draws."""
        tail = (1 - self.confidence) / 2
        low, high = np.quantile(means[: self.draws], [tail, 1 - tail])
        return float(low), float(high)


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


@dataclass(frozen=True, eq=False)
class EquationsPlanner:
    """An `Optimiser` that solves a `SolvableModel`'s posterior mean, with each reward shifted."""

    problem: Problem
    settings: EquationsSettings = EquationsSettings()

    def explore(self, model: Any, count: int) -> list[Policy]:
        """Return the policy that is greedy for an upper quantile of each pair's backup.

        This is Bayes-UCBVI, with a normal quantile. Where demand is censored, a larger stock has a
        less certain value, so it orders more than the advice would.
        """
        try:
            mdp = model.mdp()
        except InputError:
            if len(model.known_starts()):
                raise
            return [Policy(self.problem)] * count  # until a step shows which states can occur
        return [self._best(model, mdp, NormalDist().inv_cdf(self.settings.quantile))] * count

    def recommend(self, model: Any) -> Policy:
        """Return the best policy for the posterior mean, or the baseline if that risks a loss."""
        problem, settings, usual = self.problem, self.settings, Policy(self.problem)
        policy = self._best(model, mdp := model.mdp(), None)
        if problem.baseline is None or problem.limits or not model.learns:
            return policy
        new, old = (model.evaluate(each, settings.draws)[0] for each in (policy, usual))
        scale = abs(new.mean())
        if problem.objective.kind != "total":  # where random actions might never end
            at_random = evaluate(mdp, mdp.available / mdp.available.sum(1, keepdims=True), 1)
            scale = new.mean() - at_random.value
        loss = np.quantile(old - new, settings.confidence)
        return policy if loss <= settings.tolerated_loss * scale else usual

    def _best(self, model: Any, mdp: MDP, optimism: float | None) -> Policy:
        problem, settings, table = self.problem, self.settings, model.table()
        best, shift = solve(mdp, 1), np.zeros(mdp.available.shape)
        visits = model.visits(problem.states.rows(table.index)[:, None], problem.actions.grid[None])
        # The same small caution for every pair would change next to nothing.
        if model.learns and (optimism is not None or np.ptp(visits) > 0):
            values = mdp.discount * np.atleast_2d(best.values)[min(1, best.values.ndim - 1)]
            spread = table.deviations(model.draws(settings.draws), np.nan_to_num(values, neginf=0))
            shift = spread * (-settings.caution / (1 + visits) if optimism is None else optimism)

        def plan(prices: limits.Multipliers) -> Policy:
            change = shift - sum(price * mdp.info[name] for name, price in prices.items())
            found = solve(mdp.with_rewards(change), 1) if change.any() else best
            spaces, chosen = (problem.states, problem.actions), np.atleast_2d(found.policy)
            return Policy(problem, SolvedTable(*spaces, table.index, chosen.astype(int), found))

        def measure(policy: Policy) -> tuple[float, Mapping[str, Sequence[float]]]:
            values, means = model.evaluate(policy, settings.draws * (optimism is None))
            return float(values.mean()), {k: settings.plausible(v) for k, v in means.items()}

        if not problem.limits:
            return plan({})
        scale = float(mdp.outcomes.reward.std()) or 1
        prices = {k: scale / (float(v[mdp.available].std()) or 1) for k, v in mdp.info.items()}
        return limits.meet_limits(problem.limits, plan, measure, prices, settings.plans)
