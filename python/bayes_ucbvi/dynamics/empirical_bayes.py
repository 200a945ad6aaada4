"""How closely each state-action pair follows a model, by empirical Bayes.

A few pairs may be exceptions while the rest follow the model, so the prior on the concentration is
a mixture. Its shares are fitted to held-out predictions, and each pair then has a posterior.
"""

import numpy as np
from scipy.special import gammaln

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.state_index import row_keys
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.mixtures import mixture_shares, responsibilities
from bayes_ucbvi.dynamics.predictions import Predictions, Query, Score, mixed
from bayes_ucbvi.dynamics.tabular import CountTable

_ALIKE = 30.0  # pairs: how strongly each action's shares are drawn to those of all actions
_ROUNDS = 10


class PairPosterior:
    """The Dirichlet posterior of each pair: a model's prediction as its prior, and its own visits.

    Attributes:
        untried: The concentration of a pair with no visits, by the index of its action.
    """

    def __init__(
        self,
        actions: Space,
        data: Transitions,
        held_out: Score,
        fitted: Score,
        levels: Floats,
        possible: float,
    ) -> None:
        """`levels` are the concentrations that a pair may have. `possible` counts the states."""
        self._possible = possible
        self._actions, self._levels, self._data = actions, levels, data
        self._table = table = CountTable(data, row_keys(data.state, data.action), data.weight)
        self._visits = visits = table.total[:-1]
        action = np.zeros(len(visits), np.int64)
        action[table.group] = actions.index(data.action)
        evidence = self._evidence(held_out)[0]
        overall = mixture_shares(evidence, np.append(np.full(len(levels) - 1, 0.2), 3))
        shares = np.tile(overall, (actions.size, 1))
        for _ in range(_ROUNDS):
            posterior = responsibilities(evidence, shares[action])
            counts = np.transpose([np.bincount(action, x, len(shares)) for x in posterior.T])
            shares = (counts + _ALIKE * overall) / (counts.sum(1, keepdims=True) + _ALIKE)
        evidence, shifts = self._evidence(fitted)
        posterior = responsibilities(evidence, shares[action])
        self.untried = self._as_one(shares, np.ones(len(shares)))
        self._concentration = self._as_one(posterior, visits)
        self._shift = np.append((posterior * shifts).sum(1), 0)

    def __call__(
        self, query: Query, prior: Predictions, support: Floats
    ) -> tuple[Predictions, Floats]:
        """Return the posterior mean of each pair, and its pseudo-count."""
        groups = self._table.find(row_keys(query.states, query.actions))
        untried = self.untried[self._actions.index(query.actions)]
        weight = np.where(groups < 0, untried, self._concentration[groups])
        visits = self._table.total[groups]
        prior = prior._replace(reward=prior.reward + self._shift[groups][prior.pair])
        shares = np.array([weight, visits]) / (weight + visits)
        return mixed([prior, self._table.outcomes(groups)], shares), np.minimum(
            weight, support
        ) + visits

    def _evidence(self, score: Score) -> tuple[Floats, Floats]:
        """Return `(pairs, levels)` log likelihoods, and the posterior shifts of the mean reward."""
        table, levels, weight = self._table, self._levels, self._data.weight
        visits, priors = self._visits[:, None], levels[:, None] * score.probability[table.first]
        priors[0] = (priors[0] + levels[0] / self._possible) / 2  # an exception may lead anywhere
        own = [
            np.bincount(table.group[table.first], gammaln(table.weight + p) - gammaln(p))
            for p in priors
        ]
        of_outcomes = np.transpose(own) + gammaln(levels) - gammaln(levels + visits)
        residual = score.errors[:, -1]
        mean = (np.bincount(table.group, weight * residual) / self._visits)[:, None]
        within = weight @ (residual - mean[table.group, 0]) ** 2
        typical = np.average(residual**2, weights=weight)
        repeats = max(weight.sum() - len(visits), 0)
        total = np.var(self._data.reward) + 1e-200
        noise = (within + 5 * typical) / (repeats + 5) / visits + 1e-6 * total
        spread = total / levels
        of_rewards = -0.5 * np.log(spread + noise) - 2.5 * np.log1p(mean**2 / (spread + noise) / 4)
        return of_outcomes + of_rewards, mean * spread / (spread + noise)

    def _as_one(self, posterior: Floats, visits: Floats) -> Floats:
        """Return the one concentration that gives the model the mixture's share beside `visits`."""
        own = (posterior / (self._levels + visits[:, None])).sum(1)
        return np.asarray(1 / own - visits)
