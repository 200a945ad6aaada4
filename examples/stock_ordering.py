"""Learn how much stock to order from a simulator alone, and stop once the answer is clear enough.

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


def main(path: str = "shop_agent.npz", *, width: float = 6, budget: int = 2000) -> bu.Agent:
    shop = Shop()
    if Path(path).exists():
        agent = bu.Agent.load(path)
    else:
        agent = bu.Agent.for_env(
            bu.BayesUCBVI(), shop, DAYS, reward_range=REWARD_RANGE, max_return=MAX_RETURN
        )
    while True:
        low, high = agent.value_interval()
        print(f"after {agent.episodes:4} weeks: expected profit {low:6.1f} to {high:5.1f}")
        if high - low <= width or agent.episodes >= budget:
            break
        agent.learn(shop, episodes=100)
        agent.save(path)

    table = {"crates in stock": np.arange(SHELF + 1), "days seen": agent.visits[0].sum(1)}
    table |= {f"order on day {day}": orders for day, orders in enumerate(agent.recommend(), 1)}
    print()
    for title, row in table.items():
        print(f"{title:15}", *(f"{entry:4}" for entry in row))
    return agent


if __name__ == "__main__":
    main(*sys.argv[1:2])
