"""The tasks, besides the suite's tuning half, on which the default's settings were chosen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce.suite_models import bandit, long_shot


class Practice(NamedTuple):
    """`told` is the reward range, where the agent learns no more of the rewards than that."""

    make: Callable[[], bu.MDP]
    episodes: int
    seeds: int
    told: tuple[float, float] | None = None


def gamble(safe: float, chance: float) -> bu.MDP:
    """A sure reward, or 1 with this chance."""
    return bu.MDP.from_outcomes(0, [0, 1, 1], 0, [1, chance, 1 - chance], [safe, 1, 0], horizon=1)


def dice(arms: int, horizon: int) -> bu.MDP:
    """Each action pays from 0 to 6, by a binomial law of its own."""
    action, paid = np.indices((arms, 7))
    rate = np.linspace(0.35, 0.6, arms)[action]
    chance = np.array([1, 6, 15, 20, 15, 6, 1]) * rate**paid * (1 - rate) ** (6 - paid)
    return bu.MDP.from_outcomes(0, action, 0, chance, paid, horizon=horizon)


def decoy(chance: float, horizon: int) -> bu.MDP:
    """Action 0 pays the greatest reward, once. Action 1 may lead to where every step pays it."""
    rows = [
        (0, 0, 0, 1, 1, True),
        (0, 1, 0, 1 - chance, 0, True),
        (0, 1, 1, chance, 0, False),
        (1, 0, 1, 1, 1, False),
        (1, 1, 1, 1, 1, False),
    ]
    *columns, ends = map(np.array, zip(*rows, strict=True))
    return bu.MDP.from_outcomes(*columns, terminated=ends, horizon=horizon)


def ring(states: int, chance: float, horizon: int, secret: bool) -> bu.MDP:
    """A lap of a ring pays 1. In its first state, another action is better than it looks: with
    this chance it pays 1 or, if `secret`, it leads to a further state that always pays 1.
    """
    rows = [(s, 0, (s + 1) % states, 1, float(s == states - 1)) for s in range(states)]
    rows += [(s, 1, s, 1, 0.0) for s in range(1, states)]
    rows += [(0, 1, 0, 1 - chance, 0.0), (0, 1, states * secret, chance, float(not secret))]
    rows += [(states, action, states, 1, 1.0) for action in range(2 * secret)]
    return bu.MDP.from_outcomes(*map(np.array, zip(*rows, strict=True)), horizon=horizon)


def lone_gamble(states: int, horizon: int) -> bu.MDP:
    """Any state follows, whatever is done. Every reward is sure but one, whose action is best."""
    pays = np.random.default_rng(states).uniform(0, 0.9, (states, 3))
    pays[:2] = [0.4, 0.1, 1], [0.2, 1, 0.6]
    state, action, following, lucky = np.indices((states, 3, states, 2))
    paid = np.where((state == 0) & (action == 2), lucky, pays[state, action])
    chance = np.where(lucky, 0.6, 0.4) / states
    return bu.MDP.from_outcomes(state, action, following, chance, paid, horizon=horizon)


def random_model(
    states: int, actions: int, horizon: int, spread: float, coins: bool, staged: bool = False
) -> bu.MDP:
    """Dirichlet transitions. Each cell's reward is sure or, with `coins`, is 0 or 1."""
    rng = np.random.default_rng([7, states, actions, horizon])
    cells = (horizon,) * staged + (states, actions)
    moves, means = rng.dirichlet(np.full(states, spread), cells), rng.beta(2, 2, cells)
    if not coins:
        return bu.MDP(moves, means, horizon, layout="state-first")
    state, action, following, paid = np.indices((states, actions, states, 2))
    chance = moves[..., None] * np.where(paid, means[..., None, None], 1 - means[..., None, None])
    return bu.MDP.from_outcomes(state, action, following, chance, paid, horizon=horizon)


def queue(room: int, horizon: int) -> bu.MDP:
    """Choose a speed of service. Speed and waiting both cost."""
    waiting, speed, comes, served = np.indices((room + 1, 3, 2, 2))
    rate = np.array([0.2, 0.5, 0.85])[speed]
    chance = np.where(comes, 0.55, 0.45) * np.where(served, rate, 1 - rate)
    cost = waiting + np.array([0, 1, 3])[speed]
    following = np.clip(waiting + comes - served, 0, room)
    return bu.MDP.from_outcomes(waiting, speed, following, chance, -cost, horizon=horizon)


def fishery(most: int, horizon: int) -> bu.MDP:
    """Catch up to 3, at a price that varies. What is left may breed."""
    stock, effort, growth, dear = np.indices((most + 1, 4, 3, 2))
    caught = np.minimum(stock, effort)
    left = stock - caught
    following = np.minimum(left + np.minimum(growth, 1 + left // 3), most)
    chance = 0.5 * np.array([0.3, 0.3, 0.4])[growth]
    profit = caught * (2 + dear) - 0.5 * effort
    return bu.MDP.from_outcomes(stock, effort, following, chance, profit, horizon=horizon)


def sale(days: int) -> bu.MDP:
    """One item, and one of five prices each day."""
    price, sold = np.indices((5, 2))
    buys = np.array([0.7, 0.5, 0.3, 0.15, 0.04])[price]
    chance, paid = np.where(sold, buys, 1 - buys), sold * (40 + 15 * price)
    return bu.MDP.from_outcomes(0, price, 0, chance, paid, terminated=sold == 1, horizon=days)


def lake(name: str, horizon: int, step: float = 0, hole: float = 0, ends: bool = True) -> bu.MDP:
    """Gymnasium's lake, with other rewards for a step and a hole. Unless it `ends`, a hole or the
    goal holds the agent to the horizon.
    """
    import gymnasium

    table = gymnasium.make(name).unwrapped.P  # type: ignore[attr-defined]
    rows = [
        (state, action, following, chance, paid or (hole if done else step), done and ends)
        for state, actions in table.items()
        for action, outcomes in actions.items()
        for chance, following, paid, done in outcomes
    ]
    *columns, terminated = map(np.array, zip(*rows, strict=True))
    return bu.MDP.from_outcomes(*columns, terminated=terminated, horizon=horizon)


ORDINARY = {
    "two arms": Practice(partial(bandit, [0.3, 0.4]), 2000, 100),
    "ten arms": Practice(partial(bandit, np.linspace(0.25, 0.75, 10)), 2000, 40),
    "likely arms": Practice(partial(bandit, [0.9, 0.85, 0.95, 0.8], 3), 1000, 60),
    "unlikely arms": Practice(partial(bandit, [0.1, 0.05, 0.02, 0.03, 0.06, 0.01], 5), 1000, 40),
    "dice": Practice(partial(dice, 6, 2), 1000, 40),
    "coins, dense": Practice(partial(random_model, 7, 3, 12, 1, True), 1500, 8),
    "coins, sparse": Practice(partial(random_model, 12, 3, 6, 0.1, True), 2000, 8),
    "sure, dense": Practice(partial(random_model, 12, 5, 8, 0.7, False), 1500, 4),
    "sure, sparse": Practice(partial(random_model, 15, 3, 15, 0.05, False), 1500, 6),
    "staged": Practice(partial(random_model, 5, 4, 5, 0.5, False, True), 2000, 8),
    "queue": Practice(partial(queue, 6, 20), 1500, 8),
    "fishery": Practice(partial(fishery, 9, 16), 2000, 6),
}
TRAPS = {
    "gamble": Practice(partial(gamble, 0.3, 0.45), 2000, 80),
    "jackpot": Practice(partial(gamble, 0.05, 0.12), 2000, 80),
    "far shot": Practice(partial(long_shot, 0.08, 0.3, 14), 600, 40),
    "decoy": Practice(partial(decoy, 0.15, 20), 600, 30),
    "ring, secret": Practice(partial(ring, 5, 0.1, 20, True), 600, 30),
    "ring, gamble": Practice(partial(ring, 5, 0.35, 20, False), 600, 30),
    "lone gamble": Practice(partial(lone_gamble, 2, 10), 1500, 20),
    "lone gamble, larger": Practice(partial(lone_gamble, 8, 10), 1500, 10),
}
PAID_ONCE = {
    "lake": Practice(partial(lake, "FrozenLake-v1", 100), 1000, 3, (0, 1)),
    "lake, costs": Practice(partial(lake, "FrozenLake-v1", 60, -0.01, -1), 1000, 3, (-1, 1)),
    "lake, no end": Practice(partial(lake, "FrozenLake-v1", 60, ends=False), 1000, 3),
    "lake, loose": Practice(partial(lake, "FrozenLake-v1", 60), 1000, 3, (0, 5)),
    "large lake": Practice(partial(lake, "FrozenLake8x8-v1", 100), 1500, 1, (0, 1)),
    "sale": Practice(partial(sale, 10), 1000, 20, (0, 100)),
}
