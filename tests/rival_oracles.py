"""EQO, K-learning and the two kinds of Q-learning again, in plain NumPy."""

import numpy as np
from scipy.special import logsumexp, softmax


def episodes(world):
    return sum(count for count, layer, *_ in world.rows if layer == 0)


def eqo(world, algorithm):
    per_cell = (episodes(world) + 1) / (world.states * world.actions)
    span = world.upper[0] - world.lower[0]
    c = span * max(algorithm.scale, algorithm.growth * np.sqrt(per_cell))

    def backup(step, state, action, values):
        counts, targets = world.atoms(step, state, action, values)
        return (counts @ targets + c) / counts.sum() if len(counts) else np.inf

    return world.induction(backup)


def k_learning(world, algorithm):
    """The K-values, and the Boltzmann policy's chances. Both are (H, S, A)."""
    horizon, t = world.horizon, episodes(world) + 1
    cells = world.states * world.actions * (horizon if world.staged else 1)
    noise = (world.high - world.low) / 2
    variances = algorithm.scale**2 * (noise**2 + (world.upper - world.lower) ** 2)
    square = variances[0] * cells * (1 + np.log(t)) / (4 * horizon * t * np.log(world.actions))
    tau = algorithm.temperature * np.sqrt(square)

    k, values = np.full((horizon, world.states, world.actions), -np.inf), np.zeros(world.states)
    for step in reversed(range(horizon)):
        untried = world.upper[step] + max(values.max() - world.upper[step + 1], 0)
        for state, action in np.argwhere(world.available):
            counts, targets = world.atoms(step, state, action, values)
            mean = counts @ targets / counts.sum() if len(counts) else untried
            k[step, state, action] = mean + variances[step + 1] / (2 * tau * max(counts.sum(), 1))
        values = tau * logsumexp(k[step] / tau, axis=1)
    return k, softmax(k / tau, axis=2)


class QLearner:
    """It learns from each transition at once. `upper` and `lower` bound each step's returns."""

    def __init__(self, algorithm, upper, lower, available, discount, final_values):
        self.algorithm, self.upper, self.span = algorithm, upper, upper[0] - lower[0]
        self.horizon, self.discount, self.final_values = len(upper), discount, final_values
        first = lower + getattr(algorithm, "initial", 1) * (upper - lower)
        self.q = np.where(available, first[:, None, None], -np.inf)
        self.visits = np.zeros(self.q.shape)

    def capped(self):
        return np.minimum(self.q, self.upper[:, None, None])

    def observe(self, step, state, action, reward, next_state, terminated):
        values = np.vstack([self.capped().max(2), self.final_values])
        for h in [step] if self.algorithm.stage_dependent else range(self.horizon):
            self.visits[h, state, action] += 1
            n = self.visits[h, state, action]
            target = reward + (0 if terminated else self.discount * values[h + 1, next_state])
            rate = self.rate(n)
            self.q[h, state, action] *= 1 - rate
            self.q[h, state, action] += rate * (target + self.bonus(n))

    def rate(self, n):
        m = getattr(self.algorithm, "rate_horizon", None) or self.horizon
        return getattr(self.algorithm, "learning_rate", None) or (m + 1) / (m + n)

    def bonus(self, n):
        if not hasattr(self.algorithm, "scale"):
            return 0
        log = np.log(self.q.size * self.algorithm.episodes / self.algorithm.delta)
        return self.algorithm.scale * self.span * np.sqrt(self.horizon * log / n)
