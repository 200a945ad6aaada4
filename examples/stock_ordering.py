"""Learn how much stock to order from a simulator alone, until that surely beats the rule in use.

Usage: python examples/stock_ordering.py [AGENT.npz]

The agent is saved after every batch, so a second run goes on where the first one stopped.
"""

import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import bayes_ucbvi as bu

DAYS, SHELF, VAN = 7, 6, 3  # the shelf and the van hold this many crates
PRICE, COST, DELIVERY, STORAGE = 10, 4, 5, 1
MEAN_DEMAND = 2

# The worst day takes a delivery and sells nothing. The best sells a full shelf and buys nothing.
REWARD_RANGE = (-(COST * VAN + DELIVERY + STORAGE * SHELF), PRICE * SHELF)
# No week can beat selling a full shelf, and a full van every day.
MAX_RETURN = PRICE * SHELF + DAYS * ((PRICE - COST) * VAN - DELIVERY)

# The rule in use: order whatever fills the shelf.
RULE = np.minimum(SHELF - np.arange(SHELF + 1), VAN)


class Shop(gymnasium.Env[Any, Any]):
    """Each morning, see the crates in stock and order more. Those that do not fit are lost."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Discrete(SHELF + 1)
        self.action_space = gymnasium.spaces.Discrete(VAN + 1)
        self.stock = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.stock = 0
        return self.stock, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        on_shelf = min(self.stock + action, SHELF)
        sold = min(on_shelf, int(self.np_random.poisson(MEAN_DEMAND)))
        self.stock = on_shelf - sold
        profit = PRICE * sold - COST * action - DELIVERY * (action > 0) - STORAGE * self.stock
        return self.stock, profit, False, False, {}


def follow_rule(agent: bu.Agent, shop: Shop, weeks: int) -> None:
    """A learner soon drops a poor rule, but a verdict needs data on both sides."""
    for _ in range(weeks):
        stock, _ = shop.reset(seed=agent.episodes)
        for day in range(DAYS):
            left, profit, *_ = shop.step(RULE[stock])
            agent.observe(day, stock, RULE[stock], profit, left)
            stock = left


def main(path: str = "shop_agent.npz", *, budget: int = 2000) -> bu.Agent:
    shop = Shop()
    if Path(path).exists():
        agent = bu.Agent.load(path)
    else:
        limits = {"reward_range": REWARD_RANGE, "max_return": MAX_RETURN}
        agent = bu.Agent.for_env(bu.BayesUCBVI(), shop, DAYS, terminates=False, **limits)
    change = agent.improve(RULE)
    while change.verdict == "undecided" and agent.episodes < budget:
        agent.learn(shop, episodes=35)
        follow_rule(agent, shop, weeks=15)
        agent.save(path)
        change = agent.improve(RULE)
        low, high = change.gain
        print(
            f"after {agent.episodes:4} weeks: {change.verdict:9} gain {low:5.1f} to {high:4.1f}, "
            f"headroom {change.headroom:4.1f}"
        )

    table = {"crates in stock": np.arange(SHELF + 1), "days seen": agent.visits[0].sum(1)}
    table["the rule orders"] = RULE
    table |= {f"order on day {day}": row.argmax(1) for day, row in enumerate(change.policy, 1)}
    print()
    for title, row in table.items():
        print(f"{title:15}", *(f"{entry:4}" for entry in row))
    return agent


if __name__ == "__main__":
    main(*sys.argv[1:2])
