"""Models of known value that are unlike any prior, and logs drawn from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

import bayes_ucbvi as bu


@dataclass
class World:
    """Each pair has a few outcomes, `(S, A, K)`. The next state `S` ends the episode."""

    after: np.ndarray
    chance: np.ndarray
    mean: np.ndarray
    pay: Callable  # (rng, means) -> rewards
    horizon: int
    reward_range: tuple
    start: np.ndarray | None = None  # by default, state 0
    options: dict = field(default_factory=dict)
    aim: dict = field(default_factory=dict)  # a discount, or an average

    def __post_init__(self):
        self.states, self.actions, _ = self.after.shape
        self.mean = np.broadcast_to(self.mean, self.after.shape)
        if self.start is None:
            self.start = np.arange(self.states) == 0
        self.start = self.start / self.start.sum()
        state, action, _ = places = np.nonzero(self.chance)
        after = self.after[places]
        self.mdp = bu.MDP.from_outcomes(
            state, action, after % self.states, self.chance[places], self.mean[places],
            terminated=after == self.states, horizon=self.horizon, initial_state=self.start,
            **self.aim,
        )  # fmt: skip
        self._ladder = _ladder(self.chance)

    def value(self, policy):
        return bu.evaluate(self.mdp, policy, threads=1).value

    def agent(self, seed=0, algorithm=None):
        sizes = self.states, self.actions, self.horizon
        algorithm = algorithm or bu.BayesUCBVI()
        options = self.options | self.aim
        return bu.Agent(algorithm, *sizes, self.reward_range, seed, threads=1, **options)

    def step(self, rng, state, action):
        """Rewards, next states, and whether those end the episode."""
        drawn = _draw(rng, self._ladder, state * self.actions + action, self.after.shape[2])
        after = self.after[state, action, drawn]
        reward = np.clip(self.pay(rng, self.mean[state, action, drawn]), *self.reward_range)
        return reward, after % self.states, after == self.states

    def probe(self, agent, rng, visits):
        """Show the agent so many visits to each pair: one number, or `(S, A)`."""
        visits = np.broadcast_to(visits, (self.states, self.actions)).ravel()
        state, action = np.divmod(np.repeat(np.arange(visits.size), visits), self.actions)
        agent.observe(0, state, action, *self.step(rng, state, action))
        return agent

    def log(self, agent, rng, shares, episodes, steps=None):
        """Show the agent episodes of a policy, `(S, A)` or `(H, S, A)`, cut off after `steps`."""
        state = rng.choice(self.states, episodes, p=self.start)
        ladders = [_ladder(rows) for rows in np.reshape(shares, (-1, self.states, self.actions))]
        for step in range(steps or self.horizon):
            action = _draw(rng, ladders[step % len(ladders)], state, self.actions)
            reward, after, ended = self.step(rng, state, action)
            agent.observe(step, state, action, reward, after, ended)
            state = after[~ended]
        return agent

    def play(self, agent, rng, episodes, steps=None):
        """Let the agent plan, and show it episodes of that plan."""
        agent.plan()
        return self.log(agent, rng, np.eye(self.actions)[agent.policy], episodes, steps)


def _ladder(chance):
    """Cumulative chances, raised by each row's number, so that one search draws from any row."""
    rows = chance.reshape(-1, chance.shape[-1]).cumsum(1)
    return (rows / rows[:, -1:] + np.arange(len(rows))[:, None]).ravel()


def _draw(rng, ladder, rows, width):
    return ladder.searchsorted(rows + rng.random(len(rows)), "right") - rows * width


def exact(rng, mean):
    return mean


def coin(prize=1, shift=0):
    return lambda rng, mean: shift + prize * (rng.random(len(mean)) < (mean - shift) / prize)


def lognormal(rng, mean):
    return mean * rng.lognormal(-0.5, 1, len(mean))


def pareto(rng, mean):
    return mean * (rng.pareto(1.5, len(mean)) + 1) / 3


def scattered(rng, states, horizon, means, pay, ends, actions=2, moves=4, stay=0, **more):
    """Each pair leads to a few random states, and has a mean reward drawn between `means`."""
    after = rng.integers(states, size=(states, actions, moves))
    chance = rng.dirichlet(np.ones(moves), (states, actions)) * (1 - stay)
    if stay:
        after[..., 0] = np.arange(states)[:, None]
        chance[..., 0] += stay
    mean = rng.uniform(*means, (states, actions, 1))
    return World(after, chance, mean, pay, horizon, ends, **more)


def ruin(rng):
    """Steps pay well, but each has a small chance of ending the episode."""
    after = np.concatenate([rng.integers(10, size=(10, 2, 3)), np.full((10, 2, 1), 10)], 2)
    risk = rng.uniform(0, 0.02, (10, 2, 1))
    chance = np.concatenate([np.repeat((1 - risk) / 3, 3, 2), risk], 2)
    mean = rng.uniform(0.8, 1, (10, 2, 1))
    return World(after, chance, mean, exact, 30, (0, 1), options={"terminates": True})


def river(rng):
    """Swimming upstream seldom works, and only the far end pays much."""
    after = np.clip(np.arange(6)[:, None, None] + np.array([[-1, 0, 1]] * 2), 0, 5)
    chance = np.broadcast_to([[1, 0, 0], [0.05, 0.6, 0.35]], after.shape)
    mean = np.zeros((6, 2, 1))
    mean[0, 0], mean[5, 1] = 0.05, 1
    return World(after, chance, mean, exact, 20, (0, 1))


def one_jackpot(rng):
    """One state has a rare prize, and nothing else pays."""
    mean = np.zeros((5, 2, 1))
    mean[0] = rng.uniform(0, 10, (2, 1))
    after = np.broadcast_to(np.arange(5), (5, 2, 5))
    return World(after, np.full(after.shape, 0.2), mean, coin(100), 10, (0, 100))


FAMILIES = {
    "coins": lambda rng: scattered(rng, 5, 10, (0.1, 0.9), coin(), (0, 1)),
    "ties": lambda rng: scattered(rng, 50, 10, (0.5, 0.5), coin(), (0, 1), actions=4),
    "rare prizes": lambda rng: scattered(rng, 50, 10, (1, 3), coin(100), (0, 100)),
    "one jackpot": one_jackpot,
    "rare losses": lambda rng: scattered(rng, 50, 10, (-2, 0), coin(-100, 1), (-99, 1)),
    "rare ruin": ruin,
    "lognormal": lambda rng: scattered(rng, 10, 10, (1, 2), lognormal, (0, 500)),
    "Pareto(1.5)": lambda rng: scattered(rng, 10, 10, (1, 2), pareto, (0, 1e6)),
    "loose range": lambda rng: scattered(rng, 20, 10, (0.3, 0.7), coin(), (-100, 100)),
    "lopsided range": lambda rng: scattered(rng, 50, 10, (0.3, 0.7), coin(), (0, 10)),
    "costs": lambda rng: scattered(rng, 10, 10, (-999.7, -999.3), coin(1, -1000), (-1000, -999)),
    "river": river,
    "sticky, horizon 100": lambda rng: scattered(rng, 20, 100, (0, 1), exact, (0, 1), stay=0.9),
    "1,000 states": lambda rng: scattered(
        rng, 1000, 10, (0.3, 0.7), coin(), (0, 1), stay=0.5, start=np.ones(1000)
    ),
}


def makes(rng):
    """Three kinds of unit, and no unit changes its kind."""
    world = scattered(rng, 15, 30, (0.1, 0.4), coin(), (0, 1), start=np.ones(15))
    kind = np.arange(15)[:, None, None] // 5
    return replace(world, after=world.after % 5 + 5 * kind, mean=world.mean + kind / 4)


def fork(rng):
    """The first step decides, by chance, which of two classes the run stays in."""
    world = scattered(rng, 9, 30, (0.1, 0.4), coin(), (0, 1))
    side = (np.arange(9)[:, None, None] - 1) // 4
    side = np.where(side < 0, np.arange(4) % 2, side)
    return replace(
        world,
        after=1 + world.after % 4 + 4 * side,
        mean=world.mean + side / 2 * (np.arange(9) > 0)[:, None, None],
    )


def seasons(rng):
    """Its period is 4."""
    world = scattered(rng, 12, 30, (0.1, 0.9), coin(), (0, 1))
    season = np.arange(12)[:, None, None] // 3
    return replace(world, after=world.after % 3 + 3 * ((season + 1) % 4))


def queue(rng):
    """Fast service costs more. Long queues are rare, so a log may stop in a state it never met."""
    length = np.arange(30)[:, None, None]
    after = np.clip(length + np.array([[-1, 0, 1]] * 2), 0, 29)
    chance = np.broadcast_to([[0.35, 0.35, 0.3], [0.6, 0.2, 0.2]], after.shape)
    cost = length + np.array([[0], [rng.uniform(1, 5)]])
    return World(after, chance, -cost, exact, 30, (-34, 0))


AIMS = {"discount 0.95": {"discount": 0.95}, "average": {"average": True}, "total": {}}
CHAINS = {"makes": makes, "a fork": fork, "seasons": seasons, "a queue": queue}


def infinite(world, aim):
    """The same world with no horizon. For a total, it ends at random in about as many steps."""
    if aim:
        return replace(world, horizon=math.inf, aim=aim)
    pad, stop = [(0, 0), (0, 0), (0, 1)], 1 / world.horizon
    return replace(
        world,
        after=np.pad(world.after, pad, constant_values=world.states),
        chance=np.pad(world.chance * (1 - stop), pad, constant_values=stop),
        mean=np.pad(world.mean, pad, "edge"),
        horizon=math.inf,
        options={"terminates": True},
    )


def biased_shares(rng, world):
    """A habit: one action four times in five, whatever its worth."""
    habit = rng.integers(world.actions, size=(world.states, 1)) == np.arange(world.actions)
    return 0.8 * habit + 0.2 / world.actions


def tied(world):
    """The same world, where every action does what the first does."""
    first = np.zeros(world.actions, int)
    parts = {name: getattr(world, name)[:, first] for name in ("after", "chance", "mean")}
    return replace(world, **parts)


def width(world, rng, policy, visits, logs):
    """An interval's mean width, over twice the middle 90% of the plain estimate plus
    `3 * range / visits` for each step.
    """
    state = np.repeat(np.arange(world.states), visits)
    plain, widths = [], []
    for seed in range(logs):
        reward, after, ended = world.step(rng, state, policy[state])
        seen = bu.MDP.from_outcomes(
            state, 0, after, 1 / visits, reward,
            terminated=ended, horizon=world.horizon, initial_state=world.start,
        )  # fmt: skip
        plain.append(bu.solve(seen, threads=1).value)
        if seed < 10:
            agent = world.agent(seed)
            agent.observe(0, state, policy[state], reward, after, ended)
            widths.append(
                np.ptp(agent.value_interval(policy, initial_state=world.start, draws=200))
            )
    steps = replace(world, mean=1).value(policy)
    unseen = 3 * np.ptp(world.reward_range) * steps / visits
    return np.mean(widths) / (2 * np.ptp(np.quantile(plain, [0.05, 0.95])) + unseen)


def holds(interval, truth):
    slack = 1e-9 * (1 + abs(truth))
    return interval[0] - slack <= truth <= interval[1] + slack


def icu_sepsis(path):
    """The model in the `icu-sepsis` package's `dynamics.npz`, and the clinicians' shares."""
    data = np.load(path)
    chance = data["tx_mat"][:713]
    after = np.broadcast_to(np.minimum(np.arange(716), 713), chance.shape)
    world = World(
        after, chance, data["r_mat"][0, 0], exact, 100, (0, 1), data["d_0"][:713], {"max_return": 1}
    )
    return world, data["expert_policy"][:713]
