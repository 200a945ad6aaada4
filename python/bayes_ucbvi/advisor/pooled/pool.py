"""Each state's outcomes over all its actions, and how far each cell follows them."""

import numpy as np

from bayes_ucbvi.advisor.rows import Distinct, Floats
from bayes_ucbvi.advisor.trust import mixture_shares
from bayes_ucbvi.advisor.variables import Codes

# Dirichlet weights of the pool, from a cell that is on its own to one that follows it.
_WEIGHTS = np.array([0.3, 4, 40, 150, 1e4])
_WEIGHT_PRIOR = np.array([0.3, 0.3, 0.5, 0.5, 1])
_APART = 3.0  # the weight of all states' outcomes, which is all that a cell on its own follows
_ALIKE = 10.0  # cells: how strongly each action's shares of those weights are drawn to all actions'
_BACKINGS = 0.1, 1, 3, 10, 30, 100  # weights of all states' outcomes in one state's pool
_FIRST_SAY = 30.0  # visits, the most that a cell adds to the pool before anything is known of it
_REFITS, _ROUNDS = 3, 15  # of the pools, and for each of the shares


class Pool:
    """Fitted once. `data` has states as places in a table of `shape`, states by actions.

    A cell adds to its state's pool as far as it follows it, so one that differs and is often played
    does not speak for the rest. Some actions may stand apart in most states and others in none, so
    each has its own shares of the weights.

    Attributes:
        weight: `shape`: what the pool is worth to each cell, in visits.
        untried: The same for each action, where it has not been tried.
        say: What each of `data`'s outcomes adds to its pool.
        backing: What all states' outcomes add to each pool, together.
        held_out: The chance of each outcome, from the other cells alone.
        reward_error: Each cell's mean reward less what the other cells foretell.
    """

    def __init__(self, data: Distinct, shape: tuple[int, int]) -> None:
        self.data, self._shape = data, shape
        rows, self._firsts, self._visits = data.rows, data.firsts, data.by_cell()
        self.destination = 2 * rows.next_state + rows.terminated
        keys = rows.state * 2 * shape[0] + self.destination
        self.slot: Codes = np.unique(keys, return_inverse=True)[1]  # a state's destination
        elsewhere = _others(self.destination, rows.weight) + 0.5
        self._usual = elsewhere / (rows.weight.sum() - self._visits[data.cell] + shape[0] / 2 + 1)
        of_rewards = self._reward_evidence()

        follows = _FIRST_SAY / (_FIRST_SAY + self._visits)
        for _ in range(_REFITS):
            self._pool(follows)
            self.weight = self._weights(self._outcome_evidence() + of_rewards)
            weight = self.weight[self._firsts.state, self._firsts.action]
            follows = weight / (weight + self._visits + 1)
        self.say = rows.weight * follows[data.cell]

    def _pool(self, follows: Floats) -> None:
        rows, cell = self.data.rows, self.data.cell
        say = rows.weight * follows[cell]
        alike = _others(self.slot, say)
        total = _others(self._firsts.state, self._visits * follows)[cell]
        chances = [(alike + backing * self._usual) / (total + backing) for backing in _BACKINGS]
        best = int(np.argmax([say @ np.log(chance) for chance in chances]))
        self.backing, self.held_out = _BACKINGS[best], chances[best]

    def _outcome_evidence(self) -> Floats:
        from scipy.special import gammaln

        cell, count = self.data.cell, self.data.rows.weight
        priors = _WEIGHTS[:, None] * self.held_out
        priors[0], totals = _APART * self._usual, np.append(_APART, _WEIGHTS[1:])
        own = [np.bincount(cell, gammaln(count + prior) - gammaln(prior)) for prior in priors]
        whole = gammaln(totals) - gammaln(totals + self._visits[:, None])
        return np.asarray(np.transpose(own) + whole)

    def _reward_evidence(self) -> Floats:
        """Actions may lead to the same places and still pay differently."""
        data, visits, state = self.data, self._visits, self._firsts.state
        weight, reward = data.rows.weight, data.rows.reward
        ended = data.rows.terminated.astype(np.int64)
        usual = np.bincount(ended, weight * reward) / (np.bincount(ended, weight) + 1e-300)
        extra = reward - usual[ended]
        residual = extra - _others(self.destination, weight * extra) / (
            _others(self.destination, weight) + 1e-9
        )
        mean, beside = data.by_cell(residual) / visits, _others(state, visits)
        self.reward_error = mean - _others(state, visits * mean) / (beside + 1e-9)
        within = data.scatter.sum() + weight @ (residual - mean[data.cell]) ** 2
        noise = within / max(visits.sum() - len(visits), 1)
        floor = 1e-6 * (np.var(reward) + noise) + 1e-200
        spread = (1 / visits + 1 / (beside + 1e-9))[:, None] + 1 / _WEIGHTS
        variance = noise * spread + floor
        # Rewards with no noise may still differ by action, and a cell on its own allows for that.
        variance[:, 0] += np.mean(self.reward_error**2)
        squares = self.reward_error[:, None] ** 2
        return np.asarray(-0.5 * (np.log(variance) + squares / variance) * (beside > 0)[:, None])

    def _weights(self, evidence: Floats) -> Floats:
        state, action = self._firsts.state, self._firsts.action
        overall = mixture_shares(evidence, _WEIGHT_PRIOR)
        likelihood = np.exp(evidence - evidence.max(1, keepdims=True))
        shares = np.tile(overall, (self._shape[1], 1))
        for _ in range(_ROUNDS):
            posterior = likelihood * shares[action]
            posterior /= posterior.sum(1, keepdims=True)
            counts = [np.bincount(action, column, len(shares)) for column in posterior.T]
            shares = np.transpose(counts) + _ALIKE * overall
            shares /= shares.sum(1, keepdims=True)
        self.untried = _as_one(shares, np.zeros(len(shares)))
        weight = np.tile(self.untried, (self._shape[0], 1))
        weight[state, action] = _as_one(posterior, self._visits)
        return weight


def _as_one(posterior: Floats, visits: Floats) -> Floats:
    """The one weight that gives the pool the mixture's share, after one more visit."""
    own = (posterior / (_WEIGHTS + visits[:, None] + 1)).sum(1)
    return np.asarray(1 / own - visits - 1)


def _others(group: Codes, amount: Floats) -> Floats:
    """For each entry, the sum over the rest of its group."""
    return np.asarray(np.bincount(group, amount)[group] - amount)
