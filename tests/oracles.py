"""Every backup again, one cell at a time in plain NumPy, from a list of transitions."""

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

import bayes_ucbvi as bu

ALGORITHMS = {
    "default": bu.BayesUCBVI(),
    "told": bu.BayesUCBVI(hope="told"),
    "paper": bu.BayesUCBVI.paper(),
    "sample, rising": bu.BayesUCBVI(samples=50),
    "exact": bu.BayesUCBVI(method="exact"),
    "incremental": bu.IncrBayesUCBVI(),
    "practical": bu.UCBVI(),
    "hoeffding": bu.UCBVI("hoeffding"),
    "bernstein": bu.UCBVI("bernstein"),
    "psrl": bu.PSRL(),
    "optimistic psrl": bu.OptimisticPSRL(),
    "rlsvi": bu.RLSVI(),
    "eqo": bu.EQO(0.05, 0.05),  # the twins of these four are in rival_oracles.py
    "k-learning": bu.KLearning(0.003, 0.1),
    "optimistic q": bu.OptimisticQLearning(0.001),
    "epsilon q": bu.QLearning(0.02),
}


def random_model(seed, states=4, actions=3, horizon=4, staged=False):
    """Rewards of both signs, a terminal state, unavailable actions and two starts."""
    rng = np.random.default_rng(seed)
    cells = (horizon, states, actions) if staged else (states, actions)
    available = rng.random((states, actions)) < 0.8
    available[:, 0] = True
    return bu.MDP(
        rng.dirichlet(np.full(states, 0.5), cells),
        rng.uniform(-1, 2, (*cells, states)),
        horizon,
        initial_state=[0.5, 0.5] + [0] * (states - 2),
        terminal=np.arange(states) == states - 1,
        available=available,
        layout="state-first",
    )


class World:
    """Random data with tried and untried cells, and what the algorithms make of it.

    `paid(rng, state, action)` draws a reward, and the last `blank` states have no data.
    """

    def __init__(
        self,
        seed,
        staged=False,
        most=30,
        states=5,
        actions=3,
        horizon=3,
        cap=None,
        paid=lambda rng, *_: rng.choice([-1, 0, 0.5, 2]),
        blank=0,
    ):
        rng = np.random.default_rng(seed)
        self.states, self.actions, self.horizon, self.staged = states, actions, horizon, staged
        self.low, self.high, self.cap = -1.0, 2.0, cap
        self.available = rng.random((states, actions)) < 0.85
        self.available[:, 0] = True
        self.rows, self.cells = [], defaultdict(Counter)
        for layer, state, action in np.ndindex(horizon if staged else 1, states - blank, actions):
            if not self.available[state, action] or rng.random() < 0.15:
                continue
            for _ in range(rng.integers(1, 5)):
                outcome = paid(rng, state, action), rng.integers(states), rng.random() < 0.2
                count = int(most ** rng.random())
                self.cells[layer, state, action][outcome] += count
                self.rows.append((count, layer, state, action, *outcome))
        self.upper, self.lower = np.zeros((2, horizon + 1))
        for step in reversed(range(horizon)):
            self.upper[step] = min(self.high + max(self.upper[step + 1], 0), cap or np.inf)
            self.lower[step] = self.low + min(self.lower[step + 1], 0)

    def agent(self, algorithm, seed=0):
        sizes = self.states, self.actions, self.horizon
        options = {"available": self.available, "max_return": self.cap}
        agent = bu.Agent(algorithm, *sizes, (self.low, self.high), seed, **options)
        count, *columns = map(np.array, zip(*self.rows, strict=True))
        agent.observe(*(column.repeat(count) for column in columns))
        agent.plan()
        return agent

    def seen(self, step, state, action):
        return self.cells.get((step if self.staged else 0, state, action), {})

    def visits(self, step):
        cells = np.ndindex(self.states, self.actions)
        return np.reshape([sum(self.seen(step, *c).values()) for c in cells], (self.states, -1))

    def atoms(self, step, state, action, next_values):
        """The counts and the targets."""
        seen = self.seen(step, state, action)
        targets = [reward + (0 if ends else next_values[to]) for reward, to, ends in seen]
        return np.array(list(seen.values()), float), np.array(targets)

    def induction(self, backup, ceiling=1):
        q, values = (
            np.full((self.horizon, self.states, self.actions), -np.inf),
            np.zeros(self.states),
        )
        for step in reversed(range(self.horizon)):
            most = self.lower[step] + ceiling * (self.upper[step] - self.lower[step])
            for state, action in np.argwhere(self.available):
                q[step, state, action] = min(backup(step, state, action, values), most)
            values = q[step].max(1)
        return q

    def bayes(self, algorithm, quantile_of):
        """`quantile_of(alpha, targets, tail, cell)` is the posterior's upper quantile."""

        def backup(step, state, action, values):
            counts, targets = self.atoms(step, state, action, values)
            low, high = self.lower[step], self.upper[step]
            if follows_data(algorithm):
                pseudo = min(self.hope(step, state, action, values), high)
            elif algorithm.pseudo_reward is None:
                pseudo = min(self.high + max(values.max(), 0), high)
            else:
                pseudo = low + algorithm.pseudo_reward * (high - low)
            if not len(counts):
                return pseudo
            tail = self.tail(algorithm, step, state, counts.sum())
            cell = step * self.staged, state, action
            count = algorithm.prior_count
            if follows_data(algorithm) and self.prizes_are_rare:
                count += (1 - count) * min(np.log2(0.3 / tail) / 2, 1)
            return quantile_of([count, *counts], [pseudo, *targets], tail, cell)

        return self.induction(backup, max(algorithm.pseudo_reward or 1, 1))

    def hope(self, step, state, action, values):
        """The default's pseudo-target, which may be to terminate with the greatest reward."""
        outcomes = [outcome for cell in self.cells.values() for outcome in cell]
        unseen = (self.high - max(reward for reward, _, _ in outcomes)) / (self.high - self.low)
        best, known = values.max(), self.visits(step + 1).any(1)
        if known.any():
            best = values[known].max()
            if set(np.flatnonzero(~known)) - {to for _, to, ends in outcomes if ends}:
                episodes = sum(count for count, layer, *_ in self.rows if layer == 0)
                doubt = min(unseen + 1.5 * np.sqrt(episodes) / known.sum() ** 2, 1)
                best += doubt * (self.upper[step + 1] - best)

        def continuing(seen):
            return [reward for reward, _, ends in seen if not ends]

        reward, seen = self.high, self.seen(step, state, action)
        if continuing(seen):
            spread = max(np.ptp(continuing(cell) or [0]) for cell in self.cells.values())
            plausible = min(min(continuing(seen)) + spread, self.high)
            neglect = self.neglect(step, state, sum(seen.values()), True)
            distrust = unseen + 1 / (len(self.cells) + 1) + neglect / 256
            reward = plausible + min(distrust, 1) * (self.high - plausible)
        return max(self.high, reward + best)

    @cached_property
    def prizes_are_rare(self):
        won = []
        for outcomes in self.cells.values():
            paid = np.repeat([reward for reward, _, _ in outcomes], list(outcomes.values()))
            if np.ptp(paid) >= (self.high - self.low) / 2:
                won += list(paid > (paid.min() + paid.max()) / 2)
        return sum(won) < len(won) / 4

    def neglect(self, step, state, n, by_cells):
        by_cells = by_cells and not self.prizes_are_rare
        visits = self.visits(step)
        states = max(np.count_nonzero(visits.sum(1)), by_cells * np.count_nonzero(visits) / 2)
        neglect = max(1, visits[state].sum() / (states * n))
        return np.sqrt(2) ** np.floor(2 * np.log2(neglect) + 1e-9)

    def tail(self, algorithm, step, state, n):
        if getattr(algorithm, "delta", None):
            cells = self.states * self.actions * self.horizon
            growth = (2 * n + 1) ** 3 * (n + algorithm.prior_count) ** 1.5
            return algorithm.delta / (5 * (np.e * np.pi) ** 3) / (cells * growth)
        if (quantile := getattr(algorithm, "quantile", 1)) is not None:
            return 1 - quantile
        return 0.3 / self.neglect(step, state, n, follows_data(algorithm))

    def practical_bonus(self, step, n):
        span = self.upper[step] - self.lower[step]
        return min((self.high - self.low) / np.sqrt(n) + span / n, span) if n else span

    def ucbvi(self, algorithm):
        horizon, cells = self.horizon, self.states * self.actions
        log = np.log(5 * cells * horizon * (algorithm.episodes or 1) / algorithm.delta)
        span = self.upper[0] - self.lower[0]

        def backup(step, state, action, values):
            counts, targets = self.atoms(step, state, action, values)
            if not (n := counts.sum()):
                return np.inf
            mean = counts @ targets / n
            if algorithm.bonus == "practical":
                return mean + self.practical_bonus(step, n)
            if algorithm.bonus == "hoeffding":
                return mean + 7 * span * log / np.sqrt(n)
            later = np.maximum(self.visits(step + 1).sum(1), 1)
            doubt = np.minimum(100**2 * horizon * self.states * cells * log**2 / later, 1)
            doubts = [0 if ends else doubt[to] for _, to, ends in self.seen(step, state, action)]
            variance = counts @ (targets - mean) ** 2 / n
            correction = span * np.sqrt(8 / n * (counts @ doubts) / n)
            return mean + np.sqrt(8 * log * variance / n) + 14 * span * log / (3 * n) + correction

        return self.induction(backup)

    def rlsvi(self, rng):
        def backup(step, state, action, values):
            counts, targets = self.atoms(step, state, action, values)
            mean = counts @ targets / counts.sum() if len(counts) else self.lower[step]
            return mean + self.practical_bonus(step, counts.sum()) * rng.normal()

        return self.induction(backup)

    def psrl(self, algorithm, rng):
        """A dense draw, with termination as the last outcome."""
        drawn, width = {}, self.high - self.low

        def draw(seen):
            alpha = np.full(self.states + 1, algorithm.prior_count / (self.states + 1))
            wins = 0
            for (reward, to, ends), count in seen.items():
                alpha[-1 if ends else to] += count
                wins += rng.binomial(count, (reward - self.low) / width)
            losses, prior = sum(seen.values()) - wins, algorithm.reward_prior
            return self.low + width * rng.beta(prior + wins, prior + losses), rng.dirichlet(alpha)

        def backup(step, state, action, values):
            if (cell := (step * self.staged, state, action)) not in drawn:
                drawn[cell] = draw(self.seen(step, state, action))
            reward, chances = drawn[cell]
            return reward + chances[:-1] @ values

        return self.induction(backup)


def follows_data(algorithm):
    return getattr(algorithm, "hope", None) == "seen"


def exact_quantile(alpha, targets, tail, cell):
    return bu.DirichletSum(alpha, targets).isf(tail)


def sample_quantile(samples, rng):
    """Each cell keeps its weights for a whole plan, so make one of these for each plan."""
    weights = {}

    def quantile_of(alpha, targets, tail, cell):
        if cell not in weights:
            weights[cell] = rng.dirichlet(alpha, samples)
        return np.sort(weights[cell] @ targets)[int(np.ceil((1 - tail) * samples - 1e-9)) - 1]

    return quantile_of
