"""Bayes-UCBVI at its published settings, and UCBVI, in vectorised NumPy: the engine's peer.

It does the engine's work: pooled counts, a new plan for each episode, and exact regret. It is
sparse, and backs up only the pairs that have been tried. Rewards must lie between 0 and 1, and no
episode may end early.
"""

import math

import numpy as np

import bayes_ucbvi as bu

SAMPLES = 64
RANK = math.ceil(0.85 * SAMPLES) - 1


class Model:
    """Tables with a row for each pair, `state * actions + action`, padded to equal lengths."""

    def __init__(self, mdp: bu.MDP) -> None:
        self.states, self.actions, self.horizon = mdp.states, mdp.actions, mdp.horizon
        self.start = int(mdp.initial_distribution.argmax())
        outcomes = mdp.outcomes
        lengths = np.diff(outcomes.first)
        filled = np.arange(lengths.max()) < lengths[:, None]
        self.chance, self.reward = np.zeros((2, *filled.shape))
        self.following = np.zeros(filled.shape, np.intp)
        self.chance[filled] = outcomes.probability
        self.reward[filled] = outcomes.reward
        self.following[filled] = outcomes.next_state
        self.first_cell = self.actions * np.arange(self.states)
        self.mean_reward = np.vecdot(self.chance, self.reward)
        totals = self.chance.cumsum(1)
        self.thresholds = totals / totals[:, -1:]

    def best_value(self) -> float:
        values = np.zeros(self.states)
        for _ in range(self.horizon):
            q = self.mean_reward + np.vecdot(self.chance, values[self.following])
            values = q.reshape(self.states, -1).max(1)
        return values[self.start]

    def value(self, plan: np.ndarray) -> float:
        """`plan` has the pair chosen at each step in each state."""
        values, backwards = np.zeros(self.states), plan[::-1]
        tables = (t.take(backwards, 0) for t in (self.mean_reward, self.chance, self.following))
        for reward, chance, following in zip(*tables, strict=True):
            values = reward + np.vecdot(chance, values.take(following))
        return values[self.start]

    def play(self, plan: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> None:
        state = self.start
        for step, draw in enumerate(rng.random(self.horizon)):
            pair = plan[step, state]
            outcome = self.thresholds[pair].searchsorted(draw, "right")
            counts[pair, outcome] += 1
            state = self.following[pair, outcome]


# A backup gives each tried pair's Q, from its outcomes' targets and the steps left.


def quantile_backup(counts: np.ndarray, rng: np.random.Generator):
    """The pseudo-outcome has a count of 1, and is worth the steps left."""
    pair, outcome = counts.nonzero()
    weights = np.zeros((*counts.shape, SAMPLES), np.float32)
    shapes = counts[pair, outcome, None].astype(np.float32)
    weights[pair, outcome] = rng.standard_gamma(shapes, (len(pair), SAMPLES), np.float32)
    totals = weights.sum(1) + rng.standard_exponential((len(counts), SAMPLES), np.float32)
    weights /= np.maximum(totals, 1e-30)[:, None]

    def backup(targets: np.ndarray, left: int) -> np.ndarray:
        means = np.matmul((targets - left).astype(np.float32)[:, None], weights)[:, 0]
        means.sort()  # at 64 values, NumPy sorts faster than it partitions
        return means[:, RANK] + np.float64(left)

    return backup


def bonus_backup(counts: np.ndarray, rng: np.random.Generator):
    """The bonus after n visits is sqrt(1 / n) + steps left / n."""
    per_visit = 1 / counts.sum(1)
    shares, root = counts * per_visit[:, None], np.sqrt(per_visit)
    return lambda targets, left: np.minimum(
        np.einsum("ck,ck->c", shares, targets) + root + left * per_visit, left
    )


def make_plan(model: Model, counts: np.ndarray, make_backup, rng: np.random.Generator):
    tried = np.flatnonzero(counts.any(1))
    backup = make_backup(counts[tried], rng)
    reward, following = model.reward[tried], model.following[tried]
    plan, values = np.empty((model.horizon, model.states), np.intp), np.zeros(model.states)
    q = np.empty(len(counts))
    for left in range(1, model.horizon + 1):
        q.fill(left)
        q[tried] = backup(reward + values.take(following), left)
        plan[-left] = model.first_cell + q.reshape(model.states, -1).argmax(1)
        values = q.take(plan[-left])
    return plan


def learn(algorithm: str, episodes: int, seed: int = 0) -> np.ndarray:
    """The regret of each episode of "bayes" or "ucbvi" on the five rooms."""
    model, rng = Model(bu.envs.five_rooms()), np.random.default_rng(seed)
    make_backup = {"bayes": quantile_backup, "ucbvi": bonus_backup}[algorithm]
    counts, earned = np.zeros(model.chance.shape), np.empty(episodes)
    for episode in range(episodes):
        plan = make_plan(model, counts, make_backup, rng)
        earned[episode] = model.value(plan)
        model.play(plan, counts, rng)
    return model.best_value() - earned
